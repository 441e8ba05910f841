"""Which observations are scored."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from modelspec import ir
from modelspec.evaluate.scoring.joint_rows import is_joint
from modelspec.ir.facts.outcome_rows import observed_rows, row_dims
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import Finding, Problem, SpecError, counted, listing, nearest, rows_named
from modelspec.predict.other_rows import upstream_columns

type Index = NDArray[np.intp]
type Choice = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Observations:
    """The values of `outcomes` that add to the likelihood. Several outcomes make one observation in each row.

    An observation is known by its position among them. In a matrix, each element is one. So is each row of a joint
    Normal, if the observations `split_joint` ones. With `only_rows`, the rows that have other numbers are left out.
    """

    model: ir.Model
    outcomes: tuple[ir.Outcome, ...]
    split_joint: bool = False
    only_rows: NDArray | None = None

    @cached_property
    def dims(self) -> tuple[str, ...]:
        return self.dims_of(self.outcomes[0])

    @cached_property
    def masks(self) -> list[NDArray[np.bool_]]:
        """For each outcome, where it is scored."""
        masks = [self._scored(outcome) for outcome in self.outcomes]
        if self.only_rows is None:
            return masks
        kept = np.isin(self.model.axes[self.dims[0]].labels, self.only_rows)
        return [(mask.T & kept).T for mask in masks]

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        return np.asarray(np.any(self.masks, axis=0))

    @cached_property
    def cells(self) -> Index:
        """Each observation's place in the flattened `mask`."""
        return np.flatnonzero(self.mask)

    @cached_property
    def rows(self) -> Index:
        """Each observation's place along the first axis."""
        return self.cells // (self.mask.size // len(self.mask)) if self.dims else self.cells

    @property
    def row_numbers(self) -> NDArray:
        """Each observation's row in the user's table."""
        return self.model.axes[self.dims[0]].labels[self.rows] if self.dims else self.rows + 1

    @property
    def columns(self) -> list[str]:
        return [column for outcome in self.outcomes for column in outcome.columns]

    @property
    def named(self) -> str:
        return quoted(self.columns)

    def __len__(self) -> int:
        return len(self.cells)

    def is_split(self, outcome: ir.Outcome) -> bool:
        return self.split_joint and is_joint(self.model, outcome)

    def dims_of(self, outcome: ir.Outcome) -> tuple[str, ...]:
        """The axes along which the outcome has observations."""
        if self.is_split(outcome):
            return outcome.dims
        return row_dims(outcome)

    def _scored(self, outcome: ir.Outcome) -> NDArray[np.bool_]:
        if self.is_split(outcome):
            return ~np.isnan(self.model.observed(outcome))
        return observed_rows(self.model, outcome)

    def rows_named(self, which: Index) -> str:
        """`rows 3 and 8`, for the observations at those positions."""
        return rows_named(np.unique(self.row_numbers[which]).tolist())

    def labelled(self, values: NDArray, name: str) -> xr.DataArray:
        """`values` has an observation along its last axis, after any chain and draw."""
        lead = {dim: np.arange(size) for dim, size in zip(("chain", "draw"), values.shape[:-1], strict=False)}
        coords = {dim: self.model.axes[dim].coordinates for dim in self.dims}
        if len(self.dims) == 1:
            coords = {dim: labels[self.cells] for dim, labels in coords.items()}
        elif not self.mask.all():
            coords = {"observation": self.cells + 1}
        coords = lead | coords
        return xr.DataArray(values.reshape([*map(len, coords.values())]), coords, list(coords), name=name)

    def notes(self, absent: Collection[str] = ()) -> list[Finding]:
        """What is scored, and what is not. The columns that are `absent` from new data are not given either."""
        others = [name for one in self.model.outcomes if one not in self.outcomes for name in one.columns]
        others = [name for name in others if name not in absent]
        message = f"Scored: {self.named}{' together' if len(self.columns) > 1 else ''}"
        message += f", in {counted(len(self), 'observation')}"
        message += ", on its own scale." if any(outcome.transform for outcome in self.outcomes) else "."
        if unscored := self.mask.size - len(self):
            message += f" Not scored: {unscored:,} that {'is' if unscored == 1 else 'are'} missing or on no line."
        if self.model.clock or ties_of(self.model).in_fit.intersection(self.dims):
            message += " The rows are tied, and each is scored given earlier and later ones: this is no forecast."
            message += " For that, use `backtest`." if self.model.clock else ""
        if others:
            message += f" The model also has {quoted(others)}, taken as given; choose with `outcome=`."
        return [Finding("score-outcome", "note", message)]


