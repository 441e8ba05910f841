"""Every kind of model on new rows. The posteriors here are set by hand, so that the answers are exact."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec as ms
from modelspec import predict as prediction
from modelspec.frontend import analyse_query
from modelspec.inference.log_likelihood import pointwise
from modelspec.inference.methods import NUTS
from modelspec.inference.posterior import Posterior
from modelspec.simulate import draw_prior
from modelspec.tables import as_table
from tests.models import model_of

DRAWS = 4000
NAN = np.nan


def posterior_of(text, data, **fix):
    """The parameters in `fix` have those values in every draw, and the others follow their priors."""
    model = model_of(text, data)
    drawn = draw_prior(model, DRAWS, np.random.default_rng(0), fix)
    values = {one.name: np.array(drawn[one.name]).reshape(4, -1, *model.shape(one.dims)) for one in model.parameters}
    return Posterior(model, NUTS, values, 1)


def predict(posterior, data=None, **options):
    return prediction.predict(posterior, None if data is None else as_table(data), **options)


def draws(posterior, name, data=None, **options):
    values = predict(posterior, data, **options).draws[name].values
    return values.reshape(DRAWS, *values.shape[2:])


def means(posterior, data=None, name="y", **options):
    return predict(posterior, data, **options).summary()[f"{name}_mean"].tolist()


BY_LABEL = "y ~ Normal(a[g], 1); a[g] ~ Normal(0, 1)"


def test_a_number_that_could_be_either_of_two_labels_is_refused():
    posterior = posterior_of(BY_LABEL, {"y": [0, 0, 0], "g": ["007", "7", "8"]}, a=[1, 2, 3])
    assert means(posterior, {"g": ["7", "007"]}) == pytest.approx([2, 1])
    assert means(posterior, {"g": [8]}) == pytest.approx([3])
    with pytest.raises(ms.DataError, match="'007' or '7'"):
        predict(posterior, {"g": [7]})


def test_a_file_of_only_true_and_false_meets_the_fitted_labels(tmp_path):
    posterior = posterior_of(BY_LABEL, {"y": [0, 0, 0], "g": ["False", "True", "Unknown"]}, a=[1, 2, 3])
    (tmp_path / "new.csv").write_text("g\nTrue\nFalse\n")
    assert means(posterior, tmp_path / "new.csv") == pytest.approx([2, 1])


def test_dates_that_only_index_are_labels_through_saving_and_prediction(tmp_path):
    days = pd.to_datetime(["2024-03-01", "2023-12-31", "2024-03-01 08:30"], format="ISO8601")
    fit = ms.fit("y ~ Normal(a[g], 1); a[g] ~ Normal(0, 1)", {"y": [2, 4, 6], "g": days}, seed=1, checks=False)
    assert fit.summary()["mean"].to_dict() == {"a[2023-12-31]": 2, "a[2024-03-01]": 1, "a[2024-03-01T08:30]": 3}
    assert fit.estimate('a["2023-12-31"]').mean == 2
    fit.save(tmp_path / "fit.nc")
    (tmp_path / "new.csv").write_text("g\n31/12/2023\n")
    for new in (tmp_path / "new.csv", {"g": days[1:2]}):
        assert ms.load(tmp_path / "fit.nc").predict(new).summary()["y_mean"].item() == pytest.approx(2, abs=0.05)
    with pytest.raises(ms.DataError, match="`g` is 2024-01-02"):
        fit.predict({"g": ["2024-01-02"]})


def test_dates_that_are_also_a_predictor_stay_numbers():
    data = {"y": [0, 0], "g": ["1970-01-03", "1970-01-05"]}
    posterior = posterior_of("y ~ Normal(a[g] + b * g, 1); a[g] ~ Normal(0, 1); b ~ Normal(0, 1)", data, a=[1, 2], b=10)
    assert means(posterior, {"g": ["1970-01-05"]}) == pytest.approx([42])


RICH = """
y ~ Normal(mu, s)
mu = a[g] + b * standardize(x) + d * (sex == "F") + spline(x, 5) @ w + e[h] * max(x) + u * height[site]
a[g] ~ Normal(0, 1); e[h] ~ Normal(0, 1); b, d, w, u ~ Normal(0, 1); s ~ Exp(1)
"""


@pytest.fixture(scope="module")
def rich():
    rng = np.random.default_rng(1)
    rows = {"x": rng.normal(size=30), "g": rng.choice(list("pqr"), 30), "sex": rng.choice(["F", "M"], 30)}
    rows = pd.DataFrame(rows | {"h": rng.choice([0, 3, 7], 30), "site": rng.choice([1, 2], 30)})
    return posterior_of(RICH, {**rows, "y": rng.normal(size=30), "height": [10, 20]}), rows


def test_training_rows_in_any_order_or_alone_give_the_fitted_values(rich):
    posterior, rows = rich
    fitted, order = draws(posterior, "mu"), np.random.default_rng(2).permutation(30)
    for index in (order, *order[:6, None]):
        assert np.allclose(draws(posterior, "mu", rows.iloc[index]), fitted[:, index])


def test_the_summary_agrees_with_the_draws_across_blocks(rich):
    posterior, rows = rich
    result = predict(posterior, pd.concat([rows] * 10), seed=5)
    table, y, mu = result.summary(0.9), *(result.draws[name].values.reshape(DRAWS, 300) for name in ("y", "mu"))
    assert np.allclose(table[["y_eti90_lb", "y_eti90_ub"]].T, np.quantile(y, [0.05, 0.95], axis=0))
    assert np.allclose(table[["y_mean_eti90_lb", "y_mean_eti90_ub"]].T, np.quantile(mu, [0.05, 0.95], axis=0))
    assert np.allclose(table["y_mean"], mu.mean(axis=0)) and np.allclose(table["y_sd"], y.std(axis=0, ddof=1))
    assert np.allclose(mu[:, :30], mu[:, -30:]) and len(np.unique(y - mu)) == y.size


def test_the_summary_never_holds_all_the_draws():
    posterior = posterior_of("y ~ Normal(a * x, 1); a ~ Normal(0, 1)", {"x": [1], "y": [1]})
    result = predict(posterior, {"x": np.arange(5000)})
    tracemalloc.start()
    assert len(result.summary()) == 5000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * DRAWS * 8 / 2


def test_without_a_seed_a_call_repeats_and_other_data_get_other_noise():
    posterior = posterior_of("y ~ Normal(a * x, 1); a ~ Normal(0, 1)", {"x": [1], "y": [1]}, a=0)
    first, again, other = (draws(posterior, "y", {"x": [x]})[:, 0] for x in (1, 1, 2))
    assert np.array_equal(first, again) and abs(np.corrcoef(first, other)[0, 1]) < 0.07


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"x": None}, "no column `x`"),
        ({"x": [1, NAN]}, "`x` is missing in row 2"),
        ({"g": ["p", None]}, "`g` is missing in row 2"),
        ({"x": ["1", "tall"]}, "(?s)`x`.*tall.*row 2"),
        ({"x": ["short", "tall"]}, "`x` is 'short' in row 1"),
        ({"g": ["p", "z"]}, "`g` is z in row 2"),
        ({"g": [1, 2]}, "`g` is 1 in row 1"),
        ({"sex": ["M", "f"]}, "`sex` is f in row 2.*F and M"),
        ({"site": [1, 3]}, "`site` is 3 in row 2"),
        ({"x": [1, 2, 3]}, "differ in length"),
        ({"x": [[1, 2], [3, 4]]}, "`x` has size 2 x 2"),
        ({"height": [10, 99]}, "`height` differs from the fitted"),
    ],
)
def test_mistakes_in_new_data(rich, change, words):
    data = {"x": [0, 1], "g": ["p", "q"], "sex": ["F", "M"], "h": [0, 3], "site": [1, 2]} | change
    with pytest.raises(ms.DataError, match=words):
        predict(rich[0], {name: value for name, value in data.items() if value is not None})


def test_a_label_that_is_only_compared_is_never_a_new_group(rich):
    with pytest.raises(ms.DataError, match="`sex` is X"):
        predict(rich[0], {"x": 0, "g": "new", "sex": "X", "h": 0, "site": 1}, new_groups=True)


def test_new_labels_in_two_columns_are_not_taken_for_equal():
    text = "y ~ Normal(a[u] + a[v] + b * (u == v), 1); a[u] ~ Normal(0, 1); b ~ Normal(0, 1)"
    posterior = posterior_of(text, {"u": ["p", "q"], "v": ["q", "p"], "y": [0, 0]})
    with pytest.raises(ms.DataError, match="`u` is z in row 1"):
        predict(posterior, {"u": ["z"], "v": ["w"]}, new_groups=True)


def test_a_residual_is_not_predicted():
    posterior = posterior_of("y ~ Normal(mu, 1); mu = b * x; gq> left = y - mu; b ~ Normal(0, 1)", GROUPS)
    assert set(predict(posterior, {"x": [1], "y": [2]}).draws) == {"y", "mu"}


def test_impossible_values_in_new_data():
    posterior = posterior_of("y ~ Binomial(n, p); p = a * log(x); a ~ Uniform(0, 1)", {"n": [5], "x": [2], "y": [1]})
    with pytest.raises(ms.DataError, match=r"`n`, is 2\.5 in row 2"):
        predict(posterior, {"n": [2, 2.5], "x": 2})
    with pytest.raises(ms.DataError, match="`x` is -inf in row 1"):
        predict(posterior, {"n": [2], "x": [0]})
    with pytest.warns(UserWarning, match="`y` has no figures in row 2"):
        assert np.isnan(means(posterior, {"n": 2, "x": [2, 9]})).tolist() == [False, True]


def test_a_single_value_can_become_a_column():
    posterior = posterior_of(
        "y ~ Binomial(n, p); logit(p) = a * x; a ~ Normal(0, 1)", {"n": 10, "x": [1, 2], "y": [1, 2]}, a=0
    )
    assert means(posterior, {"x": [1, 2, 3]}) == [5, 5, 5]
    assert means(posterior, {"x": [1, 2, 3], "n": [2, 4, 8]}) == [1, 2, 4]


def test_a_file_with_other_letter_case_and_numeric_labels(tmp_path):
    posterior = posterior_of(
        "y ~ Normal(a[plot], 1); a[plot] ~ Normal(0, 1)",
        {"plot": pd.Categorical(["1", "2", "2b"]), "y": [0] * 3},
        a=[1, 2, 3],
    )
    (path := tmp_path / "new.csv").write_text("Plot,junk\n2,?\n1,\n")
    assert means(posterior, path) == [2, 1]


GROUPS = {"g": ["a", "b", "c"], "x": [0, 1, 2], "y": [0, 0, 0]}
SLOPES = "y ~ Normal(a + b * x, 1); a = v[g, 1]; b = v[g, 2]; vector[2]: t ~ Exp(1)\n"


@pytest.mark.parametrize(
    ("hierarchy", "fix"),
    [
        ("vector[2]: v[g] ~ MvNormal(0, R, t); R ~ LKJCorr(2)", {"R": [[1, 0.8], [0.8, 1]]}),
        (
            "matrix[g, 2]: v <- compose_noncentered(t, L, z); matrix[2, g]: z ~ Normal(0, 1)\n"
            "cholesky_factor_corr[2]: L ~ lkj_corr_cholesky(2)",
            {"L": [[1, 0], [0.8, 0.6]]},
        ),
    ],
)
def test_new_groups_keep_their_correlation(hierarchy, fix):
    posterior = posterior_of(SLOPES + hierarchy, GROUPS, t=[1, 2], **fix)
    a, b = (draws(posterior, name, {"g": ["new", "b"], "x": 0}, new_groups=True) for name in "ab")
    assert np.cov(a[:, 0], b[:, 0]) == pytest.approx(np.array([[1, 1.6], [1.6, 4]]), rel=0.1)
    assert np.allclose(a[:, 1], draws(posterior, "a")[:, 1])


NESTED = "y ~ Normal(mu, 1); mu = a[plot]; a[plot] ~ Normal(b[site] + 2 * height, 0.001); b[site] ~ Normal(100, 1)"
PLOTS = {"plot": [1, 1, 2, 3], "site": ["n", "n", "n", "s"], "height": [1, 1, 2, 3], "y": [0] * 4}


def test_new_groups_within_known_and_new_groups():
    posterior = posterior_of(NESTED, PLOTS, b={"n": 10, "s": 20})
    new = {"plot": [7, 8, 9, 2], "site": ["s", "east", "east", None], "height": [5, 0, 1, NAN]}
    mu = draws(posterior, "mu", new, new_groups=True)
    assert mu.mean(axis=0) == pytest.approx([30, 100, 102, 14], abs=0.1)
    assert mu[:, 1].std() == pytest.approx(1, abs=0.05) and np.allclose(mu[:, 2] - mu[:, 1], 2, atol=0.01)
    assert means(posterior, {"plot": [3]}) == pytest.approx([26], abs=0.01)


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ({"plot": [7], "site": ["n"]}, "no column `height`.*new group"),
        ({"plot": [7], "site": ["n"], "height": [NAN]}, "`height` is missing in row 1"),
    ],
)
def test_a_new_group_needs_its_columns(new, words):
    with pytest.raises(ms.DataError, match=words):
        predict(posterior_of(NESTED, PLOTS), new, new_groups=True)


def test_a_known_group_has_its_own_column_unless_another_value_is_given():
    text = "y ~ Normal(a[plot], 1); a[plot] = k * height + z; z[plot] ~ Normal(0, 1); k ~ Normal(0, 1)"
    posterior = posterior_of(text, PLOTS, k=2, z=0)
    assert means(posterior, {"plot": [3, 1]}) == [6, 2]
    assert means(posterior, {"plot": [3], "height": [9]}) == [18]


def test_new_labels_on_one_of_two_indexes():
    posterior = posterior_of(
        "y ~ Normal(a[site, plot], 1); a[site, plot] ~ Normal(50, 0.001)", PLOTS, a=[[1, 2, 3], [4, 5, 6]]
    )
    found = means(posterior, {"site": ["s", "east", "n"], "plot": [2, 2, 9]}, new_groups=True)
    assert found == pytest.approx([5, 50, 50], abs=0.01)


def test_new_groups_are_restricted_and_ordered():
    spreads = posterior_of("y ~ Normal(0, sd); sd = s[g]; s[g] ~ Normal(m, 1); m ~ Normal(0, 1)", GROUPS, m=0)
    assert stats.kstest(draws(spreads, "sd", {"g": "new"}, new_groups=True)[:, 0], stats.halfnorm.cdf).pvalue > 1e-3
    text = "y ~ OrderedLogistic(0, k[g]); vector[2]: k[g] ~ Normal(c(0.5, -0.5), 1); gap = k[g, 2] - k[g, 1]"
    gap = draws(posterior_of(text, GROUPS | {"y": [1, 2, 3]}), "gap", {"g": "new"}, new_groups=True)[:, 0]
    assert stats.kstest(gap, stats.truncnorm(0.5**0.5, np.inf, -1, 2**0.5).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("text", "fix", "words"),
    [
        ("y ~ Normal(u[g], 1); u = a - mean(a); a[g] ~ Normal(0, 1)", {}, "ties the labels"),
        ("y ~ Normal(a[g], 1); a[g] ~ MvNormal(0, cov_GPL2(D, 1, 1, 0.1))", {}, "ties the labels"),
        ("y ~ Normal(a[g], 1); a[g] ~ Normal(c(1, 2, 3), 1)", {}, "none for a new one"),
        ("y ~ Normal(a[g], 1); a[g] ~ Flat()", {"a": 0}, "improper"),
    ],
)
def test_new_groups_that_the_model_says_nothing_about(text, fix, words):
    posterior = posterior_of(
        text, GROUPS | {"g": ["a", "b", "c", "c"], "y": [0] * 4, "x": [0] * 4, "D": 1 - np.eye(3)}, **fix
    )
    assert len(means(posterior, {"g": ["b"]})) == 1
    with pytest.raises(ms.ModelspecError, match=words):
        predict(posterior, {"g": ["new"]}, new_groups=True)


@pytest.mark.parametrize(
    "text",
    [
        "y ~ Normal(f + x, 1); vector[3]: f ~ MvNormal(0, cov_GPL2(D, 1, 1, 0.1))",
        "y ~ Normal(b * cumsum(x), 1); b ~ Normal(0, 1)",
        "y ~ Normal(m - mean(m), 1); m = b * x; b ~ Normal(0, 1)",
    ],
)
def test_rows_that_are_tied_together(text):
    posterior = posterior_of(text, GROUPS | {"D": 1 - np.eye(3)})
    assert means(posterior, {"x": [0, 1, 2]}) == means(posterior)
    with pytest.raises(ms.DataError, match="ties the rows"):
        predict(posterior, {"x": [2, 1, 0]})


def test_a_gaussian_process_predicts_its_missing_rows_given_the_others():
    distances, y = abs(np.arange(4.0) - np.arange(4.0)[:, None]), np.array([1, NAN, 2, 0.5])
    posterior = posterior_of(
        "y ~ MvNormal(m, cov_GPL2(D, 1, 0.3, 0.1)); m ~ Normal(0, 1)", {"y": y, "D": distances}, m=0
    )
    covariance, seen = np.exp(-0.3 * distances**2) + 0.1 * np.eye(4), [0, 2, 3]
    slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen, 1])
    row = predict(posterior).summary().iloc[1]
    assert row["y_mean"] == pytest.approx(slopes @ y[seen])
    assert row["y_sd"] ** 2 == pytest.approx(1.1 - slopes @ covariance[seen, 1], rel=0.08)


CHAIN = "M ~ Normal(a * A, 1); D ~ Normal(b * M + A, 1); a, b ~ Normal(0, 1)"
MARRIAGES = {"A": [0, 1], "M": [1, 2], "D": [0, 0]}


def test_a_chain_is_held_where_given_and_simulated_where_not():
    posterior = posterior_of(CHAIN, MARRIAGES, a=2, b=3)
    total = draws(posterior, "D", {"A": [1]})
    assert (total.mean(), total.std()) == pytest.approx((7, 10**0.5), abs=0.2)
    held = predict(posterior, {"A": [1, 1], "M": [10, NAN], "D": [5, 5]})
    assert held.draws["D"].mean(["chain", "draw"]).values == pytest.approx([31, 7], abs=0.2)
    assert held.draws["D"].std(["chain", "draw"]).values == pytest.approx([1, 10**0.5], rel=0.05)
    assert (held.draws["M"][..., 0] == 10).all() and "`M` is held" in repr(held)
    assert means(posterior, name="D") == [3, 7]


def test_an_intervention_needs_no_columns_upstream():
    posterior = posterior_of(CHAIN.replace(" + A", ""), MARRIAGES, a=2, b=3)
    assert means(posterior, {"M": [1, 2]}, "D") == [3, 6]
    with pytest.raises(ms.DataError, match="no column `A`"):
        predict(posterior, {"Z": [1]})


def test_outcomes_on_different_columns_and_rows():
    text = "y ~ Normal(a * x, 1); z ~ Normal(a * w, 1); a ~ Normal(0, 1)"
    posterior = posterior_of(text, {"x": [1, 2, 3], "y": [0] * 3, "w": [1, 2], "z": [0] * 2}, a=2)
    only_z = predict(posterior, {"w": [5]})
    assert list(only_z.draws) == ["z"] and "`y` is left out" in repr(only_z)
    both = predict(posterior, {"w": [5], "x": [1, 2]})
    assert both.draws["y"].shape[2] == 2 and both.summary()["z_mean"][0] == 10


def test_a_parameter_for_each_row_is_drawn_afresh():
    posterior = posterior_of(
        "y ~ Normal(true, se); vector[2]: true ~ Normal(b * x, 2); b ~ Normal(0, 1)",
        {"x": [0, 1], "se": [1, 1], "y": [0, 0]},
        b=1,
        true=[50, 60],
    )
    assert means(posterior) == [50, 60]
    y = draws(posterior, "y", {"x": [5, 5], "se": 1})
    assert y.mean() == pytest.approx(5, abs=0.1) and np.cov(y.T) == pytest.approx(5 * np.eye(2), abs=0.4)


def test_a_measured_predictor_is_conditioned_on():
    text = "y ~ Normal(mu, 1); mu = b * true; seen ~ {}(true, se); vector[2]: true ~ Normal(0, 2); b ~ Normal(0, 1)"
    data, new = {"seen": [0, 1], "se": [1, 1], "y": [0, 0]}, {"seen": [5, NAN], "se": 1}
    mu = draws(posterior_of(text.format("Normal"), data, b=1), "mu", new)
    assert mu.mean(axis=0) == pytest.approx([4, 0], abs=0.12) and mu.var(axis=0) == pytest.approx([0.8, 4], rel=0.08)
    with pytest.raises(ms.DataError, match="only where both lines are Normal"):
        predict(posterior_of(text.format("Laplace"), data), new)


def test_gaps_on_a_joint_line_are_drawn_given_the_rest_of_the_row():
    text = "y ~ Normal(mu, 1); mu = u + v; c(u, v) ~ MvNormal(0, R, s); R ~ LKJCorr(2); s ~ Exp(1)"
    posterior = posterior_of(text, {"u": [0, NAN, 1], "v": [NAN, 1, 1], "y": [0] * 3}, R=[[1, 0.8], [0.8, 1]], s=1)
    mu = draws(posterior, "mu", {"u": [2, NAN, NAN, 1], "v": [NAN, -1, NAN, 1]})
    assert mu.mean(axis=0) == pytest.approx([3.6, -1.8, 0, 2], abs=0.1)
    assert mu.var(axis=0) == pytest.approx([0.36, 0.36, 3.6, 0], rel=0.08)


@pytest.mark.parametrize(
    ("line", "mean"),
    [
        ("log(y) ~ Normal(a, 0.5)", np.exp(1.125)),
        ("log10(y) ~ Normal(a, 0.2)", stats.lognorm(0.2 * np.log(10), scale=10).mean()),
        ("sqrt(y) ~ Normal(a, 0.1)", 1.01),
        ("logit(y) ~ Normal(a, 1)", stats.norm(1).expect(lambda x: 1 / (1 + np.exp(-x)), lb=-30, ub=30)),
        ("y ~ Normal(a, 2) T[0,]", 2.01832),
        ("y ~ Censored(Exponential(a / 4), right = done == 0)", 4),
        ("y ~ Mixture(0.5, Normal(a, 1), Gamma(6, 2))", 2),
    ],
)
def test_the_mean_is_on_the_outcomes_own_scale(line, mean):
    posterior = posterior_of(f"{line}; a ~ Exp(1)", {"y": [0.5, 0.2], "done": [0, 1]}, a=1)
    result = predict(posterior, {"id": [1, 2, 3]})
    assert result.summary()["y_mean"].tolist() == pytest.approx([mean] * 3, rel=1e-4)
    assert result.draws["y"].mean() == pytest.approx(mean, rel=0.04)


def test_categories_come_back_as_labels_with_their_chances():
    grade = pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], ordered=True)
    posterior = posterior_of("y ~ OrderedLogistic(x, k); k ~ Normal(0, 1)", {"y": grade, "x": [0, 0, 0]}, k=[-1, 1])
    result = predict(posterior, {"x": [0, 30]})
    row = result.summary().iloc[0]
    assert [row[f"P(y={label})_mean"] for label in grade] == pytest.approx([0.2689, 0.4621, 0.2689], abs=1e-4)
    assert (row["y_eti89_lb"], row["y_eti89_ub"]) == ("low", "high")
    assert (result.draws["y"][..., 1] == "high").all()


def test_conditional_lines_need_values_only_in_their_rows():
    text = 'y | kind == "a" ~ Normal(b * x, 1); y | kind == "b" ~ Normal(-b, 1); b ~ Normal(0, 1)'
    posterior = posterior_of(text, {"kind": ["a", "b"], "x": [1, 1], "y": [0, 0]}, b=2)
    assert means(posterior, {"kind": ["b", "a"], "x": [NAN, 3]}) == [-2, 6]
    assert means(posterior, {"kind": ["b"], "x": [1]}) == [-2]


def test_joint_and_matrix_outcomes():
    text = "c(u, v) ~ MvNormal(c(b * x, -x), R, s); R ~ LKJCorr(2); s ~ Exp(1); b ~ Normal(0, 1)"
    table = predict(posterior_of(text, {"u": [0, 0, 1], "v": [0, 0, 1], "x": [1, 2, 3]}, b=2), {"x": [3]}).summary()
    assert (table["u_mean"][0], table["v_mean"][0]) == (6, -3)
    counts = posterior_of(
        "y ~ Multinomial(n, p); p ~ Dirichlet(c(1, 1, 1))", {"y": [[1, 1, 0]] * 2, "n": [2, 2]}, p=[0.5, 0.3, 0.2]
    )
    assert means(counts, {"n": [10]}, "y[2]") == pytest.approx([3])


def test_a_custom_outcome_gives_its_definitions():
    posterior = posterior_of("y ~ custom(normal_lpdf(y | mu, 1)); mu = b * x; b ~ Normal(0, 1)", GROUPS, b=2)
    assert means(posterior, {"x": [4]}, "mu") == [8] and "not predicted" in repr(predict(posterior))


def to_be_scored(posterior, table):
    columns = [column for outcome in posterior.model.outcomes for column in outcome.columns]
    predictive = prediction.draws_on_rows(posterior, columns, table, scored=True)
    return predictive.model, predictive.parameters()


def test_held_out_rows_are_scored_in_the_fitted_coding():
    text = 'won = (said == "yes"); won ~ Bernoulli(p[g]); p[g] ~ Beta(1, 1)'
    posterior = posterior_of(text, {"said": ["no", "yes"], "g": ["a", "b"]}, p=[0.1, 0.7])
    model, values = to_be_scored(posterior, as_table({"said": ["yes"], "g": ["b"]}))
    assert pointwise(model, values, "won") == pytest.approx(np.log(0.7))
    with pytest.raises(ms.DataError, match="no column `said`"):
        to_be_scored(posterior, as_table({"g": ["b"]}))


def test_held_out_rows_with_gaps_and_impossible_outcomes():
    posterior = posterior_of("y ~ Poisson(exp(x)); x ~ Normal(m, 1); m ~ Normal(0, 1)", {"x": [0, 1], "y": [1, 2]}, m=0)
    model, values = to_be_scored(posterior, as_table({"x": [0, NAN], "y": [0, 0]}))
    expected = [np.exp(-1), stats.norm.expect(lambda x: np.exp(-np.exp(x)), lb=-9, ub=9)]
    assert np.exp(pointwise(model, values, "y")).mean(axis=0) == pytest.approx(expected, abs=0.02)
    with pytest.raises(ms.DataError, match=r"`y` is 0\.5 in row 1"):
        to_be_scored(posterior, as_table({"x": [0], "y": [0.5]}))


def test_a_query_over_the_new_rows():
    posterior = posterior_of("y ~ Normal(mu, 1); mu = b * x; b ~ Normal(0, 1)", GROUPS, b=2)
    query = analyse_query(posterior.model, "mean(mu) + mean(x)")
    asked = Posterior(query.model, NUTS, posterior.values, 1)
    assert prediction.draws_on_rows(asked, [query.name], as_table({"x": [10, 20]})).get([query.name])[
        query.name
    ] == pytest.approx(31)


def test_two_columns_of_dates_share_a_vector_though_one_is_also_a_number():
    data = {"y": [0, 0], "g": ["1970-01-03", "1970-01-05"], "h": ["1970-01-05", "1970-01-03"]}
    text = "y ~ Normal(a[g] - a[h] + b * h, 1); a[g] ~ Normal(0, 1); b ~ Normal(0, 1)"
    assert means(posterior_of(text, data, a=[1, 2], b=10)) == pytest.approx([39, 21])
