"""Scores can be compared only if they are of the same observations, measured in the same way."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from modelspec import distributions, ir
from modelspec.evaluate.scoring.observations import Observations
from modelspec.ir.distributions import point_masses
from modelspec.ir.facts.censoring import true_range
from modelspec.ir.facts.outcome_rows import covered_rows, true_ranges
from modelspec.ir.labels import in_users_coding
from modelspec.messages import DataError, Finding, Problem, SpecError, counted, listing, rows_named

DENSITY, PROBABILITY, AT_LEAST, AT_MOST, BETWEEN, UNKNOWN = range(6)
MEASURES = (
    "a density",
    "a probability",
    "the chance of at least that value",
    "the chance of at most that value",
    "the chance of an interval",
)
ROUNDING = 1e-6  # as between a file's digits and a frame's, or single and double precision


def require_alike(fits: Mapping[str, Observations]) -> list[Finding]:
    """The notes say what could not be checked."""
    (first, one), *others = fits.items()
    for second, other in others:
        if one.columns == other.columns or len(one) == len(other):  # else the outcomes are what differs
            _same_rows(first, one, second, other)
        _same_values(first, one, second, other)
    measures = {name: measures_of(observations) for name, observations in fits.items()}
    _same_measures(one, measures)
    if any((kinds == BETWEEN).any() for kinds in measures.values()):
        _same_intervals(fits)
    custom = [f"`{name}`" for name, kinds in measures.items() if (kinds == UNKNOWN).any()]
    message = f"The `custom` density in {listing(custom)} must include all its constants for the comparison to hold."
    return [Finding("compare-custom", "note", message)] if custom else []


def _same_rows(first: str, one: Observations, second: str, other: Observations) -> None:
    if np.array_equal(one.row_numbers, other.row_numbers):
        return
    ours, theirs = (each.model.axes[each.dims[0]].coordinates[each.rows] for each in (one, other))
    if bool(one.model.inputs.weights) != bool(other.model.inputs.weights) and np.array_equal(ours, theirs):
        return  # a table of frequencies, and the same written out
    parts = [
        f"only `{name}` has {_ranges(only)}"
        for name, own, rest in ((first, one, other), (second, other, one))
        if len(only := np.setdiff1d(own.row_numbers, rest.row_numbers))
    ]
    shared = np.intersect1d(one.row_numbers, other.row_numbers)
    if parts:
        differing = _ranges(np.setxor1d(one.row_numbers, other.row_numbers))
        detail = f"They differ in {differing} ({listing(parts)}), and share {_ranges(shared) or 'none'}."
    else:
        detail = (
            f"`{first}` has {counted(len(one), 'observation')} and `{second}` has {len(other):,}, in the same rows."
        )
    message = f"`{first}` and `{second}` were not fitted to the same rows, so they can't be compared. {detail}"
    raise DataError(Problem("different-rows", message, fix="Fit both models to the rows that they share."))


def _ranges(rows: NDArray) -> str:
    """`rows 1, 2 and 5-9`."""
    if len(rows) < 2:
        return rows_named(rows.tolist()) if len(rows) else ""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    return "rows " + listing([one for run in runs for one in ([f"{run[0]}-{run[-1]}"] if len(run) > 2 else run)])


def _same_values(first: str, one: Observations, second: str, other: Observations) -> None:
    ours, theirs = _values(one), _values(other)
    start = f"`{first}` scores {one.named} and `{second}` scores {other.named}"
    fix = "Choose an outcome that both have, with `outcome=`. Write a transformed one as `log(y) ~ ...`."
    if one.columns == other.columns:
        start, fix = f"`{first}` and `{second}` differ in {one.named}", "Fit both to the same table, in the same order."
    if ours.shape != theirs.shape:
        raise DataError(Problem("different-outcomes", f"{start}, so they can't be compared.", fix=fix))
    if ours.dtype == theirs.dtype == float:
        scale = np.fmin(abs(ours), np.nanmax(ours) - np.nanmin(ours))
        same = (abs(ours - theirs) <= ROUNDING * scale) | (np.isnan(ours) & np.isnan(theirs))
    else:
        same = (ours == theirs) | ((ours != ours) & (theirs != theirs))
    if not same.all():
        at = tuple(np.argwhere(~same)[0])
        found = " and ".join(f"{one:.10g}" if isinstance(one, float) else str(one) for one in (ours[at], theirs[at]))
        message = f"{start}, so they can't be compared: in row {one.row_numbers[at[0]]} they have {found}."
        raise DataError(Problem("different-outcomes", message, fix=fix))


def _values(observations: Observations) -> NDArray:
    """(observation, its values), in the order of the columns' names."""
    model, found = observations.model, {}
    for outcome, scored in zip(observations.outcomes, observations.masks, strict=True):
        for name in outcome.columns:
            values = model.data[name].values.reshape(scored.size, -1)
            values = np.where(scored.reshape(-1, 1), values, np.nan)[observations.cells]
            coded = in_users_coding(model, name, values)
            found[name] = coded.astype(object) if model.data[name].levels else coded
    return np.hstack([found[name] for name in sorted(found)])


