"""The variance of a new observation, and the chances of its categories."""

from functools import partial

import numpy as np

from modelspec import ir
from modelspec.functions.links import LINKS, in_numpy
from modelspec.functions.operations import Array
from modelspec.ir.labels import label_of
from modelspec.simulate.frozen import Frozen
from modelspec.simulate.outcomes import by_case, several_by_case
from modelspec.tables import Label


def outcome_variance(outcome: ir.Outcome, evaluator: ir.Evaluator) -> ir.Pooled:
    """On the outcome's own scale, in each draw; NaN or infinite where it has none."""
    rank = len(outcome.dims) + 1

    def variance(frozen: Frozen) -> Array:
        if outcome.transform is None:
            return frozen.variance()
        if frozen.rank:
            return np.full((1,) * rank, np.nan)
        own_scale = partial(LINKS[outcome.transform].inverse, in_numpy)
        mean = frozen.expected(own_scale, rank)
        return frozen.expected(lambda value: (own_scale(value) - mean) ** 2, rank)

    return by_case(outcome, evaluator, variance)


def category_labels(model: ir.Model, outcome: ir.Outcome) -> list[Label]:
    """The values of an ordinal or categorical outcome, in the user's coding. Any other has none."""
    plains = [plain for case in outcome.cases for plain in ir.families_of(case.distribution)]
    extra = plains[0].record.categories
    if extra is None:
        return []
    levels = model.data[outcome.name].levels if outcome.name in model.data else None
    count = ir.last_size(model, plains[0].arguments[-1]) - extra
    return [label_of(levels, code + outcome.first_category) for code in range(count)]


def category_chances(outcome: ir.Outcome, evaluator: ir.Evaluator) -> list[Array]:
    """The probability of each of the `category_labels`, in each draw."""
    count = len(category_labels(evaluator.model, outcome))
    if not count:
        return []
    found = several_by_case(outcome, evaluator, lambda frozen: frozen.chances(count, len(outcome.dims) + 1))
    return [chance[outcome.name] for chance in found]
