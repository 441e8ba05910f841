"""Latent series: a local level, and stochastic volatility."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.models.workload import HIERARCHY, Data, Workload


@dataclass
class LocalLevel(Workload):
    """In the `kalman` form the peers integrate the level out, and are not charged for drawing it afterwards."""

    steps: int
    forms = ("kalman", *HIERARCHY)
    spec = """
        y[t] ~ Normal(level[t], sigma)
        level[t] ~ Normal(level[t-1], tau)
        level[1] ~ Normal(0, 5)
        sigma, tau ~ Exp(1)
    """

    def data(self, rng: np.random.Generator) -> Data:
        return {"y": rng.normal(np.cumsum(rng.normal(0, 0.3, self.steps)), 1)}

    @staticmethod
    def filter_step(y: Any, mean: Any, variance: Any, sigma: Any, tau: Any) -> tuple[Any, Any]:
        """The level's mean and variance at the next step, after seeing `y` at this one."""
        gain = variance / (variance + sigma**2)
        return mean + gain * (y - mean), variance * (1 - gain) + tau**2

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm
        import pytensor
        import pytensor.tensor as pt

        sigma, tau = pm.Exponential("sigma", 1), pm.Exponential("tau", 1)
        if form == "kalman":
            start = [pt.constant(value, dtype="float64") for value in (0, 25)]
            seen = pt.constant(data["y"][:-1])
            later = pytensor.scan(self.filter_step, [seen], start, [sigma, tau], return_updates=False)
            mean, variance = (pt.concatenate([[first], rest]) for first, rest in zip(start, later, strict=True))
            pm.Normal("y", mean, pt.sqrt(variance + sigma**2), observed=data["y"])
            return
        if form == "centred":
            level = pm.GaussianRandomWalk("level", sigma=tau, init_dist=pm.Normal.dist(0, 5), shape=self.steps)
        else:
            z = pm.Normal("z", shape=self.steps)
            level = pm.Deterministic("level", pt.cumsum(pt.concatenate([5 * z[:1], tau * z[1:]])))
        pm.Normal("y", level, sigma, observed=data["y"])

    def numpyro(self, data: Data, form: str) -> None:
        import jax.numpy as jnp
        from jax import lax
        from numpyro import deterministic, factor, sample
        from numpyro import distributions as d

        sigma, tau = sample("sigma", d.Exponential(1)), sample("tau", d.Exponential(1))
        if form == "kalman":
            _, (mean, variance) = lax.scan(
                lambda state, y: (self.filter_step(y, *state, sigma, tau), state), (0.0, 25.0), data["y"]
            )
            sample("y", d.Normal(mean, jnp.sqrt(variance + sigma**2)), obs=data["y"])
            return
        sds = jnp.full(self.steps, tau).at[0].set(5)
        if form == "centred":
            level = sample("level", d.ImproperUniform(d.constraints.real, (), (self.steps,)))
            factor("z_prior", d.Normal(0, sds).log_prob(jnp.diff(level, prepend=0)).sum())
        else:
            level = deterministic("level", jnp.cumsum(sds * sample("z", d.Normal().expand([self.steps]))))
        sample("y", d.Normal(level, sigma), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        blocks = {
            "kalman": """} model {
              real m = 0, v = 25;
              for (t in 1:N) {
                real total = v + square(sigma);
                y[t] ~ normal(m, sqrt(total));
                m += v / total * (y[t] - m);
                v = v * (1 - v / total) + square(tau);
              }""",
            "centred": """vector[N] level; } model {
              level[1] ~ normal(0, 5); level[2:N] ~ normal(level[1:N-1], tau); y ~ normal(level, sigma);""",
            "noncentred": """vector[N] z; }
            transformed parameters { vector[N] level = cumulative_sum(append_row(5 * z[1], tau * z[2:N])); }
            model { z ~ std_normal(); y ~ normal(level, sigma);""",
        }
        program = f"""
            data {{ int N; vector[N] y; }}
            parameters {{ real<lower=0> sigma, tau; {blocks[form]}
              sigma ~ exponential(1); tau ~ exponential(1);
            }}"""
        return program, {"N": self.steps, **data}


@dataclass
class Volatility(Workload):
    steps: int
    forms = HIERARCHY[::-1]
    spec = """
        y[t] ~ Normal(0, exp(h[t] / 2))
        h[t] ~ Normal(mu + phi * (h[t-1] - mu), s)
        h[1] ~ Normal(mu, s / sqrt(1 - phi^2))
        mu ~ Normal(0, 2)
        phi ~ Beta(10, 1.5)
        s ~ Exp(2)
    """

    def data(self, rng: np.random.Generator) -> Data:
        h = np.full(self.steps, -1.0)
        for t in range(1, self.steps):
            h[t] = rng.normal(-1 + 0.95 * (h[t - 1] + 1), 0.25)
        return {"y": rng.normal(0, np.exp(h / 2))}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm
        import pytensor
        import pytensor.tensor as pt

        mu, phi, s = pm.Normal("mu", 0, 2), pm.Beta("phi", 10, 1.5), pm.Exponential("s", 2)
        first_sd = s / pt.sqrt(1 - phi**2)
        if form == "centred":
            rho, start = [mu * (1 - phi), phi], pm.Normal.dist(mu, first_sd)
            h = pm.AR("h", pt.stack(rho), s, constant=True, ar_order=1, init_dist=start, shape=self.steps)
        else:
            z = pm.Normal("z", shape=self.steps)
            start = first_sd * z[0]
            later = pytensor.scan(
                lambda push, h, phi: phi * h + push, [s * z[1:]], [start], [phi], return_updates=False
            )
            h = pm.Deterministic("h", mu + pt.concatenate([[start], later]))
        pm.Normal("y", 0, pt.exp(h / 2), observed=data["y"])

    def numpyro(self, data: Data, form: str) -> None:
        import jax.numpy as jnp
        from jax import lax
        from numpyro import deterministic, factor, sample
        from numpyro import distributions as d

        mu, phi, s = sample("mu", d.Normal(0, 2)), sample("phi", d.Beta(10, 1.5)), sample("s", d.Exponential(2))
        sds = jnp.full(self.steps, s).at[0].divide(jnp.sqrt(1 - phi**2))
        if form == "centred":
            h = sample("h", d.ImproperUniform(d.constraints.real, (), (self.steps,)))
            factor("z_prior", d.Normal(mu + phi * jnp.append(0, h[:-1] - mu), sds).log_prob(h).sum())
        else:
            pushes = sds * sample("z", d.Normal().expand([self.steps]))
            h = deterministic("h", mu + lax.scan(lambda h, push: (phi * h + push,) * 2, 0.0, pushes)[1])
        sample("y", d.Normal(0, jnp.exp(h / 2)), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        blocks = {
            "centred": """vector[N] h; } model {
              h[1] ~ normal(mu, s / sqrt(1 - square(phi))); h[2:N] ~ normal(mu + phi * (h[1:N-1] - mu), s);""",
            "noncentred": """vector[N] z; } transformed parameters {
              vector[N] h = s * z;
              h[1] /= sqrt(1 - square(phi));
              for (t in 2:N) h[t] += phi * h[t-1];
              h += mu;
            } model { z ~ std_normal();""",
        }
        program = f"""
            data {{ int N; vector[N] y; }}
            parameters {{ real mu; real<lower=0, upper=1> phi; real<lower=0> s; {blocks[form]}
              mu ~ normal(0, 2); phi ~ beta(10, 1.5); s ~ exponential(2); y ~ normal(0, exp(h / 2));
            }}"""
        return program, {"N": self.steps, **data}
