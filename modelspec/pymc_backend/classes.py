"""A distribution of the IR as one of PyMC's classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from modelspec import ir
from modelspec.distributions import FAMILIES
from modelspec.ir.distributions import has_mass_at_zero
from modelspec.ir.facts.censoring import says_nothing
from modelspec.pymc_backend.densities import effective_bounds
from modelspec.pymc_backend.facts import Facts

_LINKED = {"Bernoulli": "inv_logit", "Binomial": "inv_logit", "Categorical": "softmax"}  # these take `logit_p`
_NO_TAILS = ("SkewNormal", "VonMises", "HalfStudentT", "BetaBinomial", "Flat", "HalfFlat")


@dataclass(frozen=True)
class Argument:
    """`rank` counts the axes that belong to one value, and not to the rows."""

    value: ir.Expr
    rank: int = 0


@dataclass(frozen=True)
class Call:
    """A class's name and its keywords: arguments, calls, lists of calls or plain numbers."""

    name: str
    keywords: dict[str, Any]

    def tensors(self, pm: Any, lower: Callable[[Argument], Any]) -> dict[str, Any]:
        def convert(item: Any) -> Any:
            if isinstance(item, Call):
                return getattr(pm, item.name).dist(**item.tensors(pm, lower))
            if isinstance(item, list):
                return list(map(convert, item))
            return lower(item) if isinstance(item, Argument) else item

        return {keyword: convert(item) for keyword, item in self.keywords.items()}


def as_call(facts: Facts, distribution: ir.Distribution, value: ir.Expr) -> Call | None:
    """None where PyMC has no class for it. Censoring's limits are the recorded `value`."""
    match distribution:
        case ir.Plain():
            return plain_call(facts, distribution, value)
        case ir.Truncated(base):
            bounds = dict(zip(("lower", "upper"), effective_bounds(facts, distribution), strict=True))
            if not any(bounds.values()):
                return as_call(facts, base, value)
            return _wrapped("Truncated", facts, base, value, {key: one for key, one in bounds.items() if one})
        case ir.Censored(base, left, right):
            if not facts.known(value) or says_nothing(facts.model, distribution, facts.value(value)).any():
                return None  # PyMC works out the density in censored rows too, where it may have no gradient
            sides = (("lower", left, -float("inf")), ("upper", right, float("inf")))
            limits = {key: ir.apply("where", test, value, never) for key, test, never in sides if test}
            return _wrapped("Censored", facts, base, value, limits)
        case ir.Mixture(weights, components):
            calls = [as_call(facts, component, value) for component in components]
            if all(calls) and not has_mass_at_zero(distribution):  # PyMC would add that mass to a density
                return Call("Mixture", {"w": Argument(weights, 1), "comp_dists": calls})
    return None


def plain_call(facts: Facts, plain: ir.Plain, value: ir.Expr) -> Call | None:
    family = FAMILIES[plain.family]
    if family.pymc is None:
        return None
    values = family.pymc.adapt(*plain.arguments) if family.pymc.adapt else plain.arguments
    roles = zip(family.pymc.keywords.split(), values, family.arguments, strict=True)
    keywords: dict[str, Any] = {keyword: Argument(one, record.rank) for keyword, one, record in roles}
    if family.name in _LINKED and (scores := facts.inside(values[-1], _LINKED[family.name])):
        keywords["logit_p"] = Argument(scores, keywords.pop("p").rank)
    elif family.name == "MvNormal" and (covariance := facts.inside(values[-1], "cholesky")):
        keywords = {"mu": keywords["mu"], "cov": Argument(covariance, 2)}
    elif family.name == "LKJCholesky":
        keywords = {"n": ir.last_size(facts.model, value), **keywords}
    return Call(family.pymc.name, keywords)


def _wrapped(name: str, facts: Facts, base: ir.Distribution, value: ir.Expr, bounds: dict[str, ir.Expr]) -> Call | None:
    if not isinstance(base, ir.Plain) or base.family in _NO_TAILS or FAMILIES[base.family].zeros_of:
        return None
    inner = plain_call(facts, base, value)
    return inner and Call(name, {"dist": inner, **{key: Argument(bound) for key, bound in bounds.items()}})
