"""Models with varying effects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.models import effects
from benchmarks.models.workload import HIERARCHY, Data, Workload, inv_logit


class Schools(Workload):
    """Eight noisy estimates of similar effects: a funnel."""

    forms = HIERARCHY
    spec = """
        y ~ Normal(theta[school], se)
        theta[school] ~ Normal(mu, tau)
        mu ~ Normal(0, 5)
        tau ~ HalfCauchy(5)
    """

    def data(self, rng: np.random.Generator) -> Data:
        se = rng.uniform(9, 18, 8)
        return {"school": np.arange(8), "se": se, "y": rng.normal(rng.normal(6, 3, 8), se)}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm

        theta = effects.in_pymc("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), 8, form)
        pm.Normal("y", theta, data["se"], observed=data["y"])

    def numpyro(self, data: Data, form: str) -> None:
        from numpyro import distributions as d
        from numpyro import sample

        theta = effects.in_numpyro("theta", sample("mu", d.Normal(0, 5)), sample("tau", d.HalfCauchy(5)), 8, form)
        sample("y", d.Normal(theta, data["se"]), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = f"""
            data {{ vector[8] y, se; }}
            parameters {{ real mu; real<lower=0> tau; {effects.in_stan("theta", "mu", "tau", 8, form)} }}
            model {{ mu ~ normal(0, 5); tau ~ cauchy(0, 5); theta ~ normal(mu, tau); y ~ normal(theta, se); }}"""
        return program, data


@dataclass
class Tanks(Workload):
    """Binomial counts with an intercept for each group."""

    groups: int
    forms = HIERARCHY
    spec = """
        y ~ Binomial(n, p)
        logit(p) = a[tank]
        a[tank] ~ Normal(abar, tau)
        abar ~ Normal(0, 1.5)
        tau ~ Exp(1)
    """

    def data(self, rng: np.random.Generator) -> Data:
        n = rng.choice([10, 25, 35], self.groups)
        return {
            "tank": np.arange(self.groups),
            "n": n,
            "y": rng.binomial(n, inv_logit(rng.normal(1, 1.3, self.groups))),
        }

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm

        a = effects.in_pymc("a", pm.Normal("abar", 0, 1.5), pm.Exponential("tau", 1), self.groups, form)
        pm.Binomial("y", data["n"], logit_p=a, observed=data["y"])

    def numpyro(self, data: Data, form: str) -> None:
        from numpyro import distributions as d
        from numpyro import sample

        a = effects.in_numpyro(
            "a", sample("abar", d.Normal(0, 1.5)), sample("tau", d.Exponential(1)), self.groups, form
        )
        sample("y", d.Binomial(data["n"], logits=a), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = f"""
            data {{ array[{self.groups}] int y, n; }}
            parameters {{ real abar; real<lower=0> tau; {effects.in_stan("a", "abar", "tau", self.groups, form)} }}
            model {{ abar ~ normal(0, 1.5); tau ~ exponential(1); a ~ normal(abar, tau); y ~ binomial_logit(n, a); }}"""
        return program, data

    def bambi(self, data: Data, form: str) -> Any:
        import bambi as bmb

        priors = {"Intercept": bmb.Prior("Normal", mu=0, sigma=1.5), "group_specific": effects.in_bambi()}
        formula, table = "p(y, n) ~ (1 | tank)", pd.DataFrame(data)
        return bmb.Model(formula, table, family="binomial", priors=priors, noncentered=form == "noncentred")


@dataclass
class Slopes(Workload):
    """Correlated intercepts and slopes, which Bambi can't express."""

    groups: int
    rows: int
    forms = HIERARCHY
    spec = """
        y ~ Normal(a[g] + b[g] * x, sigma)
        c(a, b)[g] ~ MvNormal(m, Rho, s)
        m ~ Normal(0, 2)
        Rho ~ LKJCorr(2)
        s ~ Exp(1)
        sigma ~ Exp(1)
    """

    def data(self, rng: np.random.Generator) -> Data:
        v = rng.multivariate_normal([1, -0.5], [[1, 0.25], [0.25, 0.25]], self.groups)
        g, x = rng.permutation(np.arange(self.rows) % self.groups), rng.normal(size=self.rows)
        return {"g": g, "x": x, "y": rng.normal(v[g, 0] + v[g, 1] * x, 0.7)}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm

        m, sds = pm.Normal("m", 0, 2, shape=2), pm.Exponential.dist(1, shape=2)
        factor, *_ = pm.LKJCholeskyCov("z_factor", n=2, eta=2, sd_dist=sds, store_in_trace=False)
        pm.Deterministic("s", pm.math.sqrt((factor**2).sum(axis=1)))
        pm.Deterministic("rho", factor[1, 0] / pm.math.sqrt((factor[1] ** 2).sum()))
        if form == "centred":
            v = pm.MvNormal("v", m, chol=factor, shape=(self.groups, 2))
        else:
            v = pm.Deterministic("v", m + pm.Normal("z", shape=(self.groups, 2)) @ factor.T)
        pm.Normal("y", v[data["g"], 0] + v[data["g"], 1] * data["x"], pm.Exponential("sigma", 1), observed=data["y"])

    def numpyro(self, data: Data, form: str) -> None:
        from numpyro import deterministic, sample
        from numpyro import distributions as d

        m = sample("m", d.Normal(0, 2).expand([2]))
        factor = sample("s", d.Exponential(1).expand([2]))[:, None] * sample("L", d.LKJCholesky(2, 2))
        if form == "centred":
            v = sample("v", d.MultivariateNormal(m, scale_tril=factor).expand([self.groups]))
        else:
            v = deterministic("v", m + sample("z", d.Normal().expand([self.groups, 2])) @ factor.T)
        mu = v[data["g"], 0] + v[data["g"], 1] * data["x"]
        sample("y", d.Normal(mu, sample("sigma", d.Exponential(1))), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        factor = "diag_pre_multiply(s, L)"
        free, derived, prior = "v", "", f"for (j in 1:G) v[j] ~ multi_normal_cholesky(m, {factor});"
        if form == "noncentred":
            free, prior = "z", "to_vector(z) ~ std_normal();"
            derived = f"matrix[G, 2] v = rep_matrix(m', G) + z * {factor}';"
        program = f"""
            data {{ int N, G; array[N] int g; vector[N] x, y; }}
            parameters {{
              vector[2] m; vector<lower=0>[2] s; cholesky_factor_corr[2] L; real<lower=0> sigma; matrix[G, 2] {free};
            }}
            transformed parameters {{ {derived} }}
            model {{
              m ~ normal(0, 2); s ~ exponential(1); L ~ lkj_corr_cholesky(2); sigma ~ exponential(1); {prior}
              y ~ normal(v[g, 1] + v[g, 2] .* x, sigma);
            }}"""
        return program, data | {"N": self.rows, "G": self.groups, "g": data["g"] + 1}


LEVELS = {"region": 50, "age": 6, "school": 5}


@dataclass
class Crossed(Workload):
    """A logistic regression on three crossed groupings and one indicator, as in a survey."""

    rows: int
    forms = HIERARCHY
    spec = """
        y ~ Bernoulli(p)
        logit(p) = a + b * male + u_region[region] + u_age[age] + u_school[school]
        u_region[region] ~ Normal(0, s_region)
        u_age[age] ~ Normal(0, s_age)
        u_school[school] ~ Normal(0, s_school)
        a, b ~ Normal(0, 1)
        s_region, s_age, s_school ~ Exp(1)
    """

    def data(self, rng: np.random.Generator) -> Data:
        data = {name: rng.integers(size, size=self.rows) for name, size in (LEVELS | {"male": 2}).items()}
        eta = 0.3 * data["male"] - 0.4 + sum(rng.normal(0, 0.5, size)[data[name]] for name, size in LEVELS.items())
        return data | {"y": rng.binomial(1, inv_logit(eta))}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm

        eta = pm.Normal("a", 0, 1) + pm.Normal("b", 0, 1) * data["male"]
        for name, size in LEVELS.items():
            eta += effects.in_pymc(f"u_{name}", 0, pm.Exponential(f"s_{name}", 1), size, form)[data[name]]
        pm.Bernoulli("y", logit_p=eta, observed=data["y"])

    def numpyro(self, data: Data, form: str) -> None:
        from numpyro import distributions as d
        from numpyro import sample

        eta = sample("a", d.Normal(0, 1)) + sample("b", d.Normal(0, 1)) * data["male"]
        for name, size in LEVELS.items():
            eta += effects.in_numpyro(f"u_{name}", 0, sample(f"s_{name}", d.Exponential(1)), size, form)[data[name]]
        sample("y", d.Bernoulli(logits=eta), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        declared = " ".join(effects.in_stan(f"u_{name}", "0", f"s_{name}", size, form) for name, size in LEVELS.items())
        priors = " ".join(f"s_{name} ~ exponential(1); u_{name} ~ normal(0, s_{name});" for name in LEVELS)
        program = f"""
            data {{ int N; array[N] int y, region, age, school; vector[N] male; }}
            parameters {{ real a, b; real<lower=0> s_region, s_age, s_school; {declared} }}
            model {{
              a ~ normal(0, 1); b ~ normal(0, 1); {priors}
              y ~ bernoulli_logit(a + b * male + u_region[region] + u_age[age] + u_school[school]);
            }}"""
        return program, data | {"N": self.rows} | {name: data[name] + 1 for name in LEVELS}

    def bambi(self, data: Data, form: str) -> Any:
        import bambi as bmb

        normal = bmb.Prior("Normal", mu=0, sigma=1)
        return bmb.Model(
            "y ~ male + (1 | region) + (1 | age) + (1 | school)",
            pd.DataFrame(data),
            family="bernoulli",
            priors={"Intercept": normal, "common": normal, "group_specific": effects.in_bambi()},
            noncentered=form == "noncentred",
            center_predictors=False,
        )
