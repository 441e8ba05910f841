"""A simulated outcome feeds the recursion that gives its later values."""

import numpy as np
from numpy.testing import assert_allclose

import modelspec as ms
from tests.gallery import GALLERY, SPECS


def test_a_state_that_only_other_states_read_follows_the_simulated_outcome():
    text = """y ~ Normal(level[t-1] + push, sigma)
        level[t] = 0.5 * y + 0.5 * (level[t-1] + trend[t-1])
        trend[t] = 0.3 * (level - level[t-1]) + 0.2 * trend[t-1]
        level[1] = 1
        trend[1] = 0
        sigma ~ Exponential(1)"""
    push = np.random.default_rng(0).normal(size=12)
    simulated = ms.Model(text, {"y": np.zeros(12), "push": push}).simulate(fix={"sigma": 1e-9}, seed=1)["y"]
    level, trend = 1.0, 0.0
    for t in range(1, 12):
        assert_allclose(simulated[t], level + push[t], atol=1e-6)
        updated = 0.5 * simulated[t] + 0.5 * (level + trend)
        level, trend = updated, 0.3 * (updated - level) + 0.2 * trend


def test_a_decisive_learner_takes_what_its_own_choices_have_shown_to_be_better():
    fixed = {"typical": 0, "tau": 1, "z": np.zeros(6), "decisive": 1e9}
    data = ms.Model(SPECS["learning"], GALLERY["learning"][0]).simulate(fix=fixed, seed=1)
    for _, rows in data.groupby("id"):
        worth = np.zeros(2)
        for chose, *pays in rows[["chose_b", "pays_a", "pays_b"]].itertuples(index=False):
            assert worth[int(chose)] == worth.max()
            worth[int(chose)] += 0.5 * (pays[int(chose)] - worth[int(chose)])
