"""Series with a true recursion: ARMA, GARCH, and learning from rewards on a panel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.models import effects
from benchmarks.models.workload import HIERARCHY, Data, Workload, inv_logit


@dataclass
class Arma(Workload):
    steps: int
    spec = """
        y[t] ~ Normal(nu[t], sigma)
        nu[t] = mu + phi * y[t-1] + theta * (y[t-1] - nu[t-1])
        nu[1] = mu
        mu ~ Normal(0, 1)
        phi, theta ~ Uniform(-1, 1)
        sigma ~ Exp(1)
    """

    def data(self, rng: np.random.Generator) -> Data:
        y, mean = np.empty(self.steps), 0.2
        for t in range(self.steps):
            y[t] = rng.normal(mean, 0.8)
            mean = 0.2 + 0.6 * y[t] + 0.3 * (y[t] - mean)
        return {"y": y}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm
        import pytensor
        import pytensor.tensor as pt

        mu, phi, theta = pm.Normal("mu", 0, 1), pm.Uniform("phi", -1, 1), pm.Uniform("theta", -1, 1)
        pushes = mu + (phi + theta) * data["y"][:-1]
        later = pytensor.scan(lambda push, nu, theta: push - theta * nu, [pushes], [mu], [theta], return_updates=False)
        pm.Normal("y", pt.concatenate([[mu], later]), pm.Exponential("sigma", 1), observed=data["y"])

    def numpyro(self, data: Data, form: str) -> None:
        from jax import lax
        from numpyro import distributions as d
        from numpyro import sample

        mu, phi, theta = sample("mu", d.Normal()), sample("phi", d.Uniform(-1, 1)), sample("theta", d.Uniform(-1, 1))
        _, nu = lax.scan(lambda nu, push: (push - theta * nu, nu), mu, mu + (phi + theta) * data["y"])
        sample("y", d.Normal(nu, sample("sigma", d.Exponential(1))), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = """
            data { int N; vector[N] y; }
            parameters { real mu; real<lower=-1, upper=1> phi, theta; real<lower=0> sigma; }
            model {
              vector[N] nu;
              nu[1] = mu;
              for (t in 2:N) nu[t] = mu + (phi + theta) * y[t-1] - theta * nu[t-1];
              mu ~ std_normal(); sigma ~ exponential(1);
              y ~ normal(nu, sigma);
            }"""
        return program, {"N": self.steps, **data}


@dataclass
class Garch(Workload):
    steps: int
    spec = """
        y[t] ~ Normal(mu, sqrt(v[t]))
        v[t] = omega + alpha * (y[t-1] - mu)^2 + beta * v[t-1]
        v[1] = 1
        mu ~ Normal(0, 1)
        omega ~ Exp(2)
        alpha, beta ~ Uniform(0, 1)
    """

    def data(self, rng: np.random.Generator) -> Data:
        y, variance = np.empty(self.steps), 1.0
        for t in range(self.steps):
            y[t] = rng.normal(0.1, np.sqrt(variance))
            variance = 0.15 + 0.2 * (y[t] - 0.1) ** 2 + 0.65 * variance
        return {"y": y}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm
        import pytensor
        import pytensor.tensor as pt

        mu, beta, start = pm.Normal("mu", 0, 1), pm.Uniform("beta", 0, 1), pt.constant(1, dtype="float64")
        pushes = pm.Exponential("omega", 2) + pm.Uniform("alpha", 0, 1) * (data["y"][:-1] - mu) ** 2
        later = pytensor.scan(lambda push, v, beta: push + beta * v, [pushes], [start], [beta], return_updates=False)
        pm.Normal("y", mu, pt.sqrt(pt.concatenate([[start], later])), observed=data["y"])

    def numpyro(self, data: Data, form: str) -> None:
        from jax import lax
        from numpyro import distributions as d
        from numpyro import sample

        mu, beta = sample("mu", d.Normal()), sample("beta", d.Uniform())
        pushes = sample("omega", d.Exponential(2)) + sample("alpha", d.Uniform()) * (data["y"] - mu) ** 2
        _, variance = lax.scan(lambda v, push: (push + beta * v, v), 1.0, pushes)
        sample("y", d.Normal(mu, variance**0.5), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = """
            data { int N; vector[N] y; }
            parameters { real mu; real<lower=0> omega; real<lower=0, upper=1> alpha, beta; }
            model {
              vector[N] v;
              v[1] = 1;
              for (t in 2:N) v[t] = omega + alpha * square(y[t-1] - mu) + beta * v[t-1];
              mu ~ std_normal(); omega ~ exponential(2);
              y ~ normal(mu, sqrt(v));
            }"""
        return program, {"N": self.steps, **data}


@dataclass
class Learning(Workload):
    """Each person learns the worth of a gamble from its payoffs, at a rate of their own, and takes it or not."""

    people: int
    trials: int
    forms = HIERARCHY
    spec = """
        took ~ Bernoulli(inv_logit(beta * worth[id, trial]))
        worth[id, trial] = worth[id, trial-1] + inv_logit(rate[id]) * (payoff[id, trial-1] - worth[id, trial-1])
        worth[id, first] = 0
        rate[id] ~ Normal(m, s)
        m ~ Normal(-1, 1)
        s ~ Exp(1)
        beta ~ LogNormal(0, 1)
    """

    def data(self, rng: np.random.Generator) -> Data:
        trial, person = np.indices((self.trials, self.people))
        payoff = rng.normal(np.where(trial // 25 % 2, -0.5, 0.5), 1)
        rate, worth = inv_logit(rng.normal(-1, 0.6, self.people)), np.zeros(payoff.shape)
        for t in range(1, self.trials):
            worth[t] = worth[t - 1] + rate * (payoff[t - 1] - worth[t - 1])
        took = rng.binomial(1, inv_logit(2.5 * worth))
        return {"id": person.ravel(), "trial": trial.ravel(), "payoff": payoff.ravel(), "took": took.ravel()}

    def by_trial(self, data: Data) -> tuple[Any, Any]:
        """The payoffs and the choices, each with a row for each trial."""
        return data["payoff"].reshape(self.trials, -1), data["took"].reshape(self.trials, -1)

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm
        import pytensor
        import pytensor.tensor as pt

        def learn(payoff: Any, worth: Any, rate: Any) -> Any:
            return worth + rate * (payoff - worth)

        payoff, took = self.by_trial(data)
        rate = effects.in_pymc("rate", pm.Normal("m", -1, 1), pm.Exponential("s", 1), self.people, form)
        start = pt.zeros(self.people)
        worth = pytensor.scan(learn, [pt.constant(payoff[:-1])], [start], [pt.sigmoid(rate)], return_updates=False)
        pm.Bernoulli("took", logit_p=pm.LogNormal("beta", 0, 1) * worth, observed=took[1:])

    def numpyro(self, data: Data, form: str) -> None:
        import jax
        from numpyro import distributions as d
        from numpyro import sample

        payoff, took = self.by_trial(data)
        mean, sd = sample("m", d.Normal(-1, 1)), sample("s", d.Exponential(1))
        rate = jax.nn.sigmoid(effects.in_numpyro("rate", mean, sd, self.people, form))
        _, worth = jax.lax.scan(lambda now, paid: (now + rate * (paid - now), now), np.zeros(self.people), payoff)
        sample("took", d.Bernoulli(logits=sample("beta", d.LogNormal(0, 1)) * worth), obs=took)

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = f"""
            data {{ int T, J; array[T] vector[J] payoff; array[T, J] int took; }}
            parameters {{ real m; real<lower=0> s, beta; {effects.in_stan("rate", "m", "s", self.people, form)} }}
            model {{
              vector[J] worth = zeros_vector(J), speed = inv_logit(rate);
              for (t in 1:T) {{
                took[t] ~ bernoulli_logit(beta * worth);
                worth += speed .* (payoff[t] - worth);
              }}
              rate ~ normal(m, s); m ~ normal(-1, 1); s ~ exponential(1); beta ~ lognormal(0, 1);
            }}"""
        payoff, took = self.by_trial(data)
        return program, {"T": self.trials, "J": self.people, "payoff": payoff, "took": took}
