"""What a fitted model says about other rows."""

from modelspec.workflow.prediction.requests import draws_for, on_new_data, predict, rebound_for
from modelspec.workflow.prediction.result import Prediction

__all__ = ["Prediction", "draws_for", "on_new_data", "predict", "rebound_for"]
