import numpy as np
import pytest

import modelspec as ms
from modelspec import ir, syntax
from modelspec.checks.spec_edit import SpecEdit, written

RNG = np.random.default_rng(0)
DATA = {"y": RNG.poisson(3, 12), "x": RNG.normal(size=12), "my group": list("abc") * 4, "B_x": np.ones(12)}
PLAIN = """# A line
y ~ Normal(mu, sigma)
mu = a + b*x  # the mean
a, b ~ Normal(0, 10)
sigma ~ Exp(1)  # the spread
"""
ALIST = """m <- ulam(alist(
    y ~ dnorm(mu, sigma),
    mu <- a + b*x,  # the mean
    c(a, b) ~ dnorm(0, 10),
    sigma ~ dexp(1)  # the spread
), data = d)"""
LATEX = r"""\begin{aligned}
y_i &\sim \mathrm{Normal}(\mu_i, \sigma) \\
\mu_i &= a + b x_i \\ % the mean
a, b &\sim \mathrm{Normal}(0, 10) \\
\sigma &\sim \text{Exponential}(1) % the spread
\end{aligned}"""
BRACED = r"$y \sim Normal(\mu, \sigma)$ $\mu = \boldsymbol{a} + {b x}$ "
BRACED += r"$a, b \sim Normal\left(0, sd=10\right)$ $\sigma \sim Exp(1)$"
SPELLINGS = [
    PLAIN,
    ALIST,
    LATEX,
    BRACED,
    PLAIN.replace("\n", "\r\n"),
    "y ~ Normal(a + b*x, sigma); a, b ~ Normal(0, sd=10); sigma ~ Exp(1)",
]


def edit_of(spec):
    return SpecEdit(ms.Model(spec, DATA).ir)


def mean_of(spec, **values):
    model = ms.Model(spec, DATA).ir
    evaluator = ir.Evaluator(model, {name: np.array([value], float) for name, value in values.items()})
    return evaluator(model.outcomes[0].cases[0].distribution.arguments[0]).ravel()


@pytest.mark.parametrize("spec", SPELLINGS)
def test_a_term_a_prior_and_a_centre_change_in_every_spelling(spec):
    edit, group = edit_of(spec), written("my group")
    outcome, effect = edit.model.outcomes[0], edit.fresh("u", "my group")
    edit.add_term(outcome, f"{effect}[{group}]").add_lines(f"{effect}[{group}] ~ Normal(0, 2)")
    text = edit.centre("x_i" if "x_i" in edit.model.data else "x").set_prior("b", "Cauchy(0, 3)").text()
    expected = 1 + 2 * (DATA["x"] - DATA["x"].mean()) + np.array([5, 6, 7] * 4)
    np.testing.assert_allclose(mean_of(text, a=1, b=2, u_my_group=[5, 6, 7]), expected)
    priors = {parameter.name: parameter.prior.family for parameter in ms.Model(text, DATA).ir.parameters}
    assert priors == {"a": "Normal", "b": "Cauchy", "sigma": "Exponential", "u_my_group": "Normal"}
    for comment in ("the mean", "the spread", "A line", "data = d", r"\text{Exp"):
        assert (comment in text) == (comment in spec)


@pytest.mark.parametrize("spec", [PLAIN, ALIST, LATEX])
def test_a_new_function_keeps_the_comments(spec):
    edit = edit_of(spec)
    text = edit.add_term(edit.model.outcomes[0], "f_x(x)").add_lines("f_x(x) ~ Smooth(1)").text()
    assert "the mean" in text and "f_x" in ms.Model(text, DATA).ir.functions


def test_only_what_changes_is_rewritten():
    edit = edit_of(ALIST)
    text = edit.add_term(edit.model.outcomes[0], "b2 * x^2").add_lines("b2 ~ Normal(0, 1)").text()
    expected = ALIST.replace("b*x,", "b*x + b2 * x^2,").replace("dexp(1)", "dexp(1),")
    assert text == expected.replace("spread\n", "spread\n    b2 ~ Normal(0, 1)\n")


@pytest.mark.parametrize("spec", SPELLINGS)
def test_a_family_changes_and_a_parameter_goes(spec):
    edit = edit_of(spec)
    span = edit.model.outcomes[0].span
    edit.set_distribution(span, f"Poisson(exp({edit.arguments(span)['mean']}))").drop_unused("sigma", "a")
    text = edit.drop_parameter("b").text()
    assert [parameter.name for parameter in ms.Model(text, DATA).ir.parameters] == ["a"]
    np.testing.assert_allclose(mean_of(text, a=1), np.e)


@pytest.mark.parametrize(
    ("spec", "changed"),
    [
        ("y ~ Poisson(r); log(r) = a", "log(r) = a + x"),
        ("y ~ Poisson(B_x * exp(a))", "exp(a + x)"),
        ("y ~ Poisson(r); r ~ Exp(1); expect a < 9", "Poisson(r * exp(x))"),
        ("y ~ Binomial(20, p); p ~ Beta(1, 1); expect a < 9", "inv_logit(logit(p) + x)"),
        ("y ~ Censored(Normal(a, 1), right = y > 9) ", "Normal(a + x, 1)"),
    ],
)
def test_a_term_goes_under_the_link(spec, changed):
    edit = edit_of(spec + "; a ~ Normal(0, 1)")
    assert changed in edit.add_term(edit.model.outcomes[0], "x").text()


def test_a_fresh_name_is_no_column_and_an_impossible_edit_has_no_text():
    edit = edit_of(PLAIN)
    assert [edit.fresh("b", "x"), edit.fresh("b", "x"), edit.fresh("mu")] == ["b_x2", "b_x3", "mu2"]
    assert edit.add_lines("k ~ Exp(1)").drop_parameter("sigma").text() is None


def test_a_spec_from_a_formula_is_edited_as_a_spec():
    edit = edit_of("x ~ y")
    text = edit.add_term(edit.model.outcomes[0], "k * y^2").add_lines("k ~ Normal(0, 1)").text()
    assert len(syntax.parse(text).statements) == len(edit.model.spec.statements) + 1
    assert "k" in ms.Model(text, DATA).ir.variables
