"""An expression put to a posterior: its elements, their closed forms, and their draws."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import product

import numpy as np
import pandas as pd

from modelspec import ir
from modelspec.distributions.circles import Circle
from modelspec.frontend import Query, analyse_query
from modelspec.frontend.assembly.circular_arithmetic import on_circles
from modelspec.functions.operations import Array
from modelspec.inference.analytic import Independent
from modelspec.inference.analytic.reduction import Reduced, Reducer
from modelspec.inference.conjugate.predictive import ExactPredictive
from modelspec.inference.layout import by_chain
from modelspec.inference.posterior import Posterior
from modelspec.ir.facts.angles import circle_of
from modelspec.ir.facts.lagged_rows import has_lags
from modelspec.ir.facts.paths import WHERE_SOLVER_STOPS, reads_solver
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import Problem, SpecError
from modelspec.predict import Groups, Rebound, draws_on_rows, model_on_rows
from modelspec.predict.later_times import Forecast, LaterRows, is_forecast, later_rows
from modelspec.predict.other_rows import NewTable, groups_remarks, replaced_effects
from modelspec.predict.predictive import Predictive
from modelspec.results.questions import given_table
from modelspec.results.questions.elements import Elements
from modelspec.results.questions.gaps import coverage, keeping_gaps
from modelspec.tables import Table

MOST_NUMBERS = 25_000_000
MOST_REPLICATES, REPLICATED_NUMBERS = 25, 2_000_000

type Figure = float | pd.Series  # a Series where the expression has several elements


@dataclass(frozen=True, eq=False)
class Question:
    """The definition `name` of the posterior's model holds the expression that the user wrote as `text`.

    `learnt` has the summaries of the fitted data that it uses, and `notes` says which given columns it doesn't use.
    It has a `circle` if the expression is an angle.
    """

    posterior: Posterior
    name: str
    text: str
    is_condition: bool
    table: Table | None
    new_groups: bool = False
    groups: Groups = "fitted"
    learnt: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    circle: Circle | None = None
    reads_angles: bool = False

    @property
    def definition(self) -> ir.Definition:
        found = self.posterior.model.variables[self.name]
        assert isinstance(found, ir.Definition)
        return found

    def with_model(self, model: ir.Model) -> "Question":
        return replace(self, posterior=replace(self.posterior, model=model))

    @cached_property
    def later(self) -> LaterRows | None:
        """The rows asked about, if the answer is a forecast."""
        model = self.posterior.model
        if self.table is None or model.clock is None or self.groups != "fitted":
            return None
        is_by_row = any(model.clock.rows in model.dims_of(name) for name in model.ancestors(self.definition.value))
        new = NewTable(model, self.table)
        return later_rows(new, [self.name]) if is_by_row and is_forecast(new) else None

    @cached_property
    def rebound(self) -> Rebound:
        if self.later:
            return self.later.rebound
        return model_on_rows(
            self.posterior.model, [self.name], self.table, groups=self.groups, new_groups=self.new_groups
        )

    @property
    def model(self) -> ir.Model:
        """On the rows that were asked about."""
        return self.rebound.model

    @property
    def drawn(self) -> set[str]:
        """The outcome columns that stand for new observations."""
        outcomes = [one for one in self.rebound.needs.variables.values() if isinstance(one, ir.Outcome)]
        return {column for outcome in outcomes for column in outcome.columns} - self.rebound.held

    @property
    def is_settled(self) -> bool:
        """Whether the data alone give the answer."""
        return not self.drawn and self.model.is_known(self.definition.value)

    @property
    def dims(self) -> tuple[str, ...]:
        return self.model.dims_of(self.name)

    def in_closed_form[T](self, solve: Callable[[Reduced], T | None]) -> list[T] | None:
        """`solve` of each element, if every one has a closed form."""
        joint = self.posterior.analytic
        if joint is None or self.later or self.rebound.grown or self._has_other_groups:
            return None
        if self.reads_angles:
            return None  # a closed form would not wrap round
        predict = ExactPredictive(self.model, joint.marginals) if isinstance(joint, Independent) else None
        return Reducer(self.model, joint, self.drawn, predict).solve_each(self.name, solve)

    def draws(self) -> Array:
        """(element, chain, draw, replicate). Each draw of the parameters gives several new observations, if any."""
        posterior, size = self.posterior, math.prod(self.model.shape(self.dims))
        chains, length = posterior.chains_and_draws
        if size * chains * length > MOST_NUMBERS:
            message = f"`{self.text}` has {size:,} values, which is too many to keep {chains * length:,} draws of each."
            fix = "Pass just the rows of interest as `data`, index one element, or use `predict(...).summary()`."
            raise SpecError(Problem("too-large", message, fix=fix))
        replicates = self._replicates
        repeated = {name: value.repeat(replicates, axis=1) for name, value in posterior.values.items()}
        posterior = replace(posterior, values=repeated)
        if self.later:
            pooled = Forecast(posterior, self.later, posterior.seed).get([self.name])
        else:
            pooled = draws_on_rows(
                posterior, [self.name], self.table, groups=self.groups, new_groups=self.new_groups, seed=posterior.seed
            ).get([self.name])
        values = by_chain({self.name: pooled[self.name]}, (chains, length * replicates))[self.name]
        return np.moveaxis(values.reshape(chains, length, replicates, size), -1, 0)

    @property
    def _has_other_groups(self) -> bool:
        """Whether some effects are not the fitted ones."""
        return self.groups != "fitted" and bool(replaced_effects(self.posterior.model, ()))

    @property
    def _replicates(self) -> int:
        if self.later or (not self.drawn and not (self.groups == "new" and self._has_other_groups)):
            return 1
        used = [*self.model.parameters, *self.rebound.needs.variables.values()]
        each = sum(math.prod(self.model.shape(variable.dims)) for variable in used)
        return int(
            np.clip(REPLICATED_NUMBERS // (each * math.prod(self.posterior.chains_and_draws)), 1, MOST_REPLICATES)
        )

    @cached_property
    def elements(self) -> Elements:
        return Elements(self.dims, list(product(*(self.model.axes[dim].coordinates.tolist() for dim in self.dims))))

    def require_defined(self, draws: Array) -> None:
        """Some elements may have no value, but not all of them, unless they are rows that no line covers."""
        missing = np.isnan(draws).reshape(len(draws), -1).mean(axis=1)
        if not missing.all():
            return
        message = f"`{self.text}` has no value in {100 * missing.mean():.3g}% of the draws."
        fix = "Look for the log or root of a negative number, or for 0 / 0, and guard it with `ifelse`."
        if (missing == 1).all() and has_lags(self.model):
            fix = f"A lag has no value in the first rows, so guard a sum of it with `ifelse`. {fix}"
        if reads_solver(self.model, self.definition.value):
            fix = f"{WHERE_SOLVER_STOPS} Ask about an earlier time, or keep the priors from such values."
        if (missing == 1).all() and (uncovered := self._partly_covered):
            if self.model.row_axis(self.dims):
                return
            fix = f"No line for `{uncovered[0]}` covers some of the rows. Leave them out, or guard it with `ifelse`."
        raise SpecError(Problem("undefined-value", message, fix=fix))

    @property
    def _partly_covered(self) -> list[str]:
        masks = {name: coverage(self.model, name) for name in sorted(self.drawn)}
        return [name for name, mask in masks.items() if mask and not ir.known_value(self.model, mask).all()]


def ask(posterior: Posterior, text: str, table: Table | None, new_groups: bool, groups: Groups = "fitted") -> Question:
    if not isinstance(text, str):
        message = f"The question must be text in the model's language, not {type(text).__name__}."
        raise SpecError(Problem("bad-option", message, fix='Put it in quotes, as in "beta > 0".'))
    query = analyse_query(posterior.model, text, table)
    learnt = {summary.text: summary.value for summary in query.learnt}
    question = Question(
        posterior, query.name, " ".join(text.split()), query.is_condition, table, new_groups, groups, learnt
    )
    question = _of_fitted_rows(question, query) if table is None else _of_table(question, query, table)
    question = _on_circles(question, query)
    model = question.posterior.model
    question = replace(question, notes=(*groups_remarks(model, [query.name], groups), *question.notes))
    on_fitted_rows = () if question.later else question.drawn  # a forecast has its own gaps
    return question.with_model(keeping_gaps(model, [*query.derived, query.name], on_fitted_rows))


def _on_circles(question: Question, query: Query) -> Question:
    """The posterior settles where each circle is cut, so that the prior is asked about the same event."""
    posterior, definition = question.posterior, question.definition
    model, circles = posterior.model, ir.circles_of(posterior.model)
    for learnt in query.learnt:
        if learnt.text in question.text and circle_of(model, learnt.of.value):
            message = f"`{learnt.text}` would read the angles in the data as plain numbers."
            fix = "For their mean direction, write `atan2(sum(sin(observed(y))), sum(cos(observed(y))))`."
            raise SpecError(Problem("summary-of-angles", message, fix=fix))

    @cache
    def evaluator() -> ir.Evaluator:
        return Predictive(posterior, question.rebound, posterior.seed).evaluator([question.name])

    found = on_circles(definition.value, circles, lambda expression: evaluator()(expression))
    if found.value is definition.value and not found.circle and circles.keys().isdisjoint(model.ancestors(found.value)):
        return question
    variables = {**model.variables, question.name: replace(definition, value=found.value)}
    return replace(question.with_model(replace(model, variables=variables)), circle=found.circle, reads_angles=True)


def _of_fitted_rows(question: Question, query: Query) -> Question:
    """Rows that are all alike get one answer."""
    posterior = replace(question.posterior, model=query.model)
    axis = query.model.row_axis(query.model.dims_of(query.name))
    if axis and _rows_are_alike(query.model, query.name, axis, question.groups):
        first = np.arange(1)
        pooled = ir.take_draws(query.model, axis, first, posterior.pooled)
        values = by_chain(pooled, posterior.chains_and_draws)
        posterior = replace(posterior, model=ir.take_rows(query.model, axis, first), values=values)
    return replace(question, posterior=posterior)


def _of_table(question: Question, query: Query, table: Table) -> Question:
    fitted = question.posterior.model
    question = question.with_model(given_table.holding_outcomes(query, table))
    rebound, drawn = question.rebound, question.drawn  # before rows are repeated, so that errors name the user's
    weighted = given_table.with_weights(fitted, query, table)
    if weighted is None:
        given_table.require_some_use(question.text, query, rebound, table, drawn)
    given_table.require_one_set_of_rows(query, weighted or table, question.new_groups)
    notes = given_table.unread_columns(query, rebound, table, drawn)
    return replace(question, table=weighted or table, notes=tuple(notes))


def _rows_are_alike(model: ir.Model, name: str, axis: str, groups: Groups) -> bool:
    """Whether the answer is the same for every row, so that "a new observation" needs no more said."""
    needs = model_on_rows(model, [name], groups=groups).needs
    if axis in ties_of(model).anywhere:
        return False
    parameters = [variable for variable in needs.variables.values() if isinstance(variable, ir.Parameter)]
    if any(axis in parameter.dims and not parameter.stands_for for parameter in parameters):
        return False
    columns = [model.data[column] for column in needs.data if axis in model.data[column].dims]
    return all((one.values == one.values.take([0], one.dims.index(axis))).all() for one in columns)
