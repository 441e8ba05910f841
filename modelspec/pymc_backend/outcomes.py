"""Outcomes as potentials, or as the observed variables that a person would write."""

from dataclasses import replace
from typing import Any

import numpy as np

from modelspec import distributions, ir
from modelspec.distributions.families.positive import LOG_NORMAL
from modelspec.functions.links import LINKS
from modelspec.functions.operations import OPERATIONS
from modelspec.ir.facts.likelihood_terms import LikelihoodTerm, likelihood_terms
from modelspec.ir.facts.outcome_rows import covered_rows, value_rank
from modelspec.messages import Problem, SpecError
from modelspec.pymc_backend.backend import Tensor
from modelspec.pymc_backend.building import Building
from modelspec.pymc_backend.classes import PymcArgument, as_call
from modelspec.pymc_backend.densities import term_density
from modelspec.pymc_backend.extremes import is_beyond_pymc
from modelspec.pymc_backend.helpers import given_density
from modelspec.pymc_backend.tensors import Tensors


def density_on_own_rows(tensors: Tensors, term: LikelihoodTerm, density: ir.Expr | None = None) -> Tensor:
    """The log density of each of the term's rows."""
    density = density or term_density(tensors.facts, term)
    return tensors.spread(tensors.argument(PymcArgument(density), term.rows, term.mask.ndim), term.kept.shape)


def add_outcome(building: Building, outcome: ir.Outcome) -> None:
    terms = list(likelihood_terms(building.model, outcome))
    if building.backend.idiomatic and outcome.imputed:
        terms = _observed_apart(building, outcome, terms)
    stored = ir.stored_name(outcome.name)
    several = sum(building.facts.known(term.value) for term in terms if not term.is_marginal) > 1
    for number, term in enumerate(terms, start=1):
        if not building.backend.idiomatic or outcome.counts or term.is_marginal:
            _add_potential(building, outcome, term, stored if number == 1 else building.fresh(stored))
        elif not building.facts.known(term.value):
            _add_potential(building, outcome, term, building.fresh(f"{outcome.imputed}_prior"))
        else:
            _add_observed(building, outcome, term, building.fresh(f"{stored}_{number}") if several else stored)


def _add_potential(building: Building, outcome: ir.Outcome, term: LikelihoodTerm, name: str) -> None:
    density = term_density(building.facts, term)
    if outcome.counts:
        counts: ir.Expr = ir.Data(outcome.counts, rank=1)
        for _ in term.mask.shape[1:]:
            counts = ir.apply("column", counts)
        density = density * counts
    building.potential(name, density_on_own_rows(building.tensors, term, density))


def _observed_apart(building: Building, outcome: ir.Outcome, terms: list[LikelihoodTerm]) -> list[LikelihoodTerm]:
    """Split the terms of an imputed column into the rows that were seen and the others."""
    column = ir.Data(outcome.columns[0], rank=len(outcome.dims))
    seen = ~np.isnan(building.facts.value(column))
    if seen.ndim != 1 or value_rank(outcome):
        return terms

    def as_recorded(expression: ir.Expr) -> ir.Expr:
        return ir.substitute(expression, lambda node: column if isinstance(node, ir.Ref) else node)

    split = []
    for term in terms:
        slope = term.log_slope and as_recorded(term.log_slope)
        split.append(replace(term, value=as_recorded(term.value), mask=term.mask & seen, log_slope=slope))
        split.append(replace(term, name=f"{outcome.name}_missing", mask=term.mask & ~seen))
    return [term for term in split if term.mask.any()]


def _add_observed(building: Building, outcome: ir.Outcome, term: LikelihoodTerm, name: str) -> None:
    term = _on_own_scale(building, outcome, term)
    call = None
    if term.kept.all() and not is_beyond_pymc(building.facts, term.distribution, term.value, lean=False):
        call = as_call(building.facts, term.distribution, term.value)
    if not call and (value_rank(outcome) or not term.kept.all()):
        return _add_potential(building, outcome, term, name)
    tensors, computed = building.tensors, term.log_slope or len(outcome.columns) > 1
    label = f"{outcome.transform}_{name}" if term.log_slope else name
    observed = tensors.constant(term.value, term.rows, label) if computed else tensors(term.value, term.rows)
    options = {"observed": observed, **building.sized(outcome.dims, term.rows)}
    if not call:
        return _add_custom(building, term, name, options)
    if term.log_slope:
        building.potential(building.fresh(f"{name}_jacobian"), density_on_own_rows(tensors, term, term.log_slope))
        name = building.fresh(label)
    building.random(name, call, term.mask.ndim, term.rows, **options)
    return None


def _on_own_scale(building: Building, outcome: ir.Outcome, term: LikelihoodTerm) -> LikelihoodTerm:
    """`log(y) ~ Normal` is `y ~ LogNormal`."""
    if outcome.transform == "log" and ir.is_normal(term.distribution):
        distribution = replace(term.distribution, family=LOG_NORMAL.name)
        return replace(term, distribution=distribution, value=term.value.operands[0], log_slope=None)
    return term


def _add_custom(building: Building, term: LikelihoodTerm, name: str, options: dict[str, Any]) -> None:
    backend, tensors = building.backend, building.tensors
    density = backend.named(density_on_own_rows(tensors, term), f"{name}_logp")
    arguments, sampler = [], {}
    plain = term.distribution
    if isinstance(plain, ir.Plain) and not term.log_slope and not any(role.rank for role in plain.record.arguments):
        family = distributions.FAMILIES[plain.family]
        sampler = backend.sampler(lambda _, *own, rng, size: distributions.draw(family, rng, tuple(size or ()), *own))
        arguments = [
            tensors.argument(PymcArgument(one), term.rows, term.mask.ndim) for one in plain.arguments if sampler
        ]
    logp = backend.helper(given_density)
    backend.keep(backend.pm.CustomDist(name, density, *arguments, logp=logp, **sampler, **options))


def add_unobserved(building: Building, outcome: ir.Outcome) -> None:
    """An outcome with no data, as a free variable for PyMC to simulate."""
    stored, pt = ir.stored_name(outcome.name), building.backend.pt
    value: Tensor = None
    for number, case in enumerate(outcome.cases, start=1):
        itself = ir.Ref(outcome.columns[0], rank=len(outcome.dims))
        term = LikelihoodTerm(
            outcome.name, case, case.distribution, itself, covered_rows(building.model, outcome, case)
        )
        distribution = case.distribution.base if isinstance(case.distribution, ir.Censored) else case.distribution
        if not (call := as_call(building.facts, distribution, itself)):
            message = f"PyMC can't simulate `{outcome.name}`, and there are no data for it."
            raise SpecError(Problem("no-outcome", message, case.span, "Give the data."), building.model.spec.source)
        name = f"{outcome.transform}_{stored}" if outcome.transform else stored
        name = name if name == stored and not term.rows else building.fresh(f"{name}_{number}" if term.rows else name)
        drawn = building.random(name, call, term.mask.ndim, term.rows, **building.sized(outcome.dims, term.rows))
        if term.rows:
            value = pt.full(building.model.shape(outcome.dims), np.nan) if value is None else value
            drawn = value[building.backend.positions(term.rows.index, term.rows.name)].set(drawn)
        value = drawn
    if outcome.transform:
        value = LINKS[outcome.transform].inverse(lambda name, *x: OPERATIONS[name].on_tensors(pt, *x), value)
    value = value + outcome.first_category if outcome.first_category else value
    for place, column in enumerate(outcome.columns):
        building.tensors.variables[column] = value[..., place] if len(outcome.columns) > 1 else value
