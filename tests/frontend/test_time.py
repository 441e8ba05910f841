"""Lags, starts, gaps and latent series: their densities against sums written by hand, and their mistakes."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import lognorm, multivariate_normal, norm

import modelspec as ms
from modelspec.ir.facts.outcome_rows import observed_rows
from modelspec.ir.facts.series import latent_series
from modelspec.messages import ModelspecError
from tests.models import model_of
from tests.rewrites.cases import Reference

Y = np.array([0.3, -0.4, 1.1, 0.9, -0.2, 0.5, 0.1, -1.0])
X = np.array([1.0, 0.2, -0.7, 0.4, 2.0, -1.1, 0.6, 0.3])
YEAR = np.arange(2001, 2009)
SHUFFLED = np.array([5, 2, 7, 0, 3, 6, 1, 4])
RHO = "\nrho ~ Normal(0, 1)"
AR = "y ~ Normal(rho * y[year - 1], 1)" + RHO
LEVEL = "y ~ Normal(level[year], 1)\nlevel[year] ~ Normal(level[year - 1], 2)\nlevel[first] ~ Normal(1, 3)"


def density(text, data, **values):
    return Reference(model_of(text, data))({name: np.asarray(value, float)[None] for name, value in values.items()})


def normal(values, means=0.0, sd=1.0):
    return norm.logpdf(values, means, sd).sum()


def notes(model):
    return {note.code: note.message for note in model.notes}


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("y[t] ~ Normal(rho * y[t-1], 1)" + RHO, {"y": Y}),
        ("y[i] ~ Normal(mu[i], 1)\nmu[i] = rho * y[i-1]" + RHO, {"y": Y}),
        (AR, {"y": Y[SHUFFLED], "year": YEAR[SHUFFLED]}),
        (AR, {"y": Y, "year": pd.date_range("2020-01-31", periods=8, freq="ME")}),
        ("alist(y ~ dnorm(mu, 1), mu <- rho * y[year - 1], rho ~ dnorm(0, 1))", {"y": Y, "year": YEAR}),
        (r"y_t \sim N(\mu_t, 1) \\ \mu_t = \rho y_{t-1} \\ \rho \sim N(0, 1)", {"y": Y}),
    ],
)
def test_a_lag_is_the_earlier_row_in_every_spelling(text, data):
    assert density(text, data, rho=0.6) == pytest.approx(normal(Y[1:], 0.6 * Y[:-1]) + normal(0.6))


def test_lags_of_definitions_add_up_and_the_rows_are_counted():
    text = "y ~ Normal(rho * change[t - 1], 1)\nchange = y - rho * y[t - 1]" + RHO
    change = Y[1:] - 0.6 * Y[:-1]
    assert density(text, {"y": Y}, rho=0.6) == pytest.approx(normal(Y[2:], 0.6 * change[:-1]) + normal(0.6))
    assert "2 rows" in notes(model_of(text, y=Y))["conditioned"]


def test_a_window_is_summed_in_each_row():
    text = "y ~ Normal(sum(w * x[t-2 : t]) + mean(y[t-2 : t-1]), 1)\nw ~ Normal(0, 1)"
    w = np.array([0.1, 0.5, -0.3])
    means = [X[t - 2 : t + 1] @ w + Y[t - 2 : t].mean() for t in range(2, 8)]
    assert density(text, {"y": Y, "x": X}, w=w) == pytest.approx(normal(Y[2:], means) + normal(w))


def test_a_panel_looks_back_within_each_unit():
    data = {"y": Y, "id": list("abababab")}
    expected = normal(Y[2:], 0.6 * Y[:-2]) + normal(0.6)
    assert density("y ~ Normal(rho * y[id, t - 1], 1)" + RHO, data, rho=0.6) == pytest.approx(expected)


def test_starts_take_the_place_of_the_general_line():
    text = "y[t] ~ Normal(mu[t], 1)\ny[1] ~ Normal(0, 5)\nmu[t] = rho * y[t - 2]\nmu[first + 1] = y[first]" + RHO
    expected = normal(Y[0], 0, 5) + normal(Y[1], Y[0]) + normal(Y[2:], 0.6 * Y[:-2]) + normal(0.6)
    assert density(text, {"y": Y}, rho=0.6) == pytest.approx(expected)


def test_a_missing_value_and_an_absent_row_are_imputed():
    kept = np.arange(8) != 4
    data = {"y": np.where(np.arange(8) == 2, np.nan, Y)[kept], "year": YEAR[kept]}
    assert density(AR, data, rho=0.6, y_impute=Y[[2, 4]]) == pytest.approx(normal(Y[1:], 0.6 * Y[:-1]) + normal(0.6))


def test_a_missing_first_value_moves_the_start():
    model = model_of(AR, y=[np.nan, *Y[1:]], year=YEAR)
    assert observed_rows(model, model.outcomes[0]).tolist() == [False, False, *[True] * 6]


def test_a_gap_with_no_past_bears_on_nothing_while_others_are_imputed():
    y = np.where(np.isin(np.arange(8), [0, 4]), np.nan, Y)
    idle = normal(7, np.nanmean(y), np.nanstd(y))
    expected = normal(Y[2:], 0.6 * Y[1:-1]) + normal(0.6) + idle
    assert density(AR, {"y": y, "year": YEAR}, rho=0.6, y_impute=[7, Y[4]]) == pytest.approx(expected)


@pytest.mark.parametrize("start", ["", "; e[first] ~ Normal(0, 2)"])
def test_a_line_on_a_definition_leaves_out_the_rows_with_no_past(start):
    errors = Y - 0.6 * X
    expected = normal(errors[1:], 0.5 * errors[:-1]) + normal(0.6) + (normal(errors[0], 0, 2) if start else 0)
    text = "e = y - rho * x; e[t] ~ Normal(0.5 * e[t - 1], 1)" + start + RHO
    assert density(text, {"y": Y, "x": X}, rho=0.6) == pytest.approx(expected)


def test_dropna_leaves_out_the_rows_that_read_a_gap_and_keeps_them_as_a_past():
    model = model_of("y ~ Normal(rho * x[t - 1] + y[t - 1], 1)" + RHO, y=Y[:5], x=[1, 2, np.nan, 4, 5], dropna=True)
    assert observed_rows(model, model.outcomes[0]).tolist() == [False, True, True, False, True]


def test_a_latent_series_has_every_step():
    level, years = X[:5], np.array([2004, 2001, 2005, 2004])
    expected = normal(Y[:4], level[years - 2001]) + normal(level[0], 1, 3) + normal(np.diff(level), 0, 2)
    assert density(LEVEL, {"y": Y[:4], "year": years}, level=level) == pytest.approx(expected)


def test_series_of_a_panel_read_each_other_and_the_data():
    text = """
        y ~ Normal(a[id, year], 1)
        a[id, year] ~ Normal(mean_a[id, year], 1)
        mean_a[id, year] = a[id, year - 1] + b[year - 1] * x[id, year - 1]
        a[id, first] ~ Normal(0, 3)
        b[year] ~ LogNormal(log(b[year - 1]), 1)
        b[2001] ~ LogNormal(0, 1)"""
    data = {"y": Y, "x": X, "id": list("aaaabbbb"), "year": [*YEAR[:4]] * 2}
    a, b, x = Y[::-1].reshape(2, 4), np.exp(X[:4]), X.reshape(2, 4)
    expected = normal(Y, a.ravel()) + normal(a[:, 0], 0, 3) + normal(a[:, 1:], a[:, :-1] + b[:-1] * x[:, :-1])
    expected += lognorm.logpdf(b, 1, scale=[1, *b[:-1]]).sum()
    assert density(text, data, a=a, b=b) == pytest.approx(expected)


def test_a_series_of_vectors():
    text = """
        y ~ Normal(z[t, 1], 1)
        vector[2]: z[t] ~ MvNormal(c(z[t - 1, 1] + z[t - 1, 2], z[t - 1, 2]), S)
        z[first] ~ Normal(0, 1)"""
    z, covariance = np.column_stack([X, Y]), np.array([[1, 0.3], [0.3, 2]])
    steps = z[1:] - z[:-1] @ np.array([[1, 0], [1, 1]])
    expected = normal(Y, X) + normal(z[0]) + multivariate_normal(cov=covariance).logpdf(steps).sum()
    assert density(text, {"y": Y, "S": covariance}, z=z) == pytest.approx(expected)


def test_a_seasonal_series_starts_on_a_range():
    text = "y ~ Normal(s[t], 1)\ns[t] ~ Normal(-sum(s[t-3 : t-1]), 1)\ns[first : first + 2] ~ Normal(0, 1)"
    (series,) = latent_series(model_of(text, y=Y))
    assert [line.cells[0].tolist() for line in series.lines] == [[3, 4, 5, 6, 7], [0, 1, 2]]


@pytest.mark.parametrize(
    ("dates", "labels"),
    [
        (pd.to_datetime(["2024-01-01", "2024-01-08", "2024-01-22"]), ["2024-01-15", "2024-01-22"]),
        (pd.to_datetime(["2023-11-30", "2023-12-31", "2024-02-29"]), ["2024-01-31", "2024-02-29"]),
        (["2023Q3", "2023Q4", "2024Q2"], ["2024Q1", "2024Q2"]),
        (["2023-11", "2023-12", "2024-02"], ["2024-01", "2024-02"]),
    ],
)
def test_dates_label_the_steps(dates, labels):
    assert model_of(LEVEL, y=Y[:3], year=dates).axes["year"].labels[2:].tolist() == labels


@pytest.mark.parametrize("text", [AR, LEVEL])
def test_a_spec_with_a_clock_waits_for_its_data(text):
    assert ms.Model(ms.Model(text), {"y": Y, "year": YEAR}).ir.clock.name == "year"


def test_an_index_into_a_vector_stays_a_position():
    text = "y ~ Normal(v[k - 1] + w[k - 1], 1)\nvector[2]: v ~ Normal(0, 1)\nw = c(0, v[1] * mean(y))"
    assert model_of(text, y=Y, k=[2, 3] * 4).clock is None


@pytest.mark.parametrize(
    ("text", "data", "code", "words"),
    [
        (AR, {"year": [1, 2, 3, 4] * 2, "firm": list("aaaabbbb")}, "repeated-time", "`y[firm, year - 1]`"),
        (AR, {"year": YEAR / 2}, "bad-clock", "1000.5 in row 1"),
        (AR, {"year": pd.to_datetime([0, 7, 14, 21, 30, 37, 44, 51], unit="D")}, "irregular-dates", "1970-01-31"),
        (LEVEL.rpartition("\n")[0], {}, "missing-start", "`level[first] ~"),
        (LEVEL.replace("- 1]", "- 2]"), {}, "missing-start", "`level[first + 1] ~"),
        (LEVEL + "\nlevel[2001] ~ Normal(0, 1)", {}, "bad-start", "two starts"),
        (LEVEL.replace("first", "0"), {}, "unknown-label", "from 2001 to 2008"),
        (LEVEL.replace("], 2)", "] + level[year], 2)"), {}, "cycle", "[year - 1]"),
        ("y ~ Normal(rho * x[t + 1], 1)" + RHO, {}, "reads-future", "`x[t + 1]`"),
        ("y ~ Normal(rho * x[year + 1], 1)" + RHO, {}, "reads-future", "`x[year + 1]`"),
        ("y ~ Normal(rho * x[t - 1] + y[year - 1], 1)" + RHO, {}, "two-clocks", "one clock"),
        ("y ~ Normal(rho * x[t - 1], 1)" + RHO, {"x": [np.nan, *X[1:]]}, "missing-values", "`x` is missing in row 1"),
        ("y ~ Normal(rho * y[t - 8], 1)" + RHO, {}, "nothing-observed", "shorter lags"),
        ("y ~ Normal(rho * lag(x), 1)" + RHO, {}, "unknown-function", "`x[t - 1]`"),
    ],
)
def test_a_mistake_about_time_is_named(text, data, code, words):
    with pytest.raises(ModelspecError) as caught:
        model_of(text, {"y": Y, "x": X, "year": YEAR} | data)
    (problem,) = caught.value.problems
    assert problem.code == code
    assert words in f"{problem.message} {problem.fix}"
