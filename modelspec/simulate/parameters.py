"""One parameter drawn given those that its prior reads, with the weight that its restrictions put on the draw."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from modelspec import ir
from modelspec.distributions import FAMILIES
from modelspec.distributions.constructions import special
from modelspec.functions.operations import Array
from modelspec.simulate.errors import CannotSimulate
from modelspec.simulate.freezing import freeze
from modelspec.simulate.frozen import Frozen, FrozenFamily
from modelspec.simulate.truncation import FrozenTruncated, truncated

REARRANGING = ("transpose", "stack", "column", "concatenate", "flatten", "fill")
CANDIDATES = 100


@dataclass(frozen=True, eq=False)
class Piece:
    """The prior of some elements. `slots` has the flat position in the parameter of each value, or -1."""

    distribution: ir.Distribution
    slots: NDArray[np.intp]
    factor: ir.Factor | None = None


def pieces_of(model: ir.Model, parameter: ir.Parameter) -> list[Piece]:
    """A flat parameter is drawn from the lines that give its elements their priors, where they cover it."""
    shape = model.shape(parameter.dims)
    whole = [Piece(parameter.prior, np.arange(math.prod(shape)).reshape(shape))]
    is_improper = isinstance(parameter.prior, ir.Plain) and not FAMILIES[parameter.prior.family].proper
    if not is_improper or ir.static_bounds(parameter.prior) != (-math.inf, math.inf):
        return whole
    pieces, covered = [], np.zeros(math.prod(shape), bool)
    for factor in model.factors:
        slots = slots_of(model, factor.value, parameter)
        others = [model.owners.get(name) for name in model.ancestors(factor.value) - {parameter.name}]
        if slots is not None and not any(isinstance(one, ir.Parameter) and not one.imputes for one in others):
            own = slots[slots >= 0]
            if not covered[own].any() and len(np.unique(own)) == len(own):
                covered[own] = True
                pieces.append(Piece(factor.distribution, slots, factor))
    return pieces if pieces and covered.all() else whole


def slots_of(model: ir.Model, value: ir.Expr, parameter: ir.Parameter) -> NDArray[np.intp] | None:
    """Where `value` only rearranges parameters and data, each element's flat position in `parameter`, or -1."""
    owners = [model.owners[name] for name in model.ancestors(value) if name in model.owners]
    values = {one.name: np.zeros((1, *model.shape(one.dims))) for one in owners if isinstance(one, ir.Parameter)}
    if parameter.name not in values:
        return None
    formulas = [owner.value for owner in owners if isinstance(owner, ir.Definition)]
    for node in ir.nodes(value, *formulas):
        rearranges = isinstance(node, ir.Ref | ir.Take) or (
            isinstance(node, ir.Apply) and node.operation in REARRANGING
        )
        if not rearranges and not model.is_known(node):
            return None
    shape = model.shape(parameter.dims)
    positions = np.arange(math.prod(shape), dtype=float).reshape(shape)
    first, second = ir.Evaluator(model, values | {parameter.name: np.stack([positions, positions + 1])})(value)
    return np.where(second == first + 1, first, -1).astype(np.intp)


def follows_from_scores(model: ir.Model, parameter: ir.Parameter) -> bool:
    """Whether `Restricted.at_scores` can give the parameter's values."""
    is_bounded = math.isfinite(parameter.lower) or math.isfinite(parameter.upper)
    for piece in pieces_of(model, parameter):
        families = [plain.record for plain in ir.families_of(piece.distribution)]
        if parameter.name in model.ancestors(*ir.expressions_of(piece.distribution)):
            return False
        if ir.is_multivariate_normal(piece.distribution):
            if is_bounded or (piece.slots < 0).any():
                return False
        elif not families or any(family.rank or not family.proper for family in families):
            return False
    return not parameter.ordered


def _at_scores(frozen: Frozen, scores: Array) -> Array:
    """A Normal's values are linear in the scores, which keeps their digits however far out they are."""
    if isinstance(frozen, FrozenFamily) and frozen.family.is_multivariate_normal:
        return frozen.arguments[0] + np.einsum("...ij,...j->...i", frozen.arguments[1], scores)
    if isinstance(frozen, FrozenFamily) and frozen.family.is_normal:
        return frozen.arguments[0] + frozen.arguments[1] * scores
    return np.where(np.isnan(scores), np.nan, frozen.quantile(special.ndtr(scores)))


