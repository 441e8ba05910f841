"""One fit by each tool, from model to posterior: 4 chains of 1,000 draws, with the tool's own default tuning."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.models.workload import Data, Workload

CHAINS, DRAWS = 4, 1000
CORES = min(os.cpu_count() or 1, CHAINS)

type Draws = dict[str, Any]  # each as (chain, draw, ...)


def arrays(tree: Any) -> Draws:
    return {name: value.to_numpy() for name, value in tree["posterior"].data_vars.items()}


def with_modelspec(workload: Workload, data: Data, form: str, seed: int) -> Draws:
    import modelspec as ms

    return arrays(ms.fit(workload.spec, data, cores=CORES, seed=seed, checks=False, progress=False).idata)


def pymc_model(workload: Workload, data: Data, form: str) -> Any:
    import pymc as pm

    with pm.Model() as model:
        workload.pymc(data, form)
    return model


def nutpie_trace(model: Any, seed: int, adaptation: str = "diag", **options: int) -> Any:
    import nutpie

    compiled = nutpie.compile_pymc_model(model)
    options = {"draws": DRAWS, "chains": CHAINS, "cores": CORES} | options
    return nutpie.sample(compiled, seed=seed, adaptation=adaptation, progress_bar=False, **options)


def with_pymc(adaptation: str, workload: Workload, data: Data, form: str, seed: int, **options: int) -> Draws:
    return arrays(nutpie_trace(pymc_model(workload, data, form), seed, adaptation, **options))


def with_bambi(workload: Workload, data: Data, form: str, seed: int, **options: int) -> Draws:
    options = {"draws": DRAWS, "chains": CHAINS, "cores": CORES} | options
    model = workload.bambi(data, form)
    extras = {"progressbar": False, "compute_convergence_checks": False}
    return arrays(model.fit(inference_method="nutpie", random_seed=seed, **extras, **options))


def with_numpyro(workload: Workload, data: Data, form: str, seed: int, draws: int = DRAWS, tune: int = 1000) -> Draws:
    import numpyro

    numpyro.set_host_device_count(CHAINS)
    numpyro.enable_x64()
    import jax

    kernel = numpyro.infer.NUTS(partial(workload.numpyro, data, form))
    sampler = numpyro.infer.MCMC(kernel, num_warmup=tune, num_samples=draws, num_chains=CHAINS, progress_bar=False)
    sampler.run(jax.random.key(seed))
    return jax.device_get(sampler.get_samples(group_by_chain=True))


def with_cmdstan(workload: Workload, data: Data, form: str, seed: int) -> Draws:
    from cmdstanpy import CmdStanModel

    program, values = workload.stan(data, form)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.stan")
        path.write_text(program)
        fit = CmdStanModel(stan_file=path).sample(
            values, chains=CHAINS, parallel_chains=CORES, seed=seed, output_dir=folder, show_progress=False
        )
        return {name: value.reshape(CHAINS, DRAWS, -1) for name, value in fit.stan_variables().items()}


PEERS: dict[str, Callable[..., Draws]] = {
    "pymc-diag": partial(with_pymc, "diag"),
    "pymc-lowrank": partial(with_pymc, "low_rank"),
    "bambi": with_bambi,
    "numpyro": with_numpyro,
    "cmdstan": with_cmdstan,
}
