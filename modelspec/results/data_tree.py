"""The groups of an ArviZ `DataTree`."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from modelspec import ir
from modelspec.inference.labelled_draws import dataset, shown_draws, shown_values
from modelspec.inference.layout import by_chain
from modelspec.inference.methods import MOST_NUMBERS_DRAWN
from modelspec.inference.posterior import Posterior
from modelspec.ir.facts.outcome_rows import observed_rows, row_dims
from modelspec.messages import Problem, SpecError, listing
from modelspec.predict.other_rows import upstream_columns
from modelspec.results.checked import Checked
from modelspec.results.log_prior import log_prior_width, log_priors
from modelspec.simulate import CannotSimulate, simulate_outcomes
from modelspec.simulate.outcomes import as_counts
from modelspec.stats.random_streams import generator

ROW_GROUPS = ("prior_predictive", "posterior_predictive", "log_likelihood")
LARGE_GROUPS = (*ROW_GROUPS, "log_prior", "constant_data")
MOST_CELLS_UNASKED = 20_000_000  # draws times rows
MOST_DATA_UNASKED = 100_000  # numbers in `constant_data`, which a saved file holds a second time


def prior_tree(checked: Checked) -> xr.DataTree:
    """On the rows that the check used."""
    model = checked.model
    groups = _prior_group(checked) | _observed_group(model)
    if values := checked.groups.get("prior_predictive"):
        groups["prior_predictive"] = _of_outcomes(model, _one_chain(values))
    return xr.DataTree.from_dict(groups)


def draws_groups(posterior: Posterior) -> dict[str, xr.Dataset]:
    """The posterior and the sampler's statistics."""
    stats = {"diverging": np.zeros(posterior.chains_and_draws, bool), **posterior.stats}
    draws = dataset(posterior.model, shown_draws(posterior))
    return {"posterior": draws, "sample_stats": _by_draw(stats)}


def posterior_tree(posterior: Posterior, checks: tuple[Checked, Checked] | None) -> xr.DataTree:
    """With the prior and posterior `checks`, it has their groups too. Groups that would be huge are left out."""
    model = posterior.model
    groups = draws_groups(posterior) | _observed_group(model)
    if checks is None:
        return xr.DataTree.from_dict(groups)
    if math.prod(posterior.chains_and_draws) * log_prior_width(model) <= MOST_CELLS_UNASKED:
        groups |= _log_prior_group(posterior)
    if sum(column.values.size for column in _predictors(model)) <= MOST_DATA_UNASKED:
        groups |= _constant_group(model)
    prior = checks[0]
    groups |= _prior_group(prior) if _has_all_parameters(prior, model) else {}
    if _cells(posterior) <= MOST_CELLS_UNASKED:
        ready: dict[str, Mapping[str, NDArray]] = {
            name: check.groups[name] for check in checks for name in check.groups if _has_all_rows(check, model)
        }
        groups |= _row_groups(posterior, prior, ROW_GROUPS, ready)
    return xr.DataTree.from_dict(groups)


def add_large_groups(tree: xr.DataTree, posterior: Posterior, prior: Checked, names: Sequence[str]) -> xr.DataTree:
    if unknown := [name for name in names if name not in LARGE_GROUPS]:
        fix = f"Use {listing(LARGE_GROUPS, last='or')}."
        raise SpecError(Problem("bad-option", f"{unknown[0]!r} is not a group that can be added.", fix=fix))
    wanted = [name for name in names or LARGE_GROUPS if name not in tree]
    by_row = [name for name in wanted if name in ROW_GROUPS]
    if by_row and _cells(posterior) > MOST_NUMBERS_DRAWN:
        message = f"Each group would hold {_cells(posterior):,} numbers, and the limit is {MOST_NUMBERS_DRAWN:,}."
        fix = "Fit with fewer draws. `.loo()` and `.predict().summary()` work in blocks, and need no such group."
        raise SpecError(Problem("too-large", message, fix=fix))
    groups = _row_groups(posterior, prior, by_row, {})
    if by_row:
        groups |= _observed_group(posterior.model)  # a loaded file may have it on other rows, or as labels
    if "log_prior" in wanted:
        groups |= _log_prior_group(posterior)
    if "constant_data" in wanted:
        groups |= _constant_group(posterior.model)
    for name, group in groups.items():
        tree[name] = xr.DataTree(group)
    return tree


def _cells(posterior: Posterior) -> int:
    model = posterior.model
    each = sum(math.prod(model.shape(outcome.dims)) for outcome in model.outcomes)
    return math.prod(posterior.chains_and_draws) * each


def _has_all_rows(checked: Checked, model: ir.Model) -> bool:
    return all(checked.model.axes[name].size == axis.size for name, axis in model.axes.items())


def _has_all_parameters(checked: Checked, model: ir.Model) -> bool:
    variables = (*model.parameters, *model.shown)
    return all(checked.model.shape(variable.dims) == model.shape(variable.dims) for variable in variables)


def _one_chain(pooled: Mapping[str, NDArray]) -> dict[str, NDArray]:
    return by_chain(pooled, (1, max(map(len, pooled.values()))))


def _by_draw(values: Mapping[str, NDArray]) -> xr.Dataset:
    chains, draws = next(iter(values.values())).shape
    variables = {name: (("chain", "draw"), value) for name, value in values.items()}
    return xr.Dataset(variables, {"chain": np.arange(chains), "draw": np.arange(draws)})


def _prior_group(checked: Checked) -> dict[str, xr.Dataset]:
    values = checked.groups.get("prior")
    return {"prior": dataset(checked.model, _one_chain(shown_values(checked.model, values)))} if values else {}


