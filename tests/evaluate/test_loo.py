"""Leave-one-out scores, against ArviZ and closed forms."""

import re
import tracemalloc

import arviz as az
import numpy as np
import pytest
from scipy import stats

import modelspec as ms
from modelspec.evaluate.scoring import terms

RNG = np.random.default_rng(0)
X = RNG.normal(size=40)
LINE = {"x": X, "y": 1 + 2 * X + RNG.normal(size=40)}
REGRESSION = "y ~ Normal(a + b*x, s); a ~ Normal(0, 5); b ~ Normal(0, 5); s ~ Exp(1)"
MEAN = "y ~ Normal(m, 1); m ~ Normal(0, 10)"
CHAIN = "y ~ Normal(b*x, 1); x ~ Normal(m, 1); b ~ Normal(0, 5); m ~ Normal(0, 5)"


def fit(spec, data, **options):
    return ms.fit(spec, data, **{"seed": 1, "checks": False, "progress": False, **options})


def left_out_exactly(y):
    """Under `MEAN`."""
    precision = len(y) - 1 + 0.01
    return stats.norm.logpdf(y, (np.sum(y) - y) / precision, np.sqrt(1 + 1 / precision))


@pytest.mark.filterwarnings("ignore:Estimated shape")
@pytest.mark.parametrize(
    ("spec", "options"),
    [(REGRESSION, {}), (REGRESSION, {"method": "quap"}), (REGRESSION, {"chains": 1}), (MEAN, {"method": "exact"})],
)
def test_it_equals_arviz_on_the_same_draws(spec, options):
    fitted = fit(spec, LINE, **options)
    ours, theirs = fitted.loo(), az.loo(fitted.fill_idata("log_likelihood"), pointwise=True)
    assert isinstance(ours, type(theirs))
    for field in ("elpd", "se", "p", "n_samples", "n_data_points", "good_k", "warning", "elpd_i", "pareto_k"):
        np.testing.assert_allclose(ours[field], theirs[field], rtol=1e-8, atol=1e-10)
    in_order = [np.sort(one.log_weights.stack(sample=("chain", "draw"))) for one in (ours, theirs)]  # draws can tie
    np.testing.assert_allclose(*in_order)


def test_it_matches_the_closed_form():
    np.testing.assert_allclose(fit(MEAN, {"y": X}).loo().elpd_i, left_out_exactly(X), atol=0.02)


@pytest.mark.parametrize(
    ("spec", "data"),
    [
        (CHAIN, {**LINE, "x": np.where(np.arange(40) % 9, X, np.nan)}),
        ("y ~ Normal(z, 1); z[i] ~ Normal(m, 0.3); m ~ Normal(0, 1)", LINE),
        ("y ~ Normal(b * cumulative_sum(x), 3); b ~ Normal(0, 1)", LINE),
        (MEAN, {"y": np.where(np.arange(40) == 7, np.nan, X).reshape(10, 4)}),
    ],
)
def test_blocks_of_rows_change_nothing(spec, data, monkeypatch):
    fitted = fit(spec, data, draws=100)
    whole = fitted.loo()
    monkeypatch.setattr(terms, "BLOCK_CELLS", 400 * 7)
    np.testing.assert_allclose(fitted.loo().elpd_i, whole.elpd_i)


def test_a_large_table_is_never_held_by_draw_and_row(monkeypatch):
    monkeypatch.setattr(terms, "BLOCK_CELLS", 200_000)
    fitted = fit(MEAN, {"y": RNG.normal(size=20_000)}, draws=100)
    tracemalloc.start()
    result = fitted.loo()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.n_data_points == 20_000
    assert peak < 8 * 400 * 20_000 * 0.7


def test_missing_and_uncovered_rows_are_not_scored():
    data = {"y": [1, np.nan, 2, 50, 0, 1.5], "use": [1, 1, 1, 0, 1, 1]}
    result = fit("y | use == 1 ~ Normal(m, 1); m ~ Normal(0, 10)", data).loo()
    assert result.elpd_i.row.values.tolist() == [1, 3, 5, 6]
    np.testing.assert_allclose(result.elpd_i, left_out_exactly(np.array([1, 2, 0, 1.5])), atol=0.06)
    assert "Not scored: 2" in str(result)


def test_weights_give_the_result_of_the_expanded_table():
    spec, counts = "y ~ Poisson(rate); rate ~ Gamma(1, 1)", [3, 13, 0, 5]
    short = fit(spec, {"y": np.arange(4), "n": counts}, weights="n")
    long = fit(spec, {"y": np.repeat(np.arange(4), counts)})
    assert short.loo().elpd_i.equals(long.loo().elpd_i)
    assert short.kfold(3).elpd_i.equals(long.kfold(3).elpd_i)
    assert ms.compare({"short": short, "long": long})["elpd_diff"].tolist() == [0, 0]
    assert short.score({"y": [1, 2], "n": [2, 1]}).elpd == pytest.approx(long.score({"y": [1, 1, 2]}).elpd)


def test_it_says_which_outcome_it_scores():
    fitted = fit(CHAIN, LINE)
    y, x, both = fitted.loo(), fitted.loo("x"), fitted.loo(["x", "y"])
    assert (y.outcome, x.outcome, both.outcome) == (("y",), ("x",), ("x", "y"))
    assert "Scored: `y`" in str(y) and "also has `x`" in str(y)
    assert both.elpd == pytest.approx(x.elpd + y.elpd, abs=0.2)
    with pytest.raises(ms.SpecError, match="`b` is not an outcome"):
        fitted.loo("b")


def test_outcomes_on_different_rows_need_a_choice():
    fitted = fit("y ~ Normal(m, 1); z ~ Normal(m, 1); m ~ Normal(0, 10)", {"y": X, "z": X[:9]})
    with pytest.raises(ms.SpecError, match="outcome="):
        fitted.loo()
    assert fitted.loo("z").n_data_points == 9


def test_an_unreliable_row_is_named_and_refitted_on_request():
    y = np.array([0.1, -0.3, 0.4, 0, 0.2, 14])
    fitted = fit(MEAN, {"y": y})
    rough, refitted = fitted.loo(), fitted.loo(refit=True)
    assert rough.warning and re.search(r"in rows? [\d, and]*6\.", rough.notes[-1].message)
    assert not refitted.warning and "refitting" in str(refitted)
    exact = left_out_exactly(y)[-1]
    assert abs(refitted.elpd_i[-1] - exact) < abs(rough.elpd_i[-1] - exact)


def test_tied_rows_are_told_or_refused():
    running = fit("y ~ Normal(b * cumulative_sum(x), 3); b ~ Normal(0, 1)", LINE, draws=100)
    assert "forecast" in str(running.loo())
    joint = fit("y ~ Multinomial(10, p); p ~ Dirichlet(c(1, 1, 1))", {"y": [2, 3, 5]}, draws=100)
    for score in (joint.loo, joint.kfold):
        with pytest.raises(ms.SpecError, match="one joint density"):
            score()


def test_one_observation_is_refused():
    with pytest.raises(ms.SpecError, match="none can be left out"):
        fit("W ~ Binomial(9, p); p ~ Beta(1, 1)", {"W": 6}).loo()
