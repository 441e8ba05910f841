"""Whole fits with discrete unknowns and change points, against closed forms."""

import json
import runpy

import numpy as np
import pytest
from scipy import special, stats
from typer.testing import CliRunner

import modelspec as ms
from modelspec import ir
from modelspec.cli.commands import app
from modelspec.discrete.change_points import with_change_points
from modelspec.discrete.summing_out import find_sum
from modelspec.engine.density import Density

slow = pytest.mark.slow


def assert_near(fit, name, expected):
    row = fit.summary(name).iloc[0]
    assert row["mean"] == pytest.approx(expected, abs=5 * row["mcse_mean"] + 1e-9)


def test_with_only_discrete_unknowns_nothing_is_sampled():
    fit = ms.fit("serial ~ DiscreteUniform(1, N); N ~ DiscreteUniform(1, 1000)", {"serial": [60, 30, 90]}, seed=1)
    sizes = np.arange(90, 1001)
    exact = sizes**-3.0 / (sizes**-3.0).sum()
    assert fit.method == "exact"
    assert fit.chances().loc["N", sizes].to_numpy() == pytest.approx(exact)
    assert float(fit.prob("N <= 150")) == pytest.approx(exact[sizes <= 150].sum(), abs=0.002)


@pytest.mark.parametrize("rate", [3, 300, 30_000])
def test_a_count_with_no_end_is_followed_as_far_as_it_goes(rate):
    """The eggs that didn't hatch are Poisson, whatever did."""
    fit = ms.fit(f"hatched ~ Binomial(eggs, 0.001); eggs ~ Poisson({rate})", {"hatched": 2}, seed=1, checks=False)
    table = fit.chances("eggs").iloc[0]
    assert table.to_numpy() == pytest.approx(stats.poisson.pmf(table.index - 2, 0.999 * rate), abs=1e-8)
    assert fit.estimate("eggs").mean == pytest.approx(2 + 0.999 * rate, abs=0.08 * rate**0.5)


@pytest.mark.parametrize("line", ["y ~ Normal(n, 1)", "y ~ Uniform(n - 2.5, n + 2.5)"])
def test_data_far_beyond_the_prior_move_the_cut(line):
    fit = ms.fit(f"{line}; n ~ Poisson(3)", {"y": [700.0]}, seed=1, checks=False)
    counts = np.arange(2000)
    likelihood = stats.norm.logpdf(700, counts) if "Normal" in line else np.where(abs(counts - 700) < 2.5, 0, -np.inf)
    assert_near(fit, "n", special.softmax(likelihood + stats.poisson.logpmf(counts, 3)) @ counts)


@slow
def test_a_cut_that_the_draws_press_on_is_moved():
    """The count that is seen is Poisson with a twentieth of the rate."""
    spec = "seen ~ Binomial(birds[i], 0.05); birds[i] ~ Poisson(rate); rate ~ Gamma(shape = 2, rate = 0.01)"
    fit = ms.fit(spec, {"seen": [12, 9, 15]}, seed=1, progress=False)
    assert_near(fit, "rate", 38 / 0.16)
    assert_near(fit, "birds[2]", 9 + 0.95 * 38 / 0.16)


def test_impossible_data_are_said_to_be_so():
    with pytest.raises(ms.SpecError, match="impossible for every value of `z`"):
        ms.fit("y ~ Bernoulli(z); z ~ Bernoulli(0.5)", {"y": [0, 1]}, checks=False)


X = np.arange(200.0)
COUNTS = np.concatenate([np.full(5, 70), np.tile([8, 12, 10, 7, 13], 19), np.tile([17, 23, 20, 25, 15], 20)])


def log_evidence(total, rows):
    """Of Poisson counts with an Exponential(0.05) rate, less what is the same for every split."""
    return special.gammaln(total + 1) - (total + 1) * np.log(rows + 0.05)


