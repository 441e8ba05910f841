"""A PyMC model under construction: its names, dimensions and variables."""

from typing import Any

import numpy as np

from modelspec import ir
from modelspec.ir.row_selection import Rows
from modelspec.pymc_backend.backend import Backend, Tensor, real
from modelspec.pymc_backend.classes import PymcCall
from modelspec.pymc_backend.tensors import Tensors


class Building:
    """Use it inside the context of `pymc_model`. `coords` gathers the dimensions as they are first used."""

    def __init__(self, model: ir.Model, backend: Backend, pymc_model: Any) -> None:
        self.model, self.backend, self.pymc = model, backend, pymc_model
        self.tensors = Tensors(model, backend)
        self.facts = self.tensors.facts
        self.coords: dict[str, list] = {}
        self._taken = {ir.stored_name(name) for name in model.variables} | {"__sample__"}
        self._dims: dict[tuple[str, Rows | None], str] = {}

    def fresh(self, wanted: str) -> str:
        """A name that no variable or dimension has."""
        name = base = ir.stored_name(wanted)
        count = 1
        while name in self._taken:
            name = f"{base}_{(count := count + 1)}"
        self._taken.add(name)
        return name

    def dims(self, axes: tuple[str, ...], rows: Rows | None = None) -> dict[str, Any]:
        """The keyword that names a variable's dimensions, with `rows` of the first."""
        if not (axes and self.backend.idiomatic):
            return {}
        names = []
        for place, axis in enumerate(axes):
            key = (axis + "_2" * axes[:place].count(axis), None if place else rows)
            if key not in self._dims:
                labels = self.model.axes[axis].coordinates
                name = self._dims[key] = self.fresh(key[1].name if key[1] else key[0])
                self.coords[name] = (labels[key[1].index] if key[1] else labels).tolist()
                self.pymc.add_coord(name, self.coords[name])
            names.append(self._dims[key])
        return {"dims": names[0] if len(names) == 1 else tuple(names)}

    def sized(self, axes: tuple[str, ...], rows: Rows | None = None) -> dict[str, Any]:
        """The keywords for a random variable's dimensions. A static shape lets the engine fold more."""
        shape = self.model.shape(axes)
        static = (
            {"shape": (len(rows.index), *shape[1:]) if rows else shape} if axes and self.backend.precomputes else {}
        )
        return self.dims(axes, rows) | static

    def random(self, name: str, call: PymcCall, rank: int, rows: Rows | None = None, **options: Any) -> Tensor:
        """Add a random variable whose rows have `rank` axes."""
        pm = self.backend.pm
        keywords = call.tensors(pm, lambda argument: self.tensors.argument(argument, rows, rank))
        label = None if "observed" in options else name
        return self.backend.keep(getattr(pm, call.name)(name, **keywords, **call.options, **options), label)

    def potential(self, name: str, density: Tensor) -> None:
        if isinstance(real(density), np.ndarray | float):
            density = self.backend.pt.as_tensor(density)
        elif real(density).name in self.pymc.named_vars:  # PyMC renames the tensor that it is given
            density = density.copy()
        self.backend.keep(self.backend.pm.Potential(name, density))
