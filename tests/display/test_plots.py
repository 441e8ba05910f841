"""Each plot draws the right numbers, under the user's names."""

import numpy as np
import pytest
from matplotlib import pyplot, rcParams
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import modelspec as ms
from modelspec.display.plots import plot
from modelspec.display.plots.kinds import KINDS
from modelspec.display.subject import Subject
from modelspec.inference.methods import NUTS
from modelspec.inference.posterior import Posterior

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
OF_A_FIT = [name for name, kind in KINDS.items() if kind.needs != "ranks" and name != "forecast"]  # it needs a clock


def words(figure):
    """All the text, once the figure has been laid out."""
    figure.draw_without_rendering()
    return " | ".join(text.get_text() for text in figure.findobj(Text))


def drawn(figure, start, panel=0):
    return next(one for one in figure.axes[panel].get_children() if str(one.get_label()).startswith(start))


def band_at(band, x):
    corners = band.get_paths()[0].vertices
    return np.unique(corners[np.isclose(corners[:, 0], x), 1])


def quick_fit(spec, **data):
    return ms.fit(spec, data, seed=1, checks=False, draws=250, progress=False)


@pytest.mark.parametrize("kind", OF_A_FIT)
def test_each_kind_is_a_figure_with_the_users_names_and_leaves_no_state(height, kind):
    before = dict(rcParams)
    figure = height.plot(kind)
    assert isinstance(figure, Figure)
    assert ("alpha" if "var_names" in KINDS[kind].options else "height") in words(figure)
    assert pyplot.get_fignums() == []
    assert dict(rcParams) == before


def test_prior_likelihood_and_posterior_are_the_closed_forms(globe):
    figure = globe.plot("prior_posterior")
    for name, law in (("prior", stats.beta(2, 2)), ("posterior", stats.beta(8, 5)), ("likelihood", stats.beta(7, 4))):
        x, y = drawn(figure, name).get_data()
        np.testing.assert_allclose(y, law.pdf(x), atol=5e-3)


def test_no_likelihood_is_drawn_where_a_line_is_not_an_outcome():
    text = "r = y - mu; r ~ Normal(0, 1); mu ~ Normal(0, 5)"
    figure = ms.fit(text, {"y": [1.0, 2.0, 0.5]}, seed=1, draws=200).plot("prior_posterior")
    assert "posterior" in words(figure) and "likelihood" not in words(figure)


def test_a_restricted_prior_is_drawn_as_it_is_fitted():
    report = ms.check("W ~ Binomial(9, p); p ~ Normal(0.2, 0.5)", {"W": 6}, seed=1)
    x, y = report.plot("prior").axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, stats.truncnorm(-0.4, 1.6, 0.2, 0.5).pdf(x))


def test_an_improper_prior_is_left_out_and_named():
    fit = quick_fit("y ~ Poisson(rate); rate ~ HalfFlat()", y=[3, 5])
    assert "its prior can't be drawn" in words(fit.plot("prior_posterior"))
    with pytest.raises(ms.SpecError, match="prior can't be drawn"):
        fit.plot("prior_predictive")


def test_the_curve_and_its_bands_agree_with_predict(height):
    figure = height.plot("curve", ci_prob=0.8)
    x, y = drawn(figure, "mean").get_data()
    expected = height.predict({"weight": x[[0, 40]]}, seed=1).summary(0.8)
    for at, (_, row) in zip((0, 40), expected.iterrows(), strict=True):
        assert y[at] == pytest.approx(row["height_mean"], abs=0.1)
        inner, outer = (band_at(drawn(figure, name), x[at]) for name in ("80% interval", "80% of new"))
        assert inner == pytest.approx([row["height_mean_eti80_lb"], row["height_mean_eti80_ub"]], abs=0.15)
        assert outer == pytest.approx([row["height_eti80_lb"], row["height_eti80_ub"]], abs=0.6)
    assert len(drawn(figure, "data").get_xdata()) == 507


