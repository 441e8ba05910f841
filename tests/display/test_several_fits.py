"""Coefficients side by side, and the plots of them and of a comparison."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import modelspec as ms
from modelspec.display.plots import several_fits

DATA = {"y": [1, 2, 9, 8, 4, 3] * 2, "g": ["oak", "oak", "$elm^{", "$elm^{", "<ash>", "<ash>"] * 2}
SPECS = {
    "pooled": "y ~ Poisson(common); common ~ Gamma(4, 1)",
    "each": "y ~ Poisson(rate[g]); rate[g] ~ Gamma(4, 1)",
    "_firm": "y ~ Poisson(rate[g]); rate[g] ~ Gamma(40, 10)",
}


@pytest.fixture(scope="module")
def fits():
    return {name: ms.fit(spec, DATA, seed=1, checks=False, draws=100) for name, spec in SPECS.items()}


def bars(panel):
    """Each one's height and ends, from the top down."""
    level = [line for line in panel.lines if len(set(line.get_ydata())) == 1]
    return np.array(sorted((line.get_ydata()[0], *line.get_xdata()) for line in level))


def test_the_table_has_each_fits_closed_form(fits):
    table = ms.coefficients(fits, ci_prob=0.9)
    assert list(table["mean"]) == list(SPECS)
    assert len(table) == 4
    oak = stats.gamma([4 + 6, 40 + 6], scale=1 / np.array([1 + 4, 10 + 4]))
    for column, expected in {"mean": oak.mean(), "sd": oak.std(), "eti90_ub": oak.ppf(0.95)}.items():
        np.testing.assert_allclose(table[column].loc["rate[oak]"], [np.nan, *expected])
    assert "2.00 (0.63)" in repr(table)
    assert "<ash>" not in table._repr_html_()


def test_a_name_need_be_in_only_one_fit(fits):
    assert list(ms.coefficients(fits, "rate[oak]").index) == ["rate[oak]"]
    assert list(ms.coefficients(fits, "~rate").index) == ["common"]
    with pytest.raises(ms.SpecError, match="no `slope`"):
        ms.coefficients(fits, ["rate", "slope"])


def test_the_plot_of_coefficients_draws_the_tables_intervals(fits):
    table, panel = ms.coefficients(fits), Figure().add_subplot()
    assert ms.plot_coefficients(table, ax=panel) is panel.figure
    ends = np.column_stack([table[end].to_numpy().ravel() for end in ("eti89_lb", "eti89_ub")])
    np.testing.assert_allclose(bars(panel)[:, 1:], ends[~np.isnan(ends[:, 0])])
    assert bars(panel)[:, 0].round().tolist() == [0, 1, 1, 2, 2, 3, 3]
    assert [text.get_text() for text in panel.get_legend().get_texts()] == list(SPECS)


def test_a_long_vector_is_cut_before_any_scalar(fits, monkeypatch):
    monkeypatch.setattr(several_fits, "MOST_INTERVALS", 4)
    figure = ms.plot_coefficients(ms.coefficients({name: fits[name] for name in ("each", "pooled")}))
    assert [text.get_text() for panel in figure.axes for text in panel.get_yticklabels()][1:] == ["common"]
    assert "2 of 4" in figure.get_suptitle()


def test_the_plot_of_a_comparison_draws_both_standard_errors(fits):
    table, panel = ms.compare(fits, score="waic").iloc[1:], Figure().add_subplot()
    ms.plot_comparison(table, ax=panel)
    ends = bars(panel)[:, 1:]
    np.testing.assert_allclose(ends.mean(axis=1), table["elpd"].repeat(2))
    np.testing.assert_allclose(np.ptp(ends, axis=1) / 2, table[["se", "dse"]].to_numpy().ravel())
    assert panel.lines[-1].get_xdata()[0] == pytest.approx(fits["each"].waic().elpd)  # the best, though left out


@pytest.mark.parametrize("plot", [ms.plot_comparison, ms.plot_coefficients])
def test_another_table_is_refused(plot, fits):
    for wrong in (fits, fits["each"].summary()):
        with pytest.raises(ms.SpecError, match="draws the table that"):
            plot(wrong)
