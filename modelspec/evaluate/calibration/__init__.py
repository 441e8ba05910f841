"""Simulation-based calibration: where a fit is right, the true value is as likely to have any rank among its draws."""

from modelspec.evaluate.calibration.study import Calibration, calibrate

__all__ = ["Calibration", "calibrate"]
