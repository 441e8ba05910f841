"""A growth curve that is not linear in its parameters."""

from dataclasses import dataclass

import numpy as np

from benchmarks.models.workload import Data, Workload


@dataclass
class Curve(Workload):
    rows: int
    spec = """
        y ~ Normal(top - gap * exp(-speed * x), sigma)
        top, gap ~ Normal(3, 2)
        speed ~ LogNormal(0, 1)
        sigma ~ Exp(1)
    """

    def data(self, rng: np.random.Generator) -> Data:
        x = rng.uniform(0, 5, self.rows)
        return {"x": x, "y": rng.normal(4 - 3 * np.exp(-0.7 * x), 0.5)}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm

        mu = pm.Normal("top", 3, 2) - pm.Normal("gap", 3, 2) * pm.math.exp(-pm.LogNormal("speed", 0, 1) * data["x"])
        pm.Normal("y", mu, pm.Exponential("sigma", 1), observed=data["y"])

    def numpyro(self, data: Data, form: str) -> None:
        import jax.numpy as jnp
        from numpyro import distributions as d
        from numpyro import sample

        decay = jnp.exp(-sample("speed", d.LogNormal(0, 1)) * data["x"])
        mu = sample("top", d.Normal(3, 2)) - sample("gap", d.Normal(3, 2)) * decay
        sample("y", d.Normal(mu, sample("sigma", d.Exponential(1))), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = """
            data { int N; vector[N] x, y; }
            parameters { real top, gap; real<lower=0> speed, sigma; }
            model {
              top ~ normal(3, 2); gap ~ normal(3, 2); speed ~ lognormal(0, 1); sigma ~ exponential(1);
              y ~ normal(top - gap * exp(-speed * x), sigma);
            }"""
        return program, {"N": self.rows, **data}
