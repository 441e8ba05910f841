"""Everyday tasks, each done with modelspec and with PyMC. Run as a module, it times one and prints the seconds."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.models.curve import Curve
from benchmarks.models.regression import Height
from benchmarks.models.workload import Workload
from benchmarks.tools import CORES, nutpie_trace, pymc_model

type Timed = Callable[[], object]


def data_of(workload: Workload) -> dict[str, Any]:
    return workload.data(np.random.default_rng(0))


def our_workflow(workload: Workload) -> None:
    import modelspec as ms

    fit = ms.fit(workload.spec, data_of(workload), cores=CORES, seed=1, progress=False)
    assert {"prior_predictive", "posterior_predictive", "log_likelihood"} <= set(fit.idata.children)
    fit.summary(), fit.loo()


def their_workflow(workload: Workload) -> None:
    import arviz as az
    import pymc as pm

    with pymc_model(workload, data_of(workload), "plain") as model:
        pm.sample_prior_predictive(1000, random_seed=1)
        trace = nutpie_trace(model, 1)
        pm.sample_posterior_predictive(trace, extend_inferencedata=True, random_seed=1, progressbar=False)
        pm.compute_log_likelihood(trace, progressbar=False)
    az.summary(trace), az.loo(trace)


def our_exact(spec: str, checks: bool, **data: Any) -> None:
    import modelspec as ms

    ms.fit(spec, data, seed=1, checks=checks, progress=False).summary()


def their_poll() -> None:
    import arviz as az
    import pymc as pm

    with pm.Model() as model:
        pm.Binomial("yes", 509, pm.Beta("theta", 1, 1), observed=279)
    az.summary(nutpie_trace(model, 1))


def our_prediction(rows: int) -> Timed:
    import modelspec as ms

    fit = ms.fit(Height.spec, data_of(Height()), seed=1, checks=False, progress=False)
    assert "posterior" in fit.idata
    return lambda: fit.predict({"weight": np.linspace(40, 110, rows)}, seed=1).draws


def their_prediction(rows: int) -> Timed:
    import pymc as pm

    data = data_of(Height())
    with pm.Model() as model:
        weight = pm.Data("weight", data["weight"])
        mu = pm.Normal("alpha", 165, 20) + pm.Normal("beta", 0.5, 0.2) * (weight - 60)
        pm.Normal("height", mu, pm.Exponential("sigma", 1), observed=data["height"], shape=weight.shape)
    trace = nutpie_trace(model, 1)

    def predict() -> object:
        with model:
            pm.set_data({"weight": np.linspace(40, 110, rows)})
            return pm.sample_posterior_predictive(trace, predictions=True, random_seed=1, progressbar=False)

    return predict


def after(warm_up: Timed, timed: Timed) -> Timed:
    warm_up()
    return timed


def exact_poll(checks: bool) -> Timed:
    counts = partial(our_exact, "y ~ Poisson(r); r ~ Gamma(2, 1)", checks, y=[1, 4, 2])
    return after(counts, partial(our_exact, "yes ~ Binomial(n, theta); theta ~ Beta(1, 1)", checks, yes=279, n=509))


# Each prepares its process, and returns what is timed. modelspec warms up on another model, and PyMC on the same.
TASKS: dict[str, Callable[[], Timed]] = {
    "our-workflow": lambda: after(partial(our_workflow, Curve(50)), partial(our_workflow, Height())),
    "their-workflow": lambda: after(*[partial(their_workflow, Height())] * 2),
    "our-process": lambda: partial(our_workflow, Height()),
    "their-process": lambda: partial(their_workflow, Height()),
    "our-exact": partial(exact_poll, False),
    "our-exact-checked": partial(exact_poll, True),
    "their-exact": lambda: after(their_poll, their_poll),
    **{f"our-predict-{rows}": partial(our_prediction, rows) for rows in (100, 20_000)},
    **{f"their-predict-{rows}": partial(their_prediction, rows) for rows in (100, 20_000)},
}

if __name__ == "__main__":
    task = TASKS[sys.argv[1]]()
    start = time.perf_counter()
    task()
    print(time.perf_counter() - start)
