"""Every spelling, as tables from text to the plain spelling."""

import pytest

from modelspec.syntax import canonical_name, parse, parse_expression, to_text, tree
from modelspec.syntax.tree import Assign, Call, Index, Name, Number, Operation, Target, Tilde, Unary

HEIGHT = """height ~ Normal(mu, sigma)
mu = alpha + beta * (weight - 60)
alpha ~ Normal(165, 20)
beta ~ Normal(0.5, 0.2)
sigma ~ Exp(1)"""
HEIGHT_IN_LATEX = r"""
$$ \displaylines { height & \sim & Normal(\mu, \sigma) \\ \mu & = & \alpha + \beta \times (weight - 60) \\
   \alpha & \sim & Normal(165, 20) \\ \beta & \sim & Normal(0.5, 0.2) \\ \sigma & \sim & Exp(1) } $$"""

UNCHANGED = r"""
m <- a + b
m <<- a @ b .* d
log(m) ~ a + b * x
logit(p[i]) = a[g[i]]
a[g, h] ~ Normal(0, 1)
a, b ~ Normal(0, 1)
c(a, b)[g] ~ MvNormal(c(0, 0), Rho, s)
gq> matrix[2, g]: v <<- t(z)
real: x ~ log-Normal(0, sd = 1)
x ~ Normal(0, 1) T[0, ]
x ~ ? T[0, ]
x ~ Normal(0, 1) T[, 2 * k]
y | x > 0 & g == "a" ~ Exp(1)
X | theta, n ~ Binomial(n, theta)
y ~ Censored(Exp(r), right = gone == 1)
y ~ custom(normal_lpdf(!Y | mu, s) - 1)
expect 50 < height < 272
expect = lambda + T[1] * N + chain
expect ~ Normal(?, ?)
身高 = log.pop + `Body mass (g)` + a["oak"]
m = sum(d[1:k]) + B[, 1] + beta - exp(x)
model = data + target + real + and + function
""".strip().splitlines()

PLAIN = [
    ("a ~ Exp(1); b ~ Exp(2), d = 1 # note", "a ~ Exp(1)\nb ~ Exp(2)\nd = 1"),
    ("m = a +\n b\n\n - d", "m = a + b - d"),
    ("y ~ Normal(\n0,\n1\n)", "y ~ Normal(0, 1)"),
    ("y ~ Normal(mean = f(a,\n b)\n , sd = 1,\n k = 2)", "y ~ Normal(mean = f(a, b), sd = 1, k = 2)"),
    ("v[[1]] ~ U[0, 1]", "v[1] ~ U(0, 1)"),
    ("c(a, b) ~ Exp(1)", "a, b ~ Exp(1)"),
    ("m = a ** 2 + B %*% w + (p && q || r)", "m = a^2 + B @ w + (p & q | r)"),
    ("alist(\n y ~ dexp(r),\n r <- 1\n)\nexpect y < 9", "y ~ dexp(r)\nr <- 1\nexpect y < 9"),
    ("```r\ny ~ Exp(1)\n```", "y ~ Exp(1)"),
    ("f <- alist(y ~ dexp(1),)", "y ~ dexp(1)"),
    ("m1.2 <-\n rethinking::quap(data = d, flist = alist(y ~ dexp(1)))", "y ~ dexp(1)"),
    ("map(list(y ~ dexp(1)), d)", "y ~ dexp(1)"),
]
UNICODE = [
    ("μ = α + β × (w − 60)", "mu = alpha + beta * (w - 60)"),
    ("y ∼ Normal（μ，σ_α）；z＝１", "y ~ Normal(mu, sigma_alpha)\nz = 1"),
    ("μᵢ = β₀ + β₁xᵢ² + γ(x − x̄)", "mu[i] = beta_0 + beta_1 * x[i]^2 + gamma * (x - x̄)"),
    ("s = 2σ + √n + b(x − 1) + exp(x)", "s = 2 * sigma + sqrt(n) + b * (x - 1) + exp(x)"),
    ("expect 0 ≤ β ≤ ∞", "expect 0 <= beta <= Inf"),
    ("\ufeffz\u00a0=\u200b g == “a b” | g == ‘c’\r\n", 'z = g == "a b" | g == "c"'),
]
LATEX = [
    (HEIGHT_IN_LATEX, HEIGHT),
    (r"y_i \sim \mathcal{N}\left(\mu_i,\, \sigma\right).", "y[i] ~ N(mu[i], sigma)"),
    (r"\text{logit}(p_i) = \alpha_{\text{tank}[i]} + \beta x_i", "logit(p[i]) = alpha[tank[i]] + beta * x[i]"),
    (r"\log \lambda_i = \beta_0 + \beta_{1} \log x_{1,i}", "log(lambda[i]) = beta_0 + beta_1 * log(x_1[i])"),
    (r"\mu = \beta (x_i - \bar{x}) \cdot \bar\alpha", "mu = beta * (x[i] - x̄) * alpha̅"),
    (r"\bar{\alpha} \sim \mathrm{Exp}(\sigma_\alpha)", "alpha_bar ~ Exp(sigma_alpha)"),
    (r"m = \frac{a + b}{2} x + \frac12", "m = ((a + b) / 2) * x + 1 / 2"),
    (r"m = \sigma^2_a + \sqrt{n} + \left| x \right|^{k - 1}", "m = sigma_a^2 + sqrt(n) + abs(x)^(k - 1)"),
    (r"p = \operatorname{logit}^{-1}(a) + \Phi(a) + \mathrm{e}^{-a}", "p = inv_logit(a) + Phi(a) + exp(-a)"),
    (r"m = \exp\left[a + b\right] \exp\{d\}", "m = exp(a + b) * exp(d)"),
    (r"\mathbf{m} = X^\top \boldsymbol{\beta}", "m = t(X) * beta"),
    (r"X \mid \theta ~\sim~ \text{Bin}(n, \theta)", "X | theta ~ Bin(n, theta)"),
    (r"y \overset{iid}{\sim} \text{Half-Normal}(1) && \text{[likelihood]} % note", "y ~ Half-Normal(1)"),
    (r"y \sim Normal(\mu,~1); \mu ~ Exp(1)", "y ~ Normal(mu, 1); mu ~ Exp(1)"),
    (r"z = \alpha > 0 & b_age > 0", "z = alpha > 0 & b_age > 0"),
    ("\\begin{align*}\nm &= a \\\\[2pt]\n&\\quad - b \\\\\nd &= 1\n\\end{align*}", "m = a - b\nd = 1"),
    (
        r"m_i = \alpha_{g[i]} \\ \alpha_j \sim \text{Exp}(1) \quad \text{for } j = 1, \dots, J",
        "m[i] = alpha[g[i]]\nalpha[g] ~ Exp(1)",
    ),
    (r"m = \alpha_{g[i]} + \alpha_j \\ \alpha_j \sim Exp(1)", "m = alpha[g[i]] + alpha_j\nalpha_j ~ Exp(1)"),
]


