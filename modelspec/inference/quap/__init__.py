"""The quadratic approximation: a Gaussian at the posterior's mode, on the parameters' own scale."""

from modelspec.inference.quap.fit import fit_quap

__all__ = ["fit_quap"]
