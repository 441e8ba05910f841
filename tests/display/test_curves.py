"""Curves of a multilevel model: the population, its groups, panels and colours. The posteriors are set by hand."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import integrate, special, stats

import modelspec as ms
from modelspec.display.plots import plot
from modelspec.display.subject import Subject
from modelspec.inference.methods import NUTS
from modelspec.inference.posterior import Posterior
from tests.display.test_plots import band_at, drawn, words
from tests.models import model_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def fixed(text, data, draws=200, **values):
    """A subject whose every draw has these values."""
    model = model_of(text, data)
    chains = {
        parameter.name: np.broadcast_to(
            np.array(values[parameter.name], float), (1, draws, *model.shape(parameter.dims))
        )
        for parameter in model.parameters
    }
    return Subject(model, 1, Posterior(model, NUTS, chains, 1))


def thin_lines(panel):
    return [line.get_data() for line in panel.lines if line.get_linewidth() == 0.6]


SIZES, EFFECTS = [4, 4, 12], np.array([-2.0, 0, 3])
HERDS = {"g": np.repeat(["ash", "elm", "oak"], SIZES), "x": np.tile([-1.0, 0, 1, 2], 5), "y": np.tile([0, 1], 10)}
HIERARCHY = "u[g] ~ Normal(0, tau); tau ~ Exp(1); b ~ Normal(0, 1)"


@pytest.fixture(scope="module")
def logistic():
    return fixed(f"y ~ Bernoulli(inv_logit(b*x + u[g])); {HIERARCHY}", HERDS, b=1, tau=2, u=EFFECTS)


def test_the_default_is_one_typical_curve_with_a_thin_line_for_each_group(logistic):
    figure = plot(logistic, "curve")
    (panel,), (x, mean) = figure.axes, drawn(figure, "mean").get_data()
    assert mean == pytest.approx(special.expit(x))
    np.testing.assert_allclose([y for _, y in thin_lines(panel)], special.expit(x + EFFECTS[:, None]))
    assert "for a typical g" in words(figure) and "each g" in words(figure)
    assert len(thin_lines(plot(logistic, "curve", group_lines=2).axes[0])) == 2


def test_fitted_groups_count_by_their_rows(logistic):
    figure = plot(logistic, "curve", groups="fitted", group_lines=0)
    x, mean = drawn(figure, "mean").get_data()
    assert mean == pytest.approx(np.average(special.expit(x + EFFECTS[:, None]), axis=0, weights=SIZES))
    assert "fitted labels of g" in words(figure) and not thin_lines(figure.axes[0])


def test_new_groups_are_integrated_over_and_add_no_noise_to_the_interval(logistic):
    figure = plot(logistic, "curve", groups="new")
    x, mean = drawn(figure, "mean").get_data()
    expected = integrate.quad_vec(lambda u: special.expit(x + u) * stats.norm.pdf(u, 0, 2), -20, 20)[0]
    assert mean == pytest.approx(expected, abs=1e-3)
    assert np.ptp(band_at(drawn(figure, "89% interval"), x[9])) < 1e-9
    assert "new labels of g" in words(figure)


def test_the_outer_band_of_new_groups_has_their_spread():
    subject = fixed(f"y ~ Normal(b*x + u[g], 3); {HIERARCHY}", HERDS, 1000, b=1, tau=4, u=EFFECTS)
    band = drawn(plot(subject, "curve", groups="new", ci_prob=0.5), "50% of new observations in new groups")
    assert band_at(band, 2) == pytest.approx(stats.norm(2, 5).interval(0.5), abs=0.9)  # a typical group's are 1.35 in


def test_a_predictive_check_takes_groups():
    subject = fixed(f"y ~ Normal(b*x + u[g], 0.1); {HIERARCHY}", HERDS, b=0, tau=30, u=EFFECTS)
    for groups, width in (("typical", 0.32), ("new", 96)):
        figure = plot(subject, "posterior_predictive", groups=groups)
        assert np.diff(figure.axes[0].dataLim.intervaly)[0] == pytest.approx(max(width, 1.2), rel=0.6)
        assert groups in words(figure)


def test_as_many_panels_as_are_asked_for(logistic):
    assert len(plot(logistic, "curve", panels=2).axes) == 2
    data = {"g": np.repeat(np.arange(11), 2), "x": np.tile([0.5, 2], 11), "y": np.zeros(22)}
    subject = fixed(f"y ~ Normal(b*x + u[g], 1); {HIERARCHY}", data, 20, b=1, tau=1, u=np.arange(11))
    figure = plot(subject, "curve", by="g")
    assert [drawn(figure, "mean", panel).get_ydata()[-1] for panel in range(11)] == pytest.approx(2 + np.arange(11))


def test_colours_share_a_panel_and_the_held_values():
    z = np.array([1.0, 2, 3, 4, 50, 60, 70, 8, 9, 10, 11])
    data = {"arm": ["old"] * 4 + ["new"] * 7, "x": np.sin(np.arange(11)), "z": z, "y": z}
    subject = fixed("y ~ Normal(a[arm] + b*x + b*z, 1); a[arm] ~ Flat(); b ~ Flat()", data, a=[5, 0], b=1)
    figure = plot(subject, "curve", x="x", color="arm")
    new, old = (drawn(figure, f"arm = {arm}") for arm in ("new", "old"))
    assert len(figure.axes) == 1 and new.get_color() != old.get_color()
    assert new.get_ydata() - old.get_ydata() == pytest.approx(5)
    assert "at z = 9" in words(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "newer"}, "Did you mean `new`"),
        ({"groups": "new", "by": "g"}, "shows the fitted labels of `g`"),
        ({"panels": 0}, "whole number from 1"),
        ({"group_lines": 2.5}, "whole number from 0"),
        ({"group_lines": 3, "by": "g"}, "no groups to draw"),
        ({"colour": "g", "by": "g"}, "`by` can't be `g`"),
    ],
)
def test_what_cannot_be_drawn_is_refused(logistic, options, message):
    with pytest.raises(ms.SpecError, match=message):
        plot(logistic, "curve", **options)


@pytest.mark.parametrize(
    "x",
    [
        [f"a long name for site {number}" for number in range(12)],
        pd.date_range("2001-01-01", periods=12, freq="17D"),
        np.linspace(120_000, 190_000, 12) + 0.5,
    ],
    ids=["labels", "dates", "numbers"],
)
def test_ticks_do_not_collide_on_a_narrow_panel(x):
    term, prior = ("b*x", "b") if isinstance(x, np.ndarray) else ("b[x]", "b[x]")
    subject = fixed(f"y ~ Normal({term}, 1); {prior} ~ Flat()", pd.DataFrame({"x": x, "y": 0.5}), 20, b=0)
    panel = Figure(figsize=(2.2, 2)).subplots()
    plot(subject, "curve", ax=panel).draw_without_rendering()
    lower, upper = panel.get_xlim()
    ticks = [text for text in panel.get_xticklabels() if lower <= text.get_position()[0] <= upper]
    boxes = [text.get_window_extent() for text in ticks]
    assert len(ticks) >= 2
    if ticks[0].get_rotation():  # parallel lines of text, each 9 points high
        assert np.diff([box.x1 for box in boxes]).min() * np.sqrt(0.5) > 9 * panel.figure.dpi / 72
    else:
        assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_a_column_in_a_subscript_is_drawn_only_at_its_own_values():
    data = {"gear": [3, 4, 5] * 3, "y": np.arange(9.0)}
    spec = "y ~ Normal(sum(c(0, steps)[1:(gear - 2)]), 1); simplex[2]: steps ~ Dirichlet(1)"
    (panel,) = plot(fixed(spec, data, steps=[0.25, 0.75]), "curve", x="gear").axes
    assert [tick.get_text() for tick in panel.get_xticklabels()] == ["3", "4", "5"]
