"""Functions that have a prior, against closed forms written from their definitions."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.interpolate import BSpline

import modelspec as ms
from modelspec import ir, rewrites, syntax
from modelspec.frontend.questions.query import analyse_query
from modelspec.functions.splines import smooth_coefficients, smooth_knots
from modelspec.inference.lowering import lowered
from tests.models import model_of

SLOW = pytest.mark.slow
ERRORS = 5  # standard errors


def table(rows, curve=np.sin, noise=0.3):
    rng = np.random.default_rng(rows)
    x, z = rng.uniform(0, 10, (2, rows))
    return pd.DataFrame({"x": x, "z": z, "g": rng.choice(list("abc"), rows), "y": rng.normal(curve(x), noise)})


def covariance(first, second, kernel="squared_exponential", sd=1.5, length=2.0):
    gaps = np.reshape(first, (len(first), 1, -1)) - np.reshape(second, (len(second), -1))
    if kernel == "periodic":
        return sd**2 * np.exp(-2 * np.sum((np.sin(np.pi * gaps / 7) / length) ** 2, axis=-1))
    distance = np.linalg.norm(gaps / length, axis=-1)
    if kernel == "squared_exponential":
        return sd**2 * np.exp(-(distance**2) / 2)
    nu = {"matern52": 2.5, "matern32": 1.5, "exponential": 0.5}[kernel]
    scaled = np.sqrt(2 * nu) * distance + 1e-30
    return sd**2 * 2 ** (1 - nu) / special.gamma(nu) * scaled**nu * special.kv(nu, scaled)


def regression(x, y, new, noise, **kernel):
    """The posterior mean and covariance of a Gaussian process at `new`."""
    weights = np.linalg.solve(covariance(x, x, **kernel) + noise**2 * np.eye(len(x)), covariance(x, new, **kernel))
    return y @ weights, covariance(new, new, **kernel) - covariance(new, x, **kernel) @ weights


def assert_drawn_from(draws, mean, spread):
    """For independent draws."""
    sd = np.sqrt(spread.diagonal())
    assert np.abs((draws.mean(axis=0) - mean) / sd).max() < ERRORS / np.sqrt(len(draws))
    assert np.abs((np.cov(draws.T) - spread) / np.outer(sd, sd)).max() < ERRORS * np.sqrt(3 / len(draws))


def evaluated(model, call, values):
    query = analyse_query(model, call)
    return ir.Evaluator(query.model, values).variable(query.name)


@pytest.mark.parametrize(
    ("kernel", "inputs", "length"),
    [
        ("periodic", "x", 2.0),
        *(pytest.param(kernel, "x", 2.0, marks=SLOW) for kernel in ("squared_exponential", "matern52", "exponential")),
        ("matern32", "x, z", np.array([2.0, 5.0])),
    ],
)
def test_a_process_has_its_kernel_at_fitted_and_new_points(kernel, inputs, length):
    places = [0.3, 1.2, 3.1, 5.4, 6.7, 10.8]  # apart, also round the period, so that the jitter doesn't show
    data, names = table(6).assign(x=places), inputs.split(", ")
    options = f'kernel = "{kernel}"' + (", period = 7" if kernel == "periodic" else "")
    written = f"c({length[0]}, {length[1]})" if np.ndim(length) else length
    model = model_of(f"y ~ Normal(f({inputs}), 1); f({inputs}) ~ GP(1.5, {written}, {options})", data)
    points, settings = np.unique(data[names], axis=0), {"kernel": kernel, "length": length}
    factor = ir.known_value(model, model.variables["f"].prior.arguments[1])
    assert factor @ factor.T == pytest.approx(covariance(points, points, **settings), abs=1e-7)

    new = np.array([[-1.0, 4], [4.4, 5], [4.9, 5], [30, 0]])[:, : len(names)]
    values = np.random.default_rng(0).standard_normal((1500, 6)) @ factor.T
    columns = ", ".join(f"c({', '.join(map(str, column))})" for column in new.T)
    weights = np.linalg.solve(covariance(points, points, **settings), covariance(points, new, **settings))
    departures = evaluated(model, f"f({columns})", {"f": values}) - values @ weights
    assert_drawn_from(departures, 0, regression(points, np.zeros(6), new, 0, **settings)[1])


def test_a_draw_has_one_path_whatever_is_asked_with_it():
    data = table(6)
    model = model_of("y ~ Normal(f[g](x), 1); f[g](x) ~ GP(1, 1)", data.assign(g=list("ababab")))
    values = {"f": np.random.default_rng(0).normal(size=(3, 2, 6))}
    together = evaluated(model, f'f["b"](c(12, {data.x.min()}, 13))', values)
    assert together[:, 0] == pytest.approx(evaluated(model, 'f["b"](12)', values), abs=1e-4)
    assert together[:, 1] == pytest.approx(values["f"][:, 1, 0])


def test_every_point_that_a_density_reads_is_fitted():
    model = model_of(
        "y ~ Normal(f(x) - f(z) + f(7), 1); f(x) ~ GP(1, 1); far = f(9)", {"x": [3, 1], "z": [1, 2], "y": [0, 1]}
    )
    assert model.axes[model.dims_of("f")[0]].labels.tolist() == [1, 2, 3, 7]


@pytest.mark.parametrize(("rows", "index"), [(150, ""), (20, "[g]"), pytest.param(90, "[g]", marks=SLOW)])
def test_a_normal_outcome_integrates_a_process_out(rows, index):
    data = table(rows)
    data.loc[3, "y"] = np.nan
    spec = f"y ~ Normal(f{index}(x), noise); f{index}(x) ~ GP(s, l); s, l, noise ~ HalfFlat()"
    sampled = lowered(next(rewrites.forms(rewrites.prepared(model_of(spec, data)).model)).sampled)
    assert sorted(variable.name for variable in sampled.free_RVs) == ["l", "noise", "s"]
    density, seen = sampled.compile_logp(jacobian=False, mode="FAST_COMPILE"), data.dropna()
    shared = seen.g.to_numpy()[:, None] == seen.g.to_numpy() if index else 1

    def error(s, length, noise):
        spread = covariance(seen.x, seen.x, sd=s, length=length) * shared + noise**2 * np.eye(len(seen))
        point = {"s_log__": np.log(s), "l_log__": np.log(length), "noise_log__": np.log(noise)}
        return density(point) - stats.multivariate_normal(cov=spread).logpdf(seen.y)

    assert error(1, 1.5, 0.3) == pytest.approx(error(2.5, 4, 0.6), abs=0.01)


@pytest.mark.parametrize("ends", [None, np.array([0.0, 10.0])])
def test_a_smooth_is_centred_scaled_and_penalised(ends):
    x = np.random.default_rng(0).uniform(0, 3, 200) ** 2
    knots = smooth_knots(x, 12, ends)
    curves = BSpline(knots, smooth_coefficients(x, knots, ends is not None), 3)
    bends = slice(1 if ends is None else 0, None)
    assert curves(x).shape[1] == 11
    assert curves(x).mean(axis=0) == pytest.approx(0, abs=1e-10)
    assert np.mean(np.sum(curves(x)[:, bends] ** 2, axis=1)) == pytest.approx(1)
    second = curves(np.linspace(knots[0], knots[-1], 200_001), 2)[:, bends]
    penalty = second.T @ second
    assert penalty / penalty[0, 0] == pytest.approx(np.eye(len(penalty)), abs=0.005)
    if ends is None:
        assert curves(x)[:, 0] == pytest.approx(stats.zscore(x))
        assert x @ curves(x)[:, bends] == pytest.approx(0, abs=1e-8)
    else:
        for derivative in range(3):
            assert curves(0, derivative) == pytest.approx(curves(10, derivative), abs=1e-8)


def test_a_smooth_goes_straight_on_or_round():
    data, values = table(40), {"f_weights": np.random.default_rng(0).normal(size=(2, 3, 7))}
    straight = model_of("y ~ Normal(f[g](x), 1); f[g](x) ~ Smooth(1, k = 8)", data)
    assert np.diff(evaluated(straight, 'f["b"](c(11, 14, 17))', values), 2) == pytest.approx(0, abs=1e-9)
    stored, labels = ir.Evaluator(straight, values).variable("f"), data.g.map({"a": 0, "b": 1, "c": 2})
    assert evaluated(straight, "f[g](x)", values) == pytest.approx(stored[:, labels, data.x.rank().astype(int) - 1])
    cyclic = model_of("y ~ Normal(f[g](x), 1); f[g](x) ~ Smooth(1, k = 8, cyclic = c(0, 10))", data)
    assert np.diff(evaluated(cyclic, 'f["b"](c(-7, 3, 23))', values)) == pytest.approx(0, abs=1e-9)


def test_spellings_agree_and_read_back():
    plain = syntax.parse('y[i] ~ Normal(b * f[g[i]](x[i], 2), 1); f[g](x, z) ~ GP(s, 2, kernel = "matern32")')
    pasted = 'alist(y[i] ~ Normal(b * f[g[i]](x[i], 2), 1), f[g](x, z) ~ GP(s, 2, kernel = "matern32"))'
    printed = r'y_i \sim Normal(b f_{g[i]}(x_i, 2), 1) \\ f_j(x, z) \sim \mathcal{GP}(s, 2, kernel = "matern32")'
    for text in (pasted, printed, syntax.to_text(plain), syntax.to_latex(plain)):
        assert syntax.parse(text) == plain


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("f ~ GP(1, 1)", "needs its inputs"),
        ("f(x) ~ GP(1)", "takes `sd` and `length`"),
        ("f(x) ~ GP(1, -1)", "length of GP must be above 0"),
        ("f(x) ~ GP(1, c(1, 2))", "must be a single number"),
        ('f(x) ~ GP(1, 1, kernel = "matern")', "matern52"),
        ("f(x) ~ GP(1, 1, period = 2)", "no other takes one"),
        ("f(x) ~ GP(1, 1, k = 5)", "no argument `k`"),
        ("f(x) ~ GP(1, 1) T[0, ]", "bounds"),
        ("f[g](x) ~ GP(1, 1)", r"`f\[g\]\(x\)`"),
        ("f(x) ~ GP(1, 1); m = f * x", "round brackets"),
        ("f(x) ~ GP(1, 1); m = f[3]", "round brackets"),
        ("f(x) ~ GP(1, 1); m = f(u); u ~ Normal(0, 1)", "must be data"),
        ("f(x, z) ~ Smooth(1)", "one input"),
        ("f(x) ~ Smooth(1, cyclic = 24)", "two ends"),
    ],
)
def test_mistakes_are_named(line, said):
    with pytest.raises(ms.SpecError, match=said):
        ms.Model(f"y ~ Normal(f(x), 1); {line}", table(8))


@pytest.mark.slow
def test_simulation_and_export_interpolate_nothing():
    model = ms.Model("y ~ Normal(f(x), 0.001); f(x) ~ GP(1, 0.01)", {"x": np.arange(400.0)})
    y = model.simulate(seed=1)["y"].to_numpy()
    assert abs(np.mean(y[1:] * y[:-1])) < ERRORS / np.sqrt(400)
    exported = ms.Model(model.text, {"x": np.arange(400.0), "y": y}).to_pymc()
    assert [variable.type.shape for variable in exported.free_RVs] == [(400,)]


@pytest.mark.slow
def test_a_large_process_gets_the_nodes_that_it_needs_and_keeps_them(tmp_path):
    data = table(600, lambda x: np.sin(6 * x))
    spec = "y ~ Normal(mu, 0.3); mu = f(x); f(x) ~ GP(s, 0.2); s ~ Uniform(1.499, 1.501)"
    fit = ms.fit(spec, data, draws=400, seed=1, checks=False, progress=False)
    assert ms.Model(spec, data).ir.shape(["f_at_nodes_dim_0"])[0] < fit.posterior.values["f_at_nodes"].shape[-1] < 200
    new = np.array([data.x[0], data.x[1], 5.0, 10.2, 15.0])
    draws = fit.predict({"x": new}).draws["mu"].to_numpy().reshape(-1, len(new))
    assert_drawn_from(draws, *regression(data.x, data.y.to_numpy(), new, 0.3, length=0.2))
    fit.save(tmp_path / "fit.nc")
    assert ms.load(tmp_path / "fit.nc").estimate("f(10.2)").mean == pytest.approx(draws[:, 3].mean(), abs=1e-4)


@pytest.mark.slow
def test_turns_between_the_first_nodes_are_not_taken_for_noise():
    data = table(400, lambda x: 2 * np.sin(x / 2) + 0.5 * np.sin(12 * x), noise=0.1)
    spec = "y ~ Normal(f(x), noise); f(x) ~ GP(s, l); s, noise ~ Exponential(1); l ~ LogNormal(0, 1)"
    fit = ms.fit(spec, data, chains=2, draws=100, seed=1, checks=False, progress=False)
    assert fit.estimate("noise").mean == pytest.approx(0.1, abs=0.02)  # 0.37 with the short wave left in it


@pytest.mark.slow
def test_a_process_that_needs_too_many_nodes_is_refused():
    with pytest.raises(ms.SpecError, match="varies too finely"):
        ms.fit("y ~ Normal(f(x), 0.3); f(x) ~ GP(1, 0.001)", table(3000), draws=50, checks=False, progress=False)
