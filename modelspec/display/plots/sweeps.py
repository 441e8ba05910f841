"""A model's outcome as one predictor runs over its range, with the others held."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.display.plots.canvas import inapplicable, label
from modelspec.display.plots.columns import Predictor, Response, responses, row_numbers
from modelspec.display.plots.related_columns import Relation, functions_of, is_settled_by, relations
from modelspec.display.plots.request import Request, Sample, named
from modelspec.ir.facts.generating import generating_expressions
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import DataError, listing
from modelspec.predict import SomeDraws, draws_on_rows
from modelspec.predict.other_rows import replaced_effects
from modelspec.simulate.causal_order import causes_within, with_joint_lines_split
from modelspec.simulate.freezing import Frozen
from modelspec.simulate.outcomes import by_case, draw_outcome, outcome_mean, outcome_quantile
from modelspec.tables import Column, Table

POINTS = 80
MOST_PANELS = 6


@dataclass(frozen=True, eq=False)
class Sweep:
    """The model at the values `x`, for the group of `rows` that `title` names. `held` are the other predictors."""

    title: str
    rows: NDArray
    x: NDArray
    response: Response
    evaluator: ir.Evaluator
    held: dict[str, str]
    alike: NDArray  # the rows that have the held labels

    def means(self) -> dict[str, NDArray]:
        """(draws, x) of the mean, under the name "", or of each category's probability under its name."""
        response = self.response
        if response.is_ordinal or not response.categories:
            return {"": self._scaled(outcome_mean(response.outcome, self.evaluator)[response.name])}
        return {
            name: by_case(response.outcome, self.evaluator, partial(_chance, value - response.first))[response.name]
            for value, name in response.categories.items()
        }

    def new_observations(self, draws: int, rng: np.random.Generator) -> NDArray:
        """Each draw has the same random number at every `x`, so that the quantiles make smooth curves."""
        outcome, name = self.response.outcome, self.response.name
        if len(outcome.columns) > 1 or ir.event_rank(outcome.cases[0].distribution):
            return draw_outcome(outcome, self.evaluator, draws, rng)[name]
        shares = (rng.permutation(draws)[:, None] + 0.5) / draws
        return self._scaled(outcome_quantile(outcome, self.evaluator, shares)[name])

    def _scaled(self, values: NDArray) -> NDArray:
        return values if self.response.trials is None else values / self.response.trials


@dataclass(frozen=True, eq=False)
class Sweeps:
    """Unless `is_free`, the rows can't be varied, so each sweep is over the fitted rows as they are."""

    response: Response
    x: Predictor
    panels: list[Sweep]
    is_free: bool
    notes: list[str]
    is_typical: bool = False  # some effects are at their centre


def sweeps(request: Request, sample: Sample) -> Sweeps:
    causes = {column for outcome in sample.model.outcomes for column in causes_within(sample.model, outcome)}
    sample = replace(sample, model=with_joint_lines_split(sample.model, held=causes - {request.outcome}))
    response = _response(request, sample)
    predictors = response.predictors
    x = predictors[named("x", request.x, list(predictors))] if request.x else _best_x(response)
    labels = {name: one for name, one in predictors.items() if one.is_label and one is not x and len(one.distinct) > 1}
    by = labels[named("by", request.by, list(labels))] if request.by else _best_split(list(labels.values()))
    names_rows = by is not None and not request.by and len(by.distinct) == len(by.values)
    if not request.by:  # within a group, the group's own column has just one value
        by = _best_split(
            [column for column in labels.values() if not is_settled_by(column, x) and not _is_step(x, column)]
        )
    x, x_note = x.drawn()
    known = ~np.isnan(x.values)
    if names_rows or not _can_vary(response, sample):
        order = np.flatnonzero(known)[np.argsort(x.values[known], kind="stable")]
        whole = Sweep("", order, x.values, response, ir.Evaluator(sample.model, sample.values), {}, known)
        return Sweeps(response, x, [whole], False, [x_note, "at the rows of the data"])
    groups, by_note = {"": known}, ""
    if by:
        by, by_note = replace(by, values=np.where(known, by.values, np.nan)).commonest(MOST_PANELS)
        groups = {f"{by.name} = {by.text(value)}": by.values == value for value in by.distinct} or groups
    design = _Design(sample, response, x, by, request.subject.seed)
    found = [design.sweep(*group) for group in groups.items()]
    return Sweeps(response, x, found, True, [*design.notes, x_note, by_note], bool(design.typical))


def _response(request: Request, sample: Sample) -> Response:
    """Of several, the last: the others are likely to be its causes."""
    along_rows = [one for one in responses(sample.model, request.outcomes(), request.outcome) if one.axis]
    found = [one for one in along_rows if one.predictors or not _can_vary(one, sample)]
    if not found:
        raise inapplicable("No outcome of this model has a column of predictors to be drawn against.")
    return next((one for one in reversed(found) if request.x in one.predictors), found[-1])