def test_a_curve_has_a_panel_for_each_label_and_holds_other_numbers():
    rng = np.random.default_rng(1)
    x, z, g = rng.normal(size=90), np.tile([1.0, 2.0, 5.0], 30), np.repeat(["ash", "oak"], 45)
    spec = "y ~ Normal(a[g] + b * x + c * z, 0.1); a[g] ~ Normal(0, 9); b, c ~ Normal(0, 9)"
    figure = quick_fit(spec, y=10 * (g == "oak") + 3 * x + z, x=x, z=z, g=g).plot("curve", x="x")
    assert [panel.get_title() for panel in figure.axes] == ["g = ash", "g = oak"]
    assert "at z = 2" in words(figure)
    for panel, intercept in enumerate((2, 12)):
        grid, mean = drawn(figure, "mean", panel).get_data()
        np.testing.assert_allclose(mean, intercept + 3 * grid, atol=0.05)


def test_a_curve_runs_along_a_predictor_whose_gaps_are_merged_in():
    x = np.linspace(-1, 1, 30)
    spec = "y ~ Normal(b * whole, 0.05); whole <- merge_missing(x, gaps); whole ~ Normal(0, 1); b ~ Normal(0, 5)"
    grid, mean = drawn(quick_fit(spec, y=2 * x, x=np.where(abs(x) < 0.1, np.nan, x)).plot("curve"), "mean").get_data()
    np.testing.assert_allclose(mean, 2 * grid, atol=0.02)


def test_counts_are_shown_as_frequencies():
    y = np.random.default_rng(1).poisson(2, 200)
    figure = quick_fit("y ~ Poisson(rate); rate ~ Gamma(2, 1)", y=y).plot("ppc")
    values, counts = drawn(figure, "observed").get_offsets().T
    np.testing.assert_array_equal([values, counts], np.unique(y, return_counts=True))
    expected = 200 * stats.nbinom(2 + y.sum(), 201 / 202).pmf(np.arange(5))
    np.testing.assert_allclose(drawn(figure, "simulated, mean").get_offsets()[:5, 1], expected, atol=1)


def test_a_yes_or_no_with_no_predictor_is_shown_as_frequencies():
    figure = quick_fit("y ~ Bernoulli(p); p ~ Beta(1, 1)", y=[1] * 9 + [0] * 3).plot("ppc")
    assert drawn(figure, "observed").get_offsets().tolist() == [[0, 3], [1, 9]]


def test_each_column_of_a_matrix_outcome_has_a_panel():
    spec = "y ~ Multinomial(n, p); p ~ Dirichlet(c(1, 1, 1))"
    figure = ms.check(spec, {"y": [[1, 2, 7]], "n": [10]}, seed=1).plot()
    assert [panel.get_xlabel() for panel in figure.axes] == ["y[, 1]", "y[, 2]", "y[, 3]"]
    assert [drawn(figure, "observed", panel).get_xdata()[0] for panel in range(3)] == [1, 2, 7]


def test_censored_data_are_shown_by_their_survival_curve():
    times = np.random.default_rng(1).exponential(2, 600)
    spec = "t ~ Censored(Exponential(rate), right = cut == 1); rate ~ Exp(1)"
    fit = quick_fit(spec, t=times.clip(max=np.tile([1, 4], 300)), cut=times > np.tile([1, 4], 300))
    x, y = drawn(fit.plot("posterior_predictive"), "observed").get_data()
    ends = np.tile([1, 4], 300)
    kaplan_meier = stats.ecdf(stats.CensoredData.right_censored(times.clip(max=ends), times > ends)).sf
    np.testing.assert_allclose(y, kaplan_meier.evaluate(x), atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "y", "expected"),
    [
        ("y ~ Bernoulli(inv_logit(b * x))", [0, 1, 1], "predicted probability of y = 1"),
        ("y ~ Binomial(5, inv_logit(b * x))", [1, 2, 4], "y / trials"),
        ("y ~ OrderedLogistic(b * x, cuts); cuts ~ Normal(0, 2)", [1, 2, 3], "observed mean"),
        ("y ~ Categorical(softmax(c(0, b * x, -b * x)))", [1, 2, 3], "y = 3"),
        ("y ~ Cauchy(b * x, 1)", [0.5, -2.5, 30.1], "median"),
        ("log(y) ~ Normal(b * x, 2)", [0.01, 2.5, 300.1], "log10(y)"),
    ],
)
def test_each_type_of_outcome_has_its_own_form(line, y, expected):
    fit = quick_fit(f"{line}; b ~ Normal(0, 1)", y=y * 30, x=np.linspace(-1, 1, 90))
    kinds = ("posterior_predictive", "curve", "residuals", "prior_predictive", "prior_lines")
    assert expected in " ".join(words(fit.plot(kind)) for kind in kinds)


