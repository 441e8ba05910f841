"""Each effect is sampled as its distance from where its data and the other parameters put it, in sds.

That is the centred form for a group with much data and the non-centred form for one with little, and it moves
between them with the scale, so neither funnel is left. Nor is the ridge between an intercept and its groups.
The idea is the partial non-centring of Papaspiliopoulos, Roberts and Sköld.

With a Normal outcome and a Normal prior that distance is exactly standard Normal, and needs no sampler at all.
"""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.rewrites.algebra import ref, total
from modelspec.rewrites.design import Columns
from modelspec.rewrites.editing import as_definition, log_term, upstream, with_variables
from modelspec.rewrites.reparameterise import conditionals
from modelspec.rewrites.reparameterise.effects import MOST_CORRELATED, Effect, find_effects
from modelspec.rewrites.reparameterise.marginals import integrated_out
from modelspec.rewrites.reparameterise.pilot import fit_pilot
from modelspec.rewrites.reparameterise.predictors import LinearPredictor
from modelspec.rewrites.reparameterise.quadratics import Quadratic, quadratics

FEWEST_SET_ASIDE = 100  # fewer elements cost NUTS little, and the longer paths that they bring help the scales mix


def standardise(read: LinearReader, predictors: list[LinearPredictor]) -> tuple[ir.Model, str | None, ir.Model | None]:
    """Also the name of any long new parameter whose posterior is exactly standard Normal, independent of the rest.

    If that is a Gaussian process's or a crossed effect's, the last value is the model with it integrated out.
    """
    model, independent, marginal = read.model, None, None
    effects = find_effects(read, (one.linear for one in predictors))
    if not effects:
        return model, None, None
    predictors = [one for one in predictors if any(_reads(one, effect) for effect in effects)]
    columns = Columns([*(one.atom for one in effects), *(term.atom for one in predictors for term in one.linear.terms)])
    with np.errstate(all="ignore"):
        pilot = fit_pilot(predictors, effects, columns)
        found = list(quadratics(effects, pilot, columns)) if pilot else []
    first = [one for one in predictors if _reads(one, effects[0])]
    sigma = _shared_sigma(model, first, effects)
    for quadratic in found:
        assert pilot is not None
        parameter, weight = quadratic.effect.parameter, ir.as_expr(1)
        if sigma and quadratic is found[0]:
            weight = pilot.dispersions[predictors.index(first[0])] / (sigma * sigma)
        z = replace(parameter, name=model.fresh_name(f"{parameter.name}_z"), prior=ir.FLAT, hidden=True)
        value, log_jacobian = _change(quadratic, weight, ref(z))
        definition, prior = as_definition(parameter, value)
        factors = [prior, log_term(log_jacobian, parameter.span)]
        if marginal is not None:
            marginal = with_variables(marginal, z, definition, factors=factors)
        elif quadratic.complete and _is_conjugate(read.model, parameter, first, sigma):
            marginal = integrated_out(model, quadratic, weight, _pull(quadratic))
            if marginal is not None or quadratic.effect.atom.size >= FEWEST_SET_ASIDE:
                independent = z.name
        model = with_variables(model, z, definition, factors=factors)
    return model, independent, marginal


def _reads(predictor: LinearPredictor, effect: Effect) -> bool:
    return any(term.atom == effect.atom for term in predictor.linear.terms)


def _shared_sigma(model: ir.Model, predictors: list[LinearPredictor], effects: list[Effect]) -> ir.Expr | None:
    """The one unknown sd that all of an effect's information scales with, if there is one."""
    sigma = predictors[0].sigma if len(predictors) == 1 else None
    return sigma if sigma and upstream(model, sigma).isdisjoint(one.parameter.name for one in effects) else None


def _is_conjugate(
    model: ir.Model, effect: ir.Parameter, predictors: list[LinearPredictor], sigma: ir.Expr | None
) -> bool:
    """Whether the effect is Normal, and is read only by the means of Normals whose sds are allowed for."""
    lines = {
        (one.normal.outcome.name, one.normal.case) for one in predictors if one.normal and (sigma or not one.dispersed)
    }
    parts: list[ir.Parameter | ir.Factor] = [*model.parameters, *model.factors]
    others = [expression for part in parts for expression in part.expressions]
    for outcome in model.outcomes:
        for case in outcome.cases:
            counted = (outcome.name, case) in lines and not outcome.imputed
            others += ir.expressions_of(case.distribution)[1 if counted else 0 :]
    is_normal = ir.is_normal(effect.prior)
    return is_normal and len(model.parameters) > 1 and effect.name not in model.ancestors(*others)


def _change(likelihood: Quadratic, weight: ir.Expr, z: ir.Expr) -> conditionals.Change:
    effect = likelihood.effect
    scale, shape, information = effect.scale, effect.atom.shape, likelihood.information
    if not effect.correlated and likelihood.blocks.shape[1] > 1:
        # Along the eigenvectors of D the elements are independent, whatever their one scale is.
        values, vectors = np.linalg.eigh(information[0])
        turned = replace(likelihood, intercept=vectors.T @ likelihood.intercept, cross=vectors.T @ likelihood.cross)
        value, log_jacobian = conditionals.independent(scale, weight, values.clip(min=0), _pull(turned), z)
        return ir.apply("matvec", ir.const(vectors), value), log_jacobian
    pull = _pull(likelihood)
    if not effect.correlated:
        shaped = pull if len(shape) == 1 else ir.take(pull, ir.const(likelihood.blocks.reshape(shape)))
        return conditionals.independent(scale, weight, information.reshape(shape), shaped, z)
    if len(shape) == 1:
        return conditionals.joint(scale, weight, information[0], pull, z)
    places = ir.const(likelihood.blocks.T)
    change = conditionals.by_group if information.shape[-1] <= MOST_CORRELATED else conditionals.one_at_a_time
    value, log_jacobian = change(
        scale, weight, information, ir.take(pull, places), ir.take(ir.apply("flatten", z), places)
    )
    by_rows = np.array_equal(likelihood.blocks, np.arange(effect.atom.size).reshape(shape))
    return (value if by_rows else ir.apply("transpose", value)), log_jacobian


def _pull(likelihood: Quadratic) -> ir.Expr:
    return total([ir.const(likelihood.intercept), likelihood.later.product(-likelihood.cross)])
