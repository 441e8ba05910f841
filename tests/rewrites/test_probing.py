"""A form learnt from draws has the written density, and fits the likelihood that it measured."""

import numpy as np
import pytest

from modelspec.inference.log_likelihood import pointwise_function
from modelspec.rewrites import can_learn, forms, learnt_form, recover, recovery
from tests.rewrites.cases import Reference, assert_same_density, model, random_point

CENTRED = "; a[g] ~ Normal(m, t); m, b ~ Normal(0, 2); t ~ HalfNormal(1)"
SECOND = "; c[g] ~ Normal(0, t)"


def learnt(written):
    rng = np.random.default_rng(0)
    points = [random_point(written, rng) for _ in range(12)]
    assert can_learn(written, next(forms(written)))
    return learnt_form(
        written, {name: np.concatenate([one[name] for one in points]) for name in points[0]}, pointwise_function
    )


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("count ~ dzipois(0.2, exp(a[g] + b * x))" + CENTRED, {"a"}),
        ("y ~ Normal(b * x, s[g]); s[g] ~ LogNormal(m, t); m, b ~ Normal(0, 2); t ~ HalfNormal(1)", {"s"}),
        ("y ~ Normal(a[g] * exp(c[g] * dose) + b, 1)" + CENTRED + SECOND, {"a", "c"}),
        ("y ~ Normal(a[g] - log(1 + exp(c[g] - b * dose)), 1)" + CENTRED + SECOND, {"a", "c"}),
        ("dose ~ Categorical(softmax(0, a[g] + b * x, c[g]))" + CENTRED + SECOND, {"a", "c"}),
        ("gappy | x > 0 ~ Normal(a[g] + b, 1) T[-9, ]" + CENTRED, {"a"}),
    ],
)
def test_the_density_is_the_same(text, names):
    written = model(text)
    form = learnt(written)
    assert form.standardised == names
    assert_same_density(written, form.model)


def test_a_quadratic_likelihood_is_measured_exactly():
    written = model("y ~ custom(-(!Y - a[g] - b * x)^2 / se)" + CENTRED)
    rewritten = learnt(written).model
    density, point = Reference(rewritten), random_point(rewritten, np.random.default_rng(2))
    (z,) = (name for name in point if name not in written.variables)
    assert density(point) - density(point | {z: 0 * point[z]}) == pytest.approx(-(point[z] ** 2).sum() / 2, abs=1e-6)


@pytest.mark.parametrize(
    "text", ["y ~ Normal(a[g] + b * x, 1)" + CENTRED, "count ~ dzipois(0.2, exp(a[g])); a[g] ~ Normal(0, 1)"]
)
def test_no_pilot_run_where_there_is_nothing_to_learn(text):
    written = model(text)
    assert not can_learn(written, next(forms(written)))


def test_recovery_in_place_gives_the_same_draws(monkeypatch):
    monkeypatch.setattr(recovery, "BLOCK_ENTRIES", 50)
    written = model("count ~ Poisson(exp(a[g] + b * x)); y ~ Normal(c[g], 1)" + CENTRED + SECOND)
    rewritten, rng = next(forms(written)).model, np.random.default_rng(0)
    points = [random_point(rewritten, rng) for _ in range(30)]
    names = reversed(points[0])  # so that each effect takes the place of the draws that the other is made from
    pooled = {name: np.concatenate([point[name] for point in points]) for name in names}
    expected, found = recover(written, rewritten, pooled), recover(written, rewritten, pooled, overwrite=True)
    for name, draws in expected.items():
        np.testing.assert_array_equal(found[name], draws)
    assert any(found["a"] is draws for draws in pooled.values())