def test_residuals_are_the_standardised_ones_for_a_normal_outcome(height):
    weight, scores = height.plot("residuals", x="weight").axes[0].lines[1].get_data()
    mean, observed = height.summary()["mean"], height.idata["observed_data"]["height"].to_numpy()
    standardised = (observed - mean["alpha"] - mean["beta"] * (weight - 60)) / mean["sigma"]
    assert np.median(np.abs(scores - standardised)) < 0.06


def test_a_forest_shows_the_summarys_intervals(height):
    ends = drawn(height.plot("forest", var_names="beta", ci_prob=0.95), "95% interval").get_xdata()
    assert list(ends) == pytest.approx(height.summary(ci_prob=0.95).loc["beta"].iloc[2:4].to_numpy())


def of_draws(spec, **values):
    model = ms.Model(f"y ~ Normal(a, 1); {spec}", {"y": [1.0]}).ir
    return Subject(model, 1, Posterior(model, NUTS, values, seed=1))


def test_a_forest_keeps_slopes_spreads_and_correlations_apart():
    spec = "a, b ~ Normal(0, 1); r ~ Uniform(-1, 1); s ~ Exp(1); mix = b * r * s"
    values = dict(zip("abrs", np.random.default_rng(1).uniform(size=(4, 2, 50)), strict=True))
    figure = plot(of_draws(spec, **values), "forest", var_names="~mix")
    assert [[tick.get_text() for tick in panel.get_yticklabels()] for panel in figure.axes] == [
        ["a", "b"],
        ["r"],
        ["s"],
    ]


@pytest.mark.parametrize("side", [1, -1])
def test_the_ranks_of_a_chain_that_is_stuck_apart_stray_far(side):
    draws = np.random.default_rng(1).normal(size=(4, 400)) + np.array([[0], [0], [0], [9 * side]])
    figure = plot(of_draws("a ~ Normal(0, 9)", a=draws), "rank")
    assert (side * drawn(figure, "chain 4").get_ydata()).min() == pytest.approx(-0.75, abs=0.01)
    assert figure.axes[0].get_ylim()[0] < -0.75


@pytest.mark.parametrize("kind", ["trace", "rank", "forest", pytest.param("pairs", marks=pytest.mark.slow)])
def test_constants_and_draws_with_no_value_can_be_drawn(kind):
    draws = np.random.default_rng(1).normal(size=(2, 30))
    subject = of_draws("a ~ Normal(0, 1); same = a / a; some = log(a); none = log(-1 - a^2)", a=draws)
    assert "same" in words(plot(subject, kind))


@pytest.mark.parametrize("kind", OF_A_FIT)
def test_each_kind_draws_on_the_users_axes_and_leaves_the_rest_alone(height, kind):
    figure = Figure()
    ours, other = figure.subplots(2)
    options = (
        {"var_names": ["alpha", "beta"] if kind == "pairs" else "beta"} if "var_names" in KINDS[kind].options else {}
    )
    assert height.plot(kind, ax=ours, **options, **({"x": "weight"} if kind == "residuals" else {})) is figure
    assert ours.has_data() and not other.has_data() and other.spines["top"].get_visible()
    assert figure.axes == [ours, other] and not figure.get_suptitle()


def test_several_panels_take_as_many_axes(height):
    axes = Figure().subplots(3)
    height.plot("posterior", ax=axes)
    assert {panel.get_xlabel() for panel in axes} == {"alpha", "beta", "sigma"}
    with pytest.raises(ms.SpecError, match="has 3 panels, but `ax` has 1"):
        height.plot("posterior", ax=axes[0])


def test_a_prior_check_is_plotted_with_its_expect_lines_and_no_data():
    report = ms.check("y ~ Normal(a + b * x, 1); a, b ~ Normal(0, 1); expect -2 < y < 7", {"x": [1, 2, 3]}, seed=1)
    assert sorted(line.get_xdata()[0] for line in report.plot().axes[0].lines) == [-2, 7]
    assert len(report.plot("prior_lines").axes[0].lines) == 60


