"""Draws under the user's names, shapes and labels."""

from collections.abc import Mapping
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.inference.layout import by_chain
from modelspec.inference.posterior import Posterior
from modelspec.ir.labels import in_users_coding

if TYPE_CHECKING:
    import xarray as xr


def element_names(model: ir.Model, name: str) -> list[str]:
    """`alpha`, `a[oak]`, `Rho[1, 2]`, in row-major order."""
    labels = [map(str, model.axes[dim].coordinates.tolist()) for dim in model.dims_of(name)]
    return [f"{name}[{', '.join(cell)}]" for cell in product(*labels)] if labels else [name]


def by_position(model: ir.Model, name: str) -> dict[str, str]:
    """Each element's name, under its spelling with positions in place of their names: `tau[a]` under `tau[1]`."""
    labels = [model.axes[dim].positions_or_labels.tolist() for dim in model.dims_of(name)]
    numbered = [f"{name}[{', '.join(map(str, cell))}]" for cell in product(*labels)]
    return dict(zip(numbered, element_names(model, name), strict=True))


def shown_draws(posterior: Posterior) -> dict[str, NDArray[np.float64]]:
    """What a posterior reports, each as (chain, draw, ...)."""
    return by_chain(shown_values(posterior.model, posterior.pooled), posterior.chains_and_draws)


def shown_values(model: ir.Model, pooled: Mapping[str, NDArray]) -> dict[str, NDArray[np.float64]]:
    evaluator = ir.Evaluator(model, pooled)
    return {variable.name: evaluator.variable(variable.name) for variable in model.shown}


def unwrapped(model: ir.Model, name: str, pooled: NDArray) -> NDArray:
    """An angle's draws on a line through their mean direction. Those of any other variable are unchanged."""
    circle = ir.circles_of(model).get(name)
    return circle.unwrapped(pooled, axis=0) if circle else pooled


def dataset(
    model: ir.Model, values: Mapping[str, NDArray], *, sampled: bool = True, coded: bool = False
) -> "xr.Dataset":
    """`values` are (chain, draw, ...), unless not `sampled`. One with fewer axes than its variable has the first ones.

    Outcomes that are labels come back as labels, unless they are to stay `coded`.
    """
    import xarray as xr

    lead = ("chain", "draw") if sampled else ()
    variables = {}
    coords: dict[str, NDArray] = {}
    for name, value in values.items():
        dims = model.dims_of(name)[: value.ndim - len(lead)]
        coords |= {dim: np.arange(size) for dim, size in zip(lead, value.shape, strict=False)}
        coords |= {dim: model.axes[dim].coordinates for dim in dims if dim not in coords}
        variables[ir.stored_name(name)] = ((*lead, *dims), value if coded else in_users_coding(model, name, value))
    for name in variables.keys() & coords.keys():  # an index column has the name of its own dimension
        variables[model.fresh_name(name)] = variables.pop(name)
    return xr.Dataset(variables, coords)
