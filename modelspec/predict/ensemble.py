"""A prediction whose draws come from several fits, each in proportion to its weight."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.inference.posterior import Posterior
from modelspec.ir import Pooled
from modelspec.messages import DataError, Finding, Problem, SpecError, listing
from modelspec.predict.predictive import DrawsByRow, Rows, SomeDraws, Task
from modelspec.predict.result import Prediction
from modelspec.simulate.forward import Forward
from modelspec.simulate.moments import category_labels
from modelspec.simulate.outcomes import outcome_mean
from modelspec.stats.random_streams import generator


class MixedDraws(DrawsByRow):
    """Draw `i` is the next one of `parts[source[i]]`. The rows, names and coding are those of the first part."""

    def __init__(self, parts: Sequence[DrawsByRow], outcome: str, source: NDArray[np.intp]) -> None:
        self.parts, self.source = parts, source.ravel()
        self.rebound, self.model = parts[0].rebound, parts[0].model
        self.chains_and_draws, self.draws = (len(source), source.shape[1]), source.size
        self.axes = [_row_axis(part.model, outcome) for part in parts]

    def is_tied(self, axis: str) -> bool:
        return any(own is None or part.is_tied(own) for part, own in zip(self.parts, self.axes, strict=True))

    def run(self, task: Task, axis: str | None = None, rows: Rows | None = None, draws: int | None = None) -> Pooled:
        source = self.source[:draws]
        joined: Pooled = {}
        for position in np.unique(source):
            places = np.flatnonzero(source == position)
            own_axis = self.axes[position] if axis else None
            for name, value in self.parts[position].run(task, own_axis, rows, len(places)).items():
                if name not in joined:
                    joined[name] = np.empty((len(source), *value.shape[1:]), value.dtype)
                joined[name][places] = value
        return joined


class Ensemble(Prediction):
    """A `Prediction` mixed from several fits. `.weights` has each one's share of the draws, by name."""

    def __init__(
        self,
        parts: Mapping[str, Prediction],
        weights: Mapping[str, float],
        source: NDArray[np.intp],
        outcomes: Sequence[str],
        notes: Sequence[Finding],
        index: Any,
    ) -> None:
        self.weights, self._parts = dict(weights), list(parts.values())
        _require_alike(parts, outcomes)
        shared = [name for name in self._parts[0].names if all(name in part.names for part in self._parts)]
        shared = [name for name in shared if name not in outcomes]
        roles = [_roles(part, shared, outcomes) for part in self._parts]
        mixed = [name for name in shared if set.intersection(*(found[name] for found in roles))]
        shares = listing([f"`{name}` {weight:.2f}" for name, weight in weights.items()], len(weights))
        notes = [Finding("predict-ensemble", "note", f"The fits are mixed by stacking weights: {shares}."), *notes]
        if unmixed := [f"`{name}`" for name in shared if name not in mixed]:
            message = f"Left out, as it may not mean the same in every fit: {listing(unmixed)}."
            notes.append(Finding("predict-left-out", "note", message))
        for name, part in parts.items():
            notes += [replace(note, message=f"`{name}`: {note.message}") for note in part.notes]
        mixture = MixedDraws([part.predictive for part in self._parts], outcomes[0], source)
        super().__init__(mixture, [*outcomes, *mixed], notes, index)

    def inputs(self, axis: str | None) -> dict[str, NDArray]:
        """Those that any of the fits reads."""
        columns: dict[str, NDArray] = {}
        for part in self._parts:
            columns |= part.inputs(_row_axis(part.predictive.model, self.names[0]))
        return columns


