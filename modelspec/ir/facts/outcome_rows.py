"""Which rows of an outcome its lines cover, which of those hold a value, and which are censored."""

import numpy as np

from modelspec.functions.operations import Array
from modelspec.ir.distributions import Censored, is_multivariate_normal
from modelspec.ir.evaluate import known_value
from modelspec.ir.facts.censoring import Mask, censored_sides, true_range
from modelspec.ir.facts.structure import event_rank
from modelspec.ir.model import Case, Model, Outcome


def value_rank(outcome: Outcome) -> int:
    """The rank of one of the outcome's values: 1 if each is a vector."""
    return event_rank(outcome.cases[0].distribution)


def row_dims(outcome: Outcome) -> tuple[str, ...]:
    """The outcome's axes, less those of one value. Masks of rows lie along these."""
    return outcome.dims[: len(outcome.dims) - value_rank(outcome)]


def covered_rows(model: Model, outcome: Outcome, case: Case | None = None) -> Mask:
    """The rows to which the line `case` applies, or by default any of the outcome's lines."""
    if case is None:
        return np.asarray(np.any([covered_rows(model, outcome, line) for line in outcome.cases], axis=0))
    shape = model.shape(row_dims(outcome))
    if case.where is None:
        return np.broadcast_to(True, shape)
    return np.broadcast_to(known_value(model, case.where) != 0, shape)


def observed_rows(model: Model, outcome: Outcome, case: Case | None = None) -> Mask:
    """The covered rows that hold an observation. An imputed value is none. Part of a Normal vector is one."""
    if case is None:
        return np.asarray(np.any([observed_rows(model, outcome, line) for line in outcome.cases], axis=0))
    is_present, own_axes = ~np.isnan(model.observed(outcome)), tuple(range(-value_rank(outcome), 0))
    if outcome.imputed or counts_in_part(model, outcome, case):
        has_value = is_present.any(axis=own_axes)
    else:
        has_value = is_present.all(axis=own_axes)
    return np.asarray(covered_rows(model, outcome, case) & has_value)


def counts_in_part(model: Model, outcome: Outcome, case: Case) -> bool:
    """Whether a vector with gaps counts by the marginal distribution of its other elements, as a Normal one does.

    A fit saved in the language's first edition left such a row out, unless it was the whole outcome.
    """
    return is_multivariate_normal(case.distribution) and (model.spec.edition > 1 or not row_dims(outcome))


def censored_cells(model: Model, outcome: Outcome, column: str) -> tuple[Mask, Mask]:
    """Where in one of the outcome's columns the true value is at most the recorded one, and where at least."""
    left, right = np.zeros((2, *model.shape(row_dims(outcome))), bool)
    for case in outcome.cases if outcome.observed else ():
        covered = covered_rows(model, outcome, case)
        at_most, at_least = censored_sides(model, case.distribution)
        left, right = left | (covered & at_most), right | (covered & at_least)
    return in_column_shape(model, column, left), in_column_shape(model, column, right)


def true_ranges(model: Model, outcome: Outcome, column: str) -> tuple[Array, Array]:
    """The least and the greatest that each true value of one of the outcome's columns can be."""
    lower = upper = recorded = model.data[column].values
    for case in outcome.cases:
        if isinstance(case.distribution, Censored):
            covered, (least, most) = covered_rows(model, outcome, case), true_range(model, case.distribution, recorded)
            lower, upper = np.where(covered, least, lower), np.where(covered, most, upper)
    return lower, upper


def in_column_shape(model: Model, column: str, rows: Mask) -> Mask:
    """A mask of an outcome's rows, repeated for each element of one of its columns."""
    shape = model.shape(model.dims_of(column))
    return np.broadcast_to(np.reshape(rows, np.shape(rows) + (1,) * (len(shape) - np.ndim(rows))), shape)