def _best_x(response: Response) -> Predictor:
    """The number that goes most closely with the outcome, or else the labels."""

    def closeness(predictor: Predictor) -> float:
        if response.observed is None or predictor.is_label:
            return 0
        y = response.observed if response.trials is None else response.observed / response.trials
        both = np.isfinite(predictor.values + y)
        return float(np.nan_to_num(abs(np.corrcoef(predictor.values[both], y[both])[0, 1]))) if both.sum() > 2 else 0

    def merit(one: Predictor) -> tuple[float, ...]:
        return not response.sets_only_spread(one.name), not one.is_label, closeness(one), len(one.distinct)

    best = max(response.predictors.values(), key=merit, default=row_numbers(response))
    # Of `x` and `x2`, the one that the other was computed from. Where either could be, that is the shorter name.
    for other in response.predictors.values():
        is_source = not other.is_label and other is not best and functions_of(other, {best.name: best})
        if is_source and (len(other.name) < len(best.name) or not functions_of(best, {other.name: other})):
            best = other
    return best


def _is_step(x: Predictor, column: Predictor) -> bool:
    """Whether `column` only marks stretches of the number `x`, so that one panel shows it all."""
    return not x.is_categorical and bool(functions_of(x, {column.name: column}))


def _best_split(labels: list[Predictor]) -> Predictor | None:
    return max(labels, key=lambda one: (len(one.distinct) <= MOST_PANELS, len(one.distinct)), default=None)


def _can_vary(response: Response, sample: Sample) -> bool:
    """Not with a Gaussian process, a parameter for each row, or a matrix of predictors."""
    model, axis = sample.model, response.axis
    per_row = [one for one in model.parameters if one.name in response.reads and axis in one.dims]
    matrices = [one for one in model.data.values() if one.name in response.reads and axis in one.dims and one.dims[1:]]
    return axis not in ties_of(model).in_fit and not per_row and not matrices


