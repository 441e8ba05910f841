"""Distributions that are known in closed form."""

from modelspec.inference.analytic.joint import Gaussian, Independent, Joint
from modelspec.inference.analytic.laws import Beta, Continuous, Gamma, Law, Normal

__all__ = ["Beta", "Continuous", "Gamma", "Gaussian", "Independent", "Joint", "Law", "Normal"]
