import numpy as np
import pytest

from modelspec import ir
from modelspec.functions.ranges import NON_NEGATIVE, POSITIVE, PROBABILITY, PROPORTION
from modelspec.ir.facts.value_range import RangeReader, value_range
from tests.models import model_of

PRIORS = """
a ~ Normal(0, 1)
s ~ Exponential(1)
p ~ Beta(2, 2)
u ~ Uniform(-2, 3)
n ~ Uniform(-3, -1)
y ~ Normal(a + s + p + u + n + x + dose + size, 1)
"""
DATA = {"y": [1.0, 2, 3], "x": [-1.5, 0, 2], "dose": [0, 0.5, 1], "size": [0.5, 1, 4]}
UNARY = "exp softplus inv_logit normal_cdf sin cos sign sqrt log log2 log10 log1p expm1 logit normal_quantile tanh"
UNARY += " arctan arcsin arccos erf abs neg floor cosh sum cumsum mean min max softmax"
BINARY = "add sub mul div pow maximum minimum lt add sub mul div"
ALONG_ROWS = ("sum", "cumsum", "mean", "min", "max", "softmax")


def range_of(formula):
    model = model_of(f"{PRIORS}z = {formula}", DATA)
    return value_range(model, ir.Ref("z"))


@pytest.mark.parametrize(
    ("formula", "allowed", "is_within"),
    [
        ("softplus(a)", POSITIVE, True),
        ("sqrt(s)", POSITIVE, True),
        ("sqrt(a)", NON_NEGATIVE, False),
        ("exp(sqrt(a))", POSITIVE, False),
        ("sqrt(s^2 + a^2)", POSITIVE, True),
        ("s * size", POSITIVE, True),
        ("s * dose", POSITIVE, False),
        ("s * dose", NON_NEGATIVE, True),
        ("s * x", NON_NEGATIVE, False),
        ("abs(a)", POSITIVE, False),
        ("1 / s", POSITIVE, True),
        ("1 - p", PROPORTION, True),
        ("0.25 + 0.75 * inv_logit(a)", PROBABILITY, True),
        ("exp(a)", PROBABILITY, False),
        ("s * y", POSITIVE, False),  # an outcome can be simulated, so its data are no bound
    ],
)
def test_what_is_surely_in_range(formula, allowed, is_within):
    assert range_of(formula).is_within(allowed) == is_within


def random_expression(rng, depth):
    if depth == 0:
        numbers = [ir.const(number) for number in (-2, -1, 0, 0.5, 1, 2, 3)]
        leaves = [*map(ir.Ref, "aspunsp"), *(ir.Data(name, rank=1) for name in ("x", "dose", "size")), *numbers]
        return leaves[rng.integers(len(leaves))]
    first, second, third = (random_expression(rng, rng.integers(depth)) for _ in range(3))
    operation = str(rng.choice([*UNARY.split(), *BINARY.split() * 2, "where"]))
    if operation == "where":
        return ir.apply("where", ir.apply("gt", first, 0.5), second, third)
    if operation in ALONG_ROWS:
        return ir.apply(operation, first + ir.Data("dose", rank=1))
    return ir.apply(operation, first) if operation in UNARY.split() else ir.apply(operation, first, second)


def test_sampled_values_lie_within_the_range():
    rng, model, count = np.random.default_rng(1), model_of(PRIORS, DATA), 200
    draws = {"a": rng.normal(size=count), "s": rng.exponential(size=count), "p": rng.beta(0.7, 0.7, count)}
    draws |= {"u": rng.uniform(-2, 3, count), "n": rng.uniform(-3, -1, count)}
    evaluator, read, bounded = ir.Evaluator(model, draws), RangeReader(model), 0
    for _ in range(1200):
        expression = random_expression(rng, 3)
        found, values = read(expression), evaluator(expression)
        parts = [evaluator(node) for node in ir.nodes(expression) if node is not expression]
        if model.is_known(expression) or any(np.isinf(part).any() for part in parts):
            continue  # the ranges are of finite numbers
        if any(np.isnan(evaluator(part)).any() for part in ir.known_parts(model, [expression])):
            continue  # that is a gap in the data
        is_quotient = any(getattr(node, "operation", None) == "div" for node in ir.nodes(expression))  # 0 / 0
        assert found.may_be_nan or is_quotient or not np.isnan(values).any(), expression
        values = values[np.isfinite(values)]
        rounding = 1e-12 * (1 + abs(values))
        assert ((values >= found.lower - rounding) & (values <= found.upper + rounding)).all(), (expression, found)
        if found.open and all((abs(part) < 5).all() for part in parts):  # further out, a link rounds to its limit
            assert not np.isin(values, [found.lower, found.upper]).any(), (expression, found)
        bounded += not found.is_unbounded
    assert bounded > 250
