"""Angles near the wrap at pi. The right answers come from a grid round the circle, and from SciPy."""

import re
from functools import cache

import numpy as np
import pytest
from scipy import stats

import modelspec as ms
from modelspec import ir

KAPPA, ROWS = 4, 60
GRID = np.linspace(-np.pi, np.pi, 20_001)[1:]


def wrapped(angles):
    return np.angle(np.exp(1j * np.asarray(angles)))


def angles_about(direction, rows=ROWS):
    """Evenly spaced quantiles, so that the mean direction is known."""
    return wrapped(direction + stats.vonmises(KAPPA).ppf((np.arange(rows) + 0.5) / rows))


Y = angles_about(3.1)
WEIGHTS = np.exp(KAPPA * (np.cos(Y[:, None] - GRID).sum(axis=0) - ROWS))
WEIGHTS /= WEIGHTS.sum()
SD = np.sqrt(WEIGHTS @ wrapped(GRID - 3.1) ** 2)
ENDS = 3.1 + 1.598 * SD * np.array([-1, 1])  # the posterior is normal to three digits


@cache
def fit_with(prior, **options):
    return ms.fit(f"y ~ VonMises(m, {KAPPA}); m ~ {prior}", {"y": Y}, seed=1, progress=False, **options)


def complaints(fit):
    return [
        finding.message
        for finding in fit.findings
        if finding.severity == "fail" or (finding.severity == "warning" and finding.code.startswith(("post", "quap")))
    ]


@pytest.mark.parametrize(
    ("prior", "options"),
    [
        ("VonMises(0, 0.01)", {}),
        ("Uniform(-pi, pi)", {}),
        ("Normal(0, 3)", {}),
        ("VonMises(0, 0.01)", {"method": "quap"}),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("Uniform(0, 2*pi)", {}),
                ("Uniform(-3.1416, 3.1416)", {}),
                ("Uniform(-10, 10)", {}),
                ("Cauchy(0, 100)", {}),
                ("Flat()", {}),
                ("Normal(0, 3)", {"method": "quap"}),
                ("Uniform(-pi, pi)", {"method": "quap"}),
                ("VonMises(0, 0.01)", {"optimize": False}),
            ]
        ),
    ],
)
def test_a_summary_goes_round_the_circle_and_a_wrap_is_no_second_mode(prior, options):
    fit = fit_with(prior, **options)
    row = fit.summary().loc["m"]
    assert row["mean"] == pytest.approx(3.1, abs=0.2 * SD)
    assert row["sd"] == pytest.approx(SD, rel=0.12)
    assert [row["eti89_lb"], row["eti89_ub"]] == pytest.approx(ENDS, abs=0.4 * SD)
    assert row["r_hat"] < 1.02
    assert not complaints(fit)
    assert re.search(r"^m +3\.[01]", repr(fit), re.MULTILINE)
    assert float(fit.prob("sin(m) < 0")) == pytest.approx(WEIGHTS @ (GRID < 0), abs=0.07)


def test_each_turn_of_a_wide_prior_has_its_share():
    """The data are the same at 3.1 and at 3.1 - 2 pi, so the prior alone weighs them."""
    turns = stats.norm(1, 3).pdf(3.1 + 2 * np.pi * np.arange(-3, 4))
    assert np.mean(fit_with("Normal(1, 3)").posterior.pooled["m"] < 0) == pytest.approx(
        turns[:3].sum() / turns.sum(), abs=0.04
    )


def test_a_prediction_goes_round_the_circle():
    row = fit_with("VonMises(0, 0.01)").predict().summary().iloc[0]
    assert row["y_mean"] == pytest.approx(3.1, abs=0.2 * SD)
    assert [row["y_mean_eti89_lb"], row["y_mean_eti89_ub"]] == pytest.approx(ENDS, abs=0.4 * SD)
    assert row["y_sd"] == pytest.approx(stats.circstd(Y), rel=0.08)
    assert [row["y_eti89_lb"], row["y_eti89_ub"]] == pytest.approx(stats.vonmises(KAPPA, 3.1).interval(0.89), abs=0.11)


