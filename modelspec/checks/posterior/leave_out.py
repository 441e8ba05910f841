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
from modelspec.ir.facts.discrete import reads_discrete
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.simulate.blocks import count_draws
from modelspec.stats import psis

DRAWS = 1000
MILD = 0.1  # log ratios with a lower variance need no smoothing
HIGH_K = 0.5  # above which the weights have no variance: the row has a hold on something
MOST_UNRELIABLE = 0.05  # of the rows, for LOO-PIT
MOST_ELEMENTS = 50  # of a parameter whose movement is worth a mention
NOTABLE_SHIFT = 0.5  # in posterior sds
CARRIES = 0.5  # of an estimate's precision: more than all the other rows and the prior together
MOST_SHARE = 0.75  # that is credited in working out a shift, which grows without limit as the share nears 1
ROWS_PER_ELEMENT = 5  # with fewer, a parameter belongs to a few rows, whose hold on it is no news


@dataclass(frozen=True)
class Hold:
    """A row gives at least this `share` of the precision of `element`, and moves it by at least `shift` sds."""

    element: str
    shift: float
    share: float
    of_scale: bool


class LeftOut:
    """For an outcome's rows. The work is done on a thinned set of the draws."""

    def __init__(self, roles: ParameterRoles, model: ir.Model, outcome: ir.Outcome, pooled: Pooled) -> None:
        self.roles, self.model, self.outcome, self.some = roles, model, outcome, thinned(pooled, DRAWS)
        has_rows = len(outcome.dims) > max(ir.event_rank(case.distribution) for case in outcome.cases)
        self.labels = model.axes[outcome.dims[0]].labels if has_rows else np.arange(0)
        # Weights can't bring back the discrete values that a row rules out.
        self.is_possible = 1 < len(self.labels) <= MOST_CELLS // DRAWS and not reads_discrete(
            model, *outcome.expressions
        )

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

    def holds(self) -> dict[int, Hold]:
        """Those that are notable, among the rows with a high Pareto k."""
        k = self._smoothed[1] if self.is_possible else np.empty(0)
        found = ((row, self.hold(np.array([row]))) for row in np.flatnonzero(k > HIGH_K).tolist())
        return {row: hold for row, hold in found if hold}

    def hold(self, rows: Index) -> Hold | None:
        """The strongest notable one that any of the `rows` has. A scale comes last, since any outlier moves it.

        Importance weights fail for just these rows. So a row's log-likelihood is regressed on an estimate and its
        square, and that parabola is taken out of a Normal posterior. It leaves out what the row does through the other
        parameters, so both figures are lower bounds.
        """
        elements, scales, standard = self._estimates
        if not (self.is_possible and rows.size and elements):
            return None
        terms = self._terms[0][:, rows]
        terms = terms - terms.mean(axis=0)
        slopes = terms.T @ standard / len(standard)
        bends = standard**2 - 1 - standard * (standard**3).mean(axis=0)
        shares = np.nan_to_num(-2 * terms.T @ bends / (bends**2).sum(axis=0)) * ~np.array(scales)
        errors = terms.std(axis=0)[:, None] / np.sqrt(len(standard))
        shifts = np.nan_to_num((abs(slopes) - 2 * errors) / (1 - shares.clip(0, MOST_SHARE)))
        notable = np.maximum(shifts / NOTABLE_SHIFT, shares / CARRIES)
        if not (notable > 1).any():
            return None
        order = np.where(notable > 1, notable + 1e3 * (shares > CARRIES) - 1e6 * np.array(scales), -np.inf)
        row, at = np.unravel_index(order.argmax(), order.shape)
        return Hold(elements[at], float(shifts[row, at]), float(shares[row, at]), scales[at])

    @cached_property
    def _estimates(self) -> tuple[list[str], list[bool], Array]:
        """Those that many rows share. A row's hold on its own group's level is no news, but on a slope it is."""
        elements, scales, columns = [], [], [np.empty((count_draws(self.some), 0))]
        most = min(MOST_ELEMENTS, max(1, len(self.labels) // ROWS_PER_ELEMENT))
        for parameter in self.roles.stated:
            values = self.some[parameter.name].reshape(len(self.some[parameter.name]), -1)
            by_label = any(self.model.axes[dim].kind != "positions" for dim in parameter.dims)
            shared = self.roles.is_slope(parameter.name) or not by_label
            if shared and not parameter.hidden and values.shape[1] <= most:
                elements += element_names(self.model, parameter.name)
                scales += [self.roles.is_scale(parameter)] * values.shape[1]
                columns.append((values - values.mean(axis=0)) / values.std(axis=0))
        return elements, scales, np.hstack(columns)
