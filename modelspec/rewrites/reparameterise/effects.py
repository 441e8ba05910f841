"""Standard parameters that reach a linear predictor through an unknown scale or Cholesky factor."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.ir.facts.linear_terms import Atom, Linear
from modelspec.ir.unknown_functions import MOST_NODES
from modelspec.rewrites.algebra import operands_of, product
from modelspec.rewrites.editing import upstream
from modelspec.rewrites.reparameterise.non_centring import LONG, has_standard_prior

MOST_CORRELATED = 6  # effects of one group; their algebra is written out element by element
MOST_JOINT = 400  # elements of one vector that the data tie together, as they do a spline's
MOST_PROCESSES = 100  # long vectors that share a covariance; each has matrices of its own
MOST_EFFECTS = 12


@dataclass(frozen=True, eq=False)
class Effect:
    """`atom` is `scale * parameter`. If `correlated`, `scale` is a matrix, and multiplies each row of `blocks`.

    `blocks` holds positions in the flattened atom, which has the parameter's shape.
    `multiples` are atoms of other predictors that read the parameter too, as `b * x_true` does. They are not counted.
    """

    parameter: ir.Parameter
    atom: Atom
    scale: ir.Expr
    blocks: NDArray[np.intp]
    correlated: bool = False
    multiples: frozenset[Atom] = frozenset()


def find_effects(read: LinearReader, linears: Iterable[Linear]) -> list[Effect]:
    """Largest first, but after them any that is also read elsewhere. No effect's scale reads another."""
    model = read.model
    together = [dict.fromkeys(term.atom for term in linear.terms) for linear in linears]
    reads = {atom: upstream(model, atom.expression) for atoms in together for atom in atoms}
    found = []
    for effect in filter(None, (_effect(read, atom) for atom in reads)):
        others = frozenset(atom for atom, names in reads.items() if effect.parameter.name in names) - {effect.atom}
        apart = all(others.isdisjoint(atoms) for atoms in together if effect.atom in atoms)
        factors = len(operands_of(model, "mul", effect.atom.expression))
        if apart and all(len(operands_of(model, "mul", other.expression)) > factors for other in others):
            found.append(replace(effect, multiples=others))
    names = {effect.parameter.name for effect in found}
    found = [effect for effect in found if names.isdisjoint(upstream(model, effect.scale))]
    return sorted(found, key=lambda effect: (bool(effect.multiples), -effect.atom.size))[:MOST_EFFECTS]


def _effect(read: LinearReader, atom: Atom) -> Effect | None:
    factors = operands_of(read.model, "mul", atom.expression)
    for place, factor in enumerate(factors):
        others = product(factors[:place] + factors[place + 1 :])
        parameter = _standard(read.model, factor, atom)
        if parameter and (atom.size >= LONG or not read.model.is_known(others)):
            return Effect(parameter, atom, others, np.arange(atom.size)[:, None])
        if isinstance(factor, ir.Apply) and (effect := _correlated(read, atom, factor, others)):
            return effect
    return None


def _correlated(read: LinearReader, atom: Atom, node: ir.Apply, others: ir.Expr) -> Effect | None:
    """`F @ u` for a vector, or for a matrix with a column for each group; or `u @ F'`."""
    if node.operation not in ("matvec", "matmul") or len(atom.shape) > 2:
        return None
    left, right = node.arguments
    places = np.arange(atom.size).reshape(atom.shape)
    if parameter := _standard(read.model, right, atom):
        blocks, scale = np.atleast_2d(places.T), product([others, left])
        shared = not others.rank or (others.rank == 2 and read.shape(others)[1] == 1)
    elif parameter := _standard(read.model, left, atom):
        blocks, scale, shared = places, ir.apply("transpose", product([others, right])), others.rank <= 1
    else:
        return None
    size = blocks.shape[1]
    is_affordable = size <= MOST_CORRELATED or (size <= MOST_NODES and len(blocks) <= MOST_PROCESSES)
    fits = shared and is_affordable and read.shape(scale) == (size, size)
    return Effect(parameter, atom, scale, blocks, correlated=True) if fits else None


def _standard(model: ir.Model, expression: ir.Expr, atom: Atom) -> ir.Parameter | None:
    """The parameter that `expression` names, if it is standard and has the atom's shape."""
    node = model.resolved(expression)
    one = model.owners[node.name] if isinstance(node, ir.Ref) else None
    return (
        one
        if isinstance(one, ir.Parameter) and has_standard_prior(one) and model.shape(one.dims) == atom.shape
        else None
    )