@pytest.mark.parametrize(
    ("question", "scale", "shift"), [("m", 1, 0), ("m * 180 / pi", 180 / np.pi, 0), ("3 - m", -1, 3)]
)
def test_a_question_goes_round_the_circle(question, scale, shift):
    found, sd = fit_with("VonMises(0, 0.01)").estimate(question), abs(scale) * SD
    assert [found.mean, found.median] == pytest.approx([scale * 3.1 + shift] * 2, abs=0.25 * sd)
    assert found.sd == pytest.approx(sd, rel=0.12)
    assert found.mcse < sd / 15
    assert found.eti() == pytest.approx(sorted(scale * ENDS + shift), abs=0.4 * sd)
    [region] = found.hpd()
    assert region == pytest.approx(sorted(scale * ENDS + shift), abs=0.6 * sd)
    assert found.mse(scale * (3.1 - 2 * np.pi) + shift) == pytest.approx(sd**2, rel=0.3)


def test_a_new_observation_and_shrinkage_go_round_the_circle():
    fit = fit_with("VonMises(0, 0.01)")
    assert fit.estimate("y").mean == pytest.approx(3.1, abs=0.025)
    assert fit.shrinkage().loc["m", "posterior_mean"] == pytest.approx(3.1, abs=0.2 * SD)


def test_a_difference_of_directions_takes_the_short_way():
    data = {"y": np.r_[angles_about(3.0), angles_about(-3.0)], "g": np.repeat(["a", "b"], ROWS)}
    fit = ms.fit(f"y ~ VonMises(m[g], {KAPPA}); m[g] ~ VonMises(0, 0.01)", data, seed=1, checks=False)
    gap = fit.estimate('m["b"] - m["a"]')
    assert gap.mean == pytest.approx(2 * np.pi - 6, abs=0.3 * SD)
    assert gap.sd == pytest.approx(2**0.5 * SD, rel=0.12)


@cache
def either_side_of_the_wrap():
    data = {"y": np.r_[angles_about(3.0), angles_about(3.4)], "g": np.repeat(["a", "b"], ROWS)}
    return ms.fit(f"y ~ VonMises(m[g], {KAPPA}); m[g] ~ VonMises(0, 0.01)", data, seed=1, checks=False)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("m['a'] - m['b'] > -0.4", 0.5),
        ("m['a'] > m['b']", 0),
        ("abs(m['a'] - m['b']) < 0.8", 1),
        ("abs(m['b'] - 3.1) < 0.3", 0.5),
        ("m['a'] > 3", 0.5),
        ("m['a'] > -1", 1),
        ("3.4 > m['b']", 0.5),
        ("m['b'] < 0", 1),
        ("2 < m['b'] < 3.4", 0.5),
        ("m['b'] < 5 & m['b'] > 1", 1),
        ("m['b'] < 1 | m['b'] > 5", 0),
        ("m['b'] * 180 / pi > 3.4 * 180 / pi", 0.5),
        ("mean(m) > 3.2", 0.5),
    ],
)
def test_a_condition_goes_round_the_circle(question, expected):
    assert either_side_of_the_wrap().prob(question).value == pytest.approx(expected, abs=0.07)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("abs(m['a'] - m['b'])", 0.4),
        ("(m['a'] - m['b'])^2", 0.16 + 2 * SD**2),
        ("(m['a'] + m['b']) / 2", 3.2),
        ("0.25*m['a'] + 0.75*m['b']", 3.3),
        ("mean(m)", 3.2),
        ("mean(y)", 3.2),
        ("max(m)", 3.4),
        ("sd(y)", stats.circstd(np.r_[angles_about(3.0), angles_about(3.4)])),
    ],
)
def test_a_mean_or_a_distance_goes_round_the_circle(question, expected):
    assert wrapped(either_side_of_the_wrap().estimate(question).mean - expected) == pytest.approx(0, abs=0.015)