@pytest.mark.parametrize(
    ("prior", "cdf", "seed"),
    [
        ("Uniform(0, 199)", stats.uniform(0, 199).cdf, 1),
        *(pytest.param("Normal(100, 40)", stats.norm(100, 40).cdf, seed, marks=slow) for seed in range(3)),
    ],
)
def test_a_continuous_change_point_is_found_among_rivals(prior, cdf, seed):
    spec = f"y ~ Poisson(ifelse(x < c, e, l)); c ~ {prior}; e, l ~ Exp(0.05)"
    fit = ms.fit(spec, {"x": X, "y": COUNTS}, seed=seed, checks=False)
    before, rows = np.cumsum([0, *COUNTS]), np.arange(201)
    with np.errstate(divide="ignore"):
        masses = np.log(np.diff([0, *cdf(X), 1]))
    weights = special.softmax(masses + log_evidence(before, rows) + log_evidence(before[-1] - before, 200 - rows))
    assert weights[5] > 0.999
    assert_near(fit, "c", 4.5)
    assert_near(fit, "e", weights @ ((before + 1) / (rows + 0.05)))
    assert fit.estimate("c").sd == pytest.approx(12**-0.5, rel=0.05)


@pytest.mark.parametrize(
    "test", ["x > c[g]", "x - c[g] >= 0", "c[g] + 1 < x + 1", "1 - (x <= c[g])", "2 * c[g] / 4 < x / 2"]
)
def test_change_points_by_group_with_a_learnt_prior_sum_to_the_integral(test):
    rng = np.random.default_rng(0)
    x, g, y = rng.integers(0, 12, 30) / 2, rng.integers(0, 3, 30), rng.normal(size=30)
    model = ms.Model(f"y ~ Normal(b * ({test}), 1); c[g] ~ Normal(m, 2); b, m ~ Normal(0, 1)", {"x": x, "g": g, "y": y})
    summed = find_sum(with_change_points(model.ir)[0])
    edges = np.arange(-40, 41) / 2
    rows = stats.norm.logpdf(y, 0.8 * (x > edges[1:, None] - 0.25))
    masses = np.diff(stats.norm.cdf(edges, 2.3, 2))
    expected = sum(np.log(masses @ np.exp(rows[:, g == group].sum(axis=1))) for group in range(3))
    at = ir.Evaluator(summed.model, {"b": np.array([0.8]), "m": np.array([2.3])})
    assert at(summed.total)[0] == pytest.approx(expected)


def test_ordered_change_points_sum_to_the_integral():
    x, y = np.arange(1.0, 8), np.array([0.1, -0.3, 1.2, 0.8, 2.5, 2.9, 3.3])
    model = ms.Model(
        "y ~ Normal((x > c[1]) + (x > c[2]) + (x > c[3]), 1); ordered[3]: c ~ Uniform(0, 8)", {"x": x, "y": y}
    )
    summed = find_sum(with_change_points(model.ir)[0])
    passed = x > np.indices((8, 8, 8))[..., None] + 0.5  # the likelihood is the same in each of the six orders
    expected = stats.norm.pdf(y, passed.sum(axis=0)).prod(axis=-1).mean() / 6
    assert ir.known_value(summed.model, summed.total) == pytest.approx(np.log(expected))
    draws = ms.fit(model, seed=1, checks=False).posterior.pooled["c"]
    assert (np.diff(draws) > 0).all()


@slow
def test_an_indicator_of_a_spike_or_a_slab():
    y = np.array([0.1, 2.0, 3.5])
    spec = "y ~ Normal(b[i], 1); b[i] ~ Normal(0, ifelse(z[i], 5, 0.01)); z[i] ~ Bernoulli(0.3)"
    fit = ms.fit(spec, {"y": y}, seed=1, checks=False)
    weights = [0.7, 0.3] * stats.norm.pdf(y[:, None], 0, np.hypot(1, [0.01, 5]))
    for row, chance in enumerate(weights[:, 1] / weights.sum(axis=1), start=1):
        assert_near(fit, f"z[{row}]", chance)