def _same_measures(observations: Observations, measures: Mapping[str, NDArray]) -> None:
    for position, (first, ours) in enumerate(measures.items()):
        for second, theirs in list(measures.items())[position + 1 :]:
            if len(differing := np.argwhere((ours != theirs) & (ours != UNKNOWN) & (theirs != UNKNOWN))):
                at, kinds = differing[0][0], [kinds[tuple(differing[0])] for kinds in (ours, theirs)]
                message = (
                    f"For {observations.named} in row {observations.row_numbers[at]}, `{first}` gives "
                    f"{MEASURES[kinds[0]]} and `{second}` gives {MEASURES[kinds[1]]}, and those can't be compared."
                )
                fix = "Give both a discrete distribution, or both a continuous one: a density changes with the units."
                if max(kinds) > PROBABILITY:
                    fix = "Censor the same rows in both."
                raise SpecError(Problem("different-measures", message, fix=fix))


def _same_intervals(fits: Mapping[str, Observations]) -> None:
    """Intervals with the same middle may differ in width, and the wider has the greater chance."""
    (first, ours), *others = ((name, _lower_ends(observations)) for name, observations in fits.items())
    for second, theirs in others:
        if (differing := ~np.isclose(ours, theirs, rtol=ROUNDING, atol=0, equal_nan=True).all(axis=1)).any():
            rows = _ranges(np.unique(fits[first].row_numbers[differing]))
            message = f"`{first}` and `{second}` have different intervals in {rows}, so they can't be compared."
            raise DataError(Problem("different-outcomes", message, fix="Give both the same intervals."))


def _lower_ends(observations: Observations) -> NDArray:
    """(observation, the least that its true values can be), in the order of the columns' names."""
    found = {}
    for outcome, scored in zip(observations.outcomes, observations.masks, strict=True):
        for name in outcome.columns:
            lower, _ = true_ranges(observations.model, outcome, name)
            found[name] = lower.reshape(scored.size, -1)[observations.cells]
    return np.hstack([found[name] for name in sorted(found)])


def measures_of(observations: Observations) -> NDArray:
    """What the likelihood is, for each observation and each column."""
    model, found = observations.model, dict[str, NDArray]()
    for outcome, scored in zip(observations.outcomes, observations.masks, strict=True):
        kinds = np.full(scored.shape, DENSITY)
        for case in outcome.cases:
            for kind, where in _kinds(model, outcome, case.distribution):
                kinds[covered_rows(model, outcome, case) & scored & where] = kind
        found |= dict.fromkeys(outcome.columns, kinds.ravel()[observations.cells])
    return np.stack([found[name] for name in sorted(found)], axis=1)


def _kinds(model: ir.Model, outcome: ir.Outcome, distribution: ir.Distribution) -> Iterator[tuple[int, NDArray | bool]]:
    """Each kind with the rows that it holds for. Later ones take the place of earlier."""
    families = [distributions.FAMILIES[plain.family] for plain in ir.families_of(distribution)]
    yield UNKNOWN if not families else PROBABILITY if all(one.support.whole for one in families) else DENSITY, True
    if masses := point_masses(distribution):
        yield PROBABILITY, np.isin(model.observed(outcome), masses)
    if isinstance(distribution, ir.Censored):
        lower, upper = true_range(model, distribution, model.observed(outcome))
        yield BETWEEN, lower < upper
        yield AT_LEAST, upper == np.inf
        yield AT_MOST, lower == -np.inf
