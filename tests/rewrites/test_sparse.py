"""Latent series under a sparse factor: the density is kept, Normal ones are integrated out, and all sample well."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import modelspec as ms
from modelspec import ir, rewrites
from modelspec.engine.density import Density
from modelspec.inference.log_likelihood import pointwise_function
from modelspec.inference.lowering import lowered
from modelspec.inference.nuts.recovery import recovered
from modelspec.rewrites import design
from modelspec.rewrites.reparameterise import marginals, standardising
from modelspec.rewrites.sparse import expansion, precision, whitening
from tests.models import model_of
from tests.rewrites.cases import Reference, assert_same_density, log_jacobian, random_point

SCALES = "; s, tau ~ HalfNormal(1)"
WALK = "; u[t] ~ Normal(u[t-1], tau); u[1] ~ Normal(0, 2)" + SCALES
LEVEL = "y ~ Normal(u[t], s)" + WALK
AR = "; u[t] ~ Normal(m + r * (u[t-1] - m), tau); u[1] ~ Normal(m, tau); m, r ~ Normal(0, 1)" + SCALES
PANEL = "y ~ Normal(a[id] + u[id, year], s); u[id, year] ~ Normal(r[id] * u[id, year - 1], tau)"
PANEL += "; u[id, first] ~ Normal(0, 1); a[id] ~ Normal(m, tau); r[id] ~ Normal(0, 1); m ~ Normal(0, 1)" + SCALES
MAP = "count ~ Poisson(exp(m + s * v + tau * u)); vector[12]: v ~ Normal(0, 1); vector[12]: u ~ Flat()"
MAP += "; gap = u[left] - u[right]; gap ~ Normal(0, 1); whole = sum(u); whole ~ Normal(0, 0.1); m ~ Normal(0, 1)"

# Each with the parameters of its block.
NORMAL = {
    "a level with gaps": ("gappy ~ Normal(u[t], s * se)" + WALK, "u"),
    "an autoregression": ("y ~ Normal(u[t] + b * x + c * x^2, s); b ~ Normal(0, 1); c ~ Cauchy(0, 1)" + AR, "u m b"),
    "a drifting slope": ("log(size) ~ Normal(b * u[t] * x, s); b ~ Normal(1, 1)" + WALK, "u"),
    "a panel": (PANEL, "u a m"),
}
OTHERS = {
    "counts": ("count ~ Poisson(exp(b + u[t])); b ~ Normal(0, 1)" + WALK, "u b"),
    "volatility": ("y ~ Normal(0, s * exp(u[t] / 2))" + AR, "u m"),
    "heavy tails": (LEVEL.replace("Normal(u[t-1]", "StudentT(3, u[t-1]"), "u"),
    "a level and a volatility": (
        "y ~ Normal(u[t], exp(h[t])); h[t] ~ Normal(h[t-1], s); h[1] ~ Normal(0, 1)" + WALK,
        "u h",
    ),
    "a map with a sum": (MAP + SCALES, "u v m"),
}


def table():
    rng = np.random.default_rng(0)
    y, rows = rng.normal(size=12).cumsum() / 2, np.arange(12)
    return {
        "y": y, "gappy": np.where(rows % 4 == 2, np.nan, y), "size": np.exp(y), "count": rng.poisson(2, 12),
        "x": rng.normal(size=12), "se": rng.uniform(0.5, 2, 12), "id": rows % 3, "year": np.repeat([0, 1, 3, 4], 3),
        "left": rows + 1, "right": (rows + 5) % 12 + 1,
    }  # fmt: skip


def first_form(text, data):
    written = rewrites.prepared(model_of(text, data)).model
    return written, next(rewrites.forms(written))


def mostly_slow(names):
    return [name if name in ("counts", "a panel") else pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", mostly_slow([*NORMAL, *OTHERS]))
def test_a_whitened_block_keeps_the_density(name, monkeypatch):
    monkeypatch.setattr(precision, "LONG_ROW", 10)
    text, block = (NORMAL | OTHERS)[name]
    written, form = first_form(text, table())
    assert form.standardised == set(block.split())
    assert (form.independent is not None) == (name in NORMAL or name == "a level and a volatility")
    assert_same_density(written, form.model)


@pytest.mark.parametrize("name", NORMAL)
def test_a_normal_block_is_standard_and_apart_from_the_rest(name):
    _, form = first_form(NORMAL[name][0], table())
    whole, marginal = Density(lowered(form.model)), Density(lowered(form.sampled))
    point, z = np.random.default_rng(1).normal(0, 0.5, whole.size), whole.coordinates[form.independent]
    others = np.concatenate([whole.coordinates[name] for name in marginal.coordinates])
    (value, gradient), (expected, slopes) = whole.value_and_gradient(point), marginal.value_and_gradient(point[others])
    assert value == pytest.approx(expected + stats.norm.logpdf(point[z]).sum())
    np.testing.assert_allclose(gradient[z], -point[z], atol=1e-8)
    np.testing.assert_allclose(gradient[others], slopes, atol=1e-8)


def test_a_long_row_is_whitened_too(monkeypatch):
    monkeypatch.setattr(precision, "LONG_ROW", 10)
    _, form = first_form(
        LEVEL + "; whole = sum(u[t]); whole ~ Normal(3, 0.1); tilt = sum(u[t] * x); tilt ~ Normal(0, s)", table()
    )
    density = Density(lowered(form.sampled))
    point, z = np.random.default_rng(1).normal(0, 0.5, density.size), density.coordinates["u_z"]
    np.testing.assert_allclose(density.value_and_gradient(point)[1][z], -point[z], atol=1e-6)


@pytest.mark.parametrize("name", mostly_slow(["volatility", "heavy tails"]))
def test_a_stand_in_that_is_learnt_from_any_draws_keeps_the_density(name):
    written, form = first_form(OTHERS[name][0], table())
    pooled = made_up_draws(written, 0.3)
    assert rewrites.can_learn(written, form)
    assert_same_density(written, rewrites.learnt_form(written, pooled, pointwise_function).model)


def made_up_draws(written, spread):
    rng = np.random.default_rng(2)
    centre = random_point(written, rng)
    return {name: value * np.exp(rng.normal(0, spread, (30, *value.shape[1:]))) for name, value in centre.items()}


def test_a_dear_factor_is_expanded_only_where_a_polynomial_fits_it(monkeypatch):
    monkeypatch.setattr(precision, "LONG_ROW", 10)
    monkeypatch.setattr(whitening, "LEAST_WORK_EXPANDED", 0)
    written, _ = first_form(MAP + SCALES, table())

    def learnt(spread):
        pooled = made_up_draws(written, 0.05) | {name: made_up_draws(written, spread)[name] for name in ("s", "tau")}
        model = rewrites.learnt_form(written, pooled, pointwise_function).model
        return model, {getattr(node, "operation", "") for node in ir.nodes(model.variables["u"].value)}

    model, operations = learnt(0.1)
    assert "sparse_factor" not in operations
    assert_same_density(written, model)
    assert "sparse_factor" in learnt(3)[1]


@pytest.mark.slow
def test_a_curved_series_is_whitened_by_its_tangents():
    text = "y ~ Normal(u[t], s); u[t] ~ Normal(u[t-1] + r * (1 - exp(u[t-1])), tau); u[1] ~ Normal(0, 1); r ~ Exp(1)"
    written, guess = first_form(text + SCALES, table())
    assert rewrites.can_learn(written, guess)
    form = rewrites.learnt_form(written, made_up_draws(written, 0.3), pointwise_function)
    assert (form.standardised, form.independent) == ({"u"}, None)
    assert_same_density(written, form.model)


def test_the_tape_recovers_what_scipy_does():
    written, form = first_form(OTHERS["counts"][0], table())
    point = random_point(form.model, np.random.default_rng(0))
    found = recovered(written, form, point, np.random.default_rng(0), overwrite=False)
    for name, expected in rewrites.recover(written, form.model, point).items():
        np.testing.assert_allclose(found[name], expected)


def test_a_lognormal_series_is_integrated_out_on_the_log_scale():
    text = "size ~ LogNormal(log(se * n[t]), s); n[t] ~ LogNormal(log(n[t-1]) + r, tau); n[1] ~ LogNormal(0, 1)"
    written = model_of(text + "; r ~ Normal(0, 1)" + SCALES, table())
    form = next(rewrites.forms(rewrites.prepared(written).model))
    point = random_point(form.model, np.random.default_rng(0))
    expected = Reference(written)(rewrites.recover(written, form.model, point)) + log_jacobian(
        written, form.model, point
    )
    assert form.independent
    assert Reference(form.model)(point) == pytest.approx(expected, abs=1e-4)


def test_a_factor_that_is_too_dear_is_not_used(monkeypatch):
    monkeypatch.setattr(whitening, "WORK_FOR_ANY_BLOCK", 0)
    monkeypatch.setattr(whitening, "WORK_FOR_EACH_ELEMENT", 1)
    assert first_form(NORMAL["an autoregression"][0], table())[1].standardised == {"u"}
    assert first_form(MAP + SCALES, table())[1].sparse is None


def test_a_trend_with_a_season_has_the_likelihood_of_a_kalman_filter():
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    text = """
        y[t] ~ Normal(level[t] + season[t], s_y)
        level[t] ~ Normal(level[t-1] + slope[t-1], s_level); level[1] ~ Normal(0, 3)
        slope[t] ~ Normal(slope[t-1], s_slope); slope[1] ~ Normal(0, 3)
        season[t] ~ Normal(-sum(season[t-3 : t-1]), s_season)
        season[1] ~ Normal(0, 3); season[2] ~ Normal(0, 3); season[3] ~ Normal(0, 3)
        s_y, s_level, s_slope, s_season ~ HalfFlat()
    """
    rng = np.random.default_rng(0)
    y = rng.normal(0.2, 0.5, 60).cumsum() + np.tile([1, -2, 0.5, 0.5], 15)
    y[[7, 20, 21]] = np.nan
    _, form = first_form(text, {"y": y})
    density = Density(lowered(form.sampled), jacobian=False)
    # Its first state holds the seasons 1, 0 and -1. Those that lead to ours, with no noise, are a linear map of ours.
    to_state = np.eye(5)
    to_state[2:, 2:] = [[1, 0, 0], [-1, -1, -1], [0, 0, 1]]
    for sds in ([0.5, 0.3, 0.05, 0.2], [0.01, 1, 0.001, 0.01], [2, 0.01, 0.3, 1]):
        kalman = UnobservedComponents(y, "local linear trend", seasonal=4, loglikelihood_burn=0)
        kalman.ssm.initialize_known(np.zeros(5), 9 * to_state @ to_state.T)
        kalman.update(np.square(sds))
        noise = np.repeat(np.diag(np.square(sds[1:]))[..., None], len(y), axis=-1)
        noise[2, 2, :2] = 0  # the second and third seasons are starts
        kalman.ssm["state_cov"] = noise
        expected = kalman.ssm.loglike(loglikelihood_burn=0)
        named = dict(zip(["s_y", "s_level", "s_slope", "s_season"], np.array(sds)[:, None], strict=True))
        assert density.value_and_gradient(density.unconstrain(named))[0] == pytest.approx(expected, abs=1e-5)


def sampler_failures(fit):
    return [found for found in fit.check().findings if found.code.startswith("sampler-") and found.severity == "fail"]


@pytest.mark.slow
@pytest.mark.parametrize("ratio", [0.01, 1, 100])
def test_a_local_level_has_the_posterior_that_quadrature_gives(ratio):
    rng, steps, unit = np.random.default_rng(0), 80, max(1, ratio)
    y = (rng.normal(0, ratio, steps).cumsum() + rng.normal(size=steps)) / unit
    fit = ms.fit(LEVEL, {"y": y}, seed=1, progress=False)

    grid, times = np.linspace(0.001, 2, 400) ** 2 / 2, np.arange(steps)
    walk = np.minimum.outer(times, times)
    values, vectors = np.linalg.eigh(walk)
    s, tau = np.meshgrid(grid, grid)
    precisions = 1 / (s[..., None] ** 2 + tau[..., None] ** 2 * values.clip(min=0))
    turned, ones = vectors.T @ y, vectors.sum(axis=0)
    start, pull = 1 / 4 + precisions @ ones**2, precisions @ (ones * turned)
    logs = (np.log(precisions).sum(axis=-1) - precisions @ turned**2 + pull**2 / start - np.log(start)) / 2
    chances = np.exp(logs - logs.max() - (s**2 + tau**2) / 2) * np.sqrt(s * tau)
    residuals = (precisions * (turned - ones * (pull / start)[..., None])) @ vectors[-1]
    summary = fit.summary()
    for name, value in {"s": s, "tau": tau, f"u[{steps}]": y[-1] - s**2 * residuals}.items():
        row = summary.loc[name]
        assert abs(row["mean"] - np.average(value, weights=chances)) < 5 * row["mcse_mean"]
    assert not sampler_failures(fit)


@pytest.mark.slow
def test_stochastic_volatility_mixes_well():
    rng, h = np.random.default_rng(0), np.zeros(500)
    for step in range(1, 500):
        h[step] = 0.95 * h[step - 1] + rng.normal(0, 0.3)
    text = "y ~ Normal(0, exp(h[t] / 2)); h[t] ~ Normal(m + r * (h[t-1] - m), s); h[1] ~ Normal(m, s / sqrt(1 - r^2))"
    text += "; m ~ Normal(0, 5); r ~ Uniform(-1, 1); s ~ HalfNormal(1)"
    fit = ms.fit(text, {"y": rng.normal(0, np.exp(h / 2))}, seed=1, progress=False)
    assert fit.summary().loc[["m", "r", "s"], "ess_bulk"].min() > 1000
    assert fit.posterior.record.kept.mean_steps < 40
    assert not sampler_failures(fit)


def test_a_crossed_effect_is_integrated_out(monkeypatch):
    monkeypatch.setattr(standardising, "FEWEST_SET_ASIDE", 1)
    monkeypatch.setattr(marginals, "LEAST_CROSSINGS", 1)
    monkeypatch.setattr(design, "LEAST_PADDED", 1)
    rng = np.random.default_rng(0)
    g, h = np.r_[rng.integers(0, 30, 400), np.zeros(60, int)], np.r_[rng.integers(0, 8, 440), np.arange(8, 28)]
    text = "y ~ Normal(m + a[g] + b[h], s); a[g] ~ Normal(0, tau); b[h] ~ Normal(0, 1.5 * tau); m ~ Normal(0, 1)"
    _, form = first_form(text + SCALES, {"g": g, "h": h, "y": rng.normal(size=460) + g % 3})
    assert form.marginal is not None
    held, marginal = Reference(replace(form, marginal=None).sampled), Reference(form.sampled)
    point = random_point(form.sampled, rng)
    assert held(point) == pytest.approx(marginal(point) + 30 * stats.norm.logpdf(0))


@pytest.mark.slow
@pytest.mark.parametrize("sums", ["", "; all = sum(u); all ~ Normal(0, 0.1); tilt = sum(u * x); tilt ~ Normal(0, 1)"])
@pytest.mark.parametrize(("fourth_scale", "its_prior"), [("1", ""), ("r", "; r ~ HalfNormal(1)")])
def test_an_expanded_factor_with_entries_left_out_keeps_the_density(sums, fourth_scale, its_prior, monkeypatch):
    monkeypatch.setattr(precision, "LONG_ROW", 10)
    monkeypatch.setattr(whitening, "LEAST_WORK_EXPANDED", 0)
    monkeypatch.setattr(expansion, "SLIGHT", 0.3)
    monkeypatch.setattr(expansion, "MOST_ERROR", np.inf)
    text = f"count ~ Poisson(exp(s * v + tau * u)); vector[12]: v ~ Normal(0, {fourth_scale}){its_prior}"
    text += "; vector[12]: u ~ Normal(0, 3); gap = u[left] - u[right]; gap ~ Normal(0, q); q ~ HalfNormal(1)"
    written, _ = first_form(text + sums + SCALES, table())
    model = rewrites.learnt_form(written, made_up_draws(written, 0.1), pointwise_function).model
    operations = {getattr(node, "operation", "") for node in ir.nodes(model.variables["u"].value)}
    assert "sparse_solve_transposed" in operations and "sparse_factor" not in operations
    assert_same_density(written, model)
    density = Density(lowered(model))
    point, steps = np.random.default_rng(1).normal(0, 0.1, density.size), 1e-6 * np.eye(density.size)
    above, below = (density.values_and_gradients(point + sign * steps)[0] for sign in (1, -1))
    np.testing.assert_allclose(density.value_and_gradient(point)[1], (above - below) / 2e-6, rtol=1e-4, atol=1e-3)