def test_the_work_for_a_change_point_is_linear_in_the_rows():
    x = np.random.default_rng(0).random(20_000)
    model = ms.Model("y ~ Normal(b * (x > c), 1); c ~ Uniform(0, 1); b ~ Normal(0, 1)", {"x": x, "y": x})
    summed = find_sum(with_change_points(model.ir)[0])
    assert (
        sum(summed.model.shape(definition.dims)[0] for definition in summed.model.definitions if definition.dims) < 2e5
    )


def test_a_parameter_that_is_also_used_otherwise_is_no_change_point():
    model = ms.Model("y ~ Normal((x > c) * (x - c), 1); c ~ Normal(0, 1)", {"x": X, "y": X})
    assert not with_change_points(model.ir)[1]


@pytest.mark.parametrize("ending", ["", "T[0, ]"])
def test_the_chances_of_a_mixtures_parts(ending):
    y = np.array([0.2, 1.5, np.nan, 4.0])
    spec = f"y ~ Mixture(0.3, Normal(0, 1), Normal(m, 2)) {ending}; m ~ Normal(3, 1)"
    fit = ms.fit(spec, {"y": y}, seed=1, checks=False, draws=100)
    first, second = 0.3 * stats.norm.pdf(y), 0.7 * stats.norm.pdf(y, fit.posterior.pooled["m"][:, None], 2)
    table = fit.chances()
    assert list(table.index) == ["y[1]", "y[2]", "y[4]"]
    assert table[1].to_numpy() == pytest.approx((first / (first + second)).mean(axis=0)[[0, 1, 3]])


@slow
def test_the_chances_of_a_mixture_priors_parts():
    fit = ms.fit("y ~ Normal(b, 1); b ~ Mixture(0.4, Normal(0, 1), Normal(2, 1))", {"y": [1.5]}, seed=1, checks=False)
    weights = [0.4, 0.6] * stats.norm.pdf(1.5, [0, 2], 2**0.5)
    assert fit.chances("b").loc["b"].to_numpy() == pytest.approx(weights / weights.sum(), abs=0.05)
    with pytest.raises(ms.SpecError, match="Name `b`"):
        fit.chances("y")


CLASSES = "y ~ Normal(mu[k[i]], 1); k[i] ~ Categorical(c(0.3, 0.7)); vector[2]: mu ~ Normal(c(-2, 2), 0.5)"
Y = np.array([-2.5, -1, 0.2, 1.5, 2, 3])


def mixture_density(y, mu):
    return np.log(stats.norm.pdf(y[:, None], mu[..., None, :]) @ [0.3, 0.7])


def test_scores_use_the_summed_likelihood():
    fit = ms.fit(CLASSES, {"y": Y}, seed=1, checks=False, draws=200)
    mu, new = fit.posterior.pooled["mu"], np.array([-4.0, 0.5])
    terms = mixture_density(Y, mu)
    assert fit.waic().elpd == pytest.approx((np.log(np.exp(terms).mean(axis=0)) - terms.var(axis=0, ddof=1)).sum())
    assert fit.score({"y": new}).elpd == pytest.approx(np.log(np.exp(mixture_density(new, mu)).mean(axis=0)).sum())


@slow
def test_the_exported_model_and_script_have_the_summed_density(tmp_path):
    model, mu = ms.Model(CLASSES, {"y": Y}), np.array([-1.0, 1.5])
    (tmp_path / "script.py").write_text(model.code(), encoding="utf-8")
    expected = mixture_density(Y, mu).sum() + stats.norm.logpdf(mu, [-2, 2], 0.5).sum()
    for exported in (model.to_pymc(), runpy.run_path(str(tmp_path / "script.py"))["model"]):
        assert Density(exported).value_and_gradient(mu)[0] == pytest.approx(expected)


@slow
def test_a_typical_group_draws_its_class():
    spec = "y ~ Normal(ifelse(z[g] == 1, 10, 0), 1); z[g] ~ Bernoulli(p); p ~ Beta(3000, 1000)"
    fit = ms.fit(spec, {"y": [0.0, 10, 10], "g": [1, 2, 3]}, seed=1, checks=False)
    assert fit.predict({"id": [1]}, groups="typical").summary()["y_mean"].iloc[0] == pytest.approx(7.5, abs=0.4)


