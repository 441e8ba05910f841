"""An outcome's likelihood, in terms that each cover some rows with one distribution."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from modelspec.functions.links import LINKS
from modelspec.ir.distributions import (
    Censored,
    Custom,
    Distribution,
    Plain,
    interval_of,
    multivariate_normal,
    point_masses,
)
from modelspec.ir.expressions import Apply, Expr, Ref, apply, const, take
from modelspec.ir.facts.censoring import Mask, censored_sides, on_scale_of_lines, support_ends, true_range
from modelspec.ir.facts.outcome_rows import counts_in_part, covered_rows, value_rank
from modelspec.ir.model import Case, Model, Outcome
from modelspec.ir.row_selection import Rows, rows_where


@dataclass(frozen=True, eq=False)
class LikelihoodTerm:
    """By the line `case`, `value` follows `distribution` in the rows where `mask` holds.

    `log_slope` is the Jacobian of a transformed outcome. `name` is what generated code calls the term.
    One that `is_marginal` is about only some elements of each vector, since the others are missing.
    The rows of an interval are split so that in each term an end is open in none, or is a constant infinity.
    """

    name: str
    case: Case
    distribution: Distribution
    value: Expr
    mask: Mask
    log_slope: Expr | None = None
    is_marginal: bool = False

    @cached_property
    def rows(self) -> Rows | None:
        """Its positions along the outcome's first axis. None stands for all."""
        if not self.mask.ndim:
            return None
        return rows_where(self.mask.any(axis=tuple(range(1, self.mask.ndim))), f"{self.name}_rows")

    @property
    def kept(self) -> Mask:
        """The mask on the term's `rows`. Only in a matrix can it have gaps."""
        return self.mask[self.rows.index] if self.rows else self.mask


def likelihood_terms(model: Model, outcome: Outcome) -> Iterator[LikelihoodTerm]:
    """A term for each line, and one for each pattern of gaps in its Normal vectors.

    Rows that no line covers, or whose value is missing and not imputed, are in none.
    """
    observed = model.observed(outcome)
    present = ~np.isnan(observed) | bool(outcome.imputed)
    complete = present.all(axis=tuple(range(-value_rank(outcome), 0)))
    recorded = _recorded(model, outcome)
    if complete.ndim > 1 and present.any() and not present.all():  # a gap in a row that is evaluated needs some value
        recorded = apply("where", const(present), recorded, observed[present].min())
    value, log_slope = _on_scale_of_lines(outcome, recorded)
    for case in outcome.cases:
        covered = covered_rows(model, outcome, case)
        mask = np.asarray(covered & complete)
        if interval_of(case.distribution):
            yield from _interval_terms(
                model, outcome, LikelihoodTerm(outcome.name, case, case.distribution, value, mask, log_slope)
            )
        elif mask.any():
            own_slope = log_slope and _where_density(case.distribution, value, log_slope)
            yield LikelihoodTerm(outcome.name, case, _once_a_row(case.distribution, mask), value, mask, own_slope)
        if counts_in_part(model, outcome, case):
            yield from _marginal_terms(model, outcome, case, covered & ~complete & present.any(axis=-1))


def _interval_terms(model: Model, outcome: Outcome, whole: LikelihoodTerm) -> Iterator[LikelihoodTerm]:
    """A term for the exact rows, and one for each mix of open and closed ends, so that no row has a needless tail.

    An end that cuts nothing off the support, such as a lifetime's 0, is open.
    """
    censored = whole.distribution
    assert isinstance(censored, Censored) and censored.interval
    base, (is_range, _) = censored.base, censored_sides(model, censored)
    if (exact := np.asarray(whole.mask & ~is_range)).any():
        log_slope = whole.log_slope and _where_density(base, whole.value, whole.log_slope)
        yield replace(whole, distribution=base, mask=exact, log_slope=log_slope)
    lower, upper = true_range(model, censored, model.observed(outcome))
    least, most = support_ends(model, base)
    has_lower, has_upper = on_scale_of_lines(outcome, lower) > least, on_scale_of_lines(outcome, upper) < most
    if outcome.transform:  # a square root's 0 stands for every root up to 0
        has_lower = has_lower & (lower > LINKS[outcome.transform].domain.lower)
    start, end = (_on_scale_of_lines(outcome, bound)[0] for bound in censored.interval)
    for label, rows, ends in (
        ("between", has_lower & has_upper, (start, end)),
        ("above", has_lower & ~has_upper, (start, const(np.inf))),
        ("below", ~has_lower & has_upper, (const(-np.inf), end)),
        ("anywhere", ~has_lower & ~has_upper, (const(-np.inf), const(np.inf))),
    ):
        if (mask := np.asarray(whole.mask & is_range & rows)).any():
            yield LikelihoodTerm(
                f"{whole.name}_{label}", whole.case, replace(censored, interval=ends), whole.value, mask
            )


