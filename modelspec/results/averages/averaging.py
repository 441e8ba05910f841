"""One request's quantities and rows, ready to be averaged under any setting of some columns."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.inference.posterior import Posterior
from modelspec.ir.facts.censoring import support_ends
from modelspec.messages import Problem, SpecError, names
from modelspec.messages.numbers import percent
from modelspec.predict import SomeDraws, model_on_rows
from modelspec.predict.integration import Quadrature, Rule, TooManyTerms, allows_quadrature, random_inputs
from modelspec.predict.other_rows import groups_remarks, upstream_columns
from modelspec.results.averages import settings
from modelspec.results.averages.means import WeightedRows, weighted_rows
from modelspec.results.averages.precision import MOST_TERMS, TOLERABLE, Choice, choose_rule, trial_draws
from modelspec.results.averages.quantities import quantities_of
from modelspec.results.averages.request import Request
from modelspec.results.averages.rows import require_same_length, rows_of
from modelspec.simulate.causal_order import causes_within
from modelspec.simulate.outcomes import is_whole

KEPT_SCENARIOS = 8  # each holds a copy of the rows, and a trial goes through them several times


@dataclass(frozen=True, eq=False)
class Scenario:
    """Columns with one value for all the rows. For a slope, `moved` gives more from those, and each row's divisor."""

    settings: dict[str, Any]
    moved: Callable[[Mapping[str, Any]], tuple[dict[str, Any], Array]] | None = None


