import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def frame():
    """Predictors of every kind, and an outcome for each kind of family."""
    rng, rows = np.random.default_rng(5), np.arange(120)
    x, z = rng.normal(3, 1, 120), rng.uniform(1, 9, 120)
    eta = 0.4 * (x - 3) + 0.3 * (rows % 2)
    grades = ["poor", "fair", "good", "great"]
    return pd.DataFrame(
        {
            "y": 2 * eta + rng.normal(size=120),
            "x": x,
            "z": z,
            "w": rng.normal(size=120),
            "year": 2000.0 + rng.permutation(rows) % 20,
            "a": np.array(["no", "yes"])[rows % 2],
            "b": np.array(["ash", "elm", "oak"])[rows % 3],
            "k": np.array([4, 6, 8, 10, 12])[rows % 5],
            "g": [f"g{row // 12}" for row in rows],
            "grade": pd.Categorical.from_codes(rows // 6 % 4, grades, ordered=True),
            "positive": np.exp(eta + rng.normal(2, 0.5, 120)),
            "amount": np.exp(eta + rng.normal(2, 0.5, 120)) * (rows % 7 > 1),
            "share": rng.beta(8 / (1 + np.exp(-eta)), 8 / (1 + np.exp(eta))),
            "count": rng.poisson(np.exp(1 + eta)),
            "n": 20,
            "hits": rng.binomial(20, 1 / (1 + np.exp(-eta))),
            "flag": (rng.logistic(eta) > 0).astype(int),
            "freq": 1 + rows % 3,
        }
    )
