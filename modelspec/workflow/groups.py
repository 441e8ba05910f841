"""The groups of an ArviZ `DataTree`."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from modelspec import ir
from modelspec.messages import Problem, SpecError, listing
from modelspec.workflow.checks.results import Checked
from modelspec.workflow.fitting import MOST_NUMBERS_DRAWN
from modelspec.workflow.idata import by_chain, dataset, shown_draws, shown_values
from modelspec.workflow.posterior import Posterior, generator
from modelspec.workflow.simulation import CannotSimulate, simulate_outcomes

ROW_GROUPS = ("prior_predictive", "posterior_predictive", "log_likelihood")
MOST_CELLS_UNASKED = 20_000_000  # draws times rows


def prior_tree(checked: Checked) -> xr.DataTree:
    """On the rows that the check used."""
    model = checked.model
    groups = _prior_group(checked) | _observed_group(model)
    if values := checked.groups.get("prior_predictive"):
        groups["prior_predictive"] = _one_chain(model, values)
    return xr.DataTree.from_dict(groups)


def posterior_tree(posterior: Posterior, checks: tuple[Checked, Checked] | None) -> xr.DataTree:
    """With the prior and posterior `checks`, it has their groups too, but for those that a large table makes huge."""
    model, shape = posterior.model, posterior.chains_and_draws
    stats = {"diverging": np.zeros(shape, bool), **posterior.stats}
    groups = {"posterior": dataset(model, shown_draws(posterior)), **_observed_group(model)}
    coords = {dim: groups["posterior"][dim] for dim in ("chain", "draw")}
    groups["sample_stats"] = xr.Dataset({name: (("chain", "draw"), value) for name, value in stats.items()}, coords)
    if checks is None:
        return xr.DataTree.from_dict(groups)
    prior = checks[0]
    groups |= _prior_group(prior) if _has_all_parameters(prior, model) else {}
    if _cells(posterior) <= MOST_CELLS_UNASKED:
        ready: dict[str, Mapping[str, NDArray]] = {
            name: one.groups[name] for one in checks for name in one.groups if _has_all_rows(one, model)
        }
        groups |= _row_groups(posterior, prior, ROW_GROUPS, ready)
    return xr.DataTree.from_dict(groups)


def add_row_groups(tree: xr.DataTree, posterior: Posterior, prior: Checked, names: Sequence[str]) -> xr.DataTree:
    if unknown := [name for name in names if name not in ROW_GROUPS]:
        fix = f"Use {listing(ROW_GROUPS, last='or')}."
        raise SpecError(Problem("bad-option", f"{unknown[0]!r} is not a group that can be added.", fix=fix))
    if _cells(posterior) > MOST_NUMBERS_DRAWN:
        message = f"Each group would hold {_cells(posterior):,} numbers, and the limit is {MOST_NUMBERS_DRAWN:,}."
        fix = "Fit with fewer draws. `.loo()` and `.predict().summary()` work in blocks, and need no such group."
        raise SpecError(Problem("too-large", message, fix=fix))
    for name, group in _row_groups(
        posterior, prior, [one for one in names or ROW_GROUPS if one not in tree], {}
    ).items():
        tree[name] = xr.DataTree(group)
    return tree


def _cells(posterior: Posterior) -> int:
    model = posterior.model
    return math.prod(posterior.chains_and_draws) * sum(math.prod(model.shape(one.dims)) for one in model.outcomes)


def _has_all_rows(checked: Checked, model: ir.Model) -> bool:
    return all(checked.model.axes[name].size == axis.size for name, axis in model.axes.items())


def _has_all_parameters(checked: Checked, model: ir.Model) -> bool:
    return all(checked.model.shape(one.dims) == model.shape(one.dims) for one in (*model.parameters, *model.shown))


def _one_chain(model: ir.Model, pooled: Mapping[str, NDArray]) -> xr.Dataset:
    return dataset(model, by_chain(pooled, (1, max(map(len, pooled.values())))))


def _prior_group(checked: Checked) -> dict[str, xr.Dataset]:
    values = checked.groups.get("prior")
    return {"prior": _one_chain(checked.model, shown_values(checked.model, values))} if values else {}


def _observed_group(model: ir.Model) -> dict[str, xr.Dataset]:
    columns = {name: model.data[name].values for one in model.outcomes if one.observed for name in one.columns}
    return {"observed_data": dataset(model, columns, sampled=False)} if columns else {}


def _row_groups(
    posterior: Posterior, prior: Checked, names: Sequence[str], ready: Mapping[str, Mapping[str, NDArray]]
) -> dict[str, xr.Dataset]:
    """`ready` holds what the checks have worked out already. What can't be simulated is left out."""
    model, groups = posterior.model, {}
    for name in names:
        if values := ready.get(name) or _computed(name, posterior, prior):
            shape = (1, max(map(len, values.values()))) if name == "prior_predictive" else posterior.chains_and_draws
            groups[name] = dataset(model, by_chain(values, shape), coded=name == "log_likelihood")
    if "log_likelihood" in groups:
        groups["log_likelihood"] = _only_scored(model, groups["log_likelihood"])
    return groups


def _only_scored(model: ir.Model, pointwise: xr.Dataset) -> xr.Dataset:
    """Without the values that are missing or on no line, which ArviZ would take for observations."""
    from modelspec.workflow.scoring.observations import Observations

    kept = dict(pointwise.data_vars)
    for outcome in model.outcomes:
        name, observations = ir.stored_name(outcome.name), Observations(model, (outcome,))
        if name in kept and not observations.mask.all():
            scored = observations.labelled(kept[name].values[:, :, observations.mask], name)
            dim = scored.dims[-1]
            kept[name] = scored.rename({dim: f"{name}_{dim}"}) if len(kept) > 1 else scored
    return xr.Dataset(kept)


def _computed(name: str, posterior: Posterior, prior: Checked) -> Mapping[str, NDArray]:
    model, rng = posterior.model, generator(posterior.seed, name)
    if name == "log_likelihood":
        from modelspec.workflow.likelihood import pointwise

        return {outcome.name: pointwise(model, posterior.pooled, outcome.name) for outcome in model.outcomes}
    try:
        if name == "posterior_predictive":
            return simulate_outcomes(model, posterior.pooled, rng, chain=False)
        usable = "prior" in prior.groups and _has_all_parameters(prior, model)
        return simulate_outcomes(model, prior.groups["prior"], rng) if usable else {}
    except CannotSimulate:
        return {}
