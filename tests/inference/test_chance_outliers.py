"""What chance alone does among many coordinates, or to a few draws, is no sign of another mode."""

import numpy as np
import pymc as pm
import pytest

from modelspec.engine.density import Density
from modelspec.inference.modes.balance import misplaced_share
from modelspec.inference.modes.climbing import Peak
from modelspec.inference.modes.missed import Leads, survey


def density_of(log_density, size):
    with pm.Model() as model:
        pm.Potential("density", log_density(pm.Flat("x", shape=size)))
    return Density(model)


@pytest.mark.parametrize(
    ("size", "draws", "moved", "sds"), [(5000, 50, 1000, 8.0), (5000, 50, 100, 8.0), (3000, 2000, 3000, 1.65)]
)
def test_a_place_is_far_only_if_chance_would_not_put_it_there(size, draws, moved, sds):
    """The other mode is far off in many coordinates, far off in a few, or just outside the draws in many."""
    rng = np.random.default_rng(0)
    shift = np.where(np.arange(size) < moved, sds, 0.0)
    density = density_of(lambda x: pm.math.logaddexp(-(x**2).sum() / 2, -((x - shift) ** 2).sum() / 2), size)
    chains, usual = rng.normal(size=(2, draws, size)), 0.98 * rng.normal(size=size)
    assert not survey(density, chains, Leads((), sightings=[usual]), rng).sites
    assert np.isnan(survey(density, chains, Leads((), sightings=[usual + shift]), rng).share)


def test_a_few_draws_at_a_peak_show_only_a_large_imbalance():
    """One draw in 4,000 is at 8, where a Normal has next to none, or else where a second mode has half the mass."""
    draws = np.append(np.random.default_rng(0).normal(size=3999).clip(max=3.9), 8.0)[:, None]
    peaks = [Peak(np.array([centre]), 0.0, np.zeros(1), np.eye(1), reached=True) for centre in (0.0, 8.0)]
    one_mode = density_of(lambda x: -(x**2).sum() / 2, 1)
    two_modes = density_of(lambda x: pm.math.logaddexp(-(x**2) / 2, -((x - 8) ** 2) / 2).sum(), 1)
    assert misplaced_share(one_mode, np.arange(1), peaks, draws) < 1e-9
    assert misplaced_share(two_modes, np.arange(1), peaks, draws) > 0.4
