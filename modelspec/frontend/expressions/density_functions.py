"""Stan's density functions, such as `normal_lpdf(y | mu, s)`."""

from dataclasses import replace

from modelspec import distributions, ir
from modelspec.distributions.names import distribution_meant
from modelspec.frontend.expressions.family_arguments import Wanted, bind_unambiguously, read_arguments
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Typed, broadcast, derived, without_last
from modelspec.syntax import tree

_KINDS = {"lpdf": "lpdf", "lpmf": "lpdf", "lupdf": "lpdf", "lupmf": "lpdf", "lcdf": "lcdf", "lccdf": "lccdf"}
DENSITY_SUFFIXES = tuple(f"_{suffix}" for suffix in _KINDS)


def distribution_in(node: tree.Call) -> tree.Call:
    """The `normal(mu, s)` in `normal_lpdf(y | mu, s)`."""
    name = node.function.id.rpartition("_")[0]
    return replace(node, function=replace(node.function, id=name), arguments=node.arguments[1:])


def read_density(scope: Scope, node: tree.Call) -> Typed:
    name, _, suffix = node.function.id.rpartition("_")
    if not distributions.is_distribution(name):
        guess = distribution_meant(name)
        fix = f"Did you mean `{guess}_{suffix}`?" if guess else "Write the log density out as a formula."
        message = f"`{name}` is not a known distribution."
        raise Mistake("unknown-distribution", message, node.function.span, fix)
    if not node.arguments:
        raise Mistake("argument-count", "This needs a value.", node.span, f"Write `{node.function.id}(y | ...)`.")
    binding = bind_unambiguously(scope, distribution_in(node), stan=True)
    family, value = binding.family, scope.number(node.arguments[0])
    if family.rank > min(value.rank, 1) or binding.form.cut_at_zero or (family.rank and _KINDS[suffix] != "lpdf"):
        message = f"`{node.function.id}` can't be worked out for {value.describe()}."
        raise Mistake("no-such-density", message, node.span, "Use a `~` line for it.")
    arguments = read_arguments(scope, binding, Wanted(value.dims[-1] if family.rank else None))
    ranks = [family.rank, *(argument.rank for argument in family.arguments)]
    operands = [value, *arguments]
    lined_up, dims = broadcast([without_last(typed, rank) for typed, rank in zip(operands, ranks, strict=True)])
    at = lined_up[0] if family.categories is None else lined_up[0] - 1  # Stan counts categories from 1
    density = ir.LogDensity(_KINDS[suffix], family.name, at, tuple(lined_up[1:]), rank=len(dims))
    return derived(density, dims, *operands)
