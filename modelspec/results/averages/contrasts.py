"""Averages over rows with some columns set, and how they change from one setting to another."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.messages import DataError, Problem, SpecError, listing
from modelspec.predict import NewTable
from modelspec.predict.integration import Quadrature, Strata
from modelspec.results.averages import settings
from modelspec.results.averages.averaging import Averaging, Scenario
from modelspec.results.averages.precision import trial_draws
from modelspec.results.averages.request import Request, bad_option, listed
from modelspec.results.questions.estimates import Estimated, from_draws
from modelspec.results.questions.question import MOST_NUMBERS
from modelspec.tables import Label

KINDS = {"difference": "-", "ratio": "/", "odds_ratio": "/"}
SMALL_STEP = 1e-5  # in sds of the column: near the cube root of a float's precision, the best for a central difference
WIDE_STEP = 0.05  # where a mediator is simulated, since a small step would seldom move it
STEP_NEAR_ZERO = 1e-3  # of a positive value, whose log or root may be taken


@dataclass(frozen=True, eq=False)
class Comparison:
    """`combine` turns the averages of the `scenarios`, along a first axis, into a result for each of the `labels`."""

    text: str
    scenarios: list[Scenario]
    combine: Callable[[Array], Array]
    labels: list[str] = field(default_factory=list)
    reference: float | None = None


def average(request: Request) -> Estimated:
    at = _settings_of(request)
    averaging = Averaging(request, list(at))
    comparison = Comparison(f"average {averaging.quantities.text}", [Scenario({})], np.asarray)
    return _estimated(averaging, at, comparison)


def contrast(request: Request, column: str, values: Any = None, kind: str = "difference") -> Estimated:
    if not isinstance(kind, str) or kind not in KINDS:
        raise bad_option(f"`kind` is {kind!r}.", 'Use "difference", "ratio" or "odds_ratio".')
    if not isinstance(column, str):
        raise bad_option("A contrast needs the name of one column.", "Set other columns with `at`.")
    model, at = request.posterior.model, _settings_of(request)
    name = settings.column_named(model, column)
    levels = settings.labels_of(model, name) if values is None else _given_values(model, name, values)
    if levels is not None and name in at:
        raise bad_option(f"`{name}` is both contrasted and set by `at`.", "Give its two values as `values`.")
    averaging = Averaging(request, [*at, name])
    if levels is not None:
        return _estimated(averaging, at, _pairs(averaging, at, name, levels, kind))
    if kind != "difference":
        raise bad_option(f"`{name}` is a number, and a slope has no {kind}.", "Give two values: `values=(0, 10)`.")
    return _slope(averaging, at, name)


def _settings_of(request: Request) -> dict[str, list[Label]]:
    model, found = request.posterior.model, {}
    for given, values in (request.at or {}).items():
        name = settings.column_named(model, given)
        if name in found or {name, given} & set(request.by_columns):
            raise bad_option(f"`{name}` is named twice in `at` and `by`.", "Set it, or split the rows by it.")
        checked = (settings.checked_value(model, name, value) for value in listed(values, f'at["{given}"]'))
        found[name] = list(dict.fromkeys(checked))
    return found


def _given_values(model: ir.Model, name: str, values: Any) -> list[Label]:
    found = [settings.checked_value(model, name, value) for value in listed(values, "values")]
    if len(found) < 2 or len(set(found)) < len(found):
        raise bad_option("`values` must be two or more different values.", "`values=(a, b)` is `b` against `a`.")
    return found


def _pairs(
    averaging: Averaging, at: Mapping[str, list[Label]], name: str, levels: list[Label], kind: str
) -> Comparison:
    if len(levels) < 2:
        raise bad_option(f"`{name}` has only one value in the fitted data.", "Give two: `values=(a, b)`.")
    _require_room(averaging, math.comb(len(levels), 2))
    earlier, later = map(list, zip(*combinations(range(len(levels)), 2), strict=True))
    labels = [f"{levels[b]} {KINDS[kind]} {levels[a]}" for a, b in zip(earlier, later, strict=True)]
    if len(labels) == 1:
        labels = []  # the text names the pair
    text = averaging.quantities.text

    def combine(averages: Array) -> Array:
        if kind == "difference":
            return averages[later] - averages[earlier]
        if kind == "odds_ratio":
            if np.any((averages < 0) | (averages > 1)):
                raise _no_odds(text)
            averages = averages / (1 - averages)
        return averages[later] / averages[earlier]

    words = f"{kind.replace('_', ' ')} {'in' if kind == 'difference' else 'of'} the average {text}"
    which = f"for {name} = {levels[1]} against {levels[0]}" if len(levels) == 2 else f"between values of {name}"
    scenarios = [Scenario({name: level}) for level in levels]
    comparison = Comparison(f"{words}, {which}", scenarios, combine, labels, 0 if kind == "difference" else 1)
    if kind == "odds_ratio":
        _require_room(averaging, len(levels) * math.prod(map(len, at.values())))
        if any(averaging.is_count(row[0]) for row in _scenarios(at, comparison)):
            raise _no_odds(text)
    return comparison


def _no_odds(text: str) -> SpecError:
    fix = 'Name the chance of one trial, as in `of="p"`, or use `kind="ratio"`.'
    return bad_option(f"The average {text} is not a probability, so it has no odds.", fix)


def _slope(averaging: Averaging, at: Mapping[str, list[Label]], name: str) -> Estimated:
    """By central differences. Where the model has steps, a second width shows whether any row is on one."""
    model = averaging.request.posterior.model
    text = f"average slope of the {averaging.quantities.text} in {name}"

    def comparison(step: float) -> Comparison:
        scenarios = [Scenario({}, partial(_moved, averaging, name, step, side)) for side in (0, 1)]
        return Comparison(text, scenarios, lambda averages: averages[1:] - averages[:1], reference=0)

    _require_room(averaging, 2 * math.prod(map(len, at.values())))
    first = {column: values[0] for column, values in at.items()}
    is_smooth = averaging.is_smooth(replace(comparison(SMALL_STEP).scenarios[0], settings=first))
    step, notes = SMALL_STEP if is_smooth else WIDE_STEP, []
    if settings.has_steps(model, name):
        trial = trial_draws(averaging.request.posterior)
        widths, rule = [comparison(step), comparison(2 * step)], Quadrature(1) if is_smooth else Strata(8)
        narrow, wide = (_results(averaging, _scenarios(at, width), width)(trial, rule) for width in widths)
        is_on_a_step = is_smooth and not np.allclose(narrow, wide, 0.01, 1e-6 * np.abs(wide).max())
        if is_on_a_step or not narrow.any():
            message = f"The model has steps in `{name}`, so the average slope would not show its effect."
            raise SpecError(Problem("cannot-average", message, fix="Give two values: `values=(0, 10)`."))
        notes.append(f"The model compares or rounds `{name}`. A slope leaves out any jumps; `values=` includes them.")
    return _estimated(averaging, at, comparison(step), notes)


def _moved(
    averaging: Averaging, name: str, step: float, side: int, given: Mapping[str, Any]
) -> tuple[dict[str, Any], Array]:
    """The column just below its values, or for a `side` of 1 just above; and each row's distance between the two."""
    model, new = averaging.model, NewTable(averaging.model, averaging.rows.table)
    fitted = model.data[name]
    if name in given:
        values = np.array(float(given[name]))
    elif new.has(name):
        values = new.column(name).values
    elif fitted.dims and averaging.request.data is not None:
        raise DataError(new.absent(name, None, "its slope is taken at"))
    else:
        values = fitted.values
    if values.ndim > 1 or np.isnan(values).any():
        message = f"For a slope, `{name}` needs one number in each row, with no gaps."
        raise DataError(Problem("cannot-average", message, fix="Give two values: `values=(0, 10)`."))
    width = step * (np.nanstd(fitted.values) or np.nanmax(np.abs(fitted.values)) or 1)
    below = above = np.full(values.shape, width)
    if np.all(values >= 0) and np.nanmin(fitted.values) >= 0:
        below = np.minimum(width, max(step, STEP_NEAR_ZERO) * values)
        above = np.maximum(below, STEP_NEAR_ZERO * width)
    ends = (values - below, values + above)
    return {name: ends[side]}, ends[1] - ends[0]


