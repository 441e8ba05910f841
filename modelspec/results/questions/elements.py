"""The elements of an answer, under the user's labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from modelspec.functions.operations import Array
from modelspec.messages import Problem, SpecError
from modelspec.simulate.blocks import MOST_CELLS
from modelspec.tables import Label

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Elements:
    """Each element has one of its `labels` under each of the `headings`."""

    headings: Sequence[str]
    labels: Sequence[tuple[Label, ...]]

    @cached_property
    def index(self) -> pd.Index:
        index = pd.MultiIndex.from_tuples(self.labels, names=self.headings)
        return index if len(self.headings) > 1 else index.get_level_values(0)

    def arrange(self, figures: Sequence[Any], name: str) -> Any:
        """One figure as it is, and several as a Series."""
        return figures[0] if len(figures) == 1 else pd.Series(figures, self.index, name=name)

    def apart_from(self, taken: Sequence[str]) -> list[str]:
        """The headings, with `_` after any that is `taken` or repeated."""
        found: list[str] = []
        for heading in self.headings:
            while heading in (*taken, *found):
                heading += "_"
            found.append(heading)
        return found

    def labelled(self, draws: Array, name: str) -> "xr.DataArray":
        """`draws` are (element, chain, draw). Each heading is a dimension, with NaN where labels don't meet."""
        import xarray as xr

        coords: dict[str, Any] = {"chain": np.arange(draws.shape[1]), "draw": np.arange(draws.shape[2])}
        if len(draws) == 1:
            return xr.DataArray(draws[0].copy(), coords, list(coords), name)
        places = []
        for level, heading in enumerate(self.apart_from(list(coords))):
            codes, labels = pd.factorize(self.index.get_level_values(level))
            places.append(codes)
            coords[heading] = labels.to_numpy()
        shape = [len(labels) for labels in coords.values()]
        if math.prod(shape) > MOST_CELLS:
            message = f"Every combination of these labels would take {math.prod(shape):,} numbers."
            raise SpecError(Problem("too-large", message, fix="Split by one column that tells the cells apart."))
        values = np.full(shape, np.nan)
        values[:, :, *places] = np.moveaxis(draws, 0, -1)
        return xr.DataArray(values, coords, list(coords), name)
