import numpy as np
import pytest
from arviz_stats.base import array_stats

from modelspec.checks.sampler import check_sampler, energy_fractions
from modelspec.inference.methods import METHODS, NUTS
from modelspec.inference.posterior import Posterior
from tests.models import model_of

MODEL = model_of("y ~ Normal(a, s)\na ~ Normal(0, 1)\ns ~ Exponential(1)", y=[1.0, 2.0])
SHAPE = (4, 1000)


def noise(seed, correlation=0.0, shape=SHAPE):
    values = np.random.default_rng(seed).normal(size=shape)
    for draw in range(1, shape[1]) if correlation else ():
        values[:, draw] = correlation * values[:, draw - 1] + np.sqrt(1 - correlation**2) * values[:, draw]
    return values


def verdicts(a=None, method="nuts", **stats):
    a = noise(0) if a is None else a
    posterior = Posterior(MODEL, METHODS[method], {"a": a, "s": np.exp(noise(1, shape=a.shape))}, 0, stats)
    return {finding.code: finding for finding in check_sampler(posterior)}


def severities(found):
    return {code: finding.severity for code, finding in found.items()}


def test_good_draws_get_one_pass():
    assert severities(verdicts(diverging=np.zeros(SHAPE, bool), energy=noise(2))) == {"sampler-converged": "pass"}


@pytest.mark.parametrize("method", ["exact", "quap"])
def test_independent_draws_are_never_alarming(method):
    assert severities(verdicts(noise(0, shape=(1, 5)), method)) == {"sampler-independent": "pass"}


@pytest.mark.parametrize(("gap", "severity"), [(0.6, "warning"), (2.0, "fail")])
def test_chains_that_disagree(gap, severity):
    alike = noise(0, shape=(8, 1000))
    alike -= alike.mean(axis=1, keepdims=True)
    finding = verdicts(alike + gap * (np.arange(8) < 2)[:, None])["sampler-r-hat"]
    assert (finding.severity, finding.line) == (severity, 2)
    assert "`a`" in finding.message and "`s`" not in finding.message


def test_few_effective_draws():
    assert severities(verdicts(noise(3, shape=(2, 120)))) == {"sampler-ess": "warning"}
    assert "fail" in severities(verdicts(noise(3, 0.99))).values()
    assert severities(verdicts(noise(3, shape=(4, 2)))) == {"sampler-ess": "fail"}


def test_a_stuck_chain_fails():
    values = {"a": noise(0), "s": np.exp(noise(1))}
    values["a"][2], values["s"][2] = 0.0, 1.0
    (finding,) = check_sampler(Posterior(MODEL, NUTS, values, 0))
    assert (finding.code, finding.severity) == ("sampler-stuck", "fail")


@pytest.mark.parametrize(("count", "severity"), [(2, "note"), (20, "warning"), (200, "fail")])
def test_divergences_are_graded_and_located(count, severity):
    finding = verdicts(diverging=noise(1) <= np.sort(noise(1), axis=None)[count - 1])["sampler-divergences"]
    assert finding.severity == severity and finding.message.startswith(f"{count} of 4,000")
    assert ("where `s` is low" in finding.message) == (severity != "note")


def test_tree_depth_and_energy_only_warn():
    found = verdicts(reached_max_treedepth=noise(4) > 0, energy=noise(5, 0.95))
    assert severities(found) == {"sampler-tree-depth": "warning", "sampler-energy": "warning"}


def test_energy_fractions_equal_arviz():
    np.testing.assert_allclose(energy_fractions(noise(5, 0.7)), array_stats.bfmi(noise(5, 0.7)))


def test_many_elements_raise_no_alarm_by_chance():
    model = model_of("y ~ Normal(a[g], 1); a[g] ~ Normal(0, 1)", y=np.zeros(400), g=np.arange(400))
    draws = np.moveaxis(noise(6, 0.55, (1600, 1000)).reshape(4, 400, 1000), 1, 2)
    assert [finding.severity for finding in check_sampler(Posterior(model, NUTS, {"a": draws}, 0))] == ["pass"]


@pytest.mark.parametrize(("mean", "gap", "named"), [("x > a", 2, True), ("x > a", 0, False), ("a * (x > 0)", 2, False)])
def test_a_step_in_a_parameter_is_named_where_there_is_trouble(mean, gap, named):
    model = model_of(f"y ~ Normal({mean}, 1)\na ~ Normal(0, 1)", y=[1.0, 2.0], x=[0.0, 1.0])
    posterior = Posterior(model, NUTS, {"a": noise(0) + gap * np.arange(4)[:, None]}, 0)
    assert ("sampler-jump" in [finding.code for finding in check_sampler(posterior)]) == named