def _marginal_terms(model: Model, outcome: Outcome, case: Case, partly_missing: Mask) -> Iterator[LikelihoodTerm]:
    """The elements that were observed in the rows `partly_missing`, with a term for each pattern of gaps."""
    if not partly_missing.any():
        return
    assert isinstance(case.distribution, Plain)
    mean, factor = case.distribution.arguments
    normal, value = multivariate_normal(model.resolved(mean), factor), _recorded(model, outcome)
    present = ~np.isnan(model.observed(outcome))
    if len(outcome.columns) == 1 and value.rank > 1:  # a selection multiplies the gaps by 0
        value = apply("where", const(present), value, 0.0)
    for number, kept in enumerate(np.unique(present[partly_missing], axis=0), start=1):
        mask = np.asarray(partly_missing & (present == kept).all(axis=-1))
        name = f"{outcome.name}_part_{number}"
        yield LikelihoodTerm(name, case, *marginal(normal, value, kept), mask, is_marginal=True)


def _recorded(model: Model, outcome: Outcome) -> Expr:
    columns = [Ref(column, rank=len(model.dims_of(column))) for column in outcome.columns]
    return columns[0] if len(columns) == 1 else apply("stack", *columns)


def _on_scale_of_lines(outcome: Outcome, recorded: Expr) -> tuple[Expr, Expr | None]:
    """The value that the lines give a distribution, and the log slope of any transform."""
    if outcome.transform:
        link = LINKS[outcome.transform]
        return link.forward(apply, recorded), link.log_slope and link.log_slope(apply, recorded)
    if outcome.first_category:
        return recorded - outcome.first_category, None
    return recorded, None


def marginal(normal: Distribution, value: Expr, kept: Mask) -> tuple[Plain, Expr]:
    """The distribution and the value of the `kept` elements of multivariate Normal vectors."""
    assert isinstance(normal, Plain)
    mean, factor = normal.arguments
    root = take(factor, const(np.flatnonzero(kept)))
    covariance = apply("matmul", root, apply("transpose", root))
    return multivariate_normal(_elements(mean, kept), apply("cholesky", covariance)), _elements(value, kept)


def _elements(vectors: Expr, kept: Mask) -> Expr:
    """The `kept` elements along the last axis."""
    if isinstance(vectors, Apply) and vectors.operation == "stack":
        return apply("stack", *compress(vectors.arguments, kept))
    if vectors.rank == 1:
        return take(vectors, const(np.flatnonzero(kept)))
    return apply("matmul", vectors, const(np.eye(len(kept))[:, kept]))


def _where_density(distribution: Distribution, value: Expr, log_slope: Expr) -> Expr:
    """The Jacobian, but 0 in censored rows and at point masses: a probability is the same on every scale."""
    for point in point_masses(distribution):
        log_slope = apply("where", apply("eq", value, point), 0.0, log_slope)
    if isinstance(distribution, Censored):
        for condition in filter(None, (distribution.left, distribution.right)):
            log_slope = apply("where", condition, 0.0, log_slope)
    return log_slope


def _once_a_row(distribution: Distribution, mask: Mask) -> Distribution:
    """A custom density of a whole row of a matrix is shared among that row's elements."""
    match distribution:
        case Custom(Apply("column") as density) if mask.ndim == 2:
            return Custom(density / mask.shape[1])
    return distribution
