"""Distributions that are known in closed form."""

from modelspec.workflow.analytic.joint import Gaussian, Independent, Joint
from modelspec.workflow.analytic.laws import Beta, Continuous, Gamma, Law, Normal

__all__ = ["Beta", "Continuous", "Gamma", "Gaussian", "Independent", "Joint", "Law", "Normal"]
