"""Fixed elements, named elements, and weights in the text."""

import numpy as np
import pandas as pd
import pytest

import modelspec as ms
from modelspec.syntax import parse

ARMS = {"arm": ["control", "drug", "diet"] * 4, "y": [0.1, 2.0, 1.1, -0.2, 2.3, 0.7, 0.3, 1.8, 1.2, 0.0, 2.1, 0.9]}
TRIAL = "y ~ Normal(a + b[arm], 0.5); a ~ Normal(0, 2); b[arm] ~ Normal(0, 1); "


def quap(spec, data, **options):
    return ms.fit(spec, data, method="quap", seed=1, checks=False, progress=False, **options)


def rows_of(spec, data, name):
    model = ms.Model(spec, data).ir
    return [model.axes[dim].labels.tolist() for dim in model.dims_of(name)]


def closed_form(design, y, prior_sds, sd=0.5):
    precision = design.T @ design / sd**2 + np.diag(1 / np.square(prior_sds))
    return np.linalg.solve(precision, design.T @ y / sd**2), np.sqrt(np.linalg.inv(precision).diagonal())


@pytest.mark.parametrize(
    "spec",
    [
        TRIAL + 'b["control"] = 0',
        TRIAL + "b[first] = 0",
        TRIAL + "b[1] = 0",
        'alist(y ~ dnorm(a + b[arm], 0.5), a ~ dnorm(0, 2), b[arm] ~ dnorm(0, 1), b["control"] <- 0)',
        r"y_i \sim \text{Normal}(a + b_{\text{arm}[i]}, 0.5) \\ a \sim \text{Normal}(0, 2) \\"
        r" b[\text{arm}] \sim \text{Normal}(0, 1) \\ b[\text{first}] = 0",
    ],
)
def test_a_reference_level_gives_the_posterior_of_dummy_coding(spec):
    arm = np.array(ARMS["arm"])
    means, sds = closed_form(np.column_stack([arm != "", arm == "diet", arm == "drug"]) * 1.0, ARMS["y"], [2, 1, 1])
    summary = quap(spec, ARMS).summary()
    assert summary.loc["b[control]", ["mean", "sd"]].tolist() == [0, 0]
    assert np.allclose(summary.loc[["a", "b[diet]", "b[drug]"], ["mean", "sd"]].T, [means, sds], atol=1e-4)
    model = ms.Model(spec, ARMS)
    assert ms.Model(model.latex(), ARMS).ir.variables.keys() == model.ir.variables.keys()


def drawn(spec, data, name):
    return ms.check(spec, data, draws=2000, seed=1).idata["prior"][name].to_numpy()[0]


def test_other_elements_keep_their_own_priors():
    data = {"g": [-1, 0, 5] * 2, "h": list("uuuvvv"), "m": [10, 20, 30] * 2, "y": [0.0] * 6}
    b = drawn("y ~ Normal(b[g, h], 1); b[g, h] ~ Normal(m, 0.01); b[-1, ] = 7; b[g, 'v'] = 7", data, "b")
    assert np.allclose(b.mean(axis=0), [[7, 7], [20, 7], [30, 7]], atol=0.01)
    v = drawn("y ~ Normal(sum(v), 1); v[1] ~ Normal(3, 0.01); v[2] = -2; v[3] ~ Normal(4, 0.01)", data, "v")
    assert np.allclose(v.mean(axis=0), [3, -2, 4], atol=0.01)


def test_the_free_elements_of_a_scale_stay_positive():
    s = drawn("y ~ Normal(0, s[arm]); s[arm] ~ Normal(0, 1); s[first] = 1", ARMS, "s")
    assert (s[:, 0] == 1).all() and s.min() > 0


