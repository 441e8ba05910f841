"""A model's outcome as one predictor runs over its range, with the others held."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.display.plots.canvas import inapplicable
from modelspec.display.plots.columns import MOST_LABELS, Predictor, Response, responses, row_numbers
from modelspec.display.plots.request import Request, Sample, named
from modelspec.workflow.simulation.laws import Law
from modelspec.workflow.simulation.outcomes import by_case, draw_outcome, outcome_mean, outcome_quantile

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


def sweeps(request: Request, sample: Sample) -> Sweeps:
    response = _response(request, sample)
    predictors = response.predictors
    x = predictors[named("x", request.x, list(predictors))] if request.x else _best_x(response)
    labels = {name: one for name, one in predictors.items() if one.is_label and one is not x and len(one.distinct) > 1}
    by = labels[named("by", request.by, list(labels))] if request.by else _best_split(list(labels.values()))
    x, x_note = x.commonest(MOST_LABELS)
    known = ~np.isnan(x.values)
    names_rows = by is not None and not request.by and len(by.distinct) == len(by.values)
    if names_rows or not _can_vary(response, sample):
        order = np.flatnonzero(known)[np.argsort(x.values[known], kind="stable")]
        whole = Sweep("", order, x.values, response, ir.Evaluator(sample.model, sample.values), {}, known)
        return Sweeps(response, x, [whole], False, [x_note, "at the rows of the data"])
    groups, by_note = {"": known}, ""
    if by:
        by, by_note = replace(by, values=np.where(known, by.values, np.nan)).commonest(MOST_PANELS)
        groups = {f"{by.name} = {by.text(value)}": by.values == value for value in by.distinct} or groups
    found = [_sweep(sample, response, x, by, *group) for group in groups.items()]
    return Sweeps(response, x, found, True, [x_note, by_note])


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

    return max(response.predictors.values(), key=merit, default=row_numbers(response))


def _best_split(labels: list[Predictor]) -> Predictor | None:
    return max(labels, key=lambda one: (len(one.distinct) <= MOST_PANELS, len(one.distinct)), default=None)


def _can_vary(response: Response, sample: Sample) -> bool:
    """Not with a Gaussian process, a parameter for each row, or a matrix of predictors."""
    model, axis = sample.model, response.axis
    per_row = [one for one in model.parameters if one.name in response.reads and axis in one.dims]
    matrices = [one for one in model.data.values() if one.name in response.reads and axis in one.dims and one.dims[1:]]
    return axis not in model.coupled and not per_row and not matrices


def _sweep(sample: Sample, response: Response, x: Predictor, by: Predictor | None, title: str, rows: NDArray) -> Sweep:
    grid = np.unique(x.values[rows]) if x.is_label else np.linspace(x.distinct[0], x.distinct[-1], POINTS)
    held = {name: one.typical(rows) for name, one in response.predictors.items() if name != x.name}
    candidates = np.flatnonzero(rows)
    if response.trials is not None and response.trials.ndim:
        candidates = candidates[np.argsort(response.trials[candidates])]
    index = np.full(len(grid), candidates[len(candidates) // 2])
    if x.is_label and len(grid) == rows.sum():  # each label has one row, so nothing need be held
        index, held = np.flatnonzero(rows)[np.argsort(x.values[rows])], {}
    model = ir.take_rows(sample.model, str(response.axis), index)
    columns = {name: np.full(len(grid), value) for name, value in held.items()} | {x.name: grid}
    model = replace(model, data={**model.data, **{k: replace(model.data[k], values=v) for k, v in columns.items()}})
    values = {one.name: sample.values[one.name] for one in model.parameters}
    values = ir.take_draws(sample.model, str(response.axis), index, values)
    values |= {one.name: values[one.name][:, :0] for one in model.parameters if one.imputes in columns}  # no gaps now
    texts = {name: response.predictors[name].text(value) for name, value in held.items() if not by or name != by.name}
    if response.trials is not None and np.ptp(response.trials) and not np.ptp(response.trials[index]):
        texts["trials"] = f"{response.trials[index[0]]:g}"
    matches = [one.values == held[name] for name, one in response.predictors.items() if one.is_label and name in held]
    alike = np.logical_and.reduce([rows, *matches])
    return Sweep(title, rows, grid, replace(response, model=model), ir.Evaluator(model, values), texts, alike)


def _chance(code: int, law: Law) -> NDArray:
    return np.exp(law.log("lpdf", np.full((1, 1), float(code))))