@dataclass(frozen=True, eq=False)
class _Design:
    """What the panels share. Columns that are `following` others vary with them, and the rest are held.

    Effects with a hierarchy are at its centre, unless they are indexed by the columns that are `kept`.
    """

    sample: Sample
    response: Response
    x: Predictor
    by: Predictor | None
    seed: int

    @cached_property
    def others(self) -> dict[str, Predictor]:
        return {name: column for name, column in self.response.predictors.items() if name != self.x.name}

    @cached_property
    def following(self) -> dict[str, Relation]:
        found = relations(self.response.predictors[self.x.name], self.others)
        return {name: relation for name, relation in found.items() if not self.by or name != self.by.name}

    @cached_property
    def kept(self) -> set[str]:
        """What the plot runs along or is split by, and the labels that those settle: a chick's diet."""
        kept = {self.x.name, *self.following}
        if self.by:
            kept |= {self.by.name, *(name for name, other in self.others.items() if is_settled_by(self.by, other))}
        return kept

    @cached_property
    def typical(self) -> list[str]:
        """The columns whose effects are at their centre."""
        model, reads = self.response.model, self.response.reads
        axes = {dim for effect in replaced_effects(model, self.kept) if effect.name in reads for dim in effect.dims}
        formulas = [part for name in reads & model.owners.keys() for part in model.owners[name].expressions]
        every = ir.nodes(*self.response.outcome.expressions, *formulas)
        indexes = {node.column for node in every if isinstance(node, ir.Lookup) and node.axis in axes}
        return [name for name in self.others if name in indexes - self.kept]

    @cached_property
    def nested(self) -> dict[str, Predictor]:
        """For an index with no hierarchy, the labels in the plot that it lies within: a chick's diet."""
        indexes = {axis.column for axis in self.response.model.axes.values()} - self.kept - set(self.typical)
        shown = [column for column in (self.by, self.x) if column and column.is_label]
        return {
            name: outer
            for name, inner in self.others.items()
            for outer in shown
            if name in indexes and is_settled_by(inner, outer)
        }

    @cached_property
    def values(self) -> dict[str, NDArray]:
        """The draws, with each nested effect at the mean of those that share its outer label."""
        model, values = self.response.model, dict(self.sample.values)
        for parameter in model.parameters:
            for place, dim in enumerate(parameter.dims, start=1):
                name = model.axes[dim].column
                if name not in self.nested or parameter.name not in values:
                    continue
                outer = self.nested[name].values
                positions = ir.known_value(model, ir.Lookup(dim, ir.Data(name, rank=1), name, rank=1))
                effects = np.moveaxis(values[parameter.name], place, 0).copy()
                for code in self.nested[name].distinct:
                    members = np.unique(positions[(outer == code) & ~np.isnan(positions)]).astype(np.intp)
                    effects[members] = effects[members].mean(axis=0)
                values[parameter.name] = np.moveaxis(effects, 0, place)
        return values

    @property
    def notes(self) -> list[str]:
        following = [label(name, 24) for name, relation in self.following.items() if self.x.name in relation.sources]
        typical = [label(name, 24) for name in (*self.typical, *self.nested)]
        return [
            f"with {listing(following, 3)} following {label(self.x.name, 24)}" if following else "",
            f"for a typical {listing(typical, 3)}" if typical else "",
        ]

    def sweep(self, title: str, rows: NDArray) -> Sweep:
        response, x = self.response, self.x
        grid = np.unique(x.values[rows]) if x.is_label else np.linspace(x.distinct[0], x.distinct[-1], POINTS)
        if x.is_label and len(grid) == rows.sum() and not self._has_gaps(rows):
            # Each label has one row, so nothing need be held.
            index, held, columns = np.flatnonzero(rows)[np.argsort(x.values[rows])], {}, {}
        else:
            index, held = np.full(len(grid), _middle_row(response, rows)), self._held(rows)
            columns = {name: np.full(len(grid), value) for name, value in held.items()} | {x.name: grid}
            for name, outer in self.nested.items():
                if outer is x:
                    columns[name] = np.array([self.others[name].typical(rows & (x.values == at)) for at in grid])
            for name, relation in self.following.items():
                columns[name] = relation.compute(*(columns[source] for source in relation.sources))
        evaluator = self._evaluator(index, columns)
        (swept,) = responses(evaluator.model, [response.outcome], response.name)
        unread = {name for name in self.typical if name not in _read_directly(swept) or _is_tied(response, name)}
        held = {name: value for name, value in held.items() if name not in unread and name not in self.nested}
        texts = {
            name: self.others[name].text(value) for name, value in held.items() if not self.by or name != self.by.name
        }
        if response.trials is not None and np.ptp(response.trials) and not np.ptp(response.trials[index]):
            texts["trials"] = f"{response.trials[index[0]]:g}"
        matches = [self.others[name].values == value for name, value in held.items() if self.others[name].is_label]
        return Sweep(title, rows, grid, swept, evaluator, texts, np.logical_and.reduce([rows, *matches]))

    def _has_gaps(self, rows: NDArray) -> bool:
        return any(np.isnan(other.values[rows]).any() for other in self.others.values())

    def _held(self, rows: NDArray) -> dict[str, float]:
        """The typical value of each column. A group that is held has its own values of the columns of groups."""
        model = self.response.model
        held = {name: other.typical(rows) for name, other in self.others.items() if name not in self.following}
        for table in model.data.values():
            indexes = {model.axes[dim].column or "" for dim in table.dims}
            if (
                table.source in held
                and table.name in self.response.reads
                and indexes <= held.keys() - set(self.typical)
            ):
                own = np.logical_and.reduce([self.others[name].values == held[name] for name in indexes])
                held[table.source] = self.others[table.source].typical(own)
        return held

    def _evaluator(self, index: NDArray, columns: dict[str, NDArray]) -> ir.Evaluator:
        """The model on copies of the fitted rows `index`, with `columns` in place of their own."""
        response, sample = self.response, self.sample
        predicted = set(response.outcome.columns) - response.reads
        given = {
            name: replace(values, formula=None)  # a computed outcome is varied as it stands
            for name, values in response.model.data.items()
            if values.dims == (response.axis,) and name not in predicted
        }
        table = Table(
            (name, Column(name, columns.get(name, values.values[index]), values.levels))
            for name, values in given.items()
        )
        model = replace(response.model, data={**response.model.data, **given}, inputs=ir.Inputs())
        draws = SomeDraws(model, self.values, (1, sample.draws), self.seed)
        try:
            typical = draws_on_rows(draws, [response.name], table, groups="typical", kept=self.kept, seed=self.seed)
            return typical.evaluator([response.name])
        except DataError as error:
            reason = error.problems[0].message
            raise inapplicable(f"The model has no curve along `{self.x.name}`. {reason}", "Try another `x`.") from None


def _middle_row(response: Response, rows: NDArray) -> int:
    """One of `rows` with the median number of trials."""
    candidates = np.flatnonzero(rows)
    if response.trials is not None and response.trials.ndim:
        candidates = candidates[np.argsort(response.trials[candidates])]
    return int(candidates[len(candidates) // 2])


def _read_directly(response: Response) -> set[str]:
    return response.model.ancestors(*generating_expressions(response.outcome))


def _is_tied(response: Response, column: str) -> bool:
    """Effects whose labels are tied together are still looked up, though all are at the centre."""
    return any(response.model.axes[axis].column == column for axis in ties_of(response.model).in_fit)


def _chance(code: int, law: Frozen) -> NDArray:
    return np.exp(law.log("lpdf", np.full((1, 1), float(code))))
