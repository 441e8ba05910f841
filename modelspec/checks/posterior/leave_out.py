"""What leaving out each row would do, by Pareto-smoothed importance sampling."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from modelspec import ir
from modelspec.checks.posterior.series import Index, Series
from modelspec.checks.subsets import MOST_CELLS, thinned
from modelspec.functions.operations import Array
from modelspec.inference.labelled_draws import element_names
from modelspec.inference.log_likelihood import pointwise
from modelspec.ir import Pooled
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.simulate.blocks import count_draws
from modelspec.stats import psis

DRAWS = 1000
MILD = 0.1  # log ratios with a lower variance need no smoothing
HIGH_K, VERY_HIGH_K = 0.5, 0.9
MOST_UNRELIABLE = 0.05  # of the rows, for LOO-PIT
MOST_ELEMENTS = 50  # of a parameter whose movement is worth a mention
NOTABLE_SHIFT, NOTABLE_WIDENING = 0.5, 1.3
LARGE_SHIFT, LARGE_WIDENING = 1.0, 1.6


@dataclass(frozen=True)
class Shift:
    """Leaving out a row moves `element` by `size` posterior sds, and multiplies that sd by `widening`."""

    element: str
    size: float
    widening: float
    of_scale: bool


class LeftOut:
    """For an outcome's rows. The work is done on a thinned set of the draws."""

    def __init__(self, roles: ParameterRoles, model: ir.Model, outcome: ir.Outcome, pooled: Pooled) -> None:
        self.roles, self.model, self.outcome, self.some = roles, model, outcome, thinned(pooled, DRAWS)
        has_rows = len(outcome.dims) > max(ir.event_rank(case.distribution) for case in outcome.cases)
        self.labels = model.axes[outcome.dims[0]].labels if has_rows else np.arange(0)
        self.is_possible = 1 < len(self.labels) <= MOST_CELLS // DRAWS

    @cached_property
    def _terms(self) -> tuple[Array, NDArray[np.bool_]]:
        """The log-likelihood as (draws, rows), and which draws are possible; the others are filled in from one that is.

        A quadratic approximation can step outside the support.
        """
        terms = pointwise(self.model, self.some, self.outcome.name)
        terms = terms.sum(axis=tuple(range(2, terms.ndim))) if terms.ndim > 2 else terms
        possible = np.isfinite(terms).all(axis=1)
        return terms if possible.all() else np.where(possible[:, None], terms, terms[possible.argmax()]), possible

    @cached_property
    def _smoothed(self) -> tuple[Array, Array]:
        """The weights as (draws, rows), and each row's Pareto k, which is 0 where it is plainly small."""
        terms, possible = self._terms
        weights, k = np.exp(terms.min(axis=0) - terms), np.zeros(terms.shape[1])
        if (wild := np.flatnonzero(terms.var(axis=0) > MILD)).size:
            smoothed, k[wild] = psis.smooth(terms[:, wild])
            weights[:, wild] = np.exp(smoothed)
        weights[~possible] = 0
        weights /= weights.sum(axis=0)
        return weights, k

    def pit(self, series: Series, replicates: Array, rng: Generator) -> Array | None:
        """Each value's place in its prediction from the other rows; None where the weights can't be trusted.

        Ties and censored values are spread at random over the places that they could have.
        """
        if not self.is_possible or np.mean(self._smoothed[1] > psis.reliable_k(DRAWS)) > MOST_UNRELIABLE:
            return None
        weights, simulated = self._smoothed[0], series.of(thinned({"values": replicates}, DRAWS)["values"])
        weights = weights if np.array_equal(series.rows, np.arange(weights.shape[1])) else weights[:, series.rows]
        least, most = (end.ravel()[series.cells] for end in series.true_ranges)
        lower = upper = np.einsum("dr,dr->r", weights, simulated <= most)
        if series.has_ties or (least < most).any():
            lower = np.einsum("dr,dr->r", weights, simulated < least)
        pit = lower + (upper - lower) * rng.random(len(lower))
        pit = pit[np.isfinite(pit) & ~np.isnan(simulated[:20]).all(axis=0)]  # a row that no line covers has none
        return pit if pit.size else None

    def influential(self) -> dict[int, Shift]:
        """The rows with a strong hold on more than a scale. A very high Pareto k means that it is understated."""
        k = self._smoothed[1] if self.is_possible else np.empty(0)
        found = ((row, self.shift(np.array([row]))) for row in np.flatnonzero(k > HIGH_K).tolist())
        return {
            row: shift
            for row, shift in found
            if shift and not shift.of_scale
            if k[row] > VERY_HIGH_K or shift.size > LARGE_SHIFT or shift.widening > LARGE_WIDENING
        }

    def shift(self, rows: Index) -> Shift | None:
        """The largest notable one among `rows`. A scale comes last, since any outlier moves it.

        An outlier's weights fall on one draw and tell little, so the move is at least its first-order value.
        """
        elements, scales, standard = self._estimates
        if not (self.is_possible and rows.size and elements):
            return None
        weights = self._smoothed[0][:, rows].T
        moved, noise = weights @ standard, np.linalg.norm(weights, axis=1, keepdims=True)
        first_order = self._terms[0][:, rows].T @ standard / len(standard)
        sizes = np.nan_to_num(np.maximum(abs(first_order), abs(moved) - 1.5 * noise)).max(axis=0)
        widths = np.nan_to_num(np.sqrt(weights @ standard**2 - moved**2)).max(axis=0)
        notable = np.maximum(sizes / NOTABLE_SHIFT, (widths - 1) / (NOTABLE_WIDENING - 1))
        at = next((at for at in np.lexsort(np.array([-notable, scales])) if notable[at] >= 1), None)
        return None if at is None else Shift(elements[at], float(sizes[at]), float(widths[at]), scales[at])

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
