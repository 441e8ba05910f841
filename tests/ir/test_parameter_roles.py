import pytest

from modelspec.ir.facts.group_effects import group_effects, group_scales
from modelspec.ir.facts.parameter_roles import ParameterRoles
from tests.models import model_of

DATA = {"y": [1.0, 2, 3, 4], "x": [-1.5, 0, 2, 1], "g": list("aabb"), "h": list("cdcd")}
STANDARD = "z[g] ~ Normal(0, 1)\n"


@pytest.mark.parametrize(
    ("mean", "priors", "scales"),
    [
        ("z[g]", "z[g] ~ Normal(0, tau)\ntau ~ Exponential(1)", ["tau"]),
        ("tau * z[g]", STANDARD + "tau ~ Exponential(1)", ["tau"]),
        ("exp(tau) * z[g] * x", STANDARD + "tau ~ Normal(0, 1)", ["tau"]),
        ("tau[h] * z[g]", STANDARD + "tau[h] ~ Exponential(1)", ["tau"]),
        ("tau * -z[g]", "z[g] ~ Normal(0, 2)\ntau ~ Exponential(1)", ["tau"]),
        ("b * z[g]", STANDARD + "b ~ Normal(0, 1)", []),
        ("exp(b * x) * z[g]", STANDARD + "b ~ Normal(0, 1)", []),
        ("(x - z[g]) / width", STANDARD + "width ~ Exponential(1)", []),
        ("top * inv_logit(z[g])", STANDARD + "top ~ Exponential(1)", []),
        ("k[h] * (z[g] - x)", STANDARD + "k[h] ~ Exponential(1)", []),
    ],
)
def test_a_hierarchy_has_both_effects_and_a_scale(mean, priors, scales):
    model = model_of(f"y ~ Normal({mean}, 1)\n{priors}", DATA)
    assert list(group_scales(model)) == scales
    assert [effect.name for effect in group_effects(model)] == ["z"] * len(scales)


@pytest.mark.parametrize(
    ("prior", "is_hierarchy"),
    [("Normal(2 - 3 * b, 1)", False), ("Normal(m, 1)", True), ("Normal(m - 3 * b, 1)", True), ("Normal(b, tau)", True)],
)
def test_a_prior_that_another_coefficient_shifts_is_no_hierarchy(prior, is_hierarchy):
    lines = {"b": "b ~ Normal(0, 1)", "(m": "m ~ Normal(0, 1)", "tau": "tau ~ Exponential(1)"}
    spec = ["y ~ Normal(a[g] + b * x, 1)", f"a[g] ~ {prior}", *(lines[key] for key in lines if key in f"b {prior}")]
    assert bool(group_effects(model_of("\n".join(spec), DATA))) == is_hierarchy


def test_slopes_scales_and_standardised_effects():
    priors = "a ~ Normal(0, 1)\nb ~ Normal(0, 1)\ntau ~ Exponential(1)\nsigma ~ Exponential(1)"
    model = model_of(f"y ~ Normal(a + b * x + tau * z[g], sigma)\n{STANDARD}{priors}", DATA)
    roles = ParameterRoles(model)
    assert [name for name in model.variables if roles.is_slope(name)] == ["b"]
    assert roles.columns("b") == ["x"]
    assert {parameter.name for parameter in model.parameters if roles.is_scale(parameter)} == {"tau", "sigma"}
    assert {parameter.name for parameter in roles.stated} == {"a", "b", "tau", "sigma"}
