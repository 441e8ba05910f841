"""The right side of a `~` line: a family, or a truncation, censoring, mixture or custom density."""

from dataclasses import dataclass, replace

import numpy as np

from modelspec import distributions, ir
from modelspec.distributions.families.bounded import UNIFORM
from modelspec.distributions.families.positive import HALF_FLAT
from modelspec.distributions.records import Family
from modelspec.frontend.expressions import matrices
from modelspec.frontend.expressions.family_arguments import (
    Wanted,
    bind,
    bind_unambiguously,
    check_order,
    check_range,
    read_arguments,
)
from modelspec.frontend.expressions.reader import read_condition
from modelspec.frontend.lines.intervals import read_interval
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.frontend.names.roles import is_distribution_call, wrapper_of
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Dims, Typed, broadcast, elementwise, fitted_to, meet, without_last
from modelspec.functions.ranges import PROBABILITY, SIMPLEX
from modelspec.messages import counted
from modelspec.syntax import tree


@dataclass(frozen=True)
class Side:
    """A distribution whose operands aren't yet lined up with the left side. Each has the rank of one value of it."""

    distribution: ir.Distribution
    operands: tuple[tuple[Typed, int], ...]
    event: Typed | None = None  # the argument whose last dimension is that of one value

    @property
    def batch(self) -> Dims:
        """The dimensions over which the operands vary."""
        return broadcast([without_last(*operand) for operand in self.operands])[1] if self.operands else ()

    def of(self, left: Typed) -> ir.Distribution:
        """As the distribution of `left`."""
        rank = ir.event_rank(self.distribution)
        if left.rank < rank:
            message = f"{left.text} is {left.describe()}, but each value of this distribution has several elements."
            raise Mistake("wrong-shape", message, left.span, "Declare its shape, or name the elements: `c(a, b) ~`.")
        if rank == 2:
            matrices.square(replace(left, dims=left.dims[-2:]))
        if self.event is not None:
            if left.rank > 1 and not self.event.known and self.event.dims[-1].root is left.dims[0].root:
                message = f"{self.event.text} has one value for each row or label, but one for each element is needed."
                raise Mistake("wrong-shape", message, self.event.span, "List the elements, as in `c(first, second)`.")
            meet(left, left.dims[-1], self.event, self.event.dims[-1])
        batch = without_last(left, rank)
        placed = {typed.expr: fitted_to(batch, typed, own) for typed, own in self.operands}
        return ir.map_expressions(self.distribution, lambda expression: placed.get(expression, expression))


def families_in(distribution: ir.Distribution) -> list[Family]:
    return [plain.record for plain in ir.families_of(distribution)]


def are_continuous(families: list[Family]) -> bool:
    """With no single value that has a chance of its own, so that a sampler can move through them."""
    return all(family.is_continuous for family in families)


def family_of(line: tree.Tilde) -> Family | None:
    """The family that a line names directly."""
    return None if wrapper_of(line.value) or not isinstance(line.value, tree.Call) else bind(line.value).family


def is_multivariate(line: tree.Tilde) -> bool:
    binding = (
        distributions.bind(line.value) if isinstance(line.value, tree.Call) and not wrapper_of(line.value) else None
    )
    return isinstance(binding, distributions.Binding) and binding.family.rank > 0


def read_side(scope: Scope, line: tree.Tilde, wanted: Wanted) -> Side:
    side = _read(scope, line.value, wanted)
    return _truncated(scope, side, line.truncation) if line.truncation else side


def _read(scope: Scope, node: tree.Expr, wanted: Wanted) -> Side:
    if not isinstance(node, tree.Call) or not is_distribution_call(node):
        message = f"A distribution is needed here, and {quoted(node)} is not one."
        raise Mistake("needs-distribution", message, node.span, "Write one such as `Normal(mu, sigma)`.")
    return _WRAPPERS.get(wrapper_of(node) or "", _plain)(scope, node, wanted)


