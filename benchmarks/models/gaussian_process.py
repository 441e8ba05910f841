"""Gaussian processes on points along a line."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.models.workload import HIERARCHY, Data, Workload


def _distances_and_field(points: int, rng: np.random.Generator) -> tuple[Any, Any]:
    x = np.sort(rng.uniform(0, 10, points))
    distances = np.abs(x[:, None] - x)
    return distances, rng.multivariate_normal(
        np.zeros(points), 0.5 * np.exp(-0.5 * distances**2) + 0.01 * np.eye(points)
    )


@dataclass
class LatentProcess(Workload):
    points: int
    forms = HIERARCHY
    spec = """
        y ~ Poisson(rate)
        log(rate) = a + f[place]
        f[place] ~ MvNormal(0, cov_GPL2(D, etasq, rhosq, 0.01))
        a ~ Normal(3, 1)
        etasq ~ Exp(2)
        rhosq ~ LogNormal(-0.5, 0.7)
    """

    def data(self, rng: np.random.Generator) -> Data:
        distances, field = _distances_and_field(self.points, rng)
        return {"D": distances, "place": np.arange(self.points), "y": rng.poisson(np.exp(3 + field))}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        decay = pt.exp(-pm.LogNormal("rhosq", -0.5, 0.7) * data["D"] ** 2)
        covariance = pm.Exponential("etasq", 2) * decay + 0.01 * np.eye(self.points)
        if form == "centred":
            field = pm.MvNormal("f", np.zeros(self.points), covariance)
        else:
            field = pm.Deterministic("f", pt.linalg.cholesky(covariance) @ pm.Normal("z", shape=self.points))
        pm.Poisson("y", pt.exp(pm.Normal("a", 3, 1) + field), observed=data["y"])

    def numpyro(self, data: Data, form: str) -> None:
        import jax.numpy as jnp
        from numpyro import deterministic, sample
        from numpyro import distributions as d

        decay = jnp.exp(-sample("rhosq", d.LogNormal(-0.5, 0.7)) * data["D"] ** 2)
        covariance = sample("etasq", d.Exponential(2)) * decay + 0.01 * np.eye(self.points)
        if form == "centred":
            field = sample("f", d.MultivariateNormal(0, covariance))
        else:
            field = deterministic("f", jnp.linalg.cholesky(covariance) @ sample("z", d.Normal().expand([self.points])))
        sample("y", d.Poisson(jnp.exp(sample("a", d.Normal(3, 1)) + field)), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        factor = "cholesky_decompose(add_diag(etasq * exp(-rhosq * D2), 0.01))"
        free, derived, prior = "f", "", f"f ~ multi_normal_cholesky(rep_vector(0, N), {factor});"
        if form == "noncentred":
            free, derived, prior = "z", f"vector[N] f = {factor} * z;", "z ~ std_normal();"
        program = f"""
            data {{ int N; matrix[N, N] D2; array[N] int y; }}
            parameters {{ real a; real<lower=0> etasq, rhosq; vector[N] {free}; }}
            transformed parameters {{ {derived} }}
            model {{
              a ~ normal(3, 1); etasq ~ exponential(2); rhosq ~ lognormal(-0.5, 0.7); {prior}
              y ~ poisson_log(a + f);
            }}"""
        return program, {"N": self.points, "D2": data["D"] ** 2, "y": data["y"]}


@dataclass
class MarginalProcess(Workload):
    points: int
    spec = """
        y ~ MvNormal(0, cov_GPL2(D, etasq, rhosq, sigma^2))
        etasq ~ Exp(2)
        rhosq ~ LogNormal(-0.5, 0.7)
        sigma ~ Exp(1)
    """

    def data(self, rng: np.random.Generator) -> Data:
        distances, field = _distances_and_field(self.points, rng)
        return {"D": distances, "y": rng.normal(field, 0.3)}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm

        decay = pm.math.exp(-pm.LogNormal("rhosq", -0.5, 0.7) * data["D"] ** 2)
        covariance = pm.Exponential("etasq", 2) * decay + pm.Exponential("sigma", 1) ** 2 * np.eye(self.points)
        pm.MvNormal("y", np.zeros(self.points), covariance, observed=data["y"])

    def numpyro(self, data: Data, form: str) -> None:
        import jax.numpy as jnp
        from numpyro import distributions as d
        from numpyro import sample

        decay = jnp.exp(-sample("rhosq", d.LogNormal(-0.5, 0.7)) * data["D"] ** 2)
        noise = sample("sigma", d.Exponential(1)) ** 2 * np.eye(self.points)
        sample("y", d.MultivariateNormal(0, sample("etasq", d.Exponential(2)) * decay + noise), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = """
            data { int N; matrix[N, N] D2; vector[N] y; }
            parameters { real<lower=0> etasq, rhosq, sigma; }
            model {
              etasq ~ exponential(2); rhosq ~ lognormal(-0.5, 0.7); sigma ~ exponential(1);
              matrix[N, N] K = add_diag(etasq * exp(-rhosq * D2), sigma^2);
              y ~ multi_normal_cholesky(rep_vector(0, N), cholesky_decompose(K));
            }"""
        return program, {"N": self.points, "D2": data["D"] ** 2, "y": data["y"]}
