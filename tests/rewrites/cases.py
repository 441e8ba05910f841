"""Small simulated data, and a check that a rewritten model has the density of the written one."""

import numpy as np
import pytensor.tensor as pt
import pytest

from modelspec import ir, rewrites
from modelspec.distributions import FAMILIES
from modelspec.engine.graphs import graph_work
from modelspec.pymc_backend import lower
from tests.models import model_of


def table(rows=120, groups=6, seed=0):
    rng = np.random.default_rng(seed)
    g, h = np.arange(rows) % groups, rng.integers(0, 4, rows)
    x, w, dose = rng.normal(size=rows), rng.normal(size=rows), rng.integers(0, 3, rows)
    eta = 0.3 + rng.normal(0, 0.7, groups)[g] + rng.normal(0, 0.4, 4)[h] + (0.5 + rng.normal(0, 0.3, groups)[g]) * x
    places, trials = np.linspace(0, 3, groups), rng.integers(1, 9, rows)
    y, chance = eta + rng.normal(0, 0.5, rows), 1 / (1 + np.exp(-eta))
    return {
        "g": g + 1, "h": h + 1, "town": g // 2 + 1, "x": x, "w": w, "dose": dose, "year": 1e6 + x,
        "se": rng.uniform(0.5, 2, rows), "X": np.column_stack([np.ones(rows), 500 + x, w]),
        "D": abs(places[:, None] - places), "y": y, "gappy": np.where(np.arange(rows) % 17, y, np.nan),
        "size": np.exp(y), "yes": rng.binomial(1, chance), "trials": trials, "hits": rng.binomial(trials, chance),
        "count": rng.poisson(np.exp(eta)), "grade": np.digitize(eta + rng.logistic(size=rows), [-1, 0, 1.5]) + 1,
    }  # fmt: skip


def model(text, **sizes):
    return model_of(text, table(**sizes))


class Reference:
    """A model's log density on its parameters' own scales, from PyMC run in plain Python."""

    def __init__(self, model, idiomatic=False):
        with graph_work():
            lowered = lower(model, deterministics=idiomatic)
            self.pymc, self.rvs = lowered.pymc, lowered.rvs
            self.logp = self.pymc.compile_logp(jacobian=False, mode="FAST_COMPILE")

    def __call__(self, values):
        point = {}
        for name, rv in self.rvs.items():
            transform, value = self.pymc.rvs_to_transforms[rv], values[name][0]
            with graph_work():
                free = (
                    transform.forward(pt.as_tensor(value), *rv.owner.inputs).eval(mode="FAST_COMPILE")
                    if transform
                    else value
                )
            point[self.pymc.rvs_to_values[rv].name] = free
        return float(self.logp(point))


def random_point(model, rng):
    """One draw inside every parameter's support."""
    point = {}
    for one in model.parameters:
        shape, family = model.shape(one.dims), ir.families_of(one.prior)[0].family
        value = rng.normal(0, 0.5, shape)
        if family == "LKJCholesky":
            value = np.tril(value, -1) + np.eye(len(value))
            value /= np.linalg.norm(value, axis=1, keepdims=True)
        elif one.lower == 0 or FAMILIES[family].support.lower == 0:
            value = np.exp(value)
        point[one.name] = (np.sort(value) if one.ordered else np.asarray(value))[None]
    return point


def log_jacobian(written, rewritten, point):
    """Of the change of variables, by central differences."""
    new = [name for name in point if name not in written.variables]
    old = [one.name for one in written.parameters if one.name not in point]
    size = sum(point[name].size for name in new)
    steps, moved = np.vstack([np.eye(size), -np.eye(size)]) * 1e-3, {}
    for name, value in point.items():
        moved[name] = np.repeat(value, 2 * size, axis=0)
        if name in new:
            moved[name], steps = moved[name] + steps[:, : value.size].reshape(moved[name].shape), steps[:, value.size :]
    if not new:
        return 0.0
    values = rewrites.recover(written, rewritten, moved)
    flat = np.hstack([values[name].reshape(2 * size, -1) for name in old])
    return np.linalg.slogdet((flat[:size] - flat[size:]) / 2e-3)[1]


def assert_same_density(written, rewritten):
    before, after, rng = Reference(written, idiomatic=True), Reference(rewritten), np.random.default_rng(1)
    for _ in range(2):
        point = random_point(rewritten, rng)
        expected = before(rewrites.recover(written, rewritten, point)) + log_jacobian(written, rewritten, point)
        assert np.isfinite(expected)
        assert after(point) == pytest.approx(expected, rel=1e-9, abs=1e-5)