@pytest.mark.slow
def test_a_reference_level_works_with_every_call(tmp_path):
    spec = TRIAL + 'b["control"] = 0'
    model = ms.Model(spec, ARMS)
    simulated = model.simulate(fix={"a": 0, "b": {"control": 0, "diet": 100, "drug": 200}}, seed=1)
    assert np.allclose(simulated["y"], [0, 200, 100] * 4, atol=4)
    with pytest.raises(ms.SpecError, match="fixes an element of `b` at 0"):
        model.simulate(fix={"b": [1, 2, 3]})
    fit = ms.fit(spec, ARMS, draws=500, seed=1, progress=False)
    assert fit.check().ok and "b_free" not in repr(fit)
    fit.save(tmp_path / "fit.nc")
    loaded = ms.load(tmp_path / "fit.nc")
    assert loaded.summary().equals(fit.summary())
    assert loaded.estimate("b[drug] - b[control]").mean == pytest.approx(fit.summary().loc["b[drug]", "mean"])
    assert fit.estimate("a + b[arm]", {"arm": ["control"]}).mean == pytest.approx(fit.estimate("a").mean)
    assert np.isfinite(fit.loo().elpd)
    with pytest.raises(ms.DataError, match="placebo"):
        fit.predict({"arm": ["placebo"]}, new_groups=True)
    namespace = {}
    exec(model.code().partition("if __name__")[0], namespace)
    assert "b" in namespace["model"].named_vars


@pytest.mark.slow
def test_a_prior_that_the_data_reject_is_reported_under_the_users_name():
    data = {**ARMS, "y": np.multiply(ARMS["y"], [1, 6, 1] * 4)}
    findings = ms.fit(TRIAL + "b[first] = 0", data, seed=1, progress=False).findings
    assert any(finding.code == "posterior-prior-conflict" and "`b[drug]`" in finding.message for finding in findings)


@pytest.mark.parametrize(
    ("spec", "code"),
    [
        (TRIAL + 'b["placebo"] = 0', "unknown-label"),
        (TRIAL + "b[4] = 0", "index-range"),
        (TRIAL + "b[1, 1] = 0", "bad-index"),
        (TRIAL + "b[1] = a", "defines-element"),
        (TRIAL + "b[1] = 0; b[first] = 1", "defined-twice"),
        (TRIAL + "b[1] = 0; b[2] = 0; b[3] = 0", "defines-element"),
        ("y ~ Normal(p[2], 1); simplex[3]: p ~ Dirichlet(1); p[1] = 0", "defines-element"),
        ("k ~ OrderedLogistic(0, cuts); cuts ~ Normal(0, 1); cuts[1] = 0", "defines-element"),
        ("y ~ Normal(v[1], 1); v[1] ~ Normal(0, 1); v[1] = 0", "prior-twice"),
        ('y ~ Normal(cbind(y, k) @ v, 1); vector[c("k", "y")]: v ~ Normal(0, 1)', "shape-mismatch"),
        ('y ~ Normal(v["w"], 1); vector[c("k", "y")]: v ~ Normal(0, 1)', "unknown-label"),
        ("y | weights(k, k) ~ Normal(0, 1)", "bad-weights"),
        ("y ~ Normal(m, 1); m | weights(k) ~ Normal(0, 1)", "bad-weights"),
        ("y | weights(k) ~ Normal(m, 1); k ~ Poisson(2); m ~ Normal(0, 1)", "bad-weights"),
        ("y | weights(count) ~ Normal(0, 1)", "unknown-name"),
    ],
)
def test_mistakes(spec, code):
    with pytest.raises(ms.SpecError) as caught:
        ms.Model(spec, {**ARMS, "k": [1, 2, 3] * 4})
    assert [problem.code for problem in caught.value.problems] == [code]


PATIENTS = pd.DataFrame({"dose": [1.0, 2, 4, 8, 3, 5], "age": [3.0, 5, 4, 6, 7, 2], "y": [0.4, 1.1, 2, 3.9, 1.2, 2.8]})
REGRESSION = "y ~ Normal(X @ b, 0.5); b ~ Normal(0, 1); "