@slow
def test_the_command_line_gives_chances(tmp_path):
    ms.fit("y ~ Bernoulli(ifelse(ill, 0.9, 0.1)); ill ~ Bernoulli(0.25)", {"y": 1}, checks=False).save(
        tmp_path / "f.nc"
    )
    output = CliRunner().invoke(app, ["ask", str(tmp_path / "f.nc"), "--chances", "ill", "--json"]).stdout
    assert json.loads(output)["chances"]["ill"]["ill"] == pytest.approx({"0": 0.25, "1": 0.75})


def test_quap_refuses_a_discrete_unknown():
    with pytest.raises(ms.SpecError, match="this one is discrete"):
        ms.fit(CLASSES, {"y": Y}, method="quap", checks=False)


@pytest.mark.parametrize("prior", ["DiscreteUniform(1, 5)", "Categorical(c(0.2, 0.3, 0.5))"])
def test_an_order_on_discrete_unknowns_is_refused(prior):
    with pytest.raises(ms.SpecError, match="only continuous values can be `ordered`"):
        ms.Model(f"y ~ Normal(c[2] - c[1], 1); ordered[2]: c ~ {prior}", {"y": [0.3, 1.2]})


def test_a_condition_on_a_discrete_unknown_is_pointed_to_a_mixture():
    with pytest.raises(ms.SpecError, match="Mixture"):
        ms.Model("y | z == 1 ~ Normal(0, 1); y | z == 0 ~ Cauchy(0, 5); z[i] ~ Bernoulli(0.5)", {"y": [1.0, 9]})


def test_the_check_on_priors_does_not_take_a_chain_for_continuous():
    """The prior has most of the say on `m`, so the check would seek the mode without it."""
    spec = """
    y[t] ~ Normal(m * state[t], 1); m ~ Normal(2, 0.05)
    state[t] ~ Categorical(P[state[t-1], ]); state[1] ~ Categorical(c(0.5, 0.5))
    """
    data = {"y": [2.1, 1.7, 4.2, 3.8, 2.9], "P": np.array([[0.8, 0.2], [0.3, 0.7]])}
    codes = [finding.code for finding in ms.fit(spec, data, seed=1, progress=False).check().findings]
    assert "sampler-summed" in codes
    assert "posterior-prior-conflict" not in codes


def test_a_truncated_count_gives_no_warning(recwarn):
    fit = ms.fit("y ~ Cauchy(N, 1); N ~ Poisson(2) T[3, ]", {"y": [6.0]}, seed=1)
    counts = np.arange(3, 60)
    weights = stats.poisson.pmf(counts, 2) * stats.cauchy.pdf(6, counts)
    assert_near(fit, "N", weights @ counts / weights.sum())
    assert not [warning for warning in recwarn if warning.category is RuntimeWarning]


def test_simulations_give_a_discrete_parameter_by_name():
    sims = ms.Model("n ~ Poisson(20); y ~ Binomial(n, x)").simulate({"x": [1.0, 0.5]}, draws=50, seed=1)
    assert sims["n"] == pytest.approx(sims["y"][:, 0])
    assert sims[3].attrs["parameters"]["n"] == sims["n"][3]


@slow
def test_jumps_between_parts_follow_target_accept():
    spec = "y ~ Normal(b, 1); vector[3]: b ~ Mixture(0.5, Normal(0, 0.01), Normal(0, 2))"
    options = {"draws": 200, "chains": 2, "seed": 1, "checks": False, "progress": False}
    fits = [ms.fit(spec, {"y": [0.1, 2.0, 4.0]}, target_accept=target, **options) for target in (0.6, 0.9, 0.99)]
    assert all("jumps" in " ".join(note.message for note in fit.posterior.notes) for fit in fits)
    steps = [fit.posterior.stats["step_size"].mean() for fit in fits]
    assert steps[0] > 1.2 * steps[1] > 1.2**2 * steps[2]
