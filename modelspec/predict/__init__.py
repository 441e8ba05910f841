"""What a fitted model says about other rows."""

from modelspec.predict.predictive import Draws
from modelspec.predict.requests import draws_for, evaluator_for, on_new_data, predict, rebound_for
from modelspec.predict.result import Prediction

__all__ = ["Draws", "Prediction", "draws_for", "evaluator_for", "on_new_data", "predict", "rebound_for"]
