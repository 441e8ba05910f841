import signal

import hypothesis
import numpy as np
import pytest

UNSHIFTED = np.random.default_rng


def pytest_addoption(parser):
    help = "run with other random numbers: every seed of the tests, and of modelspec, is shifted by this number"
    parser.addoption("--shift-seeds", type=int, default=0, metavar="N", help=help)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    # A background job inherits an ignored Ctrl-C, and the test of Ctrl-C would then never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    shift = config.getoption("--shift-seeds")
    # Where `CI` is set, Hypothesis would ignore the seed. One profile gives the same examples everywhere.
    hypothesis.settings.register_profile(
        "seeded",
        derandomize=False,
        database=None,
        deadline=None,
        suppress_health_check=[hypothesis.HealthCheck.too_slow],
    )
    hypothesis.settings.load_profile("seeded")
    config.option.hypothesis_seed = str(shift)
    if shift:
        np.random.default_rng = shifted_generator(shift)


def shifted_generator(shift):
    """A stand-in for `default_rng`, from which all random numbers come. Equal seeds still give equal streams."""

    def default_rng(seed=None):
        if isinstance(seed, int | np.integer | list | tuple):
            seed = np.random.SeedSequence(seed, spawn_key=(shift,))
        return UNSHIFTED(seed)

    return default_rng


@pytest.fixture
def unshifted_seeds(monkeypatch):
    """For a test that compares draws with those of another process or release, where no shift reaches."""
    monkeypatch.setattr(np.random, "default_rng", UNSHIFTED)