def test_a_definition_goes_round_the_circle(tmp_path):
    spec = """y ~ VonMises(m[g], 400); m[g] ~ VonMises(0, 0.01)
    gap = abs(m["a"] - m["b"]); middle = (m["a"] + m["b"]) / 2; degrees = middle * 180 / pi; later = m["b"] > m["a"]"""
    data = {"g": ["a", "b"] * 10, "y": [3.0, wrapped(3.2)] * 10}
    ms.fit(spec, data, seed=1, checks=False, draws=250).save(tmp_path / "fit.nc")
    means = ms.load(tmp_path / "fit.nc").summary()["mean"]
    assert means[["gap", "middle", "later"]].tolist() == pytest.approx([0.2, 3.1, 1], abs=0.01)
    assert means["degrees"] == pytest.approx(np.degrees(3.1), abs=0.6)
    with pytest.raises(ms.SpecError, match="line 3: A sum of angles"):
        ms.Model(f"{spec}\ntotal = sum(m)", data)


def test_each_row_of_a_table_is_cut_opposite_its_own_direction():
    found = either_side_of_the_wrap().prob("y > 3", {"g": ["b", "a", "a"]}).value
    assert found.tolist() == pytest.approx([stats.vonmises(KAPPA).cdf(0.4), 0.5, 0.5], abs=0.03)


def test_an_angle_with_no_direction_is_cut_at_the_ends_of_its_range():
    found = either_side_of_the_wrap().prob("m[g] > 2", {"g": ["c"]}, new_groups=True)
    assert found.value == pytest.approx((np.pi - 2) / (2 * np.pi), abs=0.035)


@pytest.mark.parametrize("name", ["m", "y"])
def test_an_interval_holds_its_probability(name):
    fit = fit_with("VonMises(0, 0.01)")
    lower, upper = fit.estimate(name).eti()
    assert fit.prob(f"{lower} < {name} < {upper}").value == pytest.approx(0.89, abs=0.005)
    assert fit.prob(f"{name} > {lower}").value == pytest.approx(0.945, abs=0.005)


def test_the_prior_of_an_arc_is_its_share_of_the_turn():
    assert fit_with("Uniform(-pi, pi)").prob("3 < m < 4").prior == pytest.approx(1 / (2 * np.pi), abs=0.01)


@pytest.mark.parametrize("question", ["sum(m) / 2", "mean(observed(y))"])
def test_what_would_read_angles_as_plain_numbers_is_refused(question):
    with pytest.raises(ms.SpecError, match="mean direction"):
        either_side_of_the_wrap().estimate(question)


@pytest.mark.parametrize("prior", ["VonMises(0, 0.01)", pytest.param("Normal(0, 3)", marks=pytest.mark.slow)])
def test_a_regression_line_crosses_the_wrap(prior):
    x = np.repeat([99.0, 100, 101], ROWS)
    data = {"x": x, "y": wrapped(np.tile(angles_about(3.1), 3) + 0.2 * (x - 100))}
    spec = f"y ~ VonMises(mu, {KAPPA}); mu = a + b*x; a ~ {prior}; b ~ Normal(0, 0.5)"
    fit = ms.fit(spec, data, seed=1, checks=False)
    assert not complaints(fit)
    found = fit.predict({"x": [99, 100, 101]}).summary()
    assert wrapped(found["y_mean"] - [2.9, 3.1, 3.3]) == pytest.approx([0, 0, 0], abs=0.02)
    assert fit.estimate("mu", {"x": [100]}).sd == pytest.approx(SD / 3**0.5, rel=0.12)
    assert fit.summary().loc["b", "sd"] == pytest.approx(SD / 2**0.5, rel=0.12)
    [line] = [line for line in fit.plot("curve").axes[0].lines if line.get_label() == "mean"]
    assert line.get_ydata() == pytest.approx(3.1 + 0.2 * (line.get_xdata() - 100), abs=0.02)


