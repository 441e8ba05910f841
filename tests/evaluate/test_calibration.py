"""Simulation-based calibration, here and on other executors."""

import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import modelspec as ms
from modelspec.evaluate.calibration.verdicts import judge_ranks
from tests.gallery import SPECS, data_for

MEAN = "y ~ Normal(m, 1); m ~ Normal(0, 2)"
ROWS = {"y": np.zeros(10)}
LINE = "y ~ Normal(a + b*x, s); a, b ~ Normal(0, 1); s ~ Exp(1)"
X = {"x": np.linspace(-1, 1, 12)}


def said(report):
    return " ".join(finding.message for finding in report.findings)


def test_a_right_fit_passes_and_its_ranks_are_kept():
    report = ms.calibrate("y ~ Poisson(rate[g]); rate[g] ~ Gamma(2, 1)", {"g": list("aabb")}, seed=1, draws=50)
    assert [finding.severity for finding in report.findings] == ["pass"]
    assert (
        report.idata["ranks"]["rate"].sizes == report.idata["prior"]["rate"].sizes == {"chain": 1, "draw": 200, "g": 2}
    )
    assert report.idata["prior"]["rate"].mean() == pytest.approx(2, abs=0.3)
    assert report.plot().axes


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("y ~ Normal(m, 2); m ~ Normal(0, 2)", "too narrow"),
        ("y ~ Normal(m, 0.4); m ~ Normal(0, 2)", "too wide"),
        ("y ~ Normal(m + 0.3, 1); m ~ Normal(0, 2)", "too high"),
        ("y ~ Normal(m, 1); m ~ Normal(12, 2)", "too low"),
    ],
)
def test_it_fails_when_the_data_come_from_another_model(source, fault):
    report = ms.calibrate(MEAN, ROWS, simulate_from=source, runs=100, seed=1, draws=50)
    assert not report.ok and f"`m` is {fault}" in said(report)


def test_false_alarms_are_rare_however_many_parameters():
    model, rng = ms.Model(MEAN, ROWS).ir, np.random.default_rng(0)
    ranks = ({"m": {f"m[{at}]": rng.random(50) for at in range(20)}} for _ in range(40))
    assert sum(judge_ranks(model, one, True)[0].severity == "fail" for one in ranks) <= 2


@pytest.mark.slow
def test_it_shows_where_an_approximation_is_poor():
    spec, data = "y ~ Normal(0, s); s ~ Exp(1)", {"y": np.ones(3)}
    assert "`s` is too low" in said(ms.calibrate(spec, data, method="quap", runs=60, seed=1, draws=50))


def test_data_that_cannot_be_fitted_are_counted():
    report = ms.calibrate("y ~ Exponential(m); m ~ Gamma(2, 1)", {"y": [1]}, simulate_from=MEAN, runs=20, seed=1)
    assert "of 20 simulated data sets could not be fitted" in said(report)


@pytest.mark.parametrize(
    ("spec", "options", "words"),
    [
        ("y ~ Normal(m, 1); m ~ Flat()", {}, "proper priors"),
        ("y ~ custom(-(y - m)^2); m ~ Normal(0, 1)", {}, "named distributions"),
        (MEAN, {"simulate_from": "y ~ Normal(k, 1); k ~ Normal(0, 1)"}, "no parameter in common"),
        (MEAN, {"simulate_from": "z ~ Normal(m, 1); m ~ Normal(0, 1)"}, "does not simulate"),
        (MEAN, {"runs": 0}, "`runs` must be"),
    ],
)
def test_what_cannot_be_calibrated_is_refused(spec, options, words):
    with pytest.raises(ms.SpecError, match=words):
        ms.calibrate(spec, ROWS, **options)


def test_a_line_whose_data_are_not_simulated_is_refused():
    spec = "y ~ Normal(u + v, 1); c(u, v) ~ MvNormal(c(m, m), K); m ~ Normal(0, 1)"
    with pytest.raises(ms.SpecError, match="can't be calibrated"):
        ms.calibrate(spec, {"y": [1, 2, 3], "u": [1, None, 0], "v": [0, 1, 2], "K": np.eye(2)})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["globe", "meta_analysis", "logistic", "ordinal", "mediation"])
def test_the_models_are_calibrated(name):
    """`meta_analysis` is a funnel, and `mediation` has missing values.

    One right model in 100 fails by design, so an alarm counts only if fresh data sets raise one too.
    """
    data = data_for(name)

    def alarms(seed):
        report = ms.calibrate(SPECS[name], data if name == "globe" else data[:40], runs=100, seed=seed, draws=400)
        return [finding for finding in report.findings if finding.severity in ("warning", "fail")]

    assert not alarms(2) or alarms(3) == []


@pytest.mark.slow
def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"import modelspec as ms\nprint(len(ms.calibrate({LINE!r}, {{'x': [1, 2, 3]}}, runs=3).findings))"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert len(done.stdout.splitlines()) == 1


@pytest.mark.slow
def test_other_processes_give_the_same_ranks():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        there = ms.calibrate(LINE, X, runs=4, seed=1, executor=pool)
    assert there.idata.identical(ms.calibrate(LINE, X, runs=4, seed=1).idata)


@pytest.mark.slow
def test_dask_gives_the_same_even_when_a_worker_is_killed():
    from distributed import Client, LocalCluster

    options = {"runs": 30, "seed": 1, "draws": 200}
    fitted = ms.fit(LINE, ms.Model(LINE).simulate(X, seed=1), seed=1, draws=200, checks=False)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client, ThreadPoolExecutor(1) as background:
        running = background.submit(ms.calibrate, LINE, X, executor=client.get_executor(), **options)
        while not running.done() and not any(client.has_what().values()):
            time.sleep(0.01)
        busy = max(client.processing().items(), key=lambda entry: len(entry[1]))[0]
        victim = next(nanny for nanny in cluster.workers.values() if nanny.worker_address == busy).process.process
        assert not running.done()
        victim.kill()
        report, folds = running.result(timeout=300), fitted.kfold(3, client.get_executor())
        assert victim.exitcode
    here = ms.calibrate(LINE, X, **options)
    assert report.idata.identical(here.idata) and report.findings == here.findings
    assert folds.elpd_i.equals(fitted.kfold(3).elpd_i)
