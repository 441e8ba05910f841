"""Posteriors in closed form: conjugate models, recognised from the IR."""

from modelspec.inference.conjugate.fit import fit_exact

__all__ = ["fit_exact"]
