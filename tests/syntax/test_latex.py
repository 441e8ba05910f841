"""Models written as LaTeX."""

import re
from pathlib import Path

import pytest

from modelspec.syntax import parse, read_spec, to_latex, to_text

ROWS = [
    ("y[i] ~ Normal(mu[i], sigma_y)", r"y_{i} &\sim \operatorname{Normal}(\mu_{i}, \sigma_{y})"),
    ("mu = alpha + beta * (weight - 60)", r"\mu &= \alpha + \beta\,(\mathrm{weight} - 60)"),
    ("log(m) <- a[g[i]] + b_age * x", r"\log(m) &\leftarrow a_{g[i]} + b_{\mathrm{age}}\,x"),
    ("m <<- A @ b .* d * 2", r"m &\twoheadleftarrow A \mathbin{@} b \odot d \cdot 2"),
    ("s = sqrt(x) / (1 + x^2)", r"s &= \frac{\sqrt{x}}{1 + x^{2}}"),
    ("s = 1e-5 + 2e-30", r"s &= 0.00001 + \text{2e-30}"),
    ('y | g != "a" ~ Exp(1) T[0, ]', r"y \mid g \neq \text{“a”} &\sim \operatorname{Exp}(1) \; \mathrm{T}[0, ]"),
    ("expect 0 <= log_pop", r"\text{expect} &\quad 0 \leq \mathrm{log\_pop}"),
    ("`mass (%)` = 1", r"\mathtt{\text{mass (}\%\text{)}} &= 1"),
    ("gq> vector[2]: v = 1", r"\mathrm{gq}{>}\; \mathrm{vector}[2]{:}\; v &= 1"),
]


@pytest.mark.parametrize(("text", "row"), ROWS)
def test_row(text, row):
    latex = to_latex(parse(text))
    assert latex == f"\\begin{{aligned}}\n{row}\n\\end{{aligned}}"
    assert parse(f"$${latex}$$") == parse(text)


@pytest.mark.parametrize(
    "text",
    [
        "m = " + " - ".join(f"b{k} * x{k}" for k in range(20)),
        "y ~ custom(normal_lpdf(!Y | m, 1))",
        'ulam(alist(y ~ dexp(r)), data = list(y = c(NA), `μ k` = -2, g = "y ~ "), constraints = list(r = "lower=0"))',
        r"z = `a \\log` + `a <-b` + `\\text{b` + `\u0085` + `＼｛`",
        r"expect 1 < \bar `a b`",
        r"a \sim \text{}\operatorname{Exp}(1)",
    ],
)
def test_it_parses_back(text):
    spec = parse(text)
    assert parse(to_latex(spec)) == parse(to_text(spec)) == spec


def test_every_ready_model_parses_back():
    paths = sorted((Path(__file__).parents[2] / "models").glob("*.model"))
    assert paths
    for path in paths:
        spec = parse(read_spec(path))
        assert parse(to_latex(spec)) == spec, path.name


def test_names_and_labels_stay_text():
    awkward = r"}\\href{x}{$$ <b> & % #"
    latex = to_latex(parse(f'z = `{awkward}` == "{awkward}"'))
    assert not re.search(r"\\href|<|>|(?<!\\)[$%#]", latex)
    assert latex.count("&") - latex.count(r"\&") == 1
