"""Distributions that are known in closed form."""

from modelspec.workflow.analytic.joint import Gaussian, Independent, Joint
from modelspec.workflow.analytic.laws import Beta, Gamma, Law, Normal

__all__ = ["Beta", "Gamma", "Gaussian", "Independent", "Joint", "Law", "Normal"]
