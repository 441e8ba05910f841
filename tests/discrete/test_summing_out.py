"""The summed density and the conditional draws, against brute-force enumeration."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import modelspec as ms
from modelspec import ir
from modelspec.discrete import tables
from modelspec.discrete.conditional import draw_unknowns
from modelspec.discrete.summing_out import find_sum, summed_out
from modelspec.engine.density import Density
from modelspec.inference.lowering import lowered
from modelspec.inference.methods import NUTS
from modelspec.inference.posterior import Posterior
from modelspec.inference.summed_likelihood import summed_pointwise
from modelspec.results.chances import chances
from modelspec.rewrites import compress
from tests.discrete.generated import ROWS, THETA, generated

AT_THETA = {name: np.array([value]) for name, value in THETA.items()}


def log_sum(spec, data, **values):
    summed = find_sum(ms.Model(spec, data).fittable())
    return ir.Evaluator(summed.model, {name: np.array([value]) for name, value in values.items()})(summed.total)[0]


@settings(max_examples=6)
@given(st.integers(0, 2**32))
def test_the_sum_and_the_draws_are_those_of_enumeration(seed):
    case, draws = generated(seed), 4000
    summed = find_sum(ms.Model(case.spec, case.data).fittable())
    drawn, totals = draw_unknowns(summed, AT_THETA, draws, np.random.default_rng(seed))
    assert totals == pytest.approx(special.logsumexp(case.joint), abs=1e-9)
    evaluator, chances = ir.Evaluator(summed.model, drawn), special.softmax(case.joint)
    found = np.hstack([evaluator.variable(name).reshape(draws, -1) for name in case.states])
    states = np.hstack(list(case.states.values()))
    # Products of pairs show whether the elements are drawn jointly.
    mine, exact = (np.hstack([values, values * np.roll(values, 1, axis=1)]) for values in (found, states))
    mean = chances @ exact
    error = np.sqrt(chances @ (exact - mean) ** 2 / draws) + np.ptp(exact, axis=0) / draws
    assert (abs(mine.mean(axis=0) - mean) <= 6 * error + 1e-9).all()


@pytest.mark.parametrize("seed", [*range(2), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 16))])
def test_the_sampled_density_and_its_gradient_are_those_of_enumeration(seed):
    case = generated(seed)
    density = Density(lowered(compress(summed_out(find_sum(ms.Model(case.spec, case.data).fittable())))))
    point = density.unconstrain(AT_THETA)[0]
    value, gradient = density.value_and_gradient(point)
    assert density.on_tape
    assert value == pytest.approx(special.logsumexp(case.joint) + stats.norm.logpdf(point).sum(), abs=1e-8)
    steps = 1e-6 * np.eye(len(point))
    ahead, behind = (density.values_and_gradients(point + step)[0] for step in (steps, -steps))
    assert gradient == pytest.approx((ahead - behind) / 2e-6, abs=1e-5)


@settings(max_examples=4)
@given(st.integers(0, 2**32))
def test_a_rows_score_is_the_sum_with_it_over_the_sum_without(seed):
    case = generated(seed)
    model = ms.Model(case.spec, case.data).fittable()
    drawn, _ = draw_unknowns(find_sum(model), AT_THETA, 1, np.random.default_rng(0))
    without = [case.prior + np.delete(case.rows, row, axis=1).sum(axis=1) for row in range(ROWS)]
    expected = special.logsumexp(case.joint) - special.logsumexp(without, axis=1)
    assert summed_pointwise(model, AT_THETA | drawn, model.outcomes)[0] == pytest.approx(expected, abs=1e-6)


@settings(max_examples=3)
@given(st.integers(0, 2**32))
def test_the_chances_are_those_of_enumeration(seed):
    case = generated(seed)
    model = ms.Model(case.spec, case.data).fittable()
    posterior = Posterior(model, NUTS, {name: value[None] for name, value in AT_THETA.items()}, seed=0)
    for name, states in case.states.items():
        table = chances(posterior, name)
        expected = [special.softmax(case.joint) @ (states == value) for value in table.columns]
        assert table.to_numpy() == pytest.approx(np.transpose(expected), abs=1e-9)
        assert table.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_more_generated_models(seed):
    for test in (
        test_the_sum_and_the_draws_are_those_of_enumeration,
        test_a_rows_score_is_the_sum_with_it_over_the_sum_without,
        test_the_chances_are_those_of_enumeration,
    ):
        test.hypothesis.inner_test(seed)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 25))])
def test_states_that_are_written_apart_as_for_many_rows(seed, monkeypatch):
    monkeypatch.setattr(tables, "FEWEST_ROWS_APART", 1)
    monkeypatch.setattr(tables, "MOST_APART", 12)
    test_the_sum_and_the_draws_are_those_of_enumeration.hypothesis.inner_test(seed)
    test_a_rows_score_is_the_sum_with_it_over_the_sum_without.hypothesis.inner_test(seed)


def forward(start, transitions, emissions):
    """The textbook's forward algorithm."""
    belief, total = start, 0.0
    for emission in emissions:
        belief = belief * emission
        total += np.log(belief.sum())
        belief = belief / belief.sum() @ transitions
    return total


