"""Fits that several tests look at."""

from pathlib import Path

import numpy as np
import pytest

import modelspec as ms

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def usual_width(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")


@pytest.fixture(scope="session")
def height():
    return ms.fit(ROOT / "models/height_weight.model", ROOT / "examples/height_weight.csv", seed=1)


@pytest.fixture(scope="session")
def bad_prior():
    return ms.check(ROOT / "models/height_weight_bad_prior.model", ROOT / "examples/height_weight.csv", seed=1)


@pytest.fixture(scope="session")
def globe():
    return ms.fit("W ~ Binomial(W + L, p)\np ~ Beta(2, 2)", {"W": 6, "L": 3}, seed=1)


@pytest.fixture(scope="session")
def odd_names():
    """Names and labels that look like markup, mathematics and escapes."""
    labels = ["[bold]x[/bold]", "$5 to $9^{", "<img src=x>", "\x1b[31mred", "身高", "{{ 7 * 7 }}"]
    data = {"<b>$cost$</b>": np.random.default_rng(1).poisson(4, 60), "g": labels * 10}
    return ms.fit("`<b>$cost$</b>` ~ Poisson(rate[g])  # </pre><i>\nrate[g] ~ Gamma(4, 1)", data, seed=1)


@pytest.fixture(scope="session")
def many_groups():
    rng = np.random.default_rng(2)
    data = {"y": rng.poisson(np.tile(rng.gamma(4, 1, 500), 200)), "g": np.tile(np.arange(500), 200)}
    return ms.fit("y ~ Poisson(rate[g]); rate[g] ~ Gamma(4, 1)", data, seed=1, checks=False, draws=100)