class Restricted:
    """A parameter's prior within its bounds and order.

    A restriction has no normalising term, so it makes the values of other parameters more or less likely.
    `log_weight` says by how much for each draw, and is None where the draws need no weights.
    """

    def __init__(self, parameter: ir.Parameter, pieces: list[Piece], evaluator: ir.Evaluator, draws: int) -> None:
        self.model, self.pieces, self.evaluator = evaluator.model, pieces, evaluator
        self.shape = (draws, *self.model.shape(parameter.dims))
        self.log_weight: Array | None = None
        self._vector_weight: Array | None = None  # the part that depends on the values, for each last axis
        self.parameter = parameter
        self.expressions = [one for piece in pieces for one in ir.expressions_of(piece.distribution)]

    def centre(self) -> Array:
        """The mean, or the median where there is none."""
        frozen = self._priors(self.evaluator)[0]
        centre = frozen.mean()
        if not frozen.rank and not np.isfinite(centre).all():
            centre = np.where(np.isfinite(centre), centre, frozen.quantile(np.full((1,) * len(self.shape), 0.5)))
        return np.broadcast_to(centre, self.shape)

    def draw_given_parents(self, rng: Generator) -> Array:
        """For a new group or row, whose parents are settled: each vector is picked by weight from several."""
        value = self.draw(rng)
        best = np.full(self.shape[:-1], -np.inf)
        for _ in range(0 if self._vector_weight is None else CANDIDATES):
            candidate = self.draw(rng)
            assert self._vector_weight is not None
            key = self._vector_weight + rng.gumbel(size=best.shape)
            value, best = np.where((key > best)[..., None], candidate, value), np.fmax(key, best)
        return value if self._vector_weight is None else np.where(np.isfinite(best)[..., None], value, np.nan)

    def draw(self, rng: Generator) -> Array:
        self.log_weight = self._vector_weight = None
        reads_itself = self.parameter.name in self.model.ancestors(*self.expressions)
        if reads_itself:
            value, priors = self._draw_in_turn(rng)
        else:
            priors = self._priors(self.evaluator)
            value = self._draw_each(priors, rng)
        for piece, frozen in zip(self.pieces, priors, strict=True):
            self._weigh_bounds(piece, frozen)
        if self.parameter.ordered:
            value = self._in_order(
                value, priors, rng, independent=not reads_itself and not any(frozen.rank for frozen in priors)
            )
        if any(frozen.rank for frozen in priors) and self._is_bounded(priors[0]):
            self._weigh_vectors(
                np.log(1.0 * ((value >= self.parameter.lower) & (value <= self.parameter.upper)).all(-1))
            )
        return value

    @np.errstate(all="ignore")
    def at_scores(self, scores: Array) -> Array:
        """The values that are draws of the prior when `scores`, of the same shape, are standard Normal draws."""
        flat = scores.reshape(len(scores), -1)
        return self._assemble(
            self._priors(self.evaluator), lambda piece, frozen: _at_scores(frozen, flat[:, piece.slots])
        )

    def _is_bounded(self, frozen: Frozen) -> bool:
        support = frozen.family.support if isinstance(frozen, FrozenFamily) else None
        lower, upper = (support.lower, support.upper) if support else (-np.inf, np.inf)
        return self.parameter.lower > lower or self.parameter.upper < upper

    def _priors(self, evaluator: ir.Evaluator) -> list[Frozen]:
        priors = []
        for piece in self.pieces:
            frozen = freeze(piece.distribution, evaluator, piece.slots.ndim)
            bounds = (
                np.full((1,) * (piece.slots.ndim + 1), end) for end in (self.parameter.lower, self.parameter.upper)
            )
            priors.append(
                _Within(frozen, *bounds).simplest() if self._is_bounded(frozen) and not frozen.rank else frozen
            )
        return priors

    def _draw_each(self, priors: list[Frozen], rng: Generator) -> Array:
        def draw(piece: Piece, frozen: Frozen) -> Array:
            value = frozen.draw(rng, (self.shape[0], *piece.slots.shape))
            positive = (
                isinstance(frozen, FrozenFamily) and frozen.family.support.open and frozen.family.support.lower == 0
            )
            return np.maximum(value, 1e-300) if positive else value  # vague priors underflow to 0

        return self._assemble(priors, draw)

    def _assemble(self, priors: list[Frozen], compute: Callable[[Piece, Frozen], Array]) -> Array:
        if self.pieces[0].factor is None:
            return compute(self.pieces[0], priors[0])
        flat = np.empty((self.shape[0], math.prod(self.shape[1:])))
        for piece, frozen in zip(self.pieces, priors, strict=True):
            flat[:, piece.slots[piece.slots >= 0]] = compute(piece, frozen)[:, piece.slots >= 0]
        return flat.reshape(self.shape)

    def _draw_in_turn(self, rng: Generator) -> tuple[Array, list[Frozen]]:
        """Elements whose priors read other elements: each pass fills those whose inputs are there."""
        value = np.full(self.shape, np.nan)
        while True:
            priors = self._priors(ir.Evaluator(self.model, {**self.evaluator.values, self.parameter.name: value}))
            drawn = self._draw_each(priors, rng)
            filled = np.isnan(value).all(axis=0) & ~np.isnan(drawn).all(axis=0)
            if not filled.any():
                break
            value = np.where(filled, drawn, value)
        if np.isnan(value).all(axis=0).any():
            raise CannotSimulate("elements whose priors depend on each other in a circle")
        return value, priors

    def _weigh(self, terms: Array) -> None:
        total = terms.reshape(len(terms), -1).sum(axis=1)
        self.log_weight = total if self.log_weight is None else self.log_weight + total

    def _weigh_vectors(self, terms: Array) -> None:
        self._vector_weight = terms if self._vector_weight is None else self._vector_weight + terms
        self._weigh(terms)

    def _weigh_bounds(self, piece: Piece, frozen: Frozen) -> None:
        if isinstance(frozen, _Within) and not all(map(self.model.is_known, ir.expressions_of(piece.distribution))):
            self._weigh(np.broadcast_to(frozen.log_mass, (self.shape[0], *piece.slots.shape)))

    def _in_order(self, value: Array, priors: list[Frozen], rng: Generator, independent: bool) -> Array:
        """Sorting is right only where all the elements have one prior."""
        if independent and self.pieces[0].factor is None and not any(one.rank for one in self.expressions):
            return np.sort(value, axis=-1)
        if independent:
            value = self._mixed_with_sorted(value, priors, rng)
        self._weigh_vectors(np.log(1.0 * (np.diff(value) >= 0).all(axis=-1)))
        return value

    def _mixed_with_sorted(self, value: Array, priors: list[Frozen], rng: Generator) -> Array:
        """Independent draws are seldom in order where the priors overlap. So half are replaced by sorted draws
        from the average of the priors, and each is weighted by its density over that of this mixed proposal."""
        size, one_each = self.shape[-1], (*self.shape[:-1], 1)
        picks = [
            np.take_along_axis(self._draw_each(priors, rng), rng.integers(size, size=one_each), -1) for _ in range(size)
        ]
        value = np.where(rng.random(one_each) < 0.5, value, np.sort(np.concatenate(picks, axis=-1), axis=-1))

        def log_density(shift: int) -> Array:
            flat = np.roll(value, shift, axis=-1).reshape(len(value), -1)
            return np.roll(
                self._assemble(priors, lambda piece, frozen: frozen.log("lpdf", flat[:, piece.slots])), -shift, axis=-1
            )

        average = own = log_density(0)
        for shift in range(1, size):
            average = np.logaddexp(average, log_density(shift))
        self._weigh_vectors(-np.logaddexp(0, math.lgamma(size + 1) + (average - np.log(size) - own).sum(axis=-1)))
        return value


class _Within(FrozenTruncated):
    """A distribution cut by a restriction, as opposed to one that the spec truncates."""

    def simplest(self) -> Frozen:
        frozen = truncated(self.base, self.lower, self.upper)
        return self if isinstance(frozen, FrozenTruncated) else frozen
