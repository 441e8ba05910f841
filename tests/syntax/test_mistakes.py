"""Each mistake: its code, the text under the carets, and part of the fix."""

import pytest

from modelspec.messages import SpecError
from modelspec.syntax import parse, parse_expression

SLIPS = [
    ("mu = a + 2x", "missing-operator", "x", "`2 * x`"),
    ("mu = b(x - 1)(z)", "missing-operator", "(", "*"),
    ("y ~ Normal(0 1)", "missing-operator", "1", "`0, 1`"),
    ("y ∼ Normal(0 1)", "missing-operator", "1", "`0, 1`"),
    ("mu = 1 000", "missing-operator", "000", "no spaces"),
    ("y ~ Half Normal(1)", "missing-operator", "Normal", "one word"),
    ("mu = b * body mass", "missing-operator", "mass", "back-quotes"),
    ("a ~ Exp(1) b ~ Exp(1)", "missing-operator", "b", "new line"),
    ("body mass ~ Normal(0, 1)", "bad-left-side", "mass", "back-quotes"),
    ("y + 1 ~ Normal(0, 1)", "bad-left-side", "+", "to the right"),
    ("mu = 0,5 * x", "decimal-comma", "5", "0.5"),
    ("mu = (x - 0,5)", "decimal-comma", "5", "0.5"),
    ("a ~ Normal(0,5; 1)", "semicolon", ";", "Normal(0.5, 1)"),
    ("y ~ Normal(0, 1", "unclosed-bracket", "(", "add `)`"),
    ("y ~ Normal(0, 1))", "unmatched-bracket", ")", "remove it"),
    ("y ~ Normal(a[g), 1)", "unmatched-bracket", ")", "`]`"),
    ("y ~ Normal(0, 1) }", "braces", "}", "remove"),
    ("mu = {a + b} * x", "braces", "{", "round brackets"),
    ("mu = [a + b] * x", "square-brackets", "[", "round brackets"),
    ("mu = a +", "unfinished", "+", "add what should follow"),
    ("mu = a +\nnu = b", "unfinished", "=", "finish that line"),
    ("y ~", "unfinished", "~", "add what should follow"),
    ("~ Normal(0, 1)", "missing-value", "~", "`y ~ ...`"),
    ("y ~ Normal(, 1)", "missing-value", ",", "add a number"),
    ("mu = a + * b", "missing-value", "*", "extra sign"),
    ("y Normal(0, 1)", "no-statement", "y Normal(0, 1)", "y ~ Normal"),
    ("y - Normal(0, 1)", "no-statement", "y - Normal(0, 1)", "y ~ Normal"),
    ("sigma > 0", "no-statement", "sigma > 0", "expect"),
    ("mu == a + b", "no-statement", "mu == a + b", "one `=`"),
    ("y | x<-1 ~ Normal(0, 1)", "misplaced-sign", "<-", "x < -1"),
    ("expect x<-1", "misplaced-sign", "<-", "x < -1"),
    ("z = ifelse(x<-1, 0, 1)", "misplaced-sign", "<-", "x < -1"),
    ("y | x = 1 ~ Normal(0, 1)", "misplaced-sign", "=", "=="),
    ("y ~ a ~ Normal(0, 1)", "misplaced-sign", "~", "own line"),
    ("y ~ (0, 1)", "misplaced-sign", ",", "Normal(0, 1)"),
    ("y ~ Normal(0, 1) T[0]", "unexpected", "]", "T[0, ]"),
    ('z = sex == "F', "unclosed-quote", '"F', "same kind of quote"),
    ("p = 5%", "stray-character", "%", "0.05"),
    ("z = x => 1", "reversed-sign", "=>", ">="),
    ("z = x <> 1", "reversed-sign", "<>", "!="),
    ("a + b -> mu", "reversed-sign", "->", "mu = a"),
    ("mu = b1 * x1 + ... + b9 * x9", "dots", "...", "every term"),
    ("a = 1e999", "number-too-large", "1e999", "Inf"),
    ("vectr[3]: v ~ Exp(1)", "unknown-shape", "vectr", "`vector`"),
    ("transpar> m <- 1", "unknown-tag", "transpar", "`transpars`"),
    ("a[g], b ~ Exp(1)", "bad-left-side", "b", "own line"),
]
HABITS = [
    ("model {\n y ~ dnorm(0, 1)\n}", "bugs-habit", "model {", "precision"),
    ("for (i in 1:N) {\n y[i] ~ dnorm(0, 1)\n}", "bugs-habit", "for (i in", "remove the loop"),
    ("s ~ dnorm(0, 1) T(0,)", "bugs-habit", "T(", "T[0, ]"),
    ("σ ~ dnorm(0, 1) T(0,)", "bugs-habit", "T(", "T[0, ]"),
    ("parameters {\n}", "stan-habit", "parameters {", "`~` lines"),
    ("real<lower=0> sigma;", "stan-habit", "real<", "sigma ~ Exponential(1)"),
    ("real<lower=0, upper=1> p;", "stan-habit", "real<", "remove the type"),
    ("vector[N] y;", "stan-habit", "vector[N] y", "remove the type"),
    ("target += normal_lpdf(y | 0, 1);", "stan-habit", "target +=", "custom"),
    ("y ~ normal(0, 1); // data", "foreign-comment", "// data", "#"),
    ("y ~ x + (1 | g)", "formula-habit", "(1 | g", "a[group]"),
    ("y ~ x + (1 + x || g)", "formula-habit", "(1 + x || g", "a[group]"),
    ("fit <- brm(y ~ x, data = d)", "formula-habit", "brm(", "Normal(mu, sigma)"),
    ("y ~ x + x:z", "formula-habit", "x:z", "b * x * z"),
    ('a = pm.Normal("a", 0, 1)', "python-habit", "pm.Normal(", "a ~ Normal(...)"),
    ('mu = pm.Deterministic("mu", a)', "python-habit", "pm.Deterministic(", "mu = a"),
    ("with pm.Model() as m:", "python-habit", "with pm.Model(", "remove it"),
    ("import pymc as pm", "python-habit", "import pymc", "remove it"),
    ("mu = np.exp(a)", "python-habit", "np.exp(", "`exp(...)`"),
    ("mu = pm.math.exp(a)", "python-habit", "pm.math.exp(", "`exp(...)`"),
    ("expect a > 0 and b > 0", "python-habit", "and", "&"),
    ("expect α > 0 or β > 0", "python-habit", "or", "|"),
    ("z = not x", "python-habit", "not", "!"),
    ("z = a if x > 0 else b", "if-else", "if", "ifelse"),
    ("mu += b * x", "update", "+=", "mu = a + b"),
    ("mu <- a + sapply(1:9, function(i) { sum(B[i, ] * w) })", "r-code", "sapply(", "B %*% w"),
    ("f <- function(x) x^2", "r-code", "function(", "one row"),
    ("mu <- b * d$weight", "r-code", "d$weight", "`weight`"),
    ("library(rethinking)", "r-code", "library(", "remove"),
    ("m <- ulam(f, data = d)", "r-code", "ulam(", "alist"),
]
PASTED = [
    ("alist(y ~ dnorm(0, 1)", "unclosed-bracket", "(", "add `)`"),
    ("ulam(alist(y ~ dnorm(0, 1)), data = d", "unclosed-bracket", "(", "add `)`"),
    ("alist(y ~ dnorm(0, s,\n s ~ dexp(1))", "unclosed-bracket", "(", "add `)`"),
    ("alist(y ~ dnorm(0, s)),\n s ~ dexp(1))", "unmatched-bracket", ")", "remove it"),
    ("d <- Howell1\nm <- quap(alist(y ~ dexp(1)))", "outside-model", "d <- Howell1", "remove it"),
    ("m <- quap(alist(y ~ dexp(1)))\nprecis(m)", "outside-model", "precis(m)", "remove it"),
    ('ulam(alist(y ~ dexp(1)), constraints = list(y = "lower=a"))', "bad-constraint", 'y = "lower=a"', "lower=0"),
    ('ulam(alist(y ~ dexp(1)), constraints = list(y = "lower=2,upper=1"))', "bad-constraint", None, "below"),
    ("ulam(alist(y ~ dexp(1)), data = list(y = 1, y = 2))", "repeated-data", "y", "keep one"),
]
PRINTED = [
    (r"\mu = \alpah + 1", "latex-command", r"\alpah", r"`\alpha`"),
    (r"\mu = \sum_j x_j", "latex-command", r"\sum", "function"),
    (r"\mu = \frac{a}", "latex-command", r"\frac", r"\frac{a}{b}"),
    (r"\mu = \frac{a}{b", "unclosed-bracket", "{", "`}`"),
    (r"\mu = \alpha + \times \beta", "missing-value", r"\times", "extra sign"),
    (r"\mu = \log 2 x", "ambiguous-function", r"\log", "brackets"),
    (r"\mu = 1 / 2 \sigma", "ambiguous-product", r"\sigma", "brackets"),
    (r"\mu = \beta t (1 - p)", "ambiguous-product", "t", r"\cdot"),
    ("\ufeff身高 ～ Normal（μ，，σ）", "missing-value", "，", "add a number"),
]


