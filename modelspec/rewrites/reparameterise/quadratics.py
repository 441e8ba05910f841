"""Each effect's log-likelihood as a quadratic: given the smaller effects, and with the larger ones averaged out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from modelspec.functions.operations import Array
from modelspec.ir.facts.linear_terms import Atom
from modelspec.rewrites.design import Columns
from modelspec.rewrites.reparameterise.effects import MOST_JOINT, Effect
from modelspec.rewrites.reparameterise.pilot import Matrix, Pilot, dense

WEAK_COUPLING = 0.3  # below this spectral norm of their partial correlations, elements are taken one by one
MOST_COUPLINGS = 2e7  # entries of a Schur complement
WORST_CONDITION = 1e7  # of a block of D, scaled, for its rounding not to matter


@dataclass(frozen=True, eq=False)
class Quadratic:
    """`pull'e - e'D e / 2`, with `pull = intercept - cross @ (the later atoms)`.

    `information` holds the blocks of D, which are at the positions `blocks`.
    One that is `complete` leaves out nothing of the pilot's quadratic, and averages nothing out.
    """

    effect: Effect
    blocks: np.ndarray
    information: Array
    intercept: Array
    cross: Matrix
    later: Columns
    complete: bool


def quadratics(effects: list[Effect], pilot: Pilot, columns: Columns) -> Iterator[Quadratic]:
    """`columns` start with the effects' atoms, in order."""
    information, precision, estimate = pilot.information, pilot.precision, pilot.coefficients
    barred: frozenset[Atom] = frozenset()
    for effect in effects:
        barred |= effect.multiples
        columns, size = Columns(list(columns.spans)[1:]), effect.atom.size
        own, cross = information[:size, :size], information[:size, size:] * _unless(barred, columns)
        blocks = np.arange(size)[None] if _is_coupled(effect, own, precision[:size]) else effect.blocks
        places = tuple(one.ravel() for one in np.broadcast_arrays(blocks[:, :, None], blocks[:, None, :]))
        picked = _semidefinite(np.asarray(own[places]).reshape(*blocks.shape, -1))
        identity = np.eye(blocks.shape[1])
        posterior = picked * (1 + 1e-12 * identity) + precision[blocks][:, None] * identity
        complete = effect is effects[0] and (own != 0).sum() == (own[places] != 0).sum() and _keeps_digits(posterior)
        intercept = cross @ estimate[size:]  # so that the conditional mean passes through the estimate
        intercept[blocks] += np.matvec(posterior, estimate[blocks])
        yield Quadratic(
            effect, blocks, picked, pilot.target[:size] if complete else intercept, cross, columns, complete
        )
        if effect is effects[-1] or _fill(cross) > MOST_COUPLINGS:
            return
        inverse = sparse.csr_array((np.linalg.inv(posterior).ravel(), places), (size, size))
        information = information[size:, size:] - cross.T @ (inverse @ cross)
        precision, estimate = precision[size:], estimate[size:]


def _unless(barred: frozenset[Atom], columns: Columns) -> Array:
    """0 for the atoms that follow from an effect, since it can't follow from them in turn; 1 for the rest."""
    return np.repeat([float(atom not in barred) for atom in columns.spans], [atom.size for atom in columns.spans] or 0)


def _semidefinite(blocks: Array) -> Array:
    """Averaging out an effect with its couplings ignored can overshoot."""
    return blocks - np.linalg.eigvalsh(blocks)[:, :1, None].clip(max=0) * np.eye(blocks.shape[1])


def _keeps_digits(blocks: Array) -> bool:
    scale = np.diagonal(blocks, axis1=1, axis2=2) ** -0.5
    return bool(np.linalg.eigvalsh(scale[:, None] * blocks * scale[..., None]).min() > 1 / WORST_CONDITION)


def _fill(cross: Matrix) -> float:
    """At most how many entries `cross.T @ cross` has."""
    return min(cross.shape[1] ** 2, float(((cross != 0).sum(axis=1) ** 2.0).sum()))


def _is_coupled(effect: Effect, own: Matrix, precision: Array) -> bool:
    """Whether the data tie together the elements of a vector with one scale, as for splines or crossed groups."""
    if effect.correlated or effect.scale.rank or len(effect.atom.shape) != 1 or effect.atom.size > MOST_JOINT:
        return False
    scale = (np.abs(own.diagonal()) + precision) ** -0.5
    partial = scale * dense(own) * scale[:, None]
    np.fill_diagonal(partial, 0)
    return bool(partial.any() and np.linalg.norm(partial, 2) > WEAK_COUPLING)
