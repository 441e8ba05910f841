"""What leaving out each row would do, by importance sampling: calibration (LOO-PIT) and influence."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.special import kolmogorov

from modelspec import ir
from modelspec.library.links import LINKS, in_numpy
from modelspec.library.operations import Array
from modelspec.workflow import psis
from modelspec.workflow.checks.posterior.series import Index, Series
from modelspec.workflow.checks.subsets import thinned
from modelspec.workflow.idata import element_names
from modelspec.workflow.simulation.blocks import Pooled, count_draws, in_blocks, widest
from modelspec.workflow.simulation.laws import distribution_log_density, law_of

DRAWS = 1000
MILD = 0.1  # log ratios with a lower variance need no smoothing
MOST_ELEMENTS = 50  # of a variable whose movement is worth a mention


class LeftOut:
    """For an outcome's rows. `pooled` has every draw; most of the work is done on a thinned set of them."""

    def __init__(self, model: ir.Model, outcome: ir.Outcome, pooled: Pooled) -> None:
        self.model, self.outcome, self.pooled = model, outcome, pooled
        self.rows = model.axes[outcome.dims[0]].size if outcome.dims else 1

    @cached_property
    def _weights(self) -> tuple[Array, Array]:
        """(thinned draws, rows), and Pareto k; 0 where it is plainly small."""
        terms = self._log_likelihood(thinned(self.pooled, DRAWS))
        possible = np.isfinite(terms).all(axis=1)
        terms = terms if possible.all() or not possible.any() else terms[possible]
        weights, k = np.exp(terms.min(axis=0) - terms), np.zeros(terms.shape[1])
        if (wild := np.flatnonzero(terms.var(axis=0) > MILD)).size:
            smoothed, k[wild] = psis.smooth(terms[:, wild])
            weights[:, wild] = np.exp(smoothed)
        weights /= weights.sum(axis=0)
        if len(weights) < len(possible):
            weights, kept = np.zeros((len(possible), len(k))), weights
            weights[possible] = kept
        return weights, k

    def _log_likelihood(self, pooled: Pooled, rows: Index | slice = slice(None)) -> Array:
        def compute(block: Pooled, count: int) -> Pooled:
            terms = _log_densities(self.outcome, ir.Evaluator(self.model, block))
            return {
                "terms": np.broadcast_to(terms.reshape(len(terms), self.rows, -1).sum(axis=2)[:, rows], (count, width))
            }

        width = len(np.arange(self.rows)[rows])
        return in_blocks(pooled, count_draws(pooled), widest(self.model, self.model.variables), compute)["terms"]

    @property
    def is_possible(self) -> bool:
        """Not for a single value, even one that is a vector."""
        ranks = [ir.event_rank(case.distribution) for case in self.outcome.cases]
        return self.rows > 1 and len(self.outcome.dims) > max(ranks) and count_draws(self.pooled) >= 100

    @property
    def is_reliable(self) -> bool:
        return self.is_possible and float(np.mean(self._weights[1] > psis.reliable_k(DRAWS))) <= 0.05

    def pit(self, series: Series, replicates: Array, rng: Generator) -> Array:
        """Each value's place in its prediction from the other rows. Ties and censored values are spread at random."""
        weights = (
            self._weights[0]
            if len(series.rows) == self.rows
            and series.rows[-1] == self.rows - 1
            and series.model.data[series.column].values.ndim == 1
            else self._weights[0][:, series.rows]
        )
        simulated = series.of(thinned({"": replicates}, DRAWS)[""])
        lower = upper = np.einsum("dr,dr->r", weights, simulated <= series.observed)
        if any(family.support.whole or family.zeros_of for family in series.families):
            lower = np.einsum("dr,dr->r", weights, simulated < series.observed)
        lower, upper = np.where(series.censored[0], 0, lower), np.where(series.censored[1], 1, upper)
        return lower + (upper - lower) * rng.random(len(lower))

    def influential(self) -> tuple[Index, Array]:
        """The rows with a Pareto k too high to trust, confirmed on all the draws, and their k."""
        suspects = np.flatnonzero(self._weights[1] > 0.55) if self.is_possible else np.arange(0)
        if not suspects.size:
            return suspects, np.empty(0)
        terms = self._log_likelihood(self.pooled, suspects)
        k = (
            psis.smooth(terms[np.isfinite(terms).all(axis=1)])[1]
            if np.isfinite(terms).all(axis=1).any()
            else np.zeros(len(suspects))
        )
        high = k > max(psis.reliable_k(len(terms)), 0.7)
        return suspects[high], k[high]

    def largest_shift(self, rows: Index) -> tuple[str, float] | None:
        """The element that leaving out any one of `rows` moves most, and by how many of its posterior sds."""
        evaluator = ir.Evaluator(self.model, thinned(self.pooled, DRAWS))
        shifts = dict(self._shifts(evaluator, self._weights[0][:, rows])) if self.is_possible and rows.size else {}
        name = max(shifts, key=lambda one: shifts[one], default=None)
        return None if name is None else (name, shifts[name])

    def _shifts(self, evaluator: ir.Evaluator, weights: Array) -> Iterator[tuple[str, float]]:
        for variable in self.model.shown:
            values = evaluator.variable(variable.name)
            values = values.reshape(len(values), -1)
            if len(values) == len(weights) and values.shape[1] <= MOST_ELEMENTS:
                sizes = abs(weights.T @ (values - values.mean(axis=0))).max(axis=0) / values.std(axis=0)
                named = zip(element_names(self.model, variable.name), sizes.tolist(), strict=True)
                yield from ((name, size) for name, size in named if np.isfinite(size))


def distance_from_uniform(pit: Array) -> tuple[float, float]:
    """Kolmogorov's distance, and its p-value."""
    steps = np.arange(0.5, len(pit)) / len(pit)
    distance = float(abs(np.sort(pit) - steps).max()) + 0.5 / len(pit)
    return distance, float(kolmogorov(np.sqrt(len(pit)) * distance))


def _log_densities(outcome: ir.Outcome, evaluator: ir.Evaluator) -> Array:
    """Up to a constant for each row, which is all that importance ratios need, so that PyMC need not be imported."""
    observed = evaluator.model.observed(outcome)[None] - outcome.first_category
    value = LINKS[outcome.transform].forward(in_numpy, observed) if outcome.transform else observed
    total = None
    for case in outcome.cases:
        rank = ir.event_rank(case.distribution)
        counted = ~np.isnan(value).any(axis=tuple(range(-rank, 0)))
        terms = ir.raise_rank(distribution_log_density(case.distribution, evaluator, value), counted.ndim - 1)
        if isinstance(wrapper := case.distribution, ir.Censored):
            law = law_of(wrapper, evaluator, len(outcome.dims))
            for condition, kind, at in ((wrapper.left, "lcdf", value), (wrapper.right, "lccdf", value - law.whole)):
                terms = terms if condition is None else np.where(evaluator(condition) != 0, law.log(kind, at), terms)
        if case.where is not None:
            holds = evaluator(case.where) != 0
            counted = counted & holds.reshape(holds.shape + (1,) * (counted.ndim - holds.ndim))
        whole = counted.all() and terms.shape[1:] == counted.shape[1:]
        total = terms if whole else np.where(counted, terms, 0.0 if total is None else total)
    assert total is not None
    return total
