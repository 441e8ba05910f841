"""What a fitted model says about other rows."""

from modelspec.workflow.prediction.predictive import Draws
from modelspec.workflow.prediction.requests import draws_for, evaluator_for, on_new_data, predict, rebound_for
from modelspec.workflow.prediction.result import Prediction

__all__ = ["Draws", "Prediction", "draws_for", "evaluator_for", "on_new_data", "predict", "rebound_for"]
