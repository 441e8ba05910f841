"""Differential equations: predators and prey, and a dose that is absorbed and cleared."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

from benchmarks.models import effects
from benchmarks.models.workload import HIERARCHY, Data, Workload

STEPS_A_YEAR = 4


def growth(prey: Any, hunters: Any, alpha: Any, beta: Any, gamma: Any, delta: Any) -> tuple[Any, Any]:
    return (alpha - beta * hunters) * prey, (delta * prey - gamma) * hunters


def runge_kutta_step(prey: Any, hunters: Any, *rates: Any) -> tuple[Any, Any]:
    step, slopes = 1 / STEPS_A_YEAR, [growth(prey, hunters, *rates)]
    for part in (step / 2, step / 2, step):
        slopes.append(growth(prey + part * slopes[-1][0], hunters + part * slopes[-1][1], *rates))
    moves = [step / 6 * (a + 2 * b + 2 * c + d) for a, b, c, d in zip(*slopes, strict=True)]
    return prey + moves[0], hunters + moves[1]


@dataclass
class LotkaVolterra(Workload):
    """PyMC and NumPyro take fixed Runge-Kutta steps in a `scan`, and so pay nothing to control the error."""

    years: int
    spec = """
        prey ~ LogNormal(log(H), sigma)
        hunters ~ LogNormal(log(L), sigma)
        dH/dt = (alpha - beta * L) * H
        dL/dt = (delta * H - gamma) * L
        H(0) = H0
        L(0) = L0
        alpha, gamma ~ LogNormal(-0.4, 0.3)
        beta, delta ~ LogNormal(-3.6, 0.3)
        H0 ~ LogNormal(3.4, 0.5)
        L0 ~ LogNormal(1.8, 0.5)
        sigma ~ Exp(3)
    """
    LOG_NORMAL_PRIORS = (
        ("H0", 3.4, 0.5),
        ("L0", 1.8, 0.5),
        ("alpha", -0.4, 0.3),
        ("beta", -3.6, 0.3),
        ("gamma", -0.4, 0.3),
        ("delta", -3.6, 0.3),
    )

    def data(self, rng: np.random.Generator) -> Data:
        t = np.arange(1.0, self.years + 1)
        solved = solve_ivp(lambda _, z: growth(*z, 0.55, 0.028, 0.8, 0.024), (0, t[-1]), [33, 6], t_eval=t, rtol=1e-8)
        prey, hunters = rng.lognormal(np.log(solved.y), 0.25)
        return {"t": t, "prey": prey, "hunters": hunters}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm
        import pytensor

        values = [pm.LogNormal(*prior) for prior in self.LOG_NORMAL_PRIORS]
        steps, sigma = self.years * STEPS_A_YEAR, pm.Exponential("sigma", 3)
        paths = pytensor.scan(runge_kutta_step, None, values[:2], values[2:], n_steps=steps, return_updates=False)
        for name, path in zip(("prey", "hunters"), paths, strict=True):
            pm.LogNormal(name, pm.math.log(path[STEPS_A_YEAR - 1 :: STEPS_A_YEAR]), sigma, observed=data[name])

    def numpyro(self, data: Data, form: str) -> None:
        import jax.numpy as jnp
        from jax import lax
        from numpyro import distributions as d
        from numpyro import sample

        prey, hunters, *rates = (sample(name, d.LogNormal(*prior)) for name, *prior in self.LOG_NORMAL_PRIORS)
        steps, sigma = self.years * STEPS_A_YEAR, sample("sigma", d.Exponential(3))
        _, paths = lax.scan(lambda state, _: (runge_kutta_step(*state, *rates),) * 2, (prey, hunters), length=steps)
        for name, path in zip(("prey", "hunters"), paths, strict=True):
            sample(name, d.LogNormal(jnp.log(path[STEPS_A_YEAR - 1 :: STEPS_A_YEAR]), sigma), obs=data[name])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        priors = " ".join(f"{name} ~ lognormal({centre}, {sd});" for name, centre, sd in self.LOG_NORMAL_PRIORS)
        program = f"""
            functions {{
              vector growth(real t, vector z, real alpha, real beta, real gamma, real delta) {{
                return [(alpha - beta * z[2]) * z[1], (delta * z[1] - gamma) * z[2]]';
              }}
            }}
            data {{ int N; array[N] real t, prey, hunters; }}
            parameters {{ real<lower=0> H0, L0, alpha, beta, gamma, delta, sigma; }}
            model {{
              array[N] vector[2] z = ode_rk45_tol(growth, [H0, L0]', 0, t, 1e-5, 1e-3, 500, alpha, beta, gamma, delta);
              {priors} sigma ~ exponential(3);
              prey ~ lognormal(log(z[, 1]), sigma); hunters ~ lognormal(log(z[, 2]), sigma);
            }}"""
        return program, {"N": self.years, **data}


def in_blood(exp: Any, dose: Any, time: Any, absorption: Any, clearance: Any) -> Any:
    return dose * absorption / (absorption - clearance) * (exp(-clearance * time) - exp(-absorption * time))


@dataclass
class Dosing(Workload):
    """The peers are given the equations' solution, worked out by hand, so they run no solver."""

    subjects: int
    forms = HIERARCHY
    spec = """
        conc ~ Normal(blood / exp(log_volume[subject]), sigma)
        d(gut)/d(time) = -exp(log_ka[subject]) * gut
        d(blood)/d(time) = exp(log_ka[subject]) * gut - ke * blood
        gut(0) = dose
        blood(0) = 0
        log_ka[subject] ~ Normal(m_ka, s_ka)
        log_volume[subject] ~ Normal(m_v, s_v)
        ke ~ LogNormal(-2.5, 0.3)
        m_ka ~ Normal(0.5, 0.5)
        m_v ~ Normal(-0.7, 0.5)
        s_ka, s_v, sigma ~ HalfNormal(0.5)
    """

    def data(self, rng: np.random.Generator) -> Data:
        times = np.array([0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])
        subject, time = np.repeat(np.arange(self.subjects), len(times)), np.tile(times, self.subjects)
        dose = rng.uniform(3, 6, self.subjects)[subject]
        absorption, volume = rng.lognormal([0.4, -0.8], [0.5, 0.15], (self.subjects, 2))[subject].T
        conc = rng.normal(in_blood(np.exp, dose, time, absorption, 0.085) / volume, 0.6)
        return {"subject": subject, "time": time, "dose": dose, "conc": conc}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm

        def by_subject(name: str, short: str, centre: float) -> Any:
            mean, sd = pm.Normal(f"m_{short}", centre, 0.5), pm.HalfNormal(f"s_{short}", 0.5)
            return pm.math.exp(effects.in_pymc(name, mean, sd, self.subjects, form))[data["subject"]]

        rates = by_subject("log_ka", "ka", 0.5), pm.LogNormal("ke", -2.5, 0.3)
        mean = in_blood(pm.math.exp, data["dose"], data["time"], *rates) / by_subject("log_volume", "v", -0.7)
        pm.Normal("conc", mean, pm.HalfNormal("sigma", 0.5), observed=data["conc"])

    def numpyro(self, data: Data, form: str) -> None:
        import jax.numpy as jnp
        from numpyro import distributions as d
        from numpyro import sample

        def by_subject(name: str, short: str, centre: float) -> Any:
            mean, sd = sample(f"m_{short}", d.Normal(centre, 0.5)), sample(f"s_{short}", d.HalfNormal(0.5))
            return jnp.exp(effects.in_numpyro(name, mean, sd, self.subjects, form))[data["subject"]]

        rates = by_subject("log_ka", "ka", 0.5), sample("ke", d.LogNormal(-2.5, 0.3))
        mean = in_blood(jnp.exp, data["dose"], data["time"], *rates) / by_subject("log_volume", "v", -0.7)
        sample("conc", d.Normal(mean, sample("sigma", d.HalfNormal(0.5))), obs=data["conc"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = f"""
            data {{ int N; array[N] int subject; vector[N] time, dose, conc; }}
            parameters {{
              real m_ka, m_v; real<lower=0> s_ka, s_v, ke, sigma;
              {effects.in_stan("log_ka", "m_ka", "s_ka", self.subjects, form)}
              {effects.in_stan("log_volume", "m_v", "s_v", self.subjects, form)}
            }}
            model {{
              vector[N] ka = exp(log_ka)[subject];
              vector[N] blood = dose .* ka ./ (ka - ke) .* (exp(-ke * time) - exp(-ka .* time));
              log_ka ~ normal(m_ka, s_ka); log_volume ~ normal(m_v, s_v); ke ~ lognormal(-2.5, 0.3);
              m_ka ~ normal(0.5, 0.5); m_v ~ normal(-0.7, 0.5); [s_ka, s_v, sigma] ~ normal(0, 0.5);
              conc ~ normal(blood ./ exp(log_volume)[subject], sigma);
            }}"""
        return program, {**data, "N": len(data["conc"]), "subject": data["subject"] + 1}
