"""Discrete unknowns. PyMC and Stan sum them by hand and NumPyro enumerates them. No peer draws them afterwards."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.models.workload import Data, Workload, inv_logit


def enumerated(name: str, distribution: Any) -> Any:
    """A discrete variable that NumPyro sums out."""
    from numpyro import sample

    return sample(name, distribution, infer={"enumerate": "parallel"})


@dataclass
class Occupancy(Workload):
    sites: int
    visits: int
    spec = """
        seen ~ Bernoulli(present[site] * inv_logit(c + d * wind))
        present[site] ~ Bernoulli(inv_logit(a + b * forest))
        a, b, c, d ~ Normal(0, 1.5)
    """

    def data(self, rng: np.random.Generator) -> Data:
        site = np.repeat(np.arange(self.sites), self.visits)
        forest, wind = rng.normal(size=self.sites), rng.normal(size=len(site))
        present = rng.binomial(1, inv_logit(0.3 + forest))
        seen = rng.binomial(1, present[site] * inv_logit(-0.2 - 0.7 * wind))
        return {"site": site, "forest": forest[site], "wind": wind, "seen": seen}

    def by_site(self, data: Data) -> tuple[Any, Any, Any]:
        """The forest at each site, and the wind and sightings with a row for each site."""
        return data["forest"][:: self.visits], *(data[name].reshape(self.sites, -1) for name in ("wind", "seen"))

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        forest, wind, seen = self.by_site(data)
        a, b, c, d = (pm.Normal(name, 0, 1.5) for name in "abcd")
        there = -pt.softplus(-a - b * forest) - pt.softplus((1 - 2 * seen) * (c + d * wind)).sum(axis=1)
        absent, blank = -pt.softplus(a + b * forest), ~seen.any(axis=1)
        pm.Potential("z_sum", there[~blank].sum() + pt.logaddexp(there[blank], absent[blank]).sum())

    def numpyro(self, data: Data, form: str) -> None:
        import jax
        from numpyro import distributions, plate, sample

        forest, wind, seen = self.by_site(data)
        a, b, c, d = (sample(name, distributions.Normal(0, 1.5)) for name in "abcd")
        with plate("sites", self.sites, dim=-2):
            present = enumerated("present", distributions.Bernoulli(logits=a + b * forest[:, None]))
            with plate("visits", self.visits, dim=-1):
                sample("seen", distributions.Bernoulli(present * jax.nn.sigmoid(c + d * wind)), obs=seen)

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = """
            data { int S, V; vector[S] forest; array[S] vector[V] wind; array[S, V] int seen; }
            parameters { real a, b, c, d; }
            model {
              [a, b, c, d] ~ normal(0, 1.5);
              for (s in 1:S) {
                real eta = a + b * forest[s];
                real there = log_inv_logit(eta) + bernoulli_logit_lpmf(seen[s] | c + d * wind[s]);
                target += sum(seen[s]) > 0 ? there : log_sum_exp(there, log1m_inv_logit(eta));
              }
            }"""
        forest, wind, seen = self.by_site(data)
        return program, {"S": self.sites, "V": self.visits, "forest": forest, "wind": wind, "seen": seen}


@dataclass
class ChangePoint(Workload):
    years: int

    def __post_init__(self) -> None:
        self.spec = f"""
            y ~ Poisson(ifelse(year < switch, early, late))
            switch ~ DiscreteUniform(1, {self.years})
            early, late ~ Exp(1)
        """

    def data(self, rng: np.random.Generator) -> Data:
        year = np.arange(1, self.years + 1)
        return {"year": year, "y": rng.poisson(np.where(year < 0.4 * self.years, 3, 1))}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm

        early, late = pm.Exponential("early", 1), pm.Exponential("late", 1)
        events, years = np.cumsum(data["y"]) - data["y"], data["year"] - 1
        before = events * pm.math.log(early) - years * early
        after = (data["y"].sum() - events) * pm.math.log(late) - (self.years - years) * late
        pm.Potential("z_sum", pm.math.logsumexp(before + after))

    def numpyro(self, data: Data, form: str) -> None:
        import jax.numpy as jnp
        from numpyro import distributions as d
        from numpyro import plate, sample

        early, late = sample("early", d.Exponential(1)), sample("late", d.Exponential(1))
        switch = 1 + enumerated("switch", d.Categorical(logits=jnp.zeros(self.years)))
        with plate("years", self.years):
            sample("y", d.Poisson(jnp.where(data["year"] < switch, early, late)), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = """
            data { int N; vector[N] events, years; real total; }
            parameters { real<lower=0> early, late; }
            model {
              [early, late] ~ exponential(1);
              vector[N] before = events * log(early) - years * early;
              target += log_sum_exp(before + (total - events) * log(late) - (N - years) * late);
            }"""
        events = np.cumsum(data["y"]) - data["y"]
        return program, {"N": self.years, "events": events, "years": data["year"] - 1, "total": data["y"].sum()}


@dataclass
class HiddenMarkov(Workload):
    steps: int
    spec = """
        y[t] ~ Normal(ifelse(high[t] == 1, upper, lower), sigma)
        high[t] ~ Bernoulli(ifelse(high[t-1] == 1, stay, rise))
        high[1] ~ Bernoulli(0.5)
        stay, rise ~ Uniform(0, 1)
        lower ~ Uniform(-5, 0)
        upper ~ Uniform(0, 5)
        sigma ~ Exp(1)
    """

    def data(self, rng: np.random.Generator) -> Data:
        high = np.zeros(self.steps, dtype=int)
        for t in range(1, self.steps):
            high[t] = rng.binomial(1, (0.1, 0.85)[high[t - 1]])
        return {"y": rng.normal(np.where(high, 1.5, -1), 1)}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm
        import pytensor
        import pytensor.tensor as pt

        def forward(low: Any, high: Any, chance: Any, stay: Any, rise: Any) -> tuple[Any, Any]:
            total = (1 - chance) * low + chance * high
            return rise + (stay - rise) * chance * high / total, total

        sigma, moves = pm.Exponential("sigma", 1), [pm.Uniform("stay", 0, 1), pm.Uniform("rise", 0, 1)]
        means = pm.Uniform("lower", -5, 0), pm.Uniform("upper", 0, 5)
        densities = [pt.exp(pm.logp(pm.Normal.dist(mean, sigma), data["y"])) for mean in means]
        start = pt.constant(0.5, dtype="float64")
        _, totals = pytensor.scan(forward, densities, [start, None], moves, return_updates=False)
        pm.Potential("z_sum", pt.log(totals).sum())

    def numpyro(self, data: Data, form: str) -> None:
        import jax.numpy as jnp
        from numpyro import distributions as d
        from numpyro import sample
        from numpyro.contrib.control_flow import scan

        def step(previous: Any, y: Any) -> tuple[Any, None]:
            high = enumerated("high", d.Bernoulli(chances[previous]))
            sample("y", d.Normal(means[high], sigma), obs=y)
            return high, None

        chances = jnp.array([sample("rise", d.Uniform()), sample("stay", d.Uniform()), 0.5])
        means = jnp.array([sample("lower", d.Uniform(-5, 0)), sample("upper", d.Uniform(0, 5))])
        sigma = sample("sigma", d.Exponential(1))
        scan(step, 2, jnp.asarray(data["y"]))

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = """
            data { int N; vector[N] y; }
            parameters {
              real<lower=0, upper=1> stay, rise; real<lower=-5, upper=0> low; real<lower=0, upper=5> high;
              real<lower=0> sigma;
            }
            model {
              matrix[2, N] logs = -0.5 * square(append_row(y' - low, y' - high) / sigma) - log(sigma);
              sigma ~ exponential(1);
              target += hmm_marginal(logs, [[1 - rise, rise], [1 - stay, stay]], [0.5, 0.5]');
            }"""
        return program, {"N": self.steps, **data}


@dataclass
class LatentClasses(Workload):
    """Several imperfect tests of each patient, and no gold standard. Each test has its own error rates."""

    patients: int
    tests: int
    spec = """
        positive ~ Bernoulli(ifelse(ill[patient] == 1, hit[test], alarm[test]))
        ill[patient] ~ Bernoulli(share)
        hit[test] ~ Uniform(0.5, 1)
        alarm[test] ~ Uniform(0, 0.5)
        share ~ Uniform(0, 1)
    """

    def data(self, rng: np.random.Generator) -> Data:
        patient, test = np.indices((self.patients, self.tests)).reshape(2, -1)
        ill = rng.binomial(1, 0.3, self.patients)
        chances = np.stack([rng.uniform(0.05, 0.25, self.tests), rng.uniform(0.7, 0.9, self.tests)])
        return {"patient": patient, "test": test, "positive": rng.binomial(1, chances[ill[patient], test])}

    def patterns(self, data: Data) -> tuple[Any, Any]:
        """The distinct rows of results, and how many patients have each."""
        return np.unique(data["positive"].reshape(self.patients, -1), axis=0, return_counts=True)

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm

        (results, counts), share = self.patterns(data), pm.Uniform("share", 0, 1)
        chances = pm.Uniform("hit", 0.5, 1, shape=self.tests), pm.Uniform("alarm", 0, 0.5, shape=self.tests)
        ill, well = (pm.logp(pm.Bernoulli.dist(chance), results).sum(axis=1) for chance in chances)
        pm.Potential("z_sum", counts @ pm.math.logaddexp(pm.math.log(share) + ill, pm.math.log(1 - share) + well))

    def numpyro(self, data: Data, form: str) -> None:
        import jax.numpy as jnp
        from numpyro import distributions as d
        from numpyro import plate, sample

        share, tests = sample("share", d.Uniform()), plate("tests", self.tests, dim=-1)
        with tests:
            hit, alarm = sample("hit", d.Uniform(0.5, 1)), sample("alarm", d.Uniform(0, 0.5))
        with plate("patients", self.patients, dim=-2):
            ill = enumerated("ill", d.Bernoulli(share))
            with tests:
                results = data["positive"].reshape(self.patients, -1)
                sample("positive", d.Bernoulli(jnp.where(ill, hit, alarm)), obs=results)

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = """
            data { int P, K; array[P, K] int y; array[P] int counts; }
            parameters {
              real<lower=0, upper=1> share; vector<lower=0.5, upper=1>[K] hit; vector<lower=0, upper=0.5>[K] alarm;
            }
            model {
              for (p in 1:P)
                target += counts[p] * log_mix(share, bernoulli_lpmf(y[p] | hit), bernoulli_lpmf(y[p] | alarm));
            }"""
        results, counts = self.patterns(data)
        return program, {"P": len(counts), "K": self.tests, "y": results, "counts": counts}
