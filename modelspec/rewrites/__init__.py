"""Pure passes from IR to IR, which make a model quicker to sample and leave its posterior as it is."""

from modelspec.rewrites.passes import compress

__all__ = ["compress"]