def problems_of(text, read=parse):
    with pytest.raises(SpecError) as caught:
        read(text)
    assert caught.value.source == text
    return caught.value.problems


@pytest.mark.parametrize(("text", "code", "marked", "fix"), SLIPS + HABITS + PASTED + PRINTED)
def test_mistake(text, code, marked, fix):
    (problem,) = problems_of(text)
    assert problem.code == code
    assert marked in (text[problem.span.start : problem.span.end], None)
    assert fix in problem.fix


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_all_mistakes_come_at_once(line_end):
    lines = ["y ~ Normal(mu, sigma", "mu = a + 2x", "a ~ Normal(0, 1)", "b = np.exp(a)", "sigma ~ Exp(1))"]
    found = [(problem.span.line, problem.code) for problem in problems_of(line_end.join(lines))]
    assert found == [(1, "unclosed-bracket"), (2, "missing-operator"), (4, "python-habit"), (5, "unmatched-bracket")]


def test_the_caret_is_under_the_mistake():
    with pytest.raises(SpecError) as caught:
        parse("y ~ Normal(mu, 1)\nmu = a + 2x")
    assert str(caught.value).splitlines() == [
        "line 2: Something is missing between `2` and `x`.",
        "    mu = a + 2x",
        "              ^",
        "  fix: write `2 * x` to multiply",
    ]


@pytest.mark.parametrize("text", ["", " \n# nothing\n", "alist()", "$$ $$"])
def test_an_empty_spec(text):
    assert [problem.code for problem in problems_of(text)] == ["empty"]


@pytest.mark.parametrize(("text", "fix"), [("", "a + b"), ("theta = 0.5", "=="), ("a > 0,5", "0.5"), ("b<-1", "< -1")])
def test_a_mistaken_expression(text, fix):
    assert fix in problems_of(text, parse_expression)[0].fix
