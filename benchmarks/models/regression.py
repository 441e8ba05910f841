"""Regressions with no groups."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.models.workload import Data, Workload, inv_logit

HEIGHTS = Path(__file__).parents[2] / "examples" / "height_weight.csv"


class Height(Workload):
    spec = """
        height ~ Normal(mu, sigma)
        mu = alpha + beta * (weight - 60)
        alpha ~ Normal(165, 20)
        beta ~ Normal(0.5, 0.2)
        sigma ~ Exp(1)
    """

    def data(self, rng: np.random.Generator) -> Data:
        table = pd.read_csv(HEIGHTS)
        return {name: table[name].to_numpy() for name in ("height", "weight")}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm

        mu = pm.Normal("alpha", 165, 20) + pm.Normal("beta", 0.5, 0.2) * (data["weight"] - 60)
        pm.Normal("height", mu, pm.Exponential("sigma", 1), observed=data["height"])

    def numpyro(self, data: Data, form: str) -> None:
        from numpyro import distributions as d
        from numpyro import sample

        mu = sample("alpha", d.Normal(165, 20)) + sample("beta", d.Normal(0.5, 0.2)) * (data["weight"] - 60)
        sample("height", d.Normal(mu, sample("sigma", d.Exponential(1))), obs=data["height"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = """
            data { int N; vector[N] height, weight; }
            parameters { real alpha, beta; real<lower=0> sigma; }
            model {
              alpha ~ normal(165, 20); beta ~ normal(0.5, 0.2); sigma ~ exponential(1);
              height ~ normal(alpha + beta * (weight - 60), sigma);
            }"""
        return program, {"N": len(data["height"]), **data}

    def bambi(self, data: Data, form: str) -> Any:
        import bambi as bmb

        priors = {
            "Intercept": bmb.Prior("Normal", mu=165, sigma=20),
            "excess": bmb.Prior("Normal", mu=0.5, sigma=0.2),
            "sigma": bmb.Prior("Exponential", lam=1),
        }
        table = pd.DataFrame({"height": data["height"], "excess": data["weight"] - 60})
        return bmb.Model("height ~ excess", table, priors=priors, center_predictors=False)


_LINES = {
    "normal": "y ~ Normal(eta, sigma); sigma ~ Exp(1)",
    "student": "y ~ StudentT(nu, eta, sigma); sigma ~ Exp(1); nu ~ Gamma(2, 0.1)",
    "logistic": "y ~ Bernoulli(p); logit(p) = eta",
    "poisson": "y ~ Poisson(rate); log(rate) = eta",
}
_STAN = {
    "normal": ("vector[N] y", "real<lower=0> sigma;", "sigma ~ exponential(1); y ~ normal_id_glm(X, a, b, sigma);"),
    "student": (
        "vector[N] y",
        "real<lower=0> sigma, nu;",
        "sigma ~ exponential(1); nu ~ gamma(2, 0.1); y ~ student_t(nu, a + X * b, sigma);",
    ),
    "logistic": ("array[N] int y", "", "y ~ bernoulli_logit_glm(X, a, b);"),
    "poisson": ("array[N] int y", "", "y ~ poisson_log_glm(X, a, b);"),
}


@dataclass
class Regression(Workload):
    """Every pair of predictors has the same `correlation`."""

    family: str
    rows: int
    predictors: int
    correlation: float = 0.0

    def __post_init__(self) -> None:
        self.names = [f"x{k}" for k in range(1, self.predictors + 1)]
        terms = " + ".join(f"b{name[1:]} * {name}" for name in self.names)
        slopes = ", ".join(f"b{name[1:]}" for name in self.names)
        self.spec = f"{_LINES[self.family]}\neta = a + {terms}\na ~ Normal(0, 2)\n{slopes} ~ Normal(0, 1)"

    def data(self, rng: np.random.Generator) -> Data:
        shared, own = rng.normal(size=(self.rows, 1)), rng.normal(size=(self.rows, self.predictors))
        x = self.correlation**0.5 * shared + (1 - self.correlation) ** 0.5 * own
        eta = 0.5 + x @ (np.linspace(-0.4, 0.5, self.predictors))
        outcomes = {
            "normal": lambda: rng.normal(eta, 1),
            "student": lambda: eta + rng.standard_t(4, self.rows),
            "logistic": lambda: rng.binomial(1, inv_logit(eta)),
            "poisson": lambda: rng.poisson(np.exp(eta)),
        }
        return {"y": outcomes[self.family](), **dict(zip(self.names, x.T.copy(), strict=True))}

    def matrix(self, data: Data) -> Any:
        return np.column_stack([data[name] for name in self.names])

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm

        eta = pm.Normal("a", 0, 2) + self.matrix(data) @ pm.Normal("b", 0, 1, shape=self.predictors)
        outcomes = {
            "normal": lambda: pm.Normal("y", eta, pm.Exponential("sigma", 1), observed=data["y"]),
            "student": lambda: pm.StudentT(
                "y", pm.Gamma("nu", 2, 0.1), mu=eta, sigma=pm.Exponential("sigma", 1), observed=data["y"]
            ),
            "logistic": lambda: pm.Bernoulli("y", logit_p=eta, observed=data["y"]),
            "poisson": lambda: pm.Poisson("y", pm.math.exp(eta), observed=data["y"]),
        }
        outcomes[self.family]()

    def numpyro(self, data: Data, form: str) -> None:
        import jax.numpy as jnp
        from numpyro import distributions as d
        from numpyro import sample

        slopes = sample("b", d.Normal(0, 1).expand([self.predictors]))
        eta = sample("a", d.Normal(0, 2)) + jnp.asarray(self.matrix(data)) @ slopes
        outcomes = {
            "normal": lambda: d.Normal(eta, sample("sigma", d.Exponential(1))),
            "student": lambda: d.StudentT(sample("nu", d.Gamma(2, 0.1)), eta, sample("sigma", d.Exponential(1))),
            "logistic": lambda: d.Bernoulli(logits=eta),
            "poisson": lambda: d.Poisson(jnp.exp(eta)),
        }
        sample("y", outcomes[self.family](), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        outcome, parameters, statements = _STAN[self.family]
        program = f"""
            data {{ int N, K; matrix[N, K] X; {outcome}; }}
            parameters {{ real a; vector[K] b; {parameters} }}
            model {{ a ~ normal(0, 2); b ~ normal(0, 1); {statements} }}"""
        return program, {"N": self.rows, "K": self.predictors, "X": self.matrix(data), "y": data["y"]}

    def bambi(self, data: Data, form: str) -> Any:
        import bambi as bmb

        priors = {"Intercept": bmb.Prior("Normal", mu=0, sigma=2), "common": bmb.Prior("Normal", mu=0, sigma=1)}
        if self.family in ("normal", "student"):
            priors["sigma"] = bmb.Prior("Exponential", lam=1)
        if self.family == "student":
            priors["nu"] = bmb.Prior("Gamma", alpha=2, beta=0.1)
        family = {"normal": "gaussian", "student": "t", "logistic": "bernoulli", "poisson": "poisson"}[self.family]
        formula = f"y ~ {' + '.join(self.names)}"
        return bmb.Model(formula, pd.DataFrame(data), family=family, priors=priors, center_predictors=False)