class Averaging:
    """Scenarios may set the `columns`. Modelled columns downstream of those are `drawn`, and the others are held."""

    def __init__(self, request: Request, columns: Collection[str]) -> None:
        self.request, self.columns = request, columns
        fitted = request.posterior.model
        self.rows = rows_of(request, self._fitted_axis())
        self.quantities = quantities_of(fitted, request.of, self.rows.table)
        model = self.quantities.model
        formulas = [part for name in self.quantities.names for part in _own_formulas(model, name)]
        named = {*self.quantities.outcomes, *(node.name for node in ir.nodes(*formulas) if isinstance(node, ir.Ref))}
        self._settled = settings.settled_by(model, columns)
        self.drawn = (settings.responding(model, columns) | (named & _causes(model))) - self._settled
        for name in self._settled & set(self.quantities.outcomes):
            message = f"`{name}` is what is averaged, so it can't also be set."
            raise SpecError(Problem("cannot-average", message, fix="Set one of its predictors."))
        self.model = settings.with_lines_freed(model, columns, self.drawn)
        changed = settings.changed_by(model, [*columns, *self.drawn])
        self._in_place = self.rows.are_own and not settings.moves_own_unknowns(model, changed)
        self._weighted = lru_cache(KEPT_SCENARIOS)(self._weighted_rows)

    def means(self, scenario: Scenario, draws: Posterior | SomeDraws, rule: Rule) -> Array:
        """(draws, cells, elements)."""
        rows = self._weighted(scenario)
        predictive = rows.predictive(draws)
        inputs = random_inputs(predictive, rows.axis, self.quantities.outcomes)
        return rows.sums(predictive, self.quantities.values, inputs, rule)

    def is_count(self, scenario: Scenario) -> bool:
        """Whether an outcome that is averaged is a count that can exceed 1, so that even a small mean is no chance."""
        model = self._weighted(scenario).rebound.model
        counts = {name for name in self.quantities.outcomes if is_whole(model, name)} - self.quantities.categorical
        cases = [case for outcome in model.outcomes if counts.intersection(outcome.columns) for case in outcome.cases]
        return any(np.any(support_ends(model, case.distribution)[1] > 1) for case in cases)

    def is_smooth(self, scenario: Scenario) -> bool:
        """Whether a small change in a column makes a small change in the average, with no simulated jumps."""
        rows = self._weighted(scenario)
        predictive = rows.predictive(trial_draws(self.request.posterior))
        inputs = random_inputs(predictive, rows.axis, self.quantities.outcomes)
        if not allows_quadrature(predictive, inputs):
            return False
        try:
            if any(entry.is_whole for entry in inputs):
                rows.sums(predictive, self.quantities.values, inputs, Quadrature(1, MOST_TERMS))
        except TooManyTerms:
            return False
        return True

    def solved(self, results: Callable[..., Array], first: Scenario, scenarios: int) -> tuple[Array, list[str]]:
        """`results(draws, rule)` for the whole posterior, and the lines that say what they are."""
        posterior, rows = self.request.posterior, self._weighted(first)
        settings.require_read(rows.rebound, self.columns, self.quantities.text)
        few = trial_draws(posterior)
        predictive = rows.predictive(few)
        inputs = random_inputs(predictive, rows.axis, self.quantities.outcomes)
        choice = Choice(Quadrature(1))
        if inputs:
            cells = len(rows.cells) * scenarios * math.prod(posterior.chains_and_draws)
            by_quadrature = allows_quadrature(predictive, inputs)
            choice = choose_rule(partial(results, few), inputs, by_quadrature, len(rows.cells), cells)
        draws = results(posterior, choice.rule)
        require_values(draws, self.quantities.text)
        notes = [f"Over {self.rows.words}.", *self._on_modelled_columns(rows)]
        notes += groups_remarks(self.model, self.quantities.names, self.request.groups, averaged=True)
        if choice.error > TOLERABLE:
            notes.append(
                f"Each draw has an error of about {choice.error:.1g} sds, from averaging over what is simulated, "
                "so the interval is too wide. With heavy tails, the average may not exist."
            )
        return draws, [*notes, *self.quantities.notes]

    def _fitted_axis(self) -> str | None:
        """The rows of what is averaged, or else the model's own."""
        model, of = self.request.posterior.model, self.request.of
        axes = [axis.name for axis in model.axes.values() if axis.kind == "rows"]
        if len(axes) > 1 and self.request.data is None:
            quantities = quantities_of(model, of, None)
            return quantities.axis(quantities.model)
        return next(iter(axes), None)

    def _weighted_rows(self, scenario: Scenario) -> WeightedRows:
        given, shares = scenario.settings, self.rows.shares
        if scenario.moved:
            moved, divisors = scenario.moved(given)
            given, shares = given | moved, _divided(shares, divisors)
        table = settings.with_settings(self.model, self.rows.table, given, self.drawn)
        names, groups = self.quantities.names, self.request.groups
        rebound = model_on_rows(self.model, names, table, groups=groups, in_place=self._in_place)
        cells = np.broadcast_to(self.rows.cells, shares.shape)
        return weighted_rows(rebound, self.quantities.axis(rebound.model), cells, shares)

    def _on_modelled_columns(self, rows: WeightedRows) -> list[str]:
        """A sentence on the mediators that respond, and one on those that are held."""
        needed = rows.rebound.needs.variables.values()
        causes = [column for line in needed if isinstance(line, ir.Outcome) for column in line.columns]
        causes = [name for name in causes if name in _causes(self.model) and name not in self.quantities.names]
        free = [name for name in causes if name not in rows.rebound.held]
        held = [name for name in causes if name in rows.rebound.held and name not in self._settled]
        notes = [f"Averaged over the modelled values of {names(free)}, which `at` can hold."] if free else []
        return notes + ([f"With {names(held)} as in the data."] if held else [])


def _own_formulas(model: ir.Model, name: str) -> list[ir.Expr]:
    owner = model.owners[name]
    return owner.expressions if isinstance(owner, ir.Definition) else []


def _causes(model: ir.Model) -> set[str]:
    """The modelled columns that a line reads, their own joint line included."""
    within = {column for outcome in model.outcomes for column in causes_within(model, outcome)}
    return upstream_columns(model) | within


def _divided(shares: Array, divisors: Array) -> Array:
    require_same_length(len(shares), divisors.size)
    return shares / divisors / (divisors.size if len(shares) == 1 else 1)


def require_values(draws: Array, text: str) -> None:
    if not np.isfinite(draws).all():
        share = percent(float((~np.isfinite(draws)).reshape(len(draws), -1).any(axis=1).mean()))
        fix = (
            "Look for a distribution with no mean, rows that no line covers, values that make an argument impossible, "
            "or a ratio to 0. `of` can name something else, such as the distribution's centre."
        )
        message = f"The {text} gives no finite answer in {share} of the draws."
        raise SpecError(Problem("undefined-value", message, fix=fix))