@pytest.mark.parametrize("steps", [3, 151])
@pytest.mark.parametrize("start", ["state[id, 1] ~ Categorical(c(0.2, 0.3, 0.5))", "state[id, first] = 2"])
def test_chains_in_any_order_and_with_gaps_match_the_forward_algorithm(steps, start):
    rng = np.random.default_rng(steps)
    transitions, mu, y = rng.dirichlet(np.ones(3), 3), np.array([-1.0, 0, 2]), rng.normal(size=(2, steps))
    y[1, steps // 2] = np.nan
    order = rng.permutation(np.flatnonzero(~np.isnan(y)))
    data = {"y": y.ravel()[order], "id": order // steps, "t": order % steps + 1}
    spec = f"""
        y ~ Normal(mu[state[id, t]], 1); vector[3]: mu ~ Normal(0, 1); simplex[3, 3]: P ~ Dirichlet(1)
        state[id, t] ~ Categorical(P[state[id, t - 1], ]); {start}"""
    first = np.array([0.2, 0.3, 0.5] if "~" in start else [0, 1, 0])
    expected = sum(forward(first, transitions, np.nan_to_num(stats.norm.pdf(own[:, None], mu), nan=1)) for own in y)
    assert log_sum(spec, data, mu=mu, P=transitions) == pytest.approx(expected)


def test_a_chain_of_second_order_whose_outcome_reads_two_states():
    y, states = np.array([0.3, 1.2, -0.4, 2.0, 0.1, 0.9]), np.array(list(product((0, 1), repeat=6)))
    spec = """
        y[t] ~ Normal(a * z[t] + z[t-1], 1); a ~ Normal(0, 1)
        z[t] ~ Bernoulli(0.2 + 0.3 * z[t-1] + 0.4 * z[t-2]); z[1:2] ~ Bernoulli(0.5)"""
    prior = stats.bernoulli.logpmf(states[:, 2:], 0.2 + 0.3 * states[:, 1:-1] + 0.4 * states[:, :-2]).sum(axis=1)
    rows = stats.norm.logpdf(y[1:], 0.7 * states[:, 1:] + states[:, :-1]).sum(axis=1)
    assert log_sum(spec, {"y": y}, a=0.7) == pytest.approx(special.logsumexp(prior + rows) + np.log(0.25))


@pytest.mark.parametrize("mean", ["X @ (z .* b)", "X[, 1] * z[1] * b[1] + X[, 2] * z[2] * b[2] + X[, 3] * z[3] * b[3]"])
def test_a_vector_that_every_row_reads_whole(mean):
    rng, states = np.random.default_rng(0), np.array(list(product((0, 1), repeat=3)))
    x, y, b = rng.normal(size=(7, 3)), rng.normal(size=7), rng.normal(size=3)
    spec = f"y ~ Normal({mean} + sum(z), 1); vector[3]: z ~ Bernoulli(0.3); vector[3]: b ~ Normal(0, 1)"
    rows = stats.norm.logpdf(y, (states * b) @ x.T + states.sum(axis=1, keepdims=True)).sum(axis=1)
    expected = special.logsumexp(rows + stats.bernoulli.logpmf(states, 0.3).sum(axis=1))
    assert log_sum(spec, {"X": x, "y": y}, b=b) == pytest.approx(expected)


def test_gaps_in_a_label_column_and_in_a_count():
    y, kind, n = np.array([0.5, 1, 2, 3, -1]), ["u", None, "v", None, "v"], np.array([1, 2, np.nan, np.nan, 0])
    spec = """
        y ~ Normal(a[kind] + n, 1); a[kind] ~ Normal(0, 1)
        kind ~ Categorical(c(0.3, 0.7)); n ~ Binomial(2, q); q ~ Beta(1, 1)"""
    a, counts = np.array([-0.5, 1.0]), np.arange(3)
    joint = stats.norm.pdf(y[:, None, None], a[:, None] + counts) * [[0.3], [0.7]] * stats.binom.pmf(counts, 2, 0.4)
    expected = joint[1, :, 2].sum() * joint[2, 1].sum() * joint[3].sum()
    whole_rows = joint[0, 0, 1] * joint[4, 1, 0]
    density = Density(lowered(compress(summed_out(find_sum(ms.Model(spec, {"y": y, "kind": kind, "n": n}).ir)))), False)
    value, _ = density.value_and_gradient(density.unconstrain({"a": a[None], "q": np.array([0.4])})[0])
    assert value == pytest.approx(np.log(expected * whole_rows) + stats.norm.logpdf(a).sum())


def test_missing_counts_that_later_rows_read():
    spec, counts = "n[t] ~ Poisson(1 + c * n[t-1]); c ~ Uniform(0, 1)", np.arange(60)
    moves = stats.poisson.pmf(counts, 1 + 0.4 * counts[:, None])
    expected = np.log(moves[2, 3] * np.linalg.matrix_power(moves, 3)[3, 1])
    model = ms.Model(spec, {"n": [2, 3, np.nan, np.nan, 1]}).fittable()
    density = Density(lowered(compress(summed_out(find_sum(model)))), jacobian=False)
    assert density.value_and_gradient(density.unconstrain({"c": np.array([0.4])})[0])[0] == pytest.approx(expected)


def test_a_vector_takes_its_size_from_the_class_that_indexes_it():
    spec = "y ~ Normal(mu[k[i]], 1); k[i] ~ Categorical(c(0.2, 0.3, 0.5)); mu[k] ~ Normal(0, 3)"
    mu = np.array([-1.0, 0, 2])
    assert log_sum(spec, {"y": [0.5]}, mu=mu) == pytest.approx(np.log(stats.norm.pdf(0.5, mu) @ [0.2, 0.3, 0.5]))


def test_an_index_that_can_be_0_is_refused():
    with pytest.raises(ms.SpecError, match=r"Write `z\[i\] \+ 1`"):
        ms.fit("y ~ Normal(mu[z[i]], 1); z[i] ~ Bernoulli(0.5); vector[2]: mu ~ Normal(0, 3)", {"y": [0.5, 1]})


def test_priors_that_read_a_discrete_unknown():
    spec = """
        y ~ Normal(s + w[1], 1); s ~ Exponential(1 + 2 * z); z ~ Bernoulli(0.25)
        simplex[2]: w ~ Dirichlet(c(1 + z, 3))"""
    density = Density(lowered(compress(summed_out(find_sum(ms.Model(spec, {"y": [0.4]}).ir)))), jacobian=False)
    value, _ = density.value_and_gradient(density.unconstrain({"s": np.array([0.6]), "w": np.array([[0.3, 0.7]])})[0])
    priors = [0.75, 0.25] * stats.expon.pdf(0.6, scale=[1, 1 / 3]) * stats.beta.pdf(0.3, [1, 2], 3)
    assert value == pytest.approx(np.log(priors.sum()) + stats.norm.logpdf(0.4, 0.9))


GRID = {"y": np.zeros(900), "rater": np.arange(900) // 30, "item": np.arange(900) % 30}


@pytest.mark.parametrize(
    ("mean", "said"),
    [
        ("a[rater] + b[item]", r"line 1: .*`a` \(line 2\) and `b` \(line 3\) are crossed"),
        ("sum(a) + 0 * item", r"line 1: Summing `a` \(line 2\) out of this line is too tangled"),
    ],
)
def test_tangled_unknowns_are_refused_with_their_lines(mean, said):
    with pytest.raises(ms.SpecError, match=said):
        ms.fit(f"y ~ Normal({mean}, 1)\na[rater] ~ Bernoulli(0.5)\nb[item] ~ Bernoulli(0.5)", GRID, checks=False)