def _log_prior_group(posterior: Posterior) -> dict[str, xr.Dataset]:
    priors = by_chain(log_priors(posterior.model, posterior.pooled), posterior.chains_and_draws)
    return {"log_prior": _by_draw({ir.stored_name(name): value for name, value in priors.items()})} if priors else {}


def _observed_group(model: ir.Model) -> dict[str, xr.Dataset]:
    """The outcomes that no other line uses come first, since ArviZ's plots take the first."""
    names = [name for outcome in model.outcomes if outcome.observed for name in outcome.columns]
    columns = {name: model.data[name].values for name in sorted(names, key=upstream_columns(model).__contains__)}
    return {"observed_data": _of_outcomes(model, columns, sampled=False)} if columns else {}


def _predictors(model: ir.Model) -> list[ir.Values]:
    """Numbers along the rows come first and indexes last, since `plot_lm` takes the first."""
    indexes = {axis.column for axis in model.axes.values()}
    columns = [column for name, column in model.data.items() if name not in model.owners and not column.source]

    def place(column: ir.Values) -> tuple[bool, bool]:
        return len(column.dims) != 1 or not model.row_axis(column.dims), column.name in indexes or bool(column.levels)

    return sorted(columns, key=place)


def _constant_group(model: ir.Model) -> dict[str, xr.Dataset]:
    columns = {column.name: column.values for column in _predictors(model)}
    if not columns:
        return {}
    group = dataset(model, columns, sampled=False)
    kept = {dim: rows for dim, rows in _rows_observed(model).items() if dim in group.dims}
    return {"constant_data": group.isel(kept)}


def _row_groups(
    posterior: Posterior, prior: Checked, names: Sequence[str], ready: Mapping[str, Mapping[str, NDArray]]
) -> dict[str, xr.Dataset]:
    """`ready` holds what the checks have worked out already. What can't be simulated is left out."""
    groups = {}
    for name in names:
        if values := ready.get(name) or _computed(name, posterior, prior):
            values = _one_chain(values) if name == "prior_predictive" else by_chain(values, posterior.chains_and_draws)
            groups[name] = _of_outcomes(posterior.model, values, are_densities=name == "log_likelihood")
    return groups


def _of_outcomes(
    model: ir.Model, values: Mapping[str, NDArray], *, sampled: bool = True, are_densities: bool = False
) -> xr.Dataset:
    """Only where something was observed, so that all groups have the same rows.

    ArviZ needs numbers, and tells counts by their type. So labels are their positions in the attribute `labels`.
    """
    whole = dataset(model, values, sampled=sampled, coded=True)
    shared, variables = _rows_observed(model), {}
    for name in values:
        outcome = model.owners[name]
        assert isinstance(outcome, ir.Outcome)
        variable = _where_observed(model, outcome, whole[ir.stored_name(name)], shared)
        if not are_densities:
            variable = variable.copy(deep=False, data=as_counts(model, name, variable.values))
            if name in model.data and (levels := model.data[name].levels):
                variable.attrs["labels"] = [str(level) for level in levels]
        variables[ir.stored_name(name)] = variable
    return xr.Dataset(variables)


def _where_observed(
    model: ir.Model, outcome: ir.Outcome, variable: xr.DataArray, shared: Mapping[str, NDArray[np.bool_]]
) -> xr.DataArray:
    """An outcome with gaps where another has values gets a dimension of its own. A matrix with gaps is flattened."""
    mask = _is_observed(model, outcome)
    if mask.all() or not mask.any():
        return variable
    dims = outcome.dims[: mask.ndim]
    if mask.ndim == 1 and np.array_equal(mask, shared[dims[0]]):
        return variable.isel({dims[0]: mask})
    dim = dims[0] if mask.ndim == 1 else "observation"
    labels = model.axes[dim].coordinates[mask] if mask.ndim == 1 else np.flatnonzero(mask) + 1
    if len(model.outcomes) > 1:
        dim = f"{ir.stored_name(outcome.name)}_{dim}"
    places = {name: xr.Variable(dim, at) for name, at in zip(dims, np.nonzero(mask), strict=True)}
    return variable.isel(places).drop_vars(dims).assign_coords({dim: labels})


def _is_observed(model: ir.Model, outcome: ir.Outcome) -> NDArray[np.bool_]:
    """The rows that are in the likelihood. With no data, every row is kept."""
    if outcome.observed:
        return observed_rows(model, outcome)
    return np.ones(model.shape(row_dims(outcome)), bool)


def _rows_observed(model: ir.Model) -> dict[str, NDArray[np.bool_]]:
    """For each axis that outcomes lie along, the rows in which any of them is observed."""
    rows: dict[str, NDArray[np.bool_]] = {}
    for outcome in model.outcomes:
        mask = _is_observed(model, outcome)
        if mask.ndim == 1:
            rows[outcome.dims[0]] = rows.get(outcome.dims[0], False) | mask
    return rows


def _computed(name: str, posterior: Posterior, prior: Checked) -> Mapping[str, NDArray]:
    model, rng = posterior.model, generator(posterior.seed, name)
    if name == "log_likelihood":
        from modelspec.inference.log_likelihood import pointwise
        from modelspec.inference.summed_likelihood import summed_pointwise

        pooled = posterior.pooled
        summed = {one.name: summed_pointwise(model, pooled, [one]) for one in model.outcomes if one.observed}
        return {own: pointwise(model, pooled, own) if terms is None else terms for own, terms in summed.items()}
    try:
        if name == "posterior_predictive":
            return simulate_outcomes(model, posterior.pooled, rng, chain=False)
        usable = "prior" in prior.groups and _has_all_parameters(prior, model)
        return simulate_outcomes(model, prior.groups["prior"], rng) if usable else {}
    except CannotSimulate:
        return {}
