"""Data for every spec in `models/`."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import modelspec as ms

ROOT = Path(__file__).parents[1]
SPECS = {path.stem: path for path in sorted((ROOT / "models").glob("*.model"))}

_rng = np.random.default_rng(0)
_x, _flag, _places = _rng.normal(size=300), _rng.integers(2, size=300), np.linspace(0, 8, 10)
_cells = np.argwhere(np.ones((5, 6)))  # a made-up map: areas on a grid are neighbours if they share a side
_neighbours = 1 * (np.abs(_cells[:, None] - _cells).sum(axis=-1) == 1)

# For each spec of the gallery: its predictors, and the values that its outcomes are simulated from.
GALLERY = {
    "logistic": ({"dose": np.exp(_x)}, {"a": -0.5, "b": 1.2}),
    "counts_with_exposure": ({"cover": _x, "hours": 1 + 3 * _flag}, {"a": 1, "b": 0.4, "dispersion": 3}),
    "zero_inflated": ({"bait": _flag}, {"p_idle": 0.3, "a": 1.2, "b": 0.5}),
    "robust_regression": ({"area": 90 + 20 * _x}, {"a": 3, "b": 1.5, "sigma": 0.5, "nu": 4}),
    "growth_curve": ({"age": np.linspace(0.5, 12, 120)}, {"limit": 70, "speed": 0.3, "sigma": 0.1}),
    "spline": ({"day": np.arange(150)}, {"w": [1, 4, -2, 0, 3, -1], "sigma": 0.6}),
    "smooth": ({"day": np.arange(120)}, {"a": 42, "wiggle": 1.5, "sigma": 0.5}),
    "ordinal": ({"quality": _x}, {"b": 0.9, "cuts": [-1.2, 0.2, 1.4]}),
    "categorical": ({"distance": _x}, {"a": [0.3, -0.4], "b": [0.5, 1.4]}),
    "varying_intercepts": ({"tank": np.arange(30), "stocked": np.full(30, 25)}, {"a_bar": 0.8, "tau": 1.1}),
    "meta_analysis": ({"trial": list("ABCDEFGH"), "se": np.linspace(0.2, 0.6, 8)}, {"pooled": 0.6, "tau": 0.15}),
    "correlated_slopes": (
        {"person": np.repeat(np.arange(24), 8), "night": np.tile(np.linspace(-1, 1, 8), 24)},
        {"a_bar": 1, "b_bar": -0.7, "spread": [1, 0.6], "Rho": [[1, 0.6], [0.6, 1]], "sigma": 0.4},
    ),
    "survival": ({"treated": _flag, "days": np.ones(300)}, {"a": 2.8, "b": 0.5, "shape": 1.5}),
    "delayed_entry": (
        {"smoker": _flag, "entry": np.linspace(65, 90, 300), "age": np.full(300, 90.0)},
        {"a": -2.8, "b": 0.5, "ageing": 0.1},
    ),
    "autoregression": (
        {"year": np.arange(1900, 2000), "rain": _x[:100], "depth": np.full(100, 10.0)},
        {"a": 10, "rho": 0.6, "b": 0.5, "sigma": 0.4},
    ),
    "local_level": ({"year": np.delete(np.arange(1940, 2000), [20, 21]).repeat(2)}, {"sigma": 0.6, "tau": 0.4}),
    "occupancy": (
        {"site": np.repeat(np.arange(50), 4), "forest": np.repeat(_x[:50], 4)},
        {"a": 0.4, "b": 1, "p": 0.55},
    ),
    "change_point": ({"year": np.arange(1901, 2001)}, {"switch": 1940, "early": 3, "late": 1}),
    "hidden_markov": ({"hour": np.arange(120)}, {"go_on": 0.8, "set_off": 0.15, "slow": 1, "fast": 4, "sigma": 0.7}),
    "mixture": ({"eruption": np.arange(200)}, {"w": 0.35, "centre": [2, 4.3], "sigma": 0.4}),
    "spike_and_slab": (
        {"lime": _x[:60], "ash": _x[60:120], "peat": _x[120:180]},
        {"a": 5, "b_lime": 0.9, "b_ash": 0, "b_peat": -0.8, "sigma": 0.8},
    ),
    "measurement_error": ({"plot": np.arange(80)}, {"a": 0.5, "b": 1.1, "sigma": 0.8}),
    "mediation": (
        {"exercise": _x[:150]},
        {"a": 0.3, "b": 0.6, "direct": -0.4, "gain": 0.8, "sigma_sleep": 0.7, "sigma_fitness": 0.5},
    ),
    "map_of_areas": (
        {"area": np.tile(np.arange(30), 2), "expected": 10 + 20 * _flag[:60], "deprivation": _x[:60], "W": _neighbours},
        {"a": 0.1, "b": 0.3, "tau": 0.4},
    ),
    "predator_prey": (
        {"t": np.arange(1, 21)},
        {"birth": 0.55, "death": 0.8, "eaten": 0.028, "fed": 0.024, "H_0": 33, "L_0": 6, "sigma": 0.2},
    ),
    "garch": (
        {"day": np.arange(1, 301), "change": np.full(300, np.nan)},
        {"mu": 0.1, "base": 0.3, "shock": 0.3, "memory": 0.4},
    ),
    "learning": (
        {"id": np.repeat(np.arange(6), 50), "trial": np.tile(np.arange(1, 51), 6), "chose_b": np.zeros(300)}
        | {"pays_a": np.sin(np.arange(300) / 4), "pays_b": _x},
        {"typical": -0.8, "tau": 0.4, "decisive": 2},
    ),
    "infusion": (
        {"patient": np.repeat(list("ABCDE"), 5), "dose": np.repeat([4, 8, 8, 16, 16], 5), "hour": [1, 2, 4, 7, 10] * 5},
        {"typical": 0.3, "spread": 0.3, "half": 3, "sigma": 0.1},
    ),
    "gaussian_process": (
        {"place": np.tile(np.arange(10), 3), "D": np.abs(_places[:, None] - _places)},
        {"a": 2.3, "etasq": 0.4, "rhosq": 0.5},
    ),
}

_TRIALS = {"right": 6, "trials": 10}
_SHOOTINGS = {"shootings": np.repeat(np.arange(6), [3, 13, 5, 5, 3, 1])}
_TEXTBOOK = {
    "eggs": {"eggs": [18, 22, 25], "hatched": [5, 7, 6]},
    "globe": {"W": 6, "L": 3},
    "poll": {"yes": 279, "asked": 509},
    "swans": {"white": [1, 1, 1, 1]},
    **dict.fromkeys(("guesser", "musician", "tea_taster"), _TRIALS),
    **dict.fromkeys(("shootings", "shootings_flat"), _SHOOTINGS),
}
READING_EARLIER_ROWS = ("autoregression", "garch", "learning")  # whose rows can't be taken apart
FITTABLE = [name for name in SPECS if name != "eggs"]


@cache
def data_for(name):
    if name.startswith("height_weight"):
        return pd.read_csv(ROOT / "examples" / "height_weight.csv")
    if name in _TEXTBOOK:
        return _TEXTBOOK[name]
    predictors, truth = GALLERY[name]
    data = ms.Model(SPECS[name]).simulate(predictors, fix=truth, seed=1)
    if name == "mediation":
        data.loc[::15, "fitness"] = np.nan
    return data


@cache
def fit_of(name):
    return ms.fit(SPECS[name], data_for(name), seed=1, progress=False)