def observations_of(model: ir.Model, choice: Choice = None) -> Observations:
    """By default, of the outcomes that no other line uses."""
    if not any(outcome.observed for outcome in model.outcomes):
        message = "There is nothing to score: no column of the data is to the left of a `~` on its own."
        raise SpecError(Problem("no-outcome", message, fix="Write the likelihood as `y ~ ...`."))
    names = final_columns(model) if choice is None else [choice] if isinstance(choice, str) else choice
    if not isinstance(names, Sequence) or not names:
        raise SpecError(Problem("bad-option", f"`outcome` must be a name or a list of names, but is {choice!r}."))
    chosen = {_outcome(model, name) for name in names}
    outcomes = tuple(sorted(chosen, key=lambda outcome: outcome.name))
    for outcome in outcomes:
        if outcome.name not in names or outcome.name in outcome.columns:
            _require_whole_line(model, outcome, names)
    observations = Observations(model, outcomes, split_joint=True)
    if len(set(map(observations.dims_of, outcomes))) > 1:
        message = f"{quoted(names)} don't have the same rows, so they can't be scored together."
        raise SpecError(Problem("which-outcome", message, fix=f'Say which to score, as in `outcome="{names[0]}"`.'))
    return observations


def _require_whole_line(model: ir.Model, outcome: ir.Outcome, names: Sequence[str]) -> None:
    if left_out := [column for column in outcome.columns if column not in names]:
        chosen = [column for column in outcome.columns if column in names]
        message = f"{quoted(chosen)} can't be scored apart from {quoted(left_out)}, since they share a joint line."
        fix = (
            f"Score them together, with `outcome={list(outcome.columns)}`, against models that have them all. "
            f"Or give `{chosen[0]}` a line of its own."
        )
        raise SpecError(Problem("joint-outcome", message, outcome.span, fix), model.spec.source)


def final_columns(model: ir.Model) -> list[str]:
    """Those of the lines that have a column which no other line uses."""
    upstream = upstream_columns(model)
    final = [outcome for outcome in model.outcomes if set(outcome.columns) - set(upstream)]
    return [column for outcome in final or model.outcomes for column in outcome.columns]


def require_several(observations: Observations) -> None:
    if len(observations) < 2:
        outcome = observations.outcomes[0]
        message = f"{observations.named} is {counted(len(observations), 'observation')}, so none can be left out."
        fix = "Give the data with a row for each trial or case, or score other data with `.score(test_data)`."
        if outcome.dims and not observations.dims:
            message = f"The rows of {observations.named} have one joint density, so they can't be scored one by one."
            fix = "Write what ties the rows together as a parameter, and give each row a density of its own."
        raise SpecError(Problem("one-observation", message, outcome.span, fix), observations.model.spec.source)


def quoted(names: Sequence[str]) -> str:
    return listing([f"`{name}`" for name in names])


def _outcome(model: ir.Model, name: str) -> ir.Outcome:
    known = {column: outcome for outcome in model.outcomes for column in (outcome.name, *outcome.columns)}
    if str(name) not in known:
        guess, columns = nearest(str(name), known), [one for outcome in model.outcomes for one in outcome.columns]
        fix = f"Did you mean `{guess}`?" if guess else f"The model has {quoted(columns)}."
        raise SpecError(Problem("unknown-outcome", f"`{name}` is not an outcome of the model.", fix=fix))
    return known[name]
