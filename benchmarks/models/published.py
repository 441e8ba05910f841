"""Published models that are hard to sample, with the PyMC code for each.

The specs and data are other people's, so they are not here. Name a folder with `NAME.model` and `NAME.npz` in the
variable `PUBLISHED_MODELS`. `insteval` is lme4's InstEval. The others are posteriordb's `election88_full`, `irt_2pl`,
`logistic_regression_rhs` on `ovarian`, `bym2_offset_only` and `accel_splines`, with the names of their Stan programs.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.models import effects
from benchmarks.models.workload import HIERARCHY, Data, PymcWorkload


@dataclass
class Published(PymcWorkload):
    name: str
    build: Callable[[Data, str], None]
    forms: tuple[str, ...] = HIERARCHY[::-1]

    @property
    def path(self) -> Path:
        return Path(os.environ["PUBLISHED_MODELS"], self.name)

    def data(self, rng: np.random.Generator) -> Data:
        self.spec = self.path.with_suffix(".model").read_text()
        return {name: value[()] for name, value in np.load(self.path.with_suffix(".npz")).items()}

    def pymc(self, data: Data, form: str) -> None:
        self.build(data, form)


def bym2(data: Data, form: str) -> None:
    import pymc as pm

    areas, rho = int(data["N"]), pm.Beta("rho", 0.5, 0.5)
    theta, phi = pm.Normal("theta", shape=areas), pm.Flat("phi", shape=areas)
    gaps = phi[data["node1"] - 1] - phi[data["node2"] - 1]
    pm.Potential("z_prior", -0.5 * (gaps**2).sum() - 0.5 * (phi.sum() / (0.001 * areas)) ** 2)
    mixed = pm.math.sqrt(1 - rho) * theta + pm.math.sqrt(rho / data["scaling_factor"]) * phi
    pm.Poisson("y", data["E"] * pm.math.exp(pm.Normal("beta0") + pm.HalfNormal("sigma") * mixed), observed=data["y"])


def election(data: Data, form: str) -> None:
    import pymc as pm

    black, female = data["black"], data["female"]
    design = np.column_stack([np.ones(len(black)), black, female, data["v_prev_full"], female * black])
    eta = design @ pm.Normal("beta", 0, 100, shape=5)
    for name, column in zip("abcde", ("age", "edu", "age_edu", "state", "region_full"), strict=True):
        eta += effects.by_row_in_pymc(name, 0, pm.Uniform(f"sigma_{name}", 0, 100), data[column], form)
    pm.Bernoulli("y", logit_p=eta, observed=data["y"])


def horseshoe(data: Data, form: str) -> None:
    import pymc as pm

    size, half_df = int(data["d"]), data["slab_df"] / 2
    local = pm.HalfStudentT("lambda", nu=data["nu_local"], sigma=1, shape=size)
    tau = pm.HalfStudentT("tau", nu=data["nu_global"], sigma=2 * data["scale_global"])
    slab = data["slab_scale"] ** 2 * pm.InverseGamma("caux", half_df, half_df)
    beta = pm.Normal("z", shape=size) * tau * pm.math.sqrt(slab * local**2 / (slab + tau**2 * local**2))
    eta = pm.Normal("beta0", 0, data["scale_icept"]) + data["x"] @ pm.Deterministic("beta", beta)
    pm.Bernoulli("y", logit_p=eta, observed=data["y"])


def ratings(data: Data, form: str) -> None:
    import pymc as pm

    mu = pm.Normal("a", 3, 2) + pm.Normal("b") * data["service"]
    for name, column in zip("uvw", ("student", "lecturer", "dept"), strict=True):
        mu += effects.by_row_in_pymc(name, 0, pm.Exponential(f"s_{name}", 1), data[column], form)
    pm.Normal("y", mu, pm.Exponential("sigma", 1), observed=data["y"].astype(float))


def item_response(data: Data, form: str) -> None:
    import pymc as pm

    def by_row(name: str, mean: Any, column: str) -> Any:
        return effects.by_row_in_pymc(name, mean, pm.HalfCauchy(f"sigma_{name}", 2), data[column], form)

    margin = by_row("theta", 0, "person") - by_row("b", pm.Normal("mu_b", 0, 5), "item")
    log_slopes = effects.in_pymc("log_a", 0, pm.HalfCauchy("sigma_a", 2), int(data["item"].max()), form)
    pm.Bernoulli("y", logit_p=pm.math.exp(log_slopes)[data["item"] - 1] * margin, observed=data["y"])


def splines(data: Data, form: str) -> None:
    import pymc as pm

    def curve(name: str, suffix: str, centre: float, scale: float) -> Any:
        basis, sd = data[f"Zs{suffix}_1_1"], pm.HalfStudentT(f"sds{suffix}_1_1", nu=3, sigma=36)
        intercept = pm.StudentT(f"Intercept{suffix}", nu=3, mu=centre, sigma=scale)
        line = intercept + data[f"Xs{suffix}"][:, 0] * pm.Flat(f"bs{suffix}")
        return line + basis @ effects.in_pymc(name, 0, sd, basis.shape[1], form)

    pm.Normal("Y", curve("s1", "", -13, 36), pm.math.exp(curve("s2", "_sigma", 0, 10)), observed=data["Y"])


PUBLISHED = (
    Published("bym2", bym2, ("plain",)),
    Published("horseshoe", horseshoe, ("plain",)),
    Published("insteval", ratings),
    Published("irt_2pl", item_response),
    Published("election88", election),
    Published("splines", splines),
)