def _plain(scope: Scope, node: tree.Call, wanted: Wanted) -> Side:
    binding = bind_unambiguously(scope, node)
    family, values = binding.family, read_arguments(scope, binding, wanted)
    operands = tuple((typed, argument.rank) for typed, argument in zip(values, family.arguments, strict=True))
    distribution: ir.Distribution = ir.Plain(family.name, tuple(typed.expr for typed in values))
    if binding.form.cut_at_zero:
        location = values[family.location or 0].expr
        half = _half_of(family)
        if half and isinstance(location, ir.Const) and not location.rank and location.value == 0:
            distribution = ir.Plain(half.name, tuple(typed.expr for typed in values if typed.expr is not location))
        else:
            distribution = ir.Truncated(distribution, ir.const(0), None)
    event = next((typed for typed, rank in operands if rank == 1), None) if family.rank == 1 else None
    return Side(distribution, operands, event)


def _half_of(family: Family) -> Family | None:
    """The family that is the positive half of `family` when that is centred on 0."""
    return next((half for half in distributions.FAMILIES.values() if half.half_of == family.name), None)


def _univariate(side: Side, node: tree.Node, use: str) -> Side:
    wrapped = isinstance(side.distribution, ir.Censored | ir.Custom)
    if wrapped or any(family.rank or family.categories is not None for family in families_in(side.distribution)):
        message = f"Only a plain distribution of one number can be {use}."
        raise Mistake("cannot-wrap", message, node.span, "Write the density out with `custom(...)`.")
    return side


def _truncated(scope: Scope, side: Side, truncation: tree.Truncation) -> Side:
    if isinstance(censored := side.distribution, ir.Censored):  # the true value is truncated, and then censored
        inner = _truncated(scope, replace(side, distribution=censored.base), truncation)
        return replace(inner, distribution=replace(censored, base=inner.distribution))
    base = _univariate(side, truncation, "truncated").distribution
    lower, upper = (_bound(scope, node, sign) for node, sign in ((truncation.lower, -1), (truncation.upper, 1)))
    bounds = [bound for bound in (lower, upper) if bound]
    if not bounds:
        return side
    if lower and upper:
        check_order(scope, lower, upper)
    operands = (*side.operands, *((bound, 0) for bound in bounds))
    low, high = (bound.expr if bound else None for bound in (lower, upper))
    if isinstance(base, ir.Truncated):  # already cut at 0
        base, low = base.base, ir.apply("maximum", low or 0.0, 0.0)
    if isinstance(base, ir.Plain) and not base.record.proper:
        return Side(_flat_between(base, low, high, truncation), operands)
    truncated = ir.Truncated(base, low, high)
    least, most = ir.static_bounds(truncated)
    if least >= most:
        message = "These bounds leave none of the values that the distribution can take."
        raise Mistake("impossible-constant", message, truncation.span, "Change the bounds, or the distribution.")
    return Side(truncated, operands)


def _bound(scope: Scope, node: tree.Expr | None, sign: int) -> Typed | None:
    typed = scope.number(node) if node else None
    return None if typed and isinstance(typed.expr, ir.Const) and np.all(typed.expr.value == sign * np.inf) else typed


def _flat_between(base: ir.Plain, low: ir.Expr | None, high: ir.Expr | None, node: tree.Node) -> ir.Plain:
    if base.record.support.lower == 0:
        low = ir.apply("maximum", low or 0.0, 0.0)
    if low and high:
        return ir.Plain(UNIFORM.name, (low, high))
    if isinstance(low, ir.Const) and np.all(low.value == 0):
        return ir.Plain(HALF_FLAT.name)
    message = "A flat prior with one bound can't be normalised."
    raise Mistake("cannot-wrap", message, node.span, "Give both bounds, or shift a `HalfFlat()`: `x = 2 + excess`.")


