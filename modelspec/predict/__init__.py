"""What a fitted model says about other rows.

`draws_on_rows` is the way in, for predictions, questions, scores and plots alike. `model_on_rows` is its first half,
and `predict` chooses the variables that a user is shown.
"""

from modelspec.predict.on_rows import draws_on_rows, model_on_rows
from modelspec.predict.other_rows import Groups, NewTable, Rebound
from modelspec.predict.predictive import Predictive, SomeDraws
from modelspec.predict.requests import predict
from modelspec.predict.result import Prediction

__all__ = [
    "Groups",
    "NewTable",
    "Prediction",
    "Predictive",
    "Rebound",
    "SomeDraws",
    "draws_on_rows",
    "model_on_rows",
    "predict",
]
