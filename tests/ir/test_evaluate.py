import tracemalloc

import numpy as np
import pytest

from modelspec import ir
from tests.models import model_of


@pytest.mark.parametrize("term", ["b[{k}] * x", "x * b[{k}] * x / x", "b[{k}] * exp(log(x))"])
def test_a_long_sum_is_right_and_holds_few_arrays(term):
    rng, count = np.random.default_rng(0), 300
    x, b = rng.uniform(1, 2, 100), rng.normal(size=(1000, count))
    terms = " + ".join(term.format(k=k + 1) for k in range(count))
    model = model_of(f"y ~ Normal(mu, 1); mu = 2 + {terms} - b[1]; b ~ Normal(0, 1)", y=x, x=x)
    tracemalloc.start()
    mu = ir.Evaluator(model, {"b": b}).variable("mu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(mu, 2 + np.outer(b.sum(axis=1), x) - b[:, :1], atol=1e-10)
    assert peak < 30 * mu.nbytes