def test_the_phase_of_a_cosine_is_an_angle():
    t = np.linspace(0, 2 * np.pi, 50, endpoint=False)
    spec = "y ~ Normal(cos(t - phase), 0.5); phase ~ Uniform(-pi, pi)"
    fit = ms.fit(spec, {"t": t, "y": np.cos(t - 3.1)}, seed=1, checks=False)
    assert fit.summary().loc["phase", ["mean", "sd"]].tolist() == pytest.approx([3.1, 0.1], abs=0.017)
    assert not complaints(fit)


def test_a_mixture_of_directions_has_the_mean_direction_of_the_whole():
    spec = "y ~ Mixture(w, VonMises(2.5, 20), VonMises(-2.5, 1)); w ~ Beta(50000, 50000)"
    found = ms.fit(spec, {"y": [2.5, -2.5]}, seed=1, checks=False, draws=200).predict().summary()
    density = stats.vonmises(20, 2.5).pdf(GRID) + stats.vonmises(1, -2.5).pdf(GRID)
    assert found["y_mean"].iloc[0] == pytest.approx(np.angle(density @ np.exp(1j * GRID)), abs=0.005)


def test_a_uniform_background_leaves_the_direction_as_it_is():
    spec = "y ~ Mixture(w, VonMises(3.1, 10), Uniform(-pi, pi)); w ~ Beta(50000, 5000)"
    row = ms.fit(spec, {"y": [3.0, -3.0]}, seed=1, checks=False, method="quap").predict().summary().iloc[0]
    assert row["y_mean"] == pytest.approx(3.1)
    assert [row["y_eti89_lb"], row["y_eti89_ub"]] == pytest.approx([2.42, 3.78], abs=0.3)


def test_a_custom_density_of_angles_has_no_wall_at_the_wrap():
    spec = f"y ~ custom(von_mises_lpdf(y | m, {KAPPA})); m ~ Uniform(-pi, pi)"
    row = ms.fit(spec, {"y": Y}, seed=1, checks=False).summary().loc["m"]
    assert [row["eti89_lb"], row["eti89_ub"]] == pytest.approx(ENDS, abs=0.4 * SD)


@pytest.mark.parametrize(
    ("spec", "angles"),
    [
        ("y ~ Mixture(w, VonMises(m, 1), Uniform(-pi, pi)); w ~ Beta(2, 2); m ~ Normal(0, 3)", {"y", "m"}),
        ("y ~ Mixture(w, VonMises(0, 1), Uniform(-9, 9)); w ~ Beta(2, 2)", set()),
        ("y ~ custom(von_mises_lpdf(y | m, 1)); m ~ Normal(0, 3)", {"m"}),
        ("y ~ custom(von_mises_lpdf(y | m, exp(m))); m ~ Normal(0, 3)", set()),
        ("y ~ VonMises(mu, k); mu = a + 2*atan(b*x); a, b ~ Normal(0, 1); k ~ Exp(1)", {"y", "mu", "a"}),
        ("y ~ VonMises(m, 1); m ~ Uniform(0, 1)", {"y"}),
        ("y ~ VonMises(m/2, 1); m ~ Normal(0, 1)", {"y"}),
        ("y ~ VonMises(m, exp(m)); m ~ Normal(0, 1)", {"y"}),
        ("y ~ VonMises(0, k) T[-1, 1]; k ~ Exp(1)", set()),
        ("y ~ Normal(mu, 1); mu = m + 10*x; m ~ VonMises(0, 1)", set()),
        ("y ~ Normal(m, 1); m ~ Uniform(-pi, pi)", set()),
        ("y ~ Normal(sin(b), 1); b ~ Normal(0, 5)", set()),
        ("y ~ Normal(u*cos(x) + v*sin(x), 1); u, v ~ Normal(0, 1); phase = atan2(v, u)", {"phase"}),
    ],
)
def test_only_what_goes_round_is_an_angle(spec, angles):
    assert set(ir.circles_of(ms.Model(spec, {"y": [0.1, 0.5], "x": [0, 1]}).ir)) == angles