@pytest.mark.parametrize("text", UNCHANGED)
def test_the_plain_spelling_prints_as_written(text):
    assert to_text(parse(text)) == text


@pytest.mark.parametrize(("text", "plain"), PLAIN + UNICODE + LATEX)
def test_spelling(text, plain):
    assert parse(text) == parse(plain)


@pytest.mark.parametrize(
    ("text", "bracketed"),
    [
        ("-x^2", "-(x^2)"),
        ("a^b^c", "a^(b^c)"),
        ("a^-b * c", "(a^(-b)) * c"),
        ("a + b * c", "a + (b * c)"),
        ("a * B %*% w", "a * (B @ w)"),
        ("!a > b & c | d", "((!(a > b)) & c) | d"),
    ],
)
def test_precedence(text, bracketed):
    assert parse_expression(text) == parse_expression(bracketed)


def test_the_tree_and_its_spans():
    text = "y ~ Exp(r)\nlog(r) <- \\alpha[g] - -2"
    first, second = parse(text).statements
    assert first == Tilde(Target((Name("y"),)), Call(Name("Exp"), (Name("r"),)))
    value = Operation((Index(Name("alpha"), (Name("g"),)), Unary("-", Number(2))), ("-",))
    assert second == Assign(Target((Name("r"),), wrapper=Name("log")), value, "<-")
    span = second.value.operands[0].span
    assert (text[span.start : span.end], span.line) == ("\\alpha[g]", 2)


def test_a_pasted_call_keeps_literal_data_and_constraints():
    spec = parse("""m1 <- ulam(
        alist(W ~ dbinom(N, p), p ~ dnorm(0.5, 0.1)),
        data = list(W = 6, N = 9L, x = c(-1.5, NA, TRUE), k = 1:3, g = c("a", "b"), h = scale(d$h)),
        constraints = list(p = "lower=0, upper=1"), chains = 4, start = list(p = 0.5))""")
    assert dict(spec.data) == {"W": 6, "N": 9, "x": (-1.5, None, 1), "k": (1, 2, 3), "g": ("a", "b")}
    assert spec.constraints == (tree.Constraint(Name("p"), 0, 1),)
    assert "`chains` and `start`" in spec.notes[0].message
    assert "`h`" in spec.notes[1].message
    assert parse(to_text(spec)) == spec


@pytest.mark.parametrize(
    ("text", "name"),
    [("μ", "mu"), (r"\sigma_\alpha", "sigma_alpha"), ("βάρος", "βάρος"), ("a b", "a b"), (r"\mu{", r"\mu{")],
)
def test_canonical_name(text, name):
    assert canonical_name(text) == name
