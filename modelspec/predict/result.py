"""A prediction: nothing large is computed until its draws or its summary are asked for."""

import warnings
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.inference.labelled_draws import dataset
from modelspec.ir import Pooled
from modelspec.ir.facts.paths import WHERE_SOLVER_STOPS, reads_solver
from modelspec.ir.labels import in_users_coding
from modelspec.messages import Finding, counted, rows_named
from modelspec.predict.figures import block_figures, block_values
from modelspec.predict.predictive import DrawsByRow, Rows
from modelspec.simulate.blocks import check_cells
from modelspec.simulate.outcomes import as_counts
from modelspec.stats.intervals import require_probability

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Prediction:
    """Its `.draws` and `.summary()` are worked out when asked for. `.notes` say what was held, drawn or left out."""

    def __init__(
        self, predictive: DrawsByRow, names: Sequence[str], notes: Sequence[Finding], index: Any = None
    ) -> None:
        self.names, self.notes = tuple(names), tuple(notes)
        self.predictive, self._model, self._index = predictive, predictive.model, index
        self._names: dict[str | None, list[str]] = {}
        for name in names:
            self._names.setdefault(self._model.row_axis(self._model.dims_of(name)), []).append(name)
        predictive.run(lambda forward: forward.get(names), draws=1)  # so that what can't be drawn is refused now

    @cached_property
    def draws(self) -> "xr.Dataset":
        """The outcomes and the per-row definitions, as (chain, draw, row)."""
        model = self._model
        found: Pooled = {}
        names = [name for names in self._names.values() for name in names]
        check_cells(model, names, self.predictive.draws, "Use `.summary()`, or predict for fewer rows at a time.")
        for axis, names in self._names.items():
            found |= self._gather(axis, names)
        shape = self.predictive.chains_and_draws
        values = {
            name: as_counts(model, name, value).reshape(*shape, *value.shape[1:]) for name, value in found.items()
        }
        draws = dataset(model, values)
        if model.clock and model.clock.added:
            return draws.isel({model.clock.rows: slice(-model.clock.added)}, missing_dims="ignore")
        return draws

    def _gather(self, axis: str | None, names: list[str]) -> Pooled:
        model, count = self._model, self.predictive.draws
        joined: Pooled = {}

        def store(rows: Rows, block: Pooled) -> None:
            for name, value in block.items():
                shape = (count, *model.shape(model.dims_of(name)))
                if axis is None or value.shape == shape:
                    joined[name] = value if value.flags.writeable else value.copy()
                    continue
                if name not in joined:
                    joined[name] = np.moveaxis(np.empty((*shape[1:], count)), -1, 0)  # a block is then contiguous
                joined[name][(slice(None),) * (model.dims_of(name).index(axis) + 1) + (rows,)] = value

        self.predictive.each_block(axis, lambda forward: forward.get(names), store)
        return joined

    def summary(self, ci_prob: float = 0.89) -> "pd.DataFrame":
        """For each row: its inputs; each outcome's mean, with the equal-tailed interval of that mean
        (`y_mean_eti89_lb`); and the sd and the interval of a new observation (`y_eti89_lb`)."""
        import pandas as pd

        require_probability(ci_prob, "ci_prob")
        frames = [pd.DataFrame(self.inputs(axis) | self._figures(axis, ci_prob)) for axis in self._names]
        frames = [frame.iloc[: self._count(axis)] for frame, axis in zip(frames, self._names, strict=True)]
        frame = frames[0] if len(frames) == 1 else pd.concat(frames, axis=1)
        if self._index is not None and len(self._index) == len(frame):
            frame.index = self._index
        elif len(frames) == 1 and (axis := next(iter(self._names))):
            frame.index = pd.Index(self._model.axes[axis].labels[: len(frame)] - 1)
        return frame

    def _count(self, axis: str | None) -> int:
        """The user's rows along `axis`. Any after them stand for absent times."""
        clock = self._model.clock
        if axis is None:
            return 1
        return self._model.axes[axis].size - (clock.added if clock and clock.rows == axis else 0)

    def inputs(self, axis: str | None) -> dict[str, NDArray]:
        """The columns along `axis` that were read, or that say when and whose a row is, in the user's coding."""
        model = self._model
        read = {
            *self.predictive.rebound.needs.data,
            *((model.clock.name, *model.clock.unit_names) if model.clock else ()),
        }
        given = [one for name, one in model.data.items() if name in read]
        dims = (axis,) if axis else ()
        columns = {
            one.name: np.atleast_1d(in_users_coding(model, one.name, as_counts(model, one.name, one.values)))
            for one in given
            if one.dims == dims
        }
        if model.clock and model.clock.name in columns:
            columns[model.clock.name] = model.clock.calendar.shown(columns[model.clock.name])
        return columns

    def _figures(self, axis: str | None, ci_prob: float) -> dict[str, NDArray]:
        model, held = self._model, self.predictive.rebound.held
        drawn = [name for name in self._names[axis] if name not in held]
        names = [name for name in drawn if isinstance(model.owners[name], ir.Outcome)] or drawn
        distinct, places = self.predictive.merged(axis)
        blocks = distinct.each_block(
            axis, partial(block_values, names), lambda _, block: block_figures(model, axis, names, block, ci_prob)
        )
        figures = {column: np.concatenate([block[0][column] for block in blocks])[places] for column in blocks[0][0]}
        for name in blocks[0][1]:
            rows = np.flatnonzero(np.concatenate([block[1][name] for block in blocks])[places][: self._count(axis)])
            if len(rows):
                where = rows_named((model.axes[axis].labels[rows] if axis else rows + 1).tolist())
                message = (
                    f"`{name}` has no figures in {where}: in some draws its distribution's arguments are impossible."
                )
                if reads_solver(model, *model.owners[name].expressions):
                    message += f" The differential equations may have no solution there. {WHERE_SOLVER_STOPS}"
                warnings.warn(message, stacklevel=4)
        return figures

    def __repr__(self) -> str:
        parts = [f"{', '.join(names)} for {counted(self._count(axis), 'row')}" for axis, names in self._names.items()]
        lines = [f"Prediction of {'; '.join(parts)}, from {self.predictive.draws:,} draws. See .summary() and .draws."]
        return "\n".join(lines + [f"  {note.message}" for note in self.notes])