def ensemble(
    fits: Mapping[str, Posterior],
    weights: Mapping[str, float],
    outcomes: Sequence[str],
    predict: Callable[[SomeDraws], Prediction],
    notes: Sequence[Finding],
    seed: int | None,
    index: Any,
) -> Ensemble:
    """It has as many draws as the smallest fit, so that none is used twice. Each fit predicts only its share."""
    shape = min((fit.chains_and_draws for fit in fits.values()), key=math.prod)
    shares = np.cumsum([weights[name] for name in fits])
    source = np.searchsorted(shares / shares[-1], (np.arange(math.prod(shape)) + 0.5) / math.prod(shape))
    rng = generator(next(iter(fits.values())).seed, "ensemble")
    parts = {}
    for position, (name, fit) in enumerate(fits.items()):
        count = max(1, int(np.sum(source == position)))  # a fit with no weight must still suit the data
        chosen = rng.choice(math.prod(fit.chains_and_draws), count, replace=False)
        pooled = {parameter: values[chosen] for parameter, values in fit.pooled.items()}
        own_seed = int(generator(fit.seed if seed is None else seed, f"ensemble {position}").integers(2**31))
        try:
            parts[name] = predict(SomeDraws(fit.model, pooled, (1, count), own_seed))
        except (SpecError, DataError) as error:
            problems = [replace(problem, message=f"`{name}`: {problem.message}") for problem in error.problems]
            raise type(error)(problems, error.source) from None
    return Ensemble(parts, weights, rng.permutation(source).reshape(shape), outcomes, notes, index)


def _row_axis(model: ir.Model, name: str) -> str | None:
    return model.row_axis(model.dims_of(name))


def _require_alike(parts: Mapping[str, Prediction], outcomes: Sequence[str]) -> None:
    first = next(iter(parts))
    for outcome in outcomes:
        for name, part in parts.items():
            if outcome not in part.names or outcome in part.predictive.rebound.held:
                said = "".join(f" {note.message}" for note in part.notes)
                fix = f"Give rows with all that `{outcome}` depends on, and without `{outcome}` itself."
                raise SpecError(Problem("cannot-mix", f"`{name}` does not predict `{outcome}` here.{said}", fix=fix))
            ours, theirs = parts[first].predictive.model, part.predictive.model
            if _rows(ours, outcome) != _rows(theirs, outcome):
                message = f"`{first}` and `{name}` predict `{outcome}` for different rows."
                raise DataError(Problem("cannot-mix", message, fix="Give the rows, with every column of one length."))
            if _coding(ours, outcome) != _coding(theirs, outcome):
                message = f"`{first}` and `{name}` take `{outcome}` for different kinds of value, or order its labels "
                fix = "Model it in all the fits as the same categories, as an angle, or as a number."
                raise SpecError(Problem("cannot-mix", f"{message}differently, so they can't be mixed.", fix=fix))


def _rows(model: ir.Model, name: str) -> list[list[Any]]:
    return [model.axes[dim].coordinates.tolist() for dim in model.dims_of(name)]


def _coding(model: ir.Model, name: str) -> tuple[object, ...]:
    outcome = model.owners[name]
    assert isinstance(outcome, ir.Outcome)
    return category_labels(model, outcome), model.data[name].levels, name in ir.circles_of(model)


def _roles(part: Prediction, names: Sequence[str], outcomes: Sequence[str]) -> dict[str, set[object]]:
    """What each name is to the outcomes: the mean of one, or an argument of its distribution.

    Fits share a name by habit. `mu` may be a mean in one, and the mean of a logarithm in another.
    """
    lines = [line for line in part.predictive.model.outcomes if line.columns[0] in outcomes]

    def with_means(forward: Forward) -> Pooled:
        values = forward.get([*names, *outcomes])
        for line in forward.model.outcomes:
            if line.columns[0] in outcomes:
                values |= outcome_mean(line, forward.evaluator)
        return values

    values = part.predictive.run(with_means, draws=1)
    roles: dict[str, set[object]] = {name: set() for name in names}
    for name in names:
        for outcome in outcomes:
            if values[name].shape == values[outcome].shape and np.allclose(values[name], values[outcome], 1e-9, 0):
                roles[name].add(outcome)
    for line in lines:
        for plain in (plain for case in line.cases for plain in ir.families_of(case.distribution)):
            for position, argument in enumerate(plain.arguments):
                if isinstance(argument, ir.Ref) and argument.name in roles:
                    roles[argument.name].add((line.columns, line.transform, plain.family, position))
    return roles