def test_the_graph_has_an_arrow_for_each_use_and_no_hidden_variable():
    spec = """y ~ Normal(a[g] + b[g] * x, 1); c(a, b)[g] ~ multi_normal(c(0, 0), Rho, s)
              Rho ~ LKJCorr(2); s ~ Exp(1)"""
    axes = ms.check(spec, {"x": [1, 2, 3], "g": [1, 1, 2]}, draws=20, seed=1).plot("graph").axes[0]
    heights = {text.get_text().split()[0]: text.get_position()[1] for text in axes.texts}
    assert heights == {"y": 0, "a": 1, "b": 1, "g": 1, "x": 1, "Rho": 2, "s": 2}
    assert len(axes.patches) == 8


def test_the_graph_gathers_many_like_nodes():
    terms, names = " + ".join(f"b{n} * x{n}" for n in range(100)), ", ".join(f"b{n}" for n in range(100))
    data = {f"x{n}": [n, 1] for n in range(100)}
    figure = plot(Subject(ms.Model(f"y ~ Normal({terms}, 1); {names} ~ Normal(0, 1)", data).ir, 1), "graph")
    assert words(figure).count("and 98 others") == 2


def test_calibration_shows_biased_ranks_outside_the_band(globe):
    even = (np.arange(200) + 0.5) / 200
    figure = plot(Subject(globe.model.ir, 1, ranks={"fair": even, "biased": even**2}))
    edge = drawn(figure, "99% band").get_paths()[0].vertices[:, 1].max()
    assert [drawn(figure, "200 runs", panel).get_ydata().max() > edge for panel in (0, 1)] == [False, True]


@pytest.mark.parametrize("kind", ["forest", "curve", "graph", "prior_predictive"])
def test_dollar_signs_and_other_scripts_are_drawn_as_text(odd_names, kind):
    assert r"\$" in words(odd_names.plot(kind))


def test_a_character_that_the_usual_font_lacks_comes_from_another():
    figure = ms.check("`ℊ𝒜` ~ Normal(0, 1)", seed=1).plot("prior_predictive")
    assert "ℊ𝒜" in words(figure)


@pytest.mark.slow
@pytest.mark.parametrize("kind", OF_A_FIT)
def test_a_large_fit_is_cut_down_and_says_so(many_groups, kind):
    figure = many_groups.plot(kind)
    assert figure.get_figheight() < 12
    assert len(figure.findobj()) < 3000
    is_whole = kind in ("graph", "survival", "autocorrelation")  # one curve for all the rows
    assert is_whole or any(note in words(figure) for note in ("of 500", "500 values", "of the 100,000 rows"))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("forrest", {}, 'Did you mean "forest"'),
        (3, {}, "no plot called 3"),
        ("calibration", {}, "ms.calibrate"),
        ("curve", {"x": "wieght"}, "Did you mean `weight`"),
        ("trace", {"x": "weight"}, "no option `x`"),
        ("trace", {"var_names": ["alpah"]}, "Did you mean `alpha`"),
        ("forest", {"ci_prob": 89}, "0.89"),
        ("ppc", {"ax": "left"}, "must be a Matplotlib"),
        ("ppc", {"outcome": "weight"}, "`height`"),
    ],
)
def test_a_mistaken_request_is_explained(height, kind, options, message):
    with pytest.raises(ms.SpecError, match=message):
        height.plot(kind, **options)


def test_a_plot_that_does_not_apply_says_why(globe, bad_prior):
    for subject, kind, why in (
        (globe, "curve", "predictors"),
        (globe, "pairs", "two or"),
        (bad_prior, "trace", "ms.fit"),
    ):
        with pytest.raises(ms.SpecError, match=why):
            subject.plot(kind)


def test_calibration_draws_ranks_that_are_all_low_or_all_central_as_they_are(globe):
    even = (np.arange(200) + 0.5) / 200
    ranks = {"low": even / 5, "central": 0.4 + even / 5, "none": 0 * even}
    figure = plot(Subject(globe.model.ir, 1, ranks=ranks))
    for panel, peak in enumerate([0.8, 0.4, 1]):
        assert drawn(figure, "200 runs", panel).get_ydata().max() == pytest.approx(peak, abs=0.02)
