"""Models, reports and fits as text."""

import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelspec as ms
from modelspec.messages.numbers import figure


@pytest.mark.parametrize(
    ("value", "sd", "shown"),
    [
        (166.8123, 0.68, "166.81"),
        (0.50562, 0.0216, "0.506"),
        (1234567.891, 0.02, "1234567.891"),
        (1234567.891, 3500, "1234568"),
        (-0.0001, 0.5, "0.00"),
        (3.2129e-9, 1.1e-10, "3.21e-09"),
        (4.567e13, 2e12, "4.57e+13"),
        (1.0, 0.0, "1"),
        (float("nan"), 1, "-"),
        (float("inf"), 1, "inf"),
    ],
)
def test_digits_follow_the_sd(value, sd, shown):
    assert figure(value, sd) == shown


@settings(database=None, deadline=None)
@given(st.floats(-1e9, 1e9), st.floats(1e-30, 1e30))
def test_rounding_never_loses_a_tenth_of_the_sd(sds_from_zero, sd):
    value = sds_from_zero * sd
    assert abs(float(figure(value, sd)) - value) <= sd / 10


def test_a_fit_shows_the_method_then_the_summary_then_the_verdicts(height):
    text = str(height)
    assert text.index("NUTS") < text.index("89% equal-tailed") < text.index("sampler converged")
    mean, sd, lower, upper = re.search(r"^alpha +(\S+) +(\S+) +(\S+) to +(\S+)", text, re.MULTILINE).groups()
    assert [mean, sd, lower, upper] == [f"{one:.2f}" for one in height.summary().loc["alpha"].iloc[:4]]
    assert re.search(r"^note  line \d+: `sigma`", text, re.MULTILINE)


def test_an_exact_fit_names_its_posterior_and_has_no_diagnostics(globe):
    assert "Beta(8, 5)" in repr(globe)
    assert "r_hat" not in repr(globe)


def test_a_failed_prior_check_comes_first_and_once():
    fit = ms.fit("y ~ Poisson(rate)\nrate ~ Gamma(1, 1)\nexpect rate > 50", {"y": [60, 70]}, seed=1, progress=False)
    assert str(fit).startswith("FAIL  line ")
    assert str(fit).count("rate > 50") == 1


def test_a_report_lists_failures_first(bad_prior):
    assert re.match(r"Prior check: \d failures?.*\n\nFAIL  line \d", str(bad_prior))


def test_a_model_shows_its_lines_and_their_roles(height):
    assert re.search(r"^ ?\d+  sigma ~ Exp\(1\)$", str(height.model), re.MULTILINE)
    assert "height (507 rows)" in str(height.model)
    assert str(ms.Model("y ~ Normal(a * x, 1)\n\na ~ Normal(0, 1)")) == "1  y ~ Normal(a * x, 1)\n3  a ~ Normal(0, 1)"


def test_a_long_vector_loses_its_middle(many_groups):
    text = str(many_groups)
    assert all(part in text for part in ("rate[0] ", "rate[499] ", "... 488 more of rate"))
    assert len(text.splitlines()) < 30


def test_labels_are_neither_markup_nor_escapes(odd_names):
    text = str(odd_names)
    assert "rate[[bold]x[/bold]]" in text
    assert "rate[\\x1b[31mred]" in text
    assert "\x1b" not in text


def test_a_narrow_terminal_loses_no_figure(height, monkeypatch):
    wide = str(height)
    monkeypatch.setenv("COLUMNS", "36")
    narrow = str(height)
    assert max(map(len, narrow.splitlines())) <= 36
    assert sorted(re.findall(r"\d+\.\d+", narrow)) == sorted(re.findall(r"\d+\.\d+", wide))


def test_printing_to_an_ascii_stream(odd_names, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", stream)
    print(odd_names, odd_names.model, odd_names.check())
    assert b"rate[\\u8eab\\u9ad8]" in stream.buffer.getvalue()
