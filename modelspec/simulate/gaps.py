"""Missing values of columns that have a joint Normal line, given the rest of their row."""

import numpy as np
from numpy.random import Generator

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.simulate.freezing import freeze
from modelspec.simulate.frozen import given_the_rest
from modelspec.simulate.parameters import Piece, pieces_of


def joint_line(model: ir.Model, parameter: ir.Parameter) -> Piece | None:
    """The `MvNormal` line that the gaps `parameter` are on, if it is their only density."""
    factors = [factor for factor in model.factors if parameter.name in model.ancestors(factor.value)]
    piece = pieces_of(model, parameter)[0] if parameter.imputes and len(factors) == 1 else None
    if piece and piece.factor and piece.slots.ndim == 2 and ir.is_multivariate_normal(piece.distribution):
        return piece
    return None


def draw_gaps(parameter: ir.Parameter, piece: Piece, evaluator: ir.Evaluator, draws: int, rng: Generator) -> Array:
    model, frozen = evaluator.model, freeze(piece.distribution, evaluator, 2)
    assert piece.factor is not None
    undrawn = {one.name: np.full((1, *model.shape(one.dims)), np.nan) for one in model.parameters if one.imputes}
    given = ir.Evaluator(model, undrawn | evaluator.values)(piece.factor.value)
    rows = given_the_rest(frozen, frozen.draw(rng, (draws, *piece.slots.shape)), given)
    gaps = np.empty((draws, *model.shape(parameter.dims)))
    gaps[:, piece.slots[piece.slots >= 0]] = rows[:, piece.slots >= 0]
    return gaps
