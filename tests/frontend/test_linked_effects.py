"""`ZeroSumNormal` and `ICAR`: their priors, their mistakes, and what a fit does with them."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec as ms
from modelspec import ir, rewrites
from modelspec.rewrites.reparameterise import linked_effects as rewrite
from tests.models import model_of
from tests.predict.test_other_rows import means, posterior_of, predict
from tests.rewrites.cases import Reference, assert_same_density, random_point

# A path with a branch and a loop, a pair, and an island. The pieces interleave in the order of the labels.
AREAS = list("abcdefgh")
PAIRS = [("a", "c"), ("c", "e"), ("g", "e"), ("e", "h"), ("h", "c"), ("f", "b")]
PIECES = [[0, 2, 4, 6, 7], [1, 5]]
FIRSTS, SECONDS = map(list, zip(*PAIRS, strict=True))
MAP = {"area": AREAS, "y": np.linspace(-1, 2, 8), "from": FIRSTS, "to": SECONDS}
W = np.array([[(p, q) in PAIRS or (q, p) in PAIRS for q in AREAS] for p in AREAS], float)
ON_MAP = "y ~ Normal(a + u[area], 0.5); a ~ Normal(0, 1); tau ~ Exp(1); u[area] ~ "
BY_PAIRS, BY_MATRIX = ON_MAP + "ICAR(from, to, tau)", ON_MAP + "ICAR(W, tau)"
ARMS = "y ~ Normal(a + b[arm], 0.5); a ~ Normal(0, 1); tau ~ Exp(1); b[arm] ~ ZeroSumNormal(tau)"
TRIAL = {"arm": list("pqrpqr"), "y": [0.0, 1, 2, 0, 1, 3]}


def scaled_pseudo_inverse(adjacency=W, pieces=PIECES):
    covariance = np.eye(len(adjacency))
    for piece in pieces:
        own = adjacency[np.ix_(piece, piece)]
        inverse = np.linalg.pinv(np.diag(own.sum(axis=1)) - own, hermitian=True, rtol=1e-10)
        covariance[np.ix_(piece, piece)] = inverse / np.exp(np.log(inverse.diagonal()).mean())
    return covariance


def basis_of(model, name):
    """The effects that each weight gives, a row for each."""
    (weights,) = [parameter for parameter in model.parameters if parameter.gives]
    identity = np.eye(*model.shape(weights.dims))
    return ir.Evaluator(model, {weights.name: identity}).variable(name)


def covariance_of(model, name="u"):
    basis = basis_of(model, name)
    return basis.T @ basis


@pytest.mark.parametrize(
    "spec",
    [
        BY_PAIRS,
        BY_MATRIX,
        ON_MAP + "ICAR(sd = tau, to = from, from = to)",
        "alist(y ~ dnorm(a + u[area], 0.5), a ~ dnorm(0, 1), tau ~ dexp(1), u[area] ~ dicar(from, to, tau))",
        ms.Model(BY_PAIRS).latex(),
    ],
)
def test_a_map_has_the_scaled_pseudo_inverse_as_its_covariance(spec):
    assert covariance_of(model_of(spec, MAP | {"W": W})) == pytest.approx(scaled_pseudo_inverse(), abs=1e-12)


def test_simulated_areas_have_that_covariance_times_the_variance():
    count = 20_000
    draws = ms.Model(BY_PAIRS).simulate(MAP, fix={"tau": 3}, draws=count, seed=1).attrs["parameters"]["u"]
    expected = 9 * scaled_pseudo_inverse()
    error = np.sqrt((np.outer(expected.diagonal(), expected.diagonal()) + expected**2) / count)
    assert np.all(np.abs(draws.T @ draws / count - expected) < 5.5 * error)


@pytest.mark.parametrize(("left", "shape"), [("b[g]", (4,)), ("b[g, h]", (4, 3)), ("b[g, h, k]", (4, 3, 2))])
def test_zero_sum_effects_have_the_density_of_pymc(left, shape):
    import pymc as pm

    cells = dict(zip("ghk", np.indices((4, 3, 2)).reshape(3, -1), strict=True))
    model = model_of(f"y ~ Normal({left}, 1); {left} ~ ZeroSumNormal(1.7)", cells | {"y": np.zeros(24)})
    basis = basis_of(model, "b")
    flat = basis.reshape(len(basis), -1)
    assert flat @ flat.T == pytest.approx(np.eye(len(basis)), abs=1e-12)
    weights = np.random.default_rng(0).normal(size=len(basis))
    effects = np.tensordot(weights, basis, 1)
    theirs = pm.logp(pm.ZeroSumNormal.dist(1.7, n_zerosum_axes=len(shape), shape=shape), effects)
    ours = np.sum(-0.5 * (weights / 1.7) ** 2 - np.log(1.7 * np.sqrt(2 * np.pi)))
    assert model.variables["b_weights"].prior.arguments[1].value == 1.7
    assert ours == pytest.approx(theirs.eval(mode="FAST_COMPILE"))
    small = rewrite.with_linked_effects(model)
    assert basis_of(small, "b") == pytest.approx(basis, abs=1e-12)


@pytest.mark.parametrize("left", ["vector[3]: b", "b"])
def test_zero_sum_effects_may_be_sized_by_a_declaration_or_their_use(left):
    model = model_of(f"y ~ Normal(X @ b, 1); {left} ~ ZeroSumNormal(sigma = 1)", y=np.zeros(5), X=np.ones((5, 3)))
    assert covariance_of(model, "b") == pytest.approx(np.eye(3) - 1 / 3)


@pytest.mark.parametrize("sd", ["0.5", "sigma"])
def test_the_sparse_form_of_a_map_has_the_same_density(sd, monkeypatch):
    monkeypatch.setattr(rewrite, "MOST_JOINT", 0)
    written = model_of(BY_PAIRS.replace("0.5", sd) + "; sigma ~ Exp(1)", MAP)
    sparse = rewrite.with_linked_effects(written)
    assert isinstance(sparse.variables["u_weights"], ir.Definition)
    point, free = random_point(sparse, np.random.default_rng(0)), "u_weights_uncentred"
    sums = np.array([np.isin(range(8), piece) for piece in PIECES], float)  # the unknowns that the form adds
    to_weights = ir.Evaluator(sparse, {free: np.eye(8)}).variable("u_weights")
    sd_of_sums = rewrite.SD_OF_A_SUM * point["tau"]
    expected = Reference(written)(rewrites.recover(written, sparse, point))
    expected += stats.norm.logpdf(sums @ point[free][0], 0, sd_of_sums).sum()
    expected += np.linalg.slogdet(np.hstack([to_weights, sums.T]))[1]
    assert Reference(sparse)(point) == pytest.approx(expected, abs=1e-6)
    form = next(rewrites.forms(sparse))
    assert form.standardised == {free, "a"}
    assert_same_density(sparse, form.model)


def test_an_area_may_have_neighbours_but_no_rows():
    kept = [0, 1, 3, 4, 5, 6, 7]
    fewer = {"area": np.array(AREAS)[kept], "y": MAP["y"][kept], "W": W}
    as_category = MAP | fewer | {"area": pd.Categorical(fewer["area"], AREAS)}
    gap = np.where(np.arange(8) == 2, np.nan, 1)
    models = [
        model_of(BY_PAIRS, as_category),
        model_of(BY_MATRIX, as_category),
        model_of(BY_MATRIX, fewer | {"area": np.add(kept, 1)}),
        model_of(BY_PAIRS, MAP | {"y": gap}),
        model_of(BY_PAIRS.replace("a +", "a * x +"), MAP | {"x": gap}, dropna=True),
        model_of(BY_MATRIX.replace("a +", "a * x +"), MAP | {"x": gap, "W": W}, dropna=True),
    ]
    for model in models:
        assert covariance_of(model) == pytest.approx(scaled_pseudo_inverse(), abs=1e-12)


def test_a_data_frame_of_neighbours_is_read_by_its_headers():
    order = list("hcabgfed")
    frame = pd.DataFrame(W, AREAS, AREAS).loc[order, order]
    model = model_of(BY_MATRIX, area=AREAS[2:], y=np.zeros(6), W=frame)
    assert covariance_of(model) == pytest.approx(scaled_pseudo_inverse(), abs=1e-12)
    with pytest.raises(ms.DataError, match="`W` has no column for c"):
        model_of(BY_MATRIX, MAP | {"W": frame.rename(columns={"c": "cc"})})


def test_a_data_frame_of_neighbours_is_read_by_its_numeric_headers():
    codes, order = np.arange(101, 109), [108, 103, 101, 102, 107, 106, 105, 104]
    frame = pd.DataFrame(W, codes, codes).loc[order, order]
    model = model_of(BY_MATRIX, area=codes, y=np.zeros(8), W=frame)
    assert covariance_of(model) == pytest.approx(scaled_pseudo_inverse(), abs=1e-12)


def test_the_order_of_a_plain_matrix_is_noted_where_it_could_surprise():
    for areas, codes in ((AREAS, []), (AREAS[::-1], ["label-order"])):
        assert [note.code for note in model_of(BY_MATRIX, MAP | {"area": areas, "W": W}).notes] == codes


def test_pairs_in_the_table_of_the_rows_are_neither_dropped_nor_repeated():
    table = pd.DataFrame(MAP | {"from": [*FIRSTS, None, None], "to": [*SECONDS, None, None]})
    model = model_of(BY_PAIRS, table.assign(times=[0, 2, 1, 1, 3, 1, 1, 1]), weights="times")
    assert covariance_of(model) == pytest.approx(scaled_pseudo_inverse(), abs=1e-12)


def with_pair(first, second):
    return MAP | {"from": [*FIRSTS, first], "to": [*SECONDS, second]}


def with_entry(row, column, value):
    matrix = W.copy()
    matrix[row, column] = value
    return MAP | {"W": matrix}


@pytest.mark.parametrize(
    ("spec", "data", "words"),
    [
        (BY_PAIRS, with_pair("a", "z"), "`to` has z, which is no area of `area`"),
        (BY_PAIRS, with_pair("c", "a"), "c and a are listed twice, in rows 1 and 7"),
        (BY_PAIRS, with_pair("d", "d"), "d is its own neighbour, in row 7"),
        (BY_PAIRS, with_pair("d", None), "Row 7 of `from` and `to` has only one area"),
        (BY_PAIRS, MAP | {"to": SECONDS[1:]}, "have 6 and 5 values"),
        (BY_MATRIX, with_entry(0, 1, 1), "not symmetric: it is 1 in the row of a and the column of b, but 0"),
        (BY_MATRIX, with_entry(3, 3, 1), "d is its own neighbour"),
        (BY_MATRIX, with_entry(0, 2, 0.5), "is 0.5 in the row of a and the column of c"),
        (BY_MATRIX, MAP | {"W": W[1:, 1:]}, "has 7 rows, but `area` has 8 areas"),
        (ON_MAP + "ICAR(from, tau)", MAP, "`from` must be the name of a matrix"),
        (ON_MAP + "ICAR(from, to, -1)", MAP, "The sd of ICAR must be"),
        (BY_PAIRS, {"area": range(4001), "y": np.zeros(4001), "from": [1, 2], "to": [2, 3]}, "the limit is 4,000"),
        (ARMS, TRIAL | {"arm": ["p"] * 6}, "`arm` has only one label"),
        (ARMS + " T[0, ]", TRIAL, "no condition, bounds"),
        (ARMS.replace("(tau)", "(0, tau)"), TRIAL, "takes `sd`"),
        (ARMS.replace("(tau)", "(s[arm]); s[arm] ~ Exp(1)"), TRIAL, "must be a single number"),
        (ARMS + '; b["p"] = 0', TRIAL, "an element can't be fixed"),
        ("y ~ ZeroSumNormal(1)", TRIAL, "is a prior for effects"),
        ("y ~ Mixture(0.5, Normal(0, 1), ZeroSumNormal(1))", TRIAL, "can't be part of anything else"),
        ("y ~ Normal(b, 1); b ~ ZeroSumNormal(1)", TRIAL, "nothing says what it runs over"),
    ],
)
def test_a_mistake_is_named(spec, data, words):
    with pytest.raises(ms.ModelspecError, match=words):
        model_of(spec, data)


@pytest.mark.parametrize(
    ("spec", "data", "name", "values"),
    [(ARMS, TRIAL, "b", [1, 2, -3]), (BY_PAIRS, MAP, "u", [1, 2, -1, 7, 3, -2, 1, -4])],
)
def test_fixed_effects_are_kept_if_they_sum_to_zero(spec, data, name, values):
    used = ms.Model(spec).simulate(data, fix={name: values}, seed=1).attrs["parameters"][name]
    assert list(used.values()) == pytest.approx(values)
    with pytest.raises(ms.SpecError, match=f"`{name}` must sum to zero"):
        ms.Model(spec).simulate(data, fix={name: np.add(values, 0.01)})


def test_a_typical_group_has_no_effect_and_a_new_one_is_refused():
    posterior = posterior_of(BY_PAIRS, MAP, a=5, tau=1, u=[1, 2, -1, 7, 3, -2, 1, -4])
    assert means(posterior, {"area": ["h", "b"]}) == pytest.approx([1, 7])
    assert means(posterior, groups="typical") == pytest.approx([5] * 8)
    with pytest.raises(ms.DataError, match="no value for the new label z of `area`"):
        predict(posterior, {"area": ["z"]}, new_groups=True)
    with pytest.raises(ms.DataError, match="no value for a new group"):
        predict(posterior, groups="new")


@pytest.mark.parametrize(("spec", "data"), [(ARMS, TRIAL), (BY_PAIRS, MAP)])
def test_the_sd_can_be_suggested(spec, data):
    filled = ms.suggest(spec.replace("tau ~ Exp(1); ", "").replace("tau", "?") + "; expect -50 < y < 50", data)
    assert 8 <= float(re.findall(r"([\d.]+)\); expect", filled)[0]) <= 30


@pytest.mark.parametrize(("sd", "codes"), [(0.2, ["posterior-prior-conflict"]), (5, ["posterior-priors"])])
def test_a_stated_sd_is_checked_against_the_data(sd, codes):
    data = {"arm": ["p", "q"] * 20, "y": np.tile([3, -3], 20) + np.repeat(np.linspace(-1, 1, 20), 2)}
    fit = ms.fit(ARMS.replace("tau ~ Exp(1); ", "").replace("tau", str(sd)), data, method="quap", seed=1)
    about_priors = ("posterior-prior", "posterior-confounded")
    assert [finding.code for finding in fit.check().findings if finding.code.startswith(about_priors)] == codes


@pytest.mark.slow
@pytest.mark.parametrize("side", [5, 22])
def test_the_posterior_of_a_small_and_of_a_large_map_is_the_closed_form(side):
    count, cells = side**2 + 1, np.arange(side**2).reshape(side, side)
    firsts, seconds = np.r_[cells[:-1].flat, cells[:, :-1].flat], np.r_[cells[1:].flat, cells[:, 1:].flat]
    adjacency = np.zeros((count, count))
    adjacency[firsts, seconds] = adjacency[seconds, firsts] = 1
    prior, rng = scaled_pseudo_inverse(adjacency, [cells.ravel()]), np.random.default_rng(0)
    y = rng.multivariate_normal(np.zeros(count), prior + 0.25 * np.eye(count))
    data = {"area": np.arange(count), "y": y, "from": firsts, "to": seconds}
    fit = ms.fit(BY_PAIRS.replace("a + ", "").replace("a ~ Normal(0, 1); ", ""), data, seed=1, progress=False)

    values, vectors = np.linalg.eigh(prior)
    taus, turned = np.linspace(0.01, 4, 800), vectors.T @ y
    variances = taus[:, None] ** 2 * values + 0.25
    logs = -taus - 0.5 * (np.log(variances) + turned**2 / variances).sum(axis=1)
    chances = np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()
    expected = np.r_[vectors @ (turned * (chances @ (1 - 0.25 / variances))), chances @ taus]
    summary = fit.summary().loc[[*(f"u[{area}]" for area in range(count)), "tau"]]
    assert summary["ess_bulk"].min() > 400
    assert np.all(
        np.abs(summary["mean"] - expected) < 6 * summary["sd"] / np.sqrt(summary["ess_bulk"].clip(upper=4000))
    )
    assert summary["sd"]["tau"] == pytest.approx(np.sqrt(chances @ taus**2 - expected[-1] ** 2), rel=0.15)
