"""Ranking fits by how well they predict what they have not seen."""

import html
import textwrap
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import compare as compare_in_arviz

from modelspec.evaluate.scoring.backtest import backtests, blocks_of
from modelspec.evaluate.scoring.comparability import require_alike
from modelspec.evaluate.scoring.kfold import groups_of, kfold
from modelspec.evaluate.scoring.loo import FEW, loo
from modelspec.evaluate.scoring.observations import (
    Choice,
    Index,
    Observations,
    final_columns,
    observations_of,
    require_several,
)
from modelspec.evaluate.scoring.results import WIDTH, Described
from modelspec.evaluate.scoring.waic import waic
from modelspec.inference.posterior import Posterior
from modelspec.messages import Finding, Problem, SpecError
from modelspec.tables import Table

CLEAR = 2  # standard errors
SMALL = 4  # a difference in elpd whose standard error can't be trusted
FORMATS: Any = {"mcse": "{:.3f}".format, "bayes_factor": "{:.3g}".format, "probability": "{:.3f}".format}


class Comparison(pd.DataFrame):
    """A data frame that prints with the findings in `attrs["notes"]`."""

    def __repr__(self) -> str:
        notes = [textwrap.fill(note.message, WIDTH) for note in self.attrs.get("notes", ())]
        return "\n".join([self.to_string(float_format="{:.2f}".format, formatters=FORMATS), "", *notes])

    def _repr_html_(self) -> str:
        notes = [f"<p>{html.escape(note.message)}</p>" for note in self.attrs.get("notes", ())]
        return "\n".join([self.to_html(float_format="{:.2f}".format, formatters=FORMATS), *notes])


def compare_by_loo(fits: Mapping[str, Posterior], choice: Choice, executor: Executor | None) -> Comparison:
    observed, notes = _alike(fits, choice)
    results = {name: loo(fit, observed[name].columns, FEW, executor) for name, fit in fits.items()}
    return _ranked("PSIS-LOO", results, None, notes)


def compare_by_waic(fits: Mapping[str, Posterior], choice: Choice) -> Comparison:
    observed, notes = _alike(fits, choice)
    return _ranked("WAIC", {name: waic(fit, observed[name].columns) for name, fit in fits.items()}, None, notes)


def compare_by_folds(
    fits: Mapping[str, Posterior],
    choice: Choice,
    executor: Executor | None,
    tables: Mapping[str, Table],
    k: int,
    by: object,
    seed: int,
) -> Comparison:
    """All get the same folds. The groups are read from the first of the fits' `tables` that has the column `by`."""
    observed, notes = _alike(fits, choice)
    first = max(fits, key=lambda name: isinstance(by, str) and by in tables[name].names)
    groups = None if by is None else groups_of(observed[first], tables[first], by)
    results = {name: kfold(fit, observed[name].columns, k, groups, seed, executor) for name, fit in fits.items()}
    return _ranked("cross-validation in folds", results, groups, notes)


def compare_by_backtest(
    fits: Mapping[str, Posterior], choice: Choice, horizon: int, start: object, executor: Executor | None
) -> Comparison:
    """All are scored on the rows that each of them can forecast, whatever their lags."""
    choice = _shared_choice(fits, choice)
    observed = [observations_of(fit.model, choice) for fit in fits.values()]
    shared = reduce(np.intersect1d, (observations.row_numbers for observations in observed))
    notes = require_alike({name: replace(own, only_rows=shared) for name, own in zip(fits, observed, strict=True)})
    results, steps = backtests(fits, choice, horizon, start, executor)
    frame = _ranked("backtest", results, blocks_of(steps, horizon), notes)
    del frame["p"]
    return frame


def _shared_choice(fits: Mapping[str, Posterior], choice: Choice) -> Choice:
    """By default, the outcomes that all the fits would score."""
    if choice is None:
        first, *others = (final_columns(fit.model) for fit in fits.values())
        choice = [name for name in first if all(name in columns for columns in others)] or None
    return choice


def _alike(fits: Mapping[str, Posterior], choice: Choice) -> tuple[dict[str, Observations], list[Finding]]:
    choice = _shared_choice(fits, choice)
    observed = {name: observations_of(fit.model, choice) for name, fit in fits.items()}
    for observations in observed.values():
        require_several(observations)
    return observed, require_alike(observed)


def _ranked(score: str, results: Mapping[str, Any], groups: Index | None, notes: list[Finding]) -> Comparison:
    terms = np.array([result.elpd_i.values.ravel() for result in results.values()])
    for name, row in zip(results, terms, strict=True):
        if not np.isfinite(row).all():
            message = f"`{name}` gives no chance at all to some observation that is left out, so it can't be ranked."
            raise SpecError(Problem("score-impossible", message, fix="Widen its distribution, or leave that fit out."))
    terms = terms if groups is None else np.array([np.bincount(groups, row) for row in terms])
    terms -= terms.max(axis=0)  # changes no difference and no weight, and keeps ArviZ's exponentials from underflowing
    shifted = {
        name: replace(result, elpd_i=xr.DataArray(row, dims="observation"), n_data_points=len(row))
        for (name, result), row in zip(results.items(), terms, strict=True)
    }
    frame = compare_in_arviz(shifted, method="stacking", round_to="none")
    frame["weight"] = frame["weight"].clip(0, 1)
    frame["reliable"] = [not results[name].warning for name in frame.index]
    frame = Comparison(frame.drop(columns=["diag_diff", "diag_elpd"]))
    frame.attrs = {"outcome": results[frame.index[0]].outcome, "notes": [*_said(results), *notes, _verdict(frame)]}
    frame.attrs["score"] = score
    return frame


def _said(results: Mapping[str, Described]) -> list[Finding]:
    """What holds for all the fits is said once."""
    first, *others = (result.notes for result in results.values())
    shared = [note for note in first if all(note in notes for notes in others)]
    own = [(name, note) for name, result in results.items() for note in result.notes if note not in shared]
    return [*shared, *(replace(note, message=f"`{name}`: {note.message}") for name, note in own)]


def _verdict(frame: pd.DataFrame) -> Finding:
    best, second = frame.index[:2]
    gap, error = abs(frame["elpd_diff"].iloc[1]), frame["dse"].iloc[1]
    figures = f"by {gap:.1f}, with a standard error of {error:.1f}"
    message = f"`{best}` predicts best: it is ahead of `{second}` {figures}."
    if gap < max(SMALL, CLEAR * error):
        message = f"`{best}` is ahead of `{second}` {figures}, which is too little to tell them apart."
    if not frame["reliable"].all():
        message = f"`{best}` is ahead of `{second}` {figures}, but not every score is reliable."
    return Finding("compare-verdict", "note", message)
