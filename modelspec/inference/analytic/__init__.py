"""Distributions that are known in closed form."""

from modelspec.inference.analytic.continuous import Beta, Conjugate, Continuous, Gamma, Normal
from modelspec.inference.analytic.joint import Gaussian, Independent, Joint

__all__ = ["Beta", "Conjugate", "Continuous", "Gamma", "Gaussian", "Independent", "Joint", "Normal"]
