"""A hierarchy's density has a spike where its spread is 0. That holds no mass, so it is not the mode to describe."""

import numpy as np
import pytest
from scipy import optimize, stats

import modelspec as ms

HIERARCHY = "y ~ Normal(a[g], s); a[g] ~ Normal(m, t); m ~ Normal(0, 5); s, t ~ Exp(1)"
GROUPS = np.repeat(np.arange(20), 3)
EFFECTS = stats.norm.ppf((np.arange(20) + 0.5) / 20)
NOISE = np.tile([-1.0, 0, 1], 20)


def test_clear_groups_are_described_at_their_own_peak():
    y = 3 * EFFECTS[GROUPS] + NOISE

    def depth(point):
        m, s, t, *a = point
        rows, groups = stats.norm.logpdf(y, np.array(a)[GROUPS], s), stats.norm.logpdf(a, m, t)
        return s + t - rows.sum() - groups.sum() - stats.norm.logpdf(m, 0, 5)

    bounds = [(-20, 20), (0.5, 9), (1, 9), *[(-20, 20)] * 20]  # clear of the spike
    peak = optimize.minimize(depth, [0, 1, 3, *3 * EFFECTS], bounds=bounds, tol=1e-12).x[:3]
    fit = ms.fit(HIERARCHY, {"y": y, "g": GROUPS}, method="quap", seed=1, checks=False)
    assert fit.summary()["mean"][["m", "s", "t"]].tolist() == pytest.approx(peak, abs=1e-3)
    assert "quap-hierarchy" in {finding.code for finding in fit.findings}


def test_groups_that_hardly_differ_have_no_such_peak():
    with pytest.raises(ms.SpecError, match="hierarchy that the quadratic approximation can't fit"):
        ms.fit(HIERARCHY, {"y": 0.3 * EFFECTS[GROUPS] + NOISE, "g": GROUPS}, method="quap", seed=1, checks=False)
