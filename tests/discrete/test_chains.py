"""The forward algorithm on the tape, against the general sum, which is itself checked by enumeration."""

import numpy as np
import pytest

import modelspec as ms
from modelspec import ir
from modelspec.discrete.conditional import draw_unknowns
from modelspec.discrete.summing_out import find_sum, summed_out
from modelspec.engine.density import Density
from modelspec.inference.lowering import lowered
from modelspec.inference.methods import NUTS
from modelspec.inference.posterior import Posterior
from modelspec.results.chances import chances

_rng = np.random.default_rng(0)
PANEL = {"id": np.arange(42) % 3, "t": np.arange(42) // 3 + 1, "y": _rng.normal(1, 1, 42), "x": _rng.normal(size=42)}
CASES = {
    "moves that differ by row": (
        """y ~ Normal(a * z[id, t], 1); a, b ~ Normal(0, 1); z[id, first] ~ Bernoulli(0.3)
        z[id, t] ~ Binomial(2, inv_logit(b * x + z[id, t - 1] - 1))""",
        PANEL,
    ),
    # The first state falls over 2,000 log units behind, and is then the only one that fits.
    "no way back": (
        """y[t] ~ Normal(40 * z[t] + a, 1); a, b ~ Normal(0, 1); z[1] = 0
        z[t] ~ Bernoulli(ifelse(z[t-1] == 1, 1, inv_logit(b)))""",
        {"y": np.repeat([0.0, 40, 0, 40], [3, 3, 6, 2])},
    ),
}
AT = {"a": np.array([0.9]), "b": np.array([-0.6])}


@pytest.mark.parametrize("case", CASES)
def test_the_density_its_gradient_and_the_paths(case):
    model, draws = ms.Model(*CASES[case]).fittable(), 2000
    general, forward = find_sum(model), find_sum(model, on_tape=True)
    assert forward.chains and not general.chains
    mine, expected = (Density(lowered(summed_out(summed))) for summed in (forward, general))
    point = expected.unconstrain(AT)[0]
    assert np.hstack(mine.value_and_gradient(point)) == pytest.approx(np.hstack(expected.value_and_gradient(point)))

    repeated = {name: value.repeat(draws) for name, value in AT.items()}
    drawn, totals = draw_unknowns(forward, repeated, draws, np.random.default_rng(1))
    assert totals == pytest.approx(ir.Evaluator(general.model, AT)(general.total)[0])
    assert ir.Evaluator(forward.model, AT)(forward.total) == pytest.approx(totals[0])
    table = chances(Posterior(model, NUTS, {name: value[None] for name, value in AT.items()}, seed=0), "z")
    paths = ir.Evaluator(model, drawn).variable("z").reshape(draws, -1)
    shares = np.transpose([(paths == value).mean(axis=0) for value in table.columns])
    assert shares == pytest.approx(table.to_numpy(), abs=5.5 * 0.5 / draws**0.5)
