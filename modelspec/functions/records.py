"""One record for each function of the language."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

from modelspec.functions.links import LINKS


@dataclass(frozen=True)
class Function:
    """An elementwise function has a `formula`, whose first argument applies a named operation.

    The others have a rule for their shapes in `analysis`. A last argument `...` stands for any more.
    """

    names: tuple[str, ...]
    arguments: tuple[str, ...]
    meaning: str
    formula: Callable[..., Any] | None = None

    def takes(self, count: int) -> bool:
        if self.arguments[-1] == "...":
            return count >= len(self.arguments) - 1
        return count == len(self.arguments)


def _function(names: str, arguments: str, meaning: str, formula: Callable[..., Any] | None = None) -> Function:
    return Function(tuple(names.split()), tuple(arguments.split()), meaning, formula)


def _primitive(names: str, meaning: str, operation: str = "", arguments: str = "x") -> Function:
    return _function(names, arguments, meaning, lambda f, *operands: f(operation or names.split()[0], *operands))


def _log_mix(f: Callable[..., Any], weight: Any, first: Any, second: Any) -> Any:
    return f("logaddexp", f("log", weight) + first, f("log1p", -weight) + second)


FUNCTIONS: tuple[Function, ...] = (
    _primitive("exp", "e to the power x"),
    _primitive("expm1", "exp(x) - 1"),
    _primitive("log ln", "natural logarithm"),
    _primitive("log2", "logarithm to base 2"),
    _primitive("log10", "logarithm to base 10"),
    _primitive("log1p", "log(1 + x)"),
    _function("log1m", "x", "log(1 - x)", lambda f, x: f("log1p", -x)),
    _primitive("log1p_exp softplus", "log(1 + exp(x))", "softplus"),
    _function("log1m_exp", "x", "log(1 - exp(x))", lambda f, x: f("log", -f("expm1", x))),
    _function("log_diff_exp", "a b", "log(exp(a) - exp(b))", lambda f, a, b: a + f("log", -f("expm1", b - a))),
    _function("log_mix", "w a b", "log(w exp(a) + (1 - w) exp(b))", _log_mix),
    _primitive("sqrt", "square root"),
    _function("square", "x", "x^2", lambda f, x: x**2),
    _function("inv", "x", "1 / x", lambda f, x: 1 / x),
    _function("inv_sqrt", "x", "1 / sqrt(x)", lambda f, x: 1 / f("sqrt", x)),
    _primitive("pow", "x^y", arguments="x y"),
    _primitive("abs fabs", "absolute value"),
    _primitive("sign", "-1, 0 or 1"),
    _function("step", "x", "1 where x is 0 or more, else 0", lambda f, x: f("ge", x, 0.0)),
    _primitive("floor", "round down"),
    _primitive("ceil ceiling", "round up"),
    _primitive("round", "round to a whole number, halves to even"),
    *(_primitive(name, "trigonometric, in radians") for name in ("sin", "cos", "tan")),
    *(_primitive(f"arc{name} a{name}", f"the inverse of {name}") for name in ("sin", "cos", "tan")),
    _primitive("arctan2 atan2", "the angle of the point (x, y)", arguments="y x"),
    *(_primitive(name, "hyperbolic") for name in ("sinh", "cosh", "tanh")),
    _primitive("logit", "log(p / (1 - p))", arguments="p"),
    _primitive("inv_logit logistic invlogit ilogit expit sigmoid plogis", "1 / (1 + exp(-x))"),
    _function("log_inv_logit", "x", "log(inv_logit(x))", lambda f, x: -f("softplus", -x)),
    _function("log1m_inv_logit", "x", "log(1 - inv_logit(x))", lambda f, x: -f("softplus", x)),
    _primitive("Phi pnorm inv_probit", "the standard normal distribution function", "normal_cdf"),
    _primitive("probit inv_Phi qnorm", "the inverse of Phi", "normal_quantile", "p"),
    _function("cloglog", "p", "log(-log(1 - p))", LINKS["cloglog"].forward),
    _function("inv_cloglog", "x", "1 - exp(-exp(x))", LINKS["cloglog"].inverse),
    _primitive("erf", "the error function"),
    _primitive("lgamma", "the log of the gamma function"),
    _function("tgamma", "x", "the gamma function, for x above 0", lambda f, x: f("exp", f("lgamma", x))),
    _function(
        "lbeta",
        "a b",
        "the log of the beta function",
        lambda f, a, b: f("lgamma", a) + f("lgamma", b) - f("lgamma", a + b),
    ),
    _function(
        "lchoose",
        "n k",
        "the log of the binomial coefficient",
        lambda f, n, k: f("lgamma", n + 1) - f("lgamma", k + 1) - f("lgamma", n - k + 1),
    ),
    _primitive("ifelse if_else", "`yes` where `test` holds, else `no`", "where", "test yes no"),
    _function(
        "pmin fmin",
        "x y ...",
        "the smallest, for each element",
        lambda f, *x: reduce(lambda a, b: f("minimum", a, b), x),
    ),
    _function(
        "pmax fmax",
        "x y ...",
        "the largest, for each element",
        lambda f, *x: reduce(lambda a, b: f("maximum", a, b), x),
    ),
    _function("I as.numeric", "x", "x itself", lambda f, x: x),
    _function("is.na is_nan", "column", "1 where the column's value is missing"),
    _function("sum", "x", "the total; `sum(v[1:column])` gives one for each row"),
    _function("prod", "x", "the product"),
    _function("mean", "x", "the mean; of data, it is learnt once and reused for new data"),
    _function("median", "column", "the median, learnt once"),
    _function("sd", "x", "the standard deviation, with n - 1; of data, learnt once"),
    _function("var variance", "x", "sd(x)^2"),
    _function("min", "x ...", "of one argument, its smallest element (of data, learnt once); of more, as `pmin`"),
    _function("max", "x ...", "of one argument, its largest element (of data, learnt once); of more, as `pmax`"),
    _function("length num_elements", "x", "the number of elements, learnt once"),
    _function("standardize standardise scale", "x", "(x - mean(x)) / sd(x); of a matrix, column by column"),
    _function("spline", "column k", "a cubic B-spline basis with k columns and knots at the column's quantiles"),
    _function("poly", "column degree", "R's orthogonal polynomials, with a column for each degree; learnt once"),
    _function("log_sum_exp logsumexp", "x ...", "log(sum(exp(x))) of a vector, or across several arguments"),
    _function("softmax multilogistic", "x ...", "exp(x) / sum(exp(x)) of a vector, or across several arguments"),
    _function("cumsum cumulative_sum", "x", "running totals"),
    _function("rowSums", "M", "the total of each row of a matrix"),
    _function("c", "x ...", "a vector; of per-row arguments, a vector for each row"),
    _function("append_row", "x y ...", "vectors end to end, or matrices one under another"),
    _function("append_col cbind", "x y ...", "columns or matrices side by side"),
    _function("rep_vector rep rep_row_vector", "x n", "a vector of n copies of a number"),
    _function("to_vector as.vector", "x", "the elements as one vector, a matrix column by column"),
    _function("t transpose", "M", "the transpose"),
    _function("dot_product", "x y", "sum(x .* y)"),
    _function("diag_matrix diag", "v", "the matrix with v on its diagonal"),
    _function("diag_pre_multiply", "v M", "diag(v) @ M"),
    _function("diag_post_multiply", "M v", "M @ diag(v)"),
    _function("quad_form_diag", "M v", "diag(v) @ M @ diag(v)"),
    _function("cholesky cholesky_decompose", "S", "the lower triangular L with L @ t(L) = S"),
    _function("Chol_to_Corr multiply_lower_tri_self_transpose tcrossprod", "L", "L @ t(L)"),
    _function("compose_noncentered", "sigma L z", "t(diag(sigma) @ L @ z)"),
    _function("cov_GPL2", "D etasq rhosq delta", "etasq exp(-rhosq D^2) off the diagonal, etasq + delta on it"),
    _function("cov_GPL1", "D etasq rhosq delta", "etasq exp(-rhosq D) off the diagonal, etasq + delta on it"),
    _function("cov_Pagel", "S lambda", "S with its off-diagonal entries times lambda"),
    _function("merge_missing", "column gaps", "the column, with its missing values taken from a new parameter `gaps`"),
)

FUNCTION_NAMES: dict[str, Function] = {name: function for function in FUNCTIONS for name in function.names}
