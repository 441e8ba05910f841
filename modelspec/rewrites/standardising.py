"""Each effect is sampled as its distance from where its data and the other parameters put it, in sds.

That is the centred form for a group with much data and the non-centred form for one with little, and it moves
between them with the scale, so neither funnel is left. Nor is the ridge between an intercept and its groups.
The idea is the partial non-centring of Papaspiliopoulos, Roberts and Sköld.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from modelspec import ir
from modelspec.library.operations import Array
from modelspec.rewrites import conditionals
from modelspec.rewrites.algebra import ref, total
from modelspec.rewrites.design import Columns
from modelspec.rewrites.editing import as_definition, fresh_name, log_term, upstream, with_variables
from modelspec.rewrites.effects import MOST_JOINT, Effect, find_effects
from modelspec.rewrites.linear_reader import LinearReader
from modelspec.rewrites.pilot import Matrix, dense, fit_pilot
from modelspec.rewrites.predictors import Predictor

WEAK_COUPLING = 0.3  # below this spectral norm of their partial correlations, elements are taken one by one
MOST_COUPLINGS = 2e7  # entries of a Schur complement


@dataclass(frozen=True, eq=False)
class _Likelihood:
    """An effect's log-likelihood, `pull'e - e'D e / 2`, with `pull = intercept - cross @ (the later atoms)`.

    `information` holds the blocks of D, which are at the positions `blocks`.
    """

    blocks: np.ndarray
    information: Array
    intercept: Array
    cross: Matrix
    later: Columns


def standardise(read: LinearReader, predictors: list[Predictor]) -> ir.Model:
    """Effects are taken from the largest down: each given the later ones, and with the earlier ones averaged out."""
    model = read.model
    effects = find_effects(read, (term.atom for one in predictors for term in one.linear.terms))
    if not effects:
        return model
    atoms = [effect.atom for effect in effects]
    predictors = [one for one in predictors if any(term.atom in atoms for term in one.linear.terms)]
    columns = Columns([*atoms, *(term.atom for one in predictors for term in one.linear.terms)])
    with np.errstate(all="ignore"):
        pilot = fit_pilot(predictors, effects, columns)
    if not (np.isfinite(pilot.coefficients).all() and np.isfinite(pilot.precision).all()):
        return model
    weight: ir.Expr = ir.const(1)
    sigma, names = predictors[0].sigma, {effect.parameter.name for effect in effects}
    if len(predictors) == 1 and sigma and names.isdisjoint(upstream(model, sigma)):
        weight = pilot.dispersions[0] / (sigma * sigma)
    information, precision, estimate = pilot.information, pilot.precision, pilot.coefficients
    for effect in effects:
        columns, size = Columns(list(columns.spans)[1:]), effect.atom.size
        likelihood, inverse = _likelihood(effect, information, precision[:size], estimate, columns)
        model = _changed(model, effect, likelihood, weight)
        if effect is effects[-1] or _fill(likelihood.cross) > MOST_COUPLINGS:
            break
        information = information[size:, size:] - likelihood.cross.T @ (inverse @ likelihood.cross)
        precision, estimate, weight = precision[size:], estimate[size:], ir.const(1)
    return model


def _fill(cross: Matrix) -> float:
    """At most how many entries `cross.T @ cross` has."""
    return min(cross.shape[1] ** 2, float(((cross != 0).sum(axis=1) ** 2.0).sum()))


def _likelihood(
    effect: Effect, information: Matrix, precision: Array, estimate: Array, later: Columns
) -> tuple[_Likelihood, sparse.csr_array]:
    """Also the inverse of the effect's conditional precision in the pilot fit."""
    size = effect.atom.size
    own, cross = information[:size, :size], information[:size, size:]
    blocks = np.arange(size)[None] if _is_coupled(effect, own, precision) else effect.blocks
    rows, columns = np.broadcast_arrays(blocks[:, :, None], blocks[:, None, :])
    picked = np.asarray(own[rows.ravel(), columns.ravel()]).reshape(rows.shape)
    lowest = np.linalg.eigvalsh(picked)[:, :1, None].clip(max=0)  # leaving couplings out can overshoot
    identity = np.eye(blocks.shape[1])
    picked = picked - lowest * identity
    posterior = picked * (1 + 1e-12 * identity) + precision[blocks][:, None] * identity
    intercept = cross @ estimate[size:]
    intercept[blocks] += np.matvec(posterior, estimate[blocks])
    inverse = sparse.csr_array((np.linalg.inv(posterior).ravel(), (rows.ravel(), columns.ravel())), (size, size))
    return _Likelihood(blocks, picked, intercept, cross, later), inverse


def _is_coupled(effect: Effect, own: Matrix, precision: Array) -> bool:
    """Whether the data tie together the elements of a vector with one scale, as for splines or crossed groups."""
    if effect.correlated or effect.scale.rank or len(effect.atom.shape) != 1 or effect.atom.size > MOST_JOINT:
        return False
    scale = (np.abs(own.diagonal()) + precision) ** -0.5
    partial = scale * dense(own) * scale[:, None]
    np.fill_diagonal(partial, 0)
    return bool(partial.any() and np.linalg.norm(partial, 2) > WEAK_COUPLING)


def _changed(model: ir.Model, effect: Effect, likelihood: _Likelihood, weight: ir.Expr) -> ir.Model:
    parameter = effect.parameter
    z = ir.Parameter(
        fresh_name(model, f"{parameter.name}_z"), parameter.dims, ir.Plain("Flat"), parameter.span, hidden=True
    )
    value, log_jacobian = _change(effect, likelihood, weight, ref(z))
    definition, prior = as_definition(parameter, value)
    return with_variables(model, z, definition, factors=[prior, log_term(log_jacobian, parameter.span)])


def _change(effect: Effect, likelihood: _Likelihood, weight: ir.Expr, z: ir.Expr) -> conditionals.Change:
    scale, shape, information = effect.scale, effect.atom.shape, likelihood.information
    if not effect.correlated and likelihood.blocks.shape[1] > 1:
        # Along the eigenvectors of D the elements are independent, whatever their one scale is.
        values, vectors = np.linalg.eigh(information[0])
        turned = _Likelihood(
            likelihood.blocks, values, vectors.T @ likelihood.intercept, vectors.T @ likelihood.cross, likelihood.later
        )
        value, log_jacobian = conditionals.independent(scale, weight, values.clip(min=0), _pull(turned), z)
        return ir.apply("matvec", ir.const(vectors), value), log_jacobian
    pull = _pull(likelihood)
    if not effect.correlated:
        shaped = pull if len(shape) == 1 else ir.take(pull, ir.const(likelihood.blocks.reshape(shape)))
        return conditionals.independent(scale, weight, information.reshape(shape), shaped, z)
    if len(shape) == 1:
        return conditionals.joint(scale, weight, information[0], pull, z)
    places = ir.const(likelihood.blocks.T)
    value, log_jacobian = conditionals.by_group(
        scale, weight, information, ir.take(pull, places), ir.take(ir.apply("flatten", z), places)
    )
    by_rows = np.array_equal(likelihood.blocks, np.arange(effect.atom.size).reshape(shape))
    return (value if by_rows else ir.apply("transpose", value)), log_jacobian


def _pull(likelihood: _Likelihood) -> ir.Expr:
    return total([ir.const(likelihood.intercept), likelihood.later.product(-likelihood.cross)])
