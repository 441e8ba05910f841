"""The passes, in order."""

from modelspec import ir
from modelspec.rewrites.editing import pruned
from modelspec.rewrites.repeated_rows import merge_repeated_rows


def compress(model: ir.Model) -> ir.Model:
    """The same parameters and density, on fewer rows where that can be."""
    return merge_repeated_rows(pruned(model))
