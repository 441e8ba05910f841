"""Outcomes as potentials, or as the observed variables that a person would write."""

from dataclasses import replace
from typing import Any

import numpy as np

from modelspec import distributions, ir
from modelspec.frontend.data.missing import covered_rows
from modelspec.functions.links import LINKS
from modelspec.functions.operations import OPERATIONS
from modelspec.messages import Problem, SpecError
from modelspec.pymc_backend.backend import Tensor
from modelspec.pymc_backend.building import Building
from modelspec.pymc_backend.classes import Argument, as_call
from modelspec.pymc_backend.extremes import is_beyond_pymc
from modelspec.pymc_backend.helpers import given_density
from modelspec.pymc_backend.parts import Part, event_rank, is_partly_missing_vector, part_where, parts_of
from modelspec.pymc_backend.tensors import Tensors


def part_density(tensors: Tensors, part: Part, density: ir.Expr | None = None) -> Tensor:
    """The log density of each of the part's rows."""
    density = density or part.density(tensors.facts)
    return tensors.spread(tensors.argument(Argument(density), part.rows, part.mask.ndim), part.kept.shape)


def add_outcome(building: Building, outcome: ir.Outcome) -> None:
    parts = list(parts_of(building.facts, outcome))
    if building.backend.idiomatic and outcome.imputed:
        parts = _observed_apart(building, outcome, parts)
    stored = ir.stored_name(outcome.name)
    several = sum(building.facts.known(part.value) for part in parts) > 1
    for number, part in enumerate(parts, start=1):
        if not building.backend.idiomatic or outcome.counts or is_partly_missing_vector(building.model, outcome):
            _add_potential(building, outcome, part, stored if number == 1 else building.fresh(stored))
        elif not building.facts.known(part.value):
            _add_potential(building, outcome, part, building.fresh(f"{outcome.imputed}_prior"))
        else:
            _add_observed(building, outcome, part, building.fresh(f"{stored}_{number}") if several else stored)


def _add_potential(building: Building, outcome: ir.Outcome, part: Part, name: str) -> None:
    density = part.density(building.facts)
    if outcome.counts:
        counts: ir.Expr = ir.Data(outcome.counts, rank=1)
        for _ in part.mask.shape[1:]:
            counts = ir.apply("column", counts)
        density = density * counts
    building.potential(name, part_density(building.tensors, part, density))


def _observed_apart(building: Building, outcome: ir.Outcome, parts: list[Part]) -> list[Part]:
    """Split the parts of an imputed column into the rows that were seen and the others."""
    column = ir.Data(outcome.columns[0], rank=len(outcome.dims))
    seen = ~np.isnan(building.facts.value(column))
    if seen.ndim != 1 or event_rank(outcome):
        return parts

    def as_recorded(expression: ir.Expr) -> ir.Expr:
        return ir.substitute(expression, lambda node: column if isinstance(node, ir.Ref) else node)

    split = []
    for part in parts:
        slope = part.log_slope and as_recorded(part.log_slope)
        split.append(part_where(part.mask & seen, outcome.name, part.distribution, as_recorded(part.value), slope))
        split.append(
            part_where(part.mask & ~seen, f"{outcome.name}_missing", part.distribution, part.value, part.log_slope)
        )
    return [part for part in split if part.mask.any()]


def _add_observed(building: Building, outcome: ir.Outcome, part: Part, name: str) -> None:
    part = _on_own_scale(building, outcome, part)
    call = None
    if part.kept.all() and not is_beyond_pymc(building.facts, part.distribution, part.value, lean=False):
        call = as_call(building.facts, part.distribution, part.value)
    if not call and (event_rank(outcome) or not part.kept.all()):
        return _add_potential(building, outcome, part, name)
    tensors, computed = building.tensors, part.log_slope or len(outcome.columns) > 1
    label = f"{outcome.transform}_{name}" if part.log_slope else name
    observed = tensors.constant(part.value, part.rows, label) if computed else tensors(part.value, part.rows)
    options = {"observed": observed, **building.sized(outcome.dims, part.rows)}
    if not call:
        return _add_custom(building, part, name, options)
    if part.log_slope:
        building.potential(building.fresh(f"{name}_jacobian"), part_density(tensors, part, part.log_slope))
        name = building.fresh(label)
    building.random(name, call, part.mask.ndim, part.rows, **options)
    return None


def _on_own_scale(building: Building, outcome: ir.Outcome, part: Part) -> Part:
    """`log(y) ~ Normal` is `y ~ LogNormal`."""
    if outcome.transform == "log" and isinstance(part.distribution, ir.Plain) and part.distribution.family == "Normal":
        distribution = replace(part.distribution, family="LogNormal")
        return replace(part, distribution=distribution, value=part.value.operands[0], log_slope=None)
    return part


def _add_custom(building: Building, part: Part, name: str, options: dict[str, Any]) -> None:
    backend, tensors = building.backend, building.tensors
    density = backend.named(part_density(tensors, part), f"{name}_logp")
    arguments, sampler = [], {}
    if isinstance(plain := part.distribution, ir.Plain) and not part.log_slope:
        family = distributions.FAMILIES[plain.family]
        sampler = backend.sampler(lambda _, *own, rng, size: distributions.draw(family, rng, tuple(size or ()), *own))
        arguments = [tensors.argument(Argument(one), part.rows, part.mask.ndim) for one in plain.arguments if sampler]
    logp = backend.helper(given_density)
    backend.keep(backend.pm.CustomDist(name, density, *arguments, logp=logp, **sampler, **options))


def add_unobserved(building: Building, outcome: ir.Outcome) -> None:
    """An outcome with no data, as a free variable for PyMC to simulate."""
    stored, pt = ir.stored_name(outcome.name), building.backend.pt
    value: Tensor = None
    for number, case in enumerate(outcome.cases, start=1):
        itself = ir.Ref(outcome.columns[0], rank=len(outcome.dims))
        part = part_where(covered_rows(building.model, outcome, case), outcome.name, case.distribution, itself, None)
        distribution = case.distribution.base if isinstance(case.distribution, ir.Censored) else case.distribution
        if not (call := as_call(building.facts, distribution, itself)):
            message = f"PyMC can't simulate `{outcome.name}`, and there are no data for it."
            raise SpecError(Problem("no-outcome", message, case.span, "Give the data."), building.model.spec.source)
        name = f"{outcome.transform}_{stored}" if outcome.transform else stored
        name = name if name == stored and not part.rows else building.fresh(f"{name}_{number}" if part.rows else name)
        drawn = building.random(name, call, part.mask.ndim, part.rows, **building.sized(outcome.dims, part.rows))
        if part.rows:
            value = pt.full(building.model.shape(outcome.dims), np.nan) if value is None else value
            drawn = value[building.backend.positions(part.rows.index, part.rows.name)].set(drawn)
        value = drawn
    if outcome.transform:
        value = LINKS[outcome.transform].inverse(lambda name, *x: OPERATIONS[name].on_tensors(pt, *x), value)
    value = value + outcome.first_category if outcome.first_category else value
    for place, column in enumerate(outcome.columns):
        building.tensors.variables[column] = value[..., place] if len(outcome.columns) > 1 else value