def _censored(scope: Scope, node: tree.Call, wanted: Wanted) -> Side:
    flags = {keyword.name: keyword.value for keyword in node.keywords}
    is_known_form = flags.keys() in ({"left"}, {"right"}, {"left", "right"}, {"interval"})
    if len(node.arguments) != 1 or not is_known_form or len(flags) < len(node.keywords):
        message = "`Censored` takes a distribution, and either conditions named `right` and `left`, or an `interval`."
        fix = "Write `Censored(Exponential(rate), right = done == 0)`, or `Censored(..., interval = c(lo, hi))`."
        raise Mistake("argument-count", message, node.span, fix)
    side = _univariate(_read(scope, node.arguments[0], wanted), node, "censored")
    if "interval" in flags:
        lower, upper = read_interval(scope, flags["interval"])
        between = ir.Censored(side.distribution, None, None, (lower.expr, upper.expr))
        return Side(between, (*side.operands, (lower, 0), (upper, 0)))
    conditions = {name: read_condition(scope, value) for name, value in flags.items()}
    left, right = (conditions[name].expr if name in conditions else None for name in ("left", "right"))
    return Side(
        ir.Censored(side.distribution, left, right), (*side.operands, *((one, 0) for one in conditions.values()))
    )


def _mixture(scope: Scope, node: tree.Call, wanted: Wanted) -> Side:
    if len(node.arguments) < 3 or node.keywords or is_distribution_call(node.arguments[0]):
        message = "`Mixture` takes a weight, and then two or more distributions."
        raise Mistake("argument-count", message, node.span, "Write `Mixture(w, Normal(a, s), Normal(b, s))`.")
    sides = [_univariate(_read(scope, part, wanted), part, "part of a mixture") for part in node.arguments[1:]]
    families = [family for side in sides for family in families_in(side.distribution)]
    if len({family.support.whole for family in families}) > 1 or not all(family.proper for family in families):
        message = "A mixture's parts must be proper distributions, and all discrete or all continuous."
        raise Mistake("cannot-wrap", message, node.span, "For extra zeros, use a zero-inflated or hurdle distribution.")
    weights = _weights(scope, node.arguments[0], len(sides))
    mixture = ir.Mixture(weights.expr, tuple(side.distribution for side in sides))
    return Side(mixture, ((weights, 1), *(operand for side in sides for operand in side.operands)))


def _weights(scope: Scope, node: tree.Expr, count: int) -> Typed:
    is_simplex = count > 2 or (isinstance(node, tree.Name) and node.id in scope.mistakes.unsized)
    weights = scope.shaped(node, (count,)) if is_simplex else scope.number(node)
    last: Dim | None = weights.dims[-1] if weights.dims else None
    if last and last.size == count and not last.along_rows and not last.labelled:
        check_range(scope, weights, SIMPLEX, "the weights of Mixture")
        return weights
    if count > 2:
        message = f"This mixture has {counted(count, 'part')}, but {weights.text} is {weights.describe()}."
        raise Mistake("shape-mismatch", message, node.span, f"Write `simplex[{count}]: w ~ Dirichlet(2)`.")
    check_range(scope, weights, PROBABILITY, "the weight of Mixture")
    return replace(matrices.stack(weights, elementwise(lambda f, w: 1 - w, [weights])), node=node)


def _custom(scope: Scope, node: tree.Call, wanted: Wanted) -> Side:
    if len(node.arguments) != 1 or node.keywords:
        message = "`custom` takes one expression: the log density of each row."
        raise Mistake("argument-count", message, node.span, "Write `custom(normal_lpdf(y | mu, sigma))`.")
    with scope.setting(in_custom=True):
        density = scope.number(node.arguments[0])
    left = scope.context.outcome
    if left and left.dims and not density.dims and left.column in scope.columns_in(density.expr):
        message = f"`custom` is added once for each row, but {density.text} is already a total over the rows."
        scope.note("counted-again", message, node.span, "warning")
    return Side(ir.Custom(density.expr), ((density, 0),))


_WRAPPERS = {"Censored": _censored, "Mixture": _mixture, "custom": _custom}
