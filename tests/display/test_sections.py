"""The order in which a fit is read, on the terminal and on the page."""

import re

import numpy as np
import pytest

from modelspec.display import gallery
from modelspec.display.pages import fit_view
from modelspec.display.sections import as_one_grid, sections
from modelspec.display.subject import Subject
from modelspec.display.terminal import fit_text
from modelspec.inference.methods import NUTS
from modelspec.inference.posterior import Posterior
from modelspec.ir.facts.levels import Level, levels_of
from modelspec.messages import Finding
from modelspec.results.summary import summarise
from modelspec.simulate import draw_prior
from tests.models import model_of

SLOPES = """y ~ Normal(a[`<g>`] + b[`<g>`] * x, sigma); Rho ~ LKJCorr(2); spread, sigma ~ Exp(1)
            c(a, b)[`<g>`] ~ MvNormal(c(a_bar, b_bar), Rho, spread); a_bar, b_bar ~ Normal(0, 2)"""
HELPED = Finding("sampler-reparameterised", "note", "`a` was sampled in another form.")


def slopes(groups):
    model = model_of(SLOPES, {"<g>": np.repeat(np.arange(groups), 2), "x": [0.5, 2] * groups, "y": [1.5, 2] * groups})
    drawn = draw_prior(model, 40, np.random.default_rng(1))
    chains = {each.name: drawn[each.name].reshape(2, 20, *model.shape(each.dims)) for each in model.parameters}
    return Posterior(model, NUTS, chains, 1, notes=(HELPED,))


def printed(posterior, most_rows=40):
    grid = as_one_grid(sections(posterior, summarise(posterior, for_display=True), most_rows))
    return fit_text(posterior, grid, [HELPED, Finding("posterior-skew", "warning", "Skewed.")])


def test_the_population_leads_each_correlation_comes_once_and_the_samplers_help_last():
    posterior = slopes(2)
    starts = [re.split(r"  +", line)[0] for line in printed(posterior).splitlines()[3:] if line]
    assert starts == [
        *("Population:", "a_bar", "b_bar"),
        *("Spreads and correlations:", "spread[a]", "spread[b]", "sigma", "Rho[a, b]"),
        *("Group effects:", "a[0]", "a[1]", "b[0]", "b[1]"),
        *("warn", "* `a` was sampled in another form."),
    ]
    summary = summarise(posterior, for_display=True)
    assert list(summary.index[:4]) == ["Rho[a, a]", "Rho[a, b]", "Rho[b, a]", "Rho[b, b]"]
    shown = re.search(r"^Rho\[a, b\] +(\S+)", printed(posterior), re.MULTILINE)[1]
    assert float(shown) == pytest.approx(summary.loc["Rho[a, b]", "mean"], abs=0.006)


def test_many_groups_are_folded_away():
    posterior = slopes(7)
    assert "a[<g>]: 7 values, with means from" in printed(posterior) and "a[6]" not in printed(posterior)
    assert "a[6]" in printed(posterior, None)
    before, folded = fit_view([], Subject(posterior.model, 1, posterior)).split("<details")
    assert "b_bar" in before and "a[6]" not in before and "a[6]" in folded and "<g>" not in folded


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "y ~ Normal(a[g], s); a[g] = m + t*z[g]; z[g] ~ Normal(0, 1); m ~ Exp(1); s, t ~ Exp(1); share = t/(s + t)",
            {"m": "POPULATION", "s t share": "SPREAD", "z a": "GROUPS"},
        ),
        ("y ~ Weibull(k, scale[g]); k ~ Exp(1); scale[g] ~ Exp(1)", {"k scale": "POPULATION"}),
        ("y ~ Exponential(r[g]); r[g] ~ Gamma(2, b); b ~ Exp(1)", {"b": "POPULATION", "r": "GROUPS"}),
        (
            "y ~ Normal(a[g], 1); a[g] ~ Normal(0, exp(v)); v ~ Normal(0, 1); mid = mean(a)",
            {"v": "SPREAD", "mid": "POPULATION", "a": "GROUPS"},
        ),
    ],
)
def test_each_variable_has_its_level(text, expected):
    levels = levels_of(model_of(text, {"y": [1.0, 2, 3, 4], "g": list("aabb")}))
    assert levels == {name: Level[level] for names, level in expected.items() for name in names.split()}


def test_a_warning_stands_beside_a_plot_of_the_column_that_it_names(height, monkeypatch):
    monkeypatch.setattr(gallery, "_usual", lambda subject: [])
    (warning,) = [finding for finding in height.findings if finding.code == "posterior-groups"]
    (picture,) = gallery.gallery([warning], height.check().subject, 0.89)
    assert picture.findings == [warning]
    assert gallery.b64encode(height.plot("residuals", x="sex").png()).decode() == picture.png