def test_columns_label_their_coefficients():
    means, _ = closed_form(PATIENTS[["dose", "age"]].to_numpy(), PATIENTS.y, [1, 1])
    fit = quap(REGRESSION + 'X = cbind(dose, age); a_gap = b["dose"] - b[age] + 0 * b[1]', PATIENTS)
    assert fit.summary()["mean"].to_dict() == pytest.approx(
        {"b[dose]": means[0], "b[age]": means[1], "a_gap": means[0] - means[1]}, abs=1e-4
    )
    for spelling in ("b[age]", 'b["age"]', "b[2]"):
        assert fit.estimate(spelling).mean == pytest.approx(means[1], abs=1e-4)
    assert fit.summary(var_names="b[2]").index.tolist() == ["b[age]"]
    for fix in ({"b[1]": 100, "b[2]": 0}, {"b": {"dose": 100, "age": 0}}):
        assert np.allclose(fit.model.simulate(fix=fix, seed=1)["y"], 100 * PATIENTS.dose, atol=4)


def test_a_data_frame_labels_its_coefficients_and_is_matched_by_name(tmp_path):
    fit = quap(REGRESSION + "m = X @ b", {"y": PATIENTS.y, "X": PATIENTS[["dose", "age"]]})
    fit.save(tmp_path / "fit.nc")
    fit = ms.load(tmp_path / "fit.nc")
    assert fit.summary().index.tolist() == ["b[dose]", "b[age]"]
    assert np.allclose(fit.predict({"X": PATIENTS[["age", "dose"]]}).draws["m"], fit.predict().draws["m"])
    with pytest.raises(ms.DataError, match="was fitted with dose and age"):
        fit.predict({"X": PATIENTS[["age", "y"]]})


def test_elements_with_their_own_lines_take_the_order_of_the_columns():
    spec = 'y ~ Normal(cbind(1, dose, age) @ b, 1); b["age"] ~ Normal(9, 0.01); b["dose"] = 5;'
    spec += 'b["Intercept"] ~ Normal(1, 0.01)'
    assert np.allclose(drawn(spec, PATIENTS, "b").mean(axis=0), [1, 5, 9], atol=0.01)
    b = drawn(REGRESSION + 'X = standardize(cbind(dose, age)); b["age"] = 2', PATIENTS, "b")
    assert (b[:, 1] == 2).all() and b[:, 0].std() > 0.9


def test_uses_that_disagree_leave_positions():
    spec = "y ~ Normal(cbind(dose, age) @ b + cbind(age, dose) @ b, 1); b ~ Normal(0, 1)"
    assert rows_of(spec, PATIENTS, "b") == [[1, 2]]


def test_joint_names_label_their_scales_and_correlations():
    spec = """
    y ~ Normal(u[arm] + b[arm] * y0, 1)
    c(u, b)[arm] ~ MvNormal(0, Rho, tau)
    Rho ~ LKJCorr(2); tau ~ Exponential(1)
    a_ratio = tau["b"] / tau[1] * Rho[u, 2]
    """
    data = {**ARMS, "y0": range(12)}
    assert rows_of(spec, data, "tau") == [["u", "b"]]
    prior = ms.check(spec, data, draws=20, seed=1).idata["prior"]
    tau, rho = prior["tau"].to_numpy(), prior["Rho"].to_numpy()
    assert list(prior["Rho"].coords.values())[-1].to_numpy().tolist() == ["u", "b"]
    assert np.allclose(prior["a_ratio"], tau[..., 1] / tau[..., 0] * rho[..., 0, 1])


def test_weights_in_the_text_are_those_of_the_option(tmp_path):
    data, priors = {**ARMS, "k": [1, 2, 3] * 4}, " ~ Normal(m, s); m ~ Normal(0, 2); s ~ Exponential(1)"
    fit = quap("y | weights(k)" + priors, data)
    fit.save(tmp_path / "fit.nc")
    expected = quap("y" + priors, data, weights="k").summary()
    assert fit.summary().equals(expected) and ms.load(tmp_path / "fit.nc").summary().equals(expected)
    assert parse(fit.model.latex()).statements == fit.model.spec.statements
