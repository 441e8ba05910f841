"""A distribution of the IR as one of PyMC's classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from modelspec import ir
from modelspec.ir.distributions import point_masses
from modelspec.ir.facts.censoring import says_nothing
from modelspec.pymc_backend.densities import effective_bounds
from modelspec.pymc_backend.facts import Facts


@dataclass(frozen=True)
class PymcArgument:
    """`rank` counts the axes that belong to one value, and not to the rows."""

    value: ir.Expr
    rank: int = 0


@dataclass(frozen=True)
class PymcCall:
    """A class's name and its keywords: arguments, calls, lists of calls or plain numbers."""

    name: str
    keywords: dict[str, Any]
    options: Mapping[str, Any] = field(default_factory=dict)  # for a named variable, and not for `.dist`

    def tensors(self, pm: Any, lower: Callable[[PymcArgument], Any]) -> dict[str, Any]:
        def convert(item: Any) -> Any:
            if isinstance(item, PymcCall):
                return getattr(pm, item.name).dist(**item.tensors(pm, lower))
            if isinstance(item, list):
                return list(map(convert, item))
            return lower(item) if isinstance(item, PymcArgument) else item

        return {keyword: convert(item) for keyword, item in self.keywords.items()}


def as_call(facts: Facts, distribution: ir.Distribution, value: ir.Expr) -> PymcCall | None:
    """None where PyMC has no class for it. Censoring's limits are the recorded `value`."""
    match distribution:
        case ir.Plain():
            return plain_call(facts, distribution, value)
        case ir.Truncated(base):
            bounds = dict(zip(("lower", "upper"), effective_bounds(facts, distribution), strict=True))
            if not any(bounds.values()):
                return as_call(facts, base, value)
            return _wrapped("Truncated", facts, base, value, {key: one for key, one in bounds.items() if one})
        case ir.Censored(base, left, right, interval=None):
            if not facts.known(value) or says_nothing(facts.model, distribution, facts.value(value)).any():
                return None  # PyMC works out the density in censored rows too, where it may have no gradient
            sides = (("lower", left, -float("inf")), ("upper", right, float("inf")))
            limits = {key: ir.apply("where", test, value, never) for key, test, never in sides if test}
            return _wrapped("Censored", facts, base, value, limits)
        case ir.Mixture(weights, components):
            calls = [as_call(facts, component, value) for component in components]
            if all(calls) and not point_masses(distribution):  # PyMC would add that mass to a density
                return PymcCall("Mixture", {"w": PymcArgument(weights, 1), "comp_dists": calls})
    return None


def plain_call(facts: Facts, plain: ir.Plain, value: ir.Expr) -> PymcCall | None:
    family = plain.record
    if family.pymc is None:
        return None
    values = family.pymc.adapt(*plain.arguments) if family.pymc.adapt else plain.arguments
    roles = zip(family.pymc.keywords.split(), values, family.arguments, strict=True)
    keywords: dict[str, Any] = {keyword: PymcArgument(one, record.rank) for keyword, one, record in roles}
    if family.pymc.shortcut:
        operation, keyword = family.pymc.shortcut
        if operand := facts.inside(values[-1], operation):
            keywords[keyword] = PymcArgument(operand, keywords.popitem()[1].rank)
    if family.pymc.size_keyword:
        keywords = {family.pymc.size_keyword: ir.last_size(facts.model, value), **keywords}
    return PymcCall(family.pymc.name, keywords, family.pymc.options)


def _wrapped(
    name: str, facts: Facts, base: ir.Distribution, value: ir.Expr, bounds: dict[str, ir.Expr]
) -> PymcCall | None:
    if not isinstance(base, ir.Plain) or not (base.record.pymc and base.record.pymc.has_tails):
        return None
    inner = plain_call(facts, base, value)
    return inner and PymcCall(name, {"dist": inner, **{key: PymcArgument(bound) for key, bound in bounds.items()}})
