"""The summed density and the conditional draws, against brute-force enumeration."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import modelspec as ms
from modelspec import ir
from modelspec.discrete.conditional import draw_unknowns
from modelspec.discrete.summing_out import find_sum, summed_out
from tests.discrete.generated import THETA, generated

AT_THETA = {name: np.array([value]) for name, value in THETA.items()}


def log_sum(spec, data, **values):
    summed = find_sum(ms.Model(spec, data).fittable())
    return ir.Evaluator(summed.model, {name: np.array([value]) for name, value in values.items()})(summed.total)[0]


@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_the_sum_and_the_draws_are_those_of_enumeration(seed):
    case, draws = generated(seed), 4000
    summed = find_sum(ms.Model(case.spec, case.data).fittable())
    drawn, totals = draw_unknowns(summed, AT_THETA, draws, np.random.default_rng(seed))
    assert totals == pytest.approx(special.logsumexp(case.joint), abs=1e-9)
    evaluator, chances = ir.Evaluator(summed.model, drawn), special.softmax(case.joint)
    found = np.hstack([evaluator.variable(name).reshape(draws, -1) for name in case.states])
    states = np.hstack(list(case.states.values()))
    # Products of pairs show whether the elements are drawn jointly.
    mine, exact = (np.hstack([values, values * np.roll(values, 1, axis=1)]) for values in (found, states))
    mean = chances @ exact
    error = np.sqrt(chances @ (exact - mean) ** 2 / draws) + np.ptp(exact, axis=0) / draws
    assert (abs(mine.mean(axis=0) - mean) <= 6 * error + 1e-9).all()


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 40))])
def test_the_sampled_density_and_its_gradient_are_those_of_enumeration(seed):
    from modelspec.engine.density import Density
    from modelspec.inference.lowering import lowered
    from modelspec.rewrites import compress

    case = generated(seed)
    density = Density(lowered(compress(summed_out(find_sum(ms.Model(case.spec, case.data).fittable())))))
    point = density.unconstrain(AT_THETA)[0]
    value, gradient = density.value_and_gradient(point)
    assert density.on_tape
    assert value == pytest.approx(special.logsumexp(case.joint) + stats.norm.logpdf(point).sum(), abs=1e-8)
    steps = 1e-6 * np.eye(len(point))
    ahead, behind = (density.values_and_gradients(point + step)[0] for step in (steps, -steps))
    assert gradient == pytest.approx((ahead - behind) / 2e-6, abs=1e-5)