def _scenarios(at: Mapping[str, list[Label]], comparison: Comparison) -> list[list[Scenario]]:
    """Those of the comparison, for each combination of `at`."""
    grid = [dict(zip(at, values, strict=True)) for values in product(*at.values())]
    return [[replace(own, settings=row | own.settings) for own in comparison.scenarios] for row in grid]


def _results(averaging: Averaging, scenarios: list[list[Scenario]], comparison: Comparison) -> Callable[..., Array]:
    """A function of some draws and a rule, which gives (draws, setting, result, cell, element)."""

    def results(*how: Any) -> Array:
        with np.errstate(all="ignore"):
            found = [comparison.combine(np.stack([averaging.means(own, *how) for own in row])) for row in scenarios]
        return np.moveaxis(np.stack(found), 2, 0)

    return results


def _estimated(
    averaging: Averaging, at: Mapping[str, list[Label]], comparison: Comparison, notes: Sequence[str] = ()
) -> Estimated:
    grid = math.prod(map(len, at.values()))
    pairs: list[tuple[str, ...]] = [(label,) for label in comparison.labels]
    pairs = pairs or [()]
    _require_room(averaging, grid * max(len(pairs), len(comparison.scenarios)))
    scenarios = _scenarios(at, comparison)
    results = _results(averaging, scenarios, comparison)
    draws, remarks = averaging.solved(results, scenarios[0][0], grid * len(comparison.scenarios))
    element_names, elements = averaging.quantities.labels()
    headings = [*at, *(["contrast"] if comparison.labels else []), *averaging.request.by_columns, *element_names]
    parts = product(product(*at.values()), pairs, averaging.rows.labels, elements)
    labels = [sum(part, ()) for part in parts]
    text = comparison.text
    if len(labels) == 1 and at:
        text += f", at {listing([f'{name} = {values[0]}' for name, values in at.items()])}"
    found = from_draws(averaging.request.posterior, text, draws.reshape(len(draws), -1), headings, labels)
    return replace(found, notes=[*remarks, *notes], reference=comparison.reference)


def _require_room(averaging: Averaging, results: int) -> None:
    size = results * len(averaging.rows.labels) * len(averaging.quantities.labels()[1])
    draws = math.prod(averaging.request.posterior.chains_and_draws)
    if size * draws > MOST_NUMBERS:
        message = f"That is {size:,} results, which is too many to keep {draws:,} draws of each."
        raise SpecError(Problem("too-large", message, fix="Give fewer values in `at` or `values`, or a coarser `by`."))
