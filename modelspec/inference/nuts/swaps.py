"""Metropolis moves that hand a large coefficient to a similar predictor.

Under a sparse prior, alike predictors stand in for each other. NUTS passes from one to the next only by way of having
both, which the prior makes rare. A swap exchanges the two predictors' coordinates at once, and the density decides.
"""

from functools import lru_cache

import numpy as np
from numpy.random import Generator

from modelspec import ir
from modelspec.engine.density import Density, Floats
from modelspec.inference.nuts.recovery import on_tape
from modelspec.ir.facts.structure import bounds_of
from modelspec.rewrites.reparameterise.wide_regressions import WideRegression

PROPOSALS = 24  # in one sweep: a few for each of the largest coefficients
REMEMBERED = 4_000_000  # likenesses between two predictors that are kept


class Swapper:
    """One predictor is picked by its share of the regression's variance, and the other by its rank in likeness."""

    def __init__(self, model: ir.Model, density: Density, wide: WideRegression) -> None:
        self._model, self._density = model, density
        self._coefficients = on_tape(model, [wide.coefficients])
        self._places = np.array([density.coordinates[ir.stored_name(vector.name)] for vector in wide.vectors])
        self._signed = np.flatnonzero([bounds_of(vector)[0] < 0 for vector in wide.vectors])[:1]
        centred = (wide.design - wide.design.mean(axis=0)).T
        self._sizes = np.linalg.norm(centred, axis=1)
        self._directions = centred / np.where(self._sizes > 0, self._sizes, 1)[:, None]
        self._partners = lru_cache(1 + REMEMBERED // len(centred))(self._running_chances_of_partners)

    @np.errstate(all="ignore")
    def sweep(self, point: Floats, rng: Generator) -> Floats:
        """The test is in two stages (Christen and Fox 2005), so that most rejections need only the density."""
        value, shares = self._density.value_and_gradient(point)[0], self._shares(point)
        for _ in range(PROPOSALS):
            first = _pick(shares, rng)
            second = _pick(self._partners(first), rng)
            proposal = self._swapped(point, first, second)
            new_value = self._density.value_and_gradient(proposal)[0]
            if not -rng.exponential() < new_value - value:
                continue
            new_shares = self._shares(proposal)
            there, back = (self._chance_of_pair(own, first, second) for own in (shares, new_shares))
            if rng.random() * there < back:
                point, value, shares = proposal, new_value, new_shares
        return point

    def _chance_of_pair(self, shares: Floats, first: int, second: int) -> float:
        """That either is picked, and the other as its partner."""
        orders = (first, second), (second, first)
        return sum(_step(shares, picked) * _step(self._partners(picked), partner) for picked, partner in orders)

    def _swapped(self, point: Floats, first: int, second: int) -> Floats:
        """Its own inverse. Predictors that run opposite ways exchange opposite coefficients."""
        pair, swapped = self._places[:, [first, second]], point.copy()
        swapped[pair] = point[pair[:, ::-1]]
        if self._directions[first] @ self._directions[second] < 0:
            swapped[pair[self._signed]] *= -1
        return swapped

    def _shares(self, point: Floats) -> Floats:
        """As running totals."""
        stored = self._density.constrain(point[None])
        values = {parameter.name: stored[ir.stored_name(parameter.name)] for parameter in self._model.parameters}
        squares = np.square(self._coefficients(values)[0][0] * self._sizes)
        squares = np.where(np.isfinite(squares), squares, 0.0) + np.finfo(float).tiny
        return (squares / squares.sum()).cumsum()

    def _running_chances_of_partners(self, predictor: int) -> Floats:
        """The most correlated has 39%, the next 17%, and each has some, so that any swap can be undone."""
        order = np.argsort(-np.abs(self._directions @ self._directions[predictor]))
        chances = np.zeros(len(order))
        chances[order[order != predictor]] = np.arange(2.0, len(order) + 1) ** -2
        return (chances / chances.sum()).cumsum()


def _pick(running: Floats, rng: Generator) -> int:
    return int(running.searchsorted(rng.random() * running[-1], side="right"))


def _step(running: Floats, place: int) -> float:
    """The chance that `_pick` gives `place`."""
    return running[place] - (running[place - 1] if place else 0.0)
