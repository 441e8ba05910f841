"""What leaving out each row would do, by Pareto-smoothed importance sampling."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from modelspec import ir
from modelspec.library.links import LINKS, in_numpy
from modelspec.library.operations import Array
from modelspec.workflow import psis
from modelspec.workflow.checks.posterior.series import Index, Series
from modelspec.workflow.checks.roles import Roles
from modelspec.workflow.checks.subsets import MOST_CELLS, thinned
from modelspec.workflow.idata import element_names
from modelspec.workflow.simulation.blocks import Pooled, count_draws, in_blocks, widest
from modelspec.workflow.simulation.laws import distribution_log_density, law_of

DRAWS = 1000
MILD = 0.1  # log ratios with a lower variance need no smoothing
MOST_UNRELIABLE = 0.05  # of the rows, for LOO-PIT
MOST_ELEMENTS = 50  # of a parameter whose movement is worth a mention
NOTABLE_SHIFT = 0.5


@dataclass(frozen=True)
class Shift:
    """Leaving out a row moves `element` by `size` posterior sds."""

    element: str
    size: float


class LeftOut:
    """For an outcome's rows. `pooled` has every draw; most of the work is done on a thinned set of them."""

    def __init__(self, roles: Roles, model: ir.Model, outcome: ir.Outcome, pooled: Pooled) -> None:
        self.roles, self.model, self.outcome, self.pooled = roles, model, outcome, pooled
        self.some = thinned(pooled, DRAWS)
        has_rows = len(outcome.dims) > max(ir.event_rank(case.distribution) for case in outcome.cases)
        self.labels = model.axes[outcome.dims[0]].labels if has_rows else np.arange(0)
        self.is_possible = 1 < len(self.labels) <= MOST_CELLS // DRAWS

    @cached_property
    def _smoothed(self) -> tuple[Array, Array]:
        """The weights as (thinned draws, rows), and each row's Pareto k, which is 0 where it is plainly small."""
        terms = self._log_likelihood(self.some, slice(None))
        possible = np.isfinite(terms).all(axis=1)  # a quadratic approximation can step outside the support
        if not possible.all():
            terms = np.where(possible[:, None], terms, terms[possible.argmax()])
        weights, k = np.exp(terms.min(axis=0) - terms), np.zeros(terms.shape[1])
        if (wild := np.flatnonzero(terms.var(axis=0) > MILD)).size:
            smoothed, k[wild] = psis.smooth(terms[:, wild])
            weights[:, wild] = np.exp(smoothed)
        weights[~possible] = 0
        weights /= weights.sum(axis=0)
        return weights, k

    def _log_likelihood(self, pooled: Pooled, rows: Index | slice) -> Array:
        def compute(block: Pooled, count: int) -> Pooled:
            terms = log_densities(self.outcome, ir.Evaluator(self.model, block))
            terms = (terms.sum(axis=tuple(range(2, terms.ndim))) if terms.ndim > 2 else terms)[:, rows]
            return {"terms": np.broadcast_to(terms, (count, terms.shape[1]))}

        return in_blocks(pooled, count_draws(pooled), widest(self.model, self.model.variables), compute)["terms"]

    def pit(self, series: Series, replicates: Array, rng: Generator) -> Array | None:
        """Each value's place in its prediction from the other rows; None where the weights can't be trusted.

        Ties and censored values are spread at random over the places that they could have.
        """
        if not self.is_possible or np.mean(self._smoothed[1] > psis.reliable_k(DRAWS)) > MOST_UNRELIABLE:
            return None
        weights, simulated = self._smoothed[0], series.of(thinned({"values": replicates}, DRAWS)["values"])
        weights = weights if np.array_equal(series.rows, np.arange(weights.shape[1])) else weights[:, series.rows]
        lower = upper = np.einsum("dr,dr->r", weights, simulated <= series.observed)
        if series.has_ties:
            lower = np.einsum("dr,dr->r", weights, simulated < series.observed)
        lower, upper = np.where(series.censored[0], 0, lower), np.where(series.censored[1], 1, upper)
        pit = lower + (upper - lower) * rng.random(len(lower))
        pit = pit[np.isfinite(pit) & ~np.isnan(simulated[:20]).all(axis=0)]  # a row that no line covers has none
        return pit if pit.size else None

    def influential(self) -> dict[int, tuple[float, Shift]]:
        """The rows that move an estimate and have a Pareto k above 0.7 on all the draws, with both figures."""
        suspects = np.flatnonzero(self._smoothed[1] > 0.55) if self.is_possible else np.arange(0)
        shifts = {row: shift for row in suspects.tolist() if (shift := self.shift(np.array([row])))}
        if not shifts:
            return {}
        terms = self._log_likelihood(self.pooled, np.array([*shifts]))
        _, ks = psis.smooth(terms[np.isfinite(terms).all(axis=1)])
        return {row: (k, shift) for (row, shift), k in zip(shifts.items(), ks.tolist(), strict=True) if k > 0.7}

    def shift(self, rows: Index) -> Shift | None:
        """The largest notable one among `rows`. A scale comes last, since any outlier moves it."""
        elements, scales, standard = self._estimates
        if not (self.is_possible and rows.size and elements):
            return None
        sizes = np.nan_to_num(abs(self._smoothed[0][:, rows].T @ standard).max(axis=0))
        order = np.lexsort(np.array([-sizes, scales]))
        return next((Shift(elements[at], float(sizes[at])) for at in order if sizes[at] >= NOTABLE_SHIFT), None)

    @cached_property
    def _estimates(self) -> tuple[list[str], list[bool], Array]:
        """Those that all the rows share: a row's hold on its own group's parameter is no news."""
        elements, scales, columns = [], [], [np.empty((count_draws(self.some), 0))]
        for one in self.roles.stated:
            values = self.some[one.name].reshape(len(self.some[one.name]), -1)
            shared = all(self.model.axes[dim].kind == "positions" for dim in one.dims)
            if shared and not one.hidden and values.shape[1] <= min(MOST_ELEMENTS, max(1, len(self.labels) // 5)):
                elements += element_names(self.model, one.name)
                scales += [self.roles.is_scale(one)] * values.shape[1]
                columns.append((values - values.mean(axis=0)) / values.std(axis=0))
        return elements, scales, np.hstack(columns)


def log_densities(outcome: ir.Outcome, evaluator: ir.Evaluator) -> Array:
    """Up to a constant for each row, which is all that importance ratios need, so that PyMC need not be imported."""
    observed = evaluator.model.observed(outcome)[None] - outcome.first_category
    value = LINKS[outcome.transform].forward(in_numpy, observed) if outcome.transform else observed
    total = np.zeros(1)
    for case in outcome.cases:
        counted = ~np.isnan(value).any(axis=tuple(range(-ir.event_rank(case.distribution), 0)))
        terms = ir.raise_rank(distribution_log_density(case.distribution, evaluator, value), counted.ndim - 1)
        if isinstance(wrapper := case.distribution, ir.Censored):
            law = law_of(wrapper, evaluator, len(outcome.dims))
            for condition, kind, at in ((wrapper.left, "lcdf", value), (wrapper.right, "lccdf", value - law.whole)):
                terms = terms if condition is None else np.where(evaluator(condition) != 0, law.log(kind, at), terms)
        if case.where is not None:
            holds = evaluator(case.where) != 0
            counted = counted & holds.reshape(holds.shape + (1,) * (counted.ndim - holds.ndim))
        total = terms if counted.all() and terms.shape[1:] == counted.shape[1:] else np.where(counted, terms, total)
    return total
