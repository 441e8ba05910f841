"""Latent series: a flat parameter along the time axis, and a factor for each of its lines.

A series is declared before any line is read, and its own lines are read last. So it may read its own past, and that
of anything else.
"""

import math
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.distributions.families.bounded import UNIFORM
from modelspec.distributions.families.counts import DISCRETE_UNIFORM
from modelspec.frontend.expressions.family_arguments import Wanted
from modelspec.frontend.expressions.reader import read_value
from modelspec.frontend.lines.left_side import read_target
from modelspec.frontend.lines.outcomes import transform_of
from modelspec.frontend.lines.parameters import define_parameter, given_twice
from modelspec.frontend.lines.right_side import are_continuous, families_in, family_of, is_multivariate, read_side
from modelspec.frontend.lines.starts import check_apart
from modelspec.frontend.mistakes import AlreadyReported, Mistake, quoted
from modelspec.frontend.names.reading_order import cycle_problem
from modelspec.frontend.names.roles import links_effects, names_read
from modelspec.frontend.names.time_subscripts import FIRST
from modelspec.frontend.names.timing import Timing
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Typed
from modelspec.frontend.timeline import Cells, Timeline
from modelspec.functions.links import LINKS
from modelspec.ir.facts.discrete import counts_from, is_whole
from modelspec.ir.facts.lagged_rows import undefined_rows
from modelspec.syntax import tree


def declare_series(scope: Scope) -> dict[str, str]:
    """Make each latent series a symbol. Returns the name of the parameter that holds each."""
    timing, holders = scope.roles.timing, {}
    for name, line in timing.series.items() if timing else ():
        with scope.collecting(line.span), scope.setting(defining=name):
            assert timing is not None
            holders[name] = _declare(scope, timing, name, line)
        if name not in holders:
            scope.roles.broken.add(name)
    return holders


def _declare(scope: Scope, timing: Timing, name: str, line: tree.Tilde) -> str:
    if scope.timeline is None or name in scope.roles.broken:
        raise AlreadyReported
    general = [own for own in scope.roles.random[name] if not timing.start_of(name, own.span)]
    if len(general) > 1:
        raise given_twice(name, general[0], general[1])
    declared = read_target(scope, line.target)
    _check_form(scope, name, line, declared.grouping is not None and declared.kind in (None, "real", "int", "vector"))
    dims, link = declared.dims, line.target.wrapper
    fixed = [start for start in timing.starts.get(name, ()) if isinstance(start.line, tree.Assign)]
    holder = scope.fresh_name(f"{link.id}_{name}" if link else f"{name}_free") if link or fixed else name
    family = family_of(line)
    whole = family is not None and family.support.whole  # it may be an index before its lines are read
    scope.draft.variables[holder] = ir.Parameter(
        holder, scope.keys(dims), ir.FLAT, line.span, hidden=holder != name, series=True, whole=whole
    )
    if holder == name:
        scope.declare(name, dims)
        return name
    value: ir.Expr = ir.Ref(holder, rank=len(dims))
    if link:
        value = LINKS[transform_of(line, ir.normal(0, 1), any_link=True) or ""].inverse(ir.apply, value)
    for start in fixed:
        assert isinstance(start.line, tree.Assign)
        number = read_value(scope, start.line) if _reads_only_data(scope, start.line) else None
        if number is None or number.dims:
            message = f"A latent series can be fixed only at a number, and {quoted(start.line.value)} is not one."
            fix = f"Give it a prior, `{name}[{FIRST}] ~ ...`, or write the series as a definition with noise added."
            raise Mistake("bad-start", message, start.line.value.span, fix)
        is_fixed = scope.timeline.is_at(start.times, np.arange(scope.timeline.dim.size))
        is_fixed = is_fixed.reshape([-1 if dim is scope.timeline.dim else 1 for dim in dims])
        is_fixed = np.broadcast_to(is_fixed, [dim.size for dim in dims])
        value = value * ir.const(~is_fixed) + ir.const(is_fixed * scope.value(number))
    define_parameter(scope, line, name, dims, value)
    return holder


def _reads_only_data(scope: Scope, line: tree.Assign) -> bool:
    names = [node.id for node in tree.walk(line.value) if isinstance(node, tree.Name)]
    return all(name in scope.roles.headers or not scope.roles.is_variable(name) for name in names)


def _check_form(scope: Scope, name: str, line: tree.Tilde, has_plain_elements: bool) -> None:
    is_joint = len(line.target.names) > 1 and is_multivariate(line)
    lines = scope.roles.random[name]
    if not has_plain_elements or is_joint or any(own.conditions or links_effects(own.value) for own in lines):
        message = f"`{name}` is a latent series, which needs a plain line with only columns as its subscripts."
        fix = "For several values at each time, write `vector[2]: z[t] ~ ...`. For a condition, use `ifelse`."
        raise Mistake("bad-series", message, line.target.span, fix)


def read_series(scope: Scope, holders: dict[str, str]) -> None:
    """Read the lines of the series that `declare_series` declared."""
    timing, timeline = scope.roles.timing, scope.timeline
    if timing is None or timeline is None:
        return
    _check_same_time(scope, timing)
    for name, holder in holders.items():
        with scope.collecting(timing.series[name].span), scope.setting(defining=name):
            _read_lines(scope, timing, timeline, name, holder)


def _read_lines(scope: Scope, timing: Timing, timeline: Timeline, name: str, holder: str) -> None:
    general, starts, dims = timing.series[name], timing.starts.get(name, []), scope.symbols[name].dims
    outer = dims[: len(general.target.subscripts)]
    positions = np.indices([dim.size for dim in outer]).reshape(len(outer), -1)
    steps = positions[outer.index(timeline.dim)]
    masks = [timeline.is_at(start.times, steps) for start in starts]
    check_apart(name, starts, masks)
    is_general = ~np.any([np.zeros(len(steps), bool), *masks], axis=0)

    def elements(mask: NDArray[np.bool_]) -> tuple[Cells, Typed]:
        own, listed = positions[:, mask], Dim(int(mask.sum()), of_rows=True)
        units = {dim.axis.column or "": at for dim, at in zip(outer, own, strict=True) if dim.axis}
        del units[timing.clock]
        value = ir.take(ir.Ref(holder, rank=len(dims)), *map(ir.const, own))
        return Cells(listed, steps[mask], units), Typed(
            value, (listed, *dims[len(outer) :]), False, general.target.names[0]
        )

    lines = [(start.line, mask) for start, mask in zip(starts, masks, strict=True)]
    drawn = [(line, mask) for line, mask in [(general, is_general), *lines] if isinstance(line, tree.Tilde)]
    drawn = [(line, mask) for line, mask in drawn if mask.any()]
    factors = [_factor(scope, timeline, general, line, *elements(mask)) for line, mask in drawn]
    lower, upper = _bounds(factors[0]) if factors else (-math.inf, math.inf)
    whole = not all(are_continuous(families_in(factor.distribution)) for factor in factors)
    if not whole:
        factors, idle = [_within(scope, name, factor, lower, upper) for factor in factors], _idle_prior(lower, upper)
    elif all(is_whole(factor.distribution) for factor in factors):
        ends = np.array([np.add(_bounds(factor), counts_from(factor.distribution)) for factor in factors])
        lower, upper = float(ends.min()), float(ends.max())
        idle = ir.Plain(DISCRETE_UNIFORM.name, (ir.const(lower), ir.const(lower)))
    else:
        message = f"`{name}` is not in the data, so its lines must all be continuous, or all give one whole number."
        raise Mistake("unobserved-discrete", message, general.span, "Change the distributions.")
    for number, (start, mask) in enumerate(drawn):
        factor = factors[number]
        if not whole and factor.value.rank == 1 and _bounds(factor) != (lower, upper):
            holder = _with_own_parameter(scope, general, holder, factor.distribution, start, mask)
            factors[number] = replace(factor, distribution=idle)
    factors = [replace(factor, value=_held_by(holder, factor.value)) for factor in factors]
    for line, mask in lines:
        if isinstance(line, tree.Assign):
            factors.append(ir.Factor(elements(mask)[1].expr, idle, line.span))
    parameter = scope.draft.variables[holder]
    assert isinstance(parameter, ir.Parameter)
    scope.draft.variables[holder] = replace(parameter, lower=lower, upper=upper, whole=whole)
    scope.draft.factors.extend(replace(factor, series=holder) for factor in factors)


def _with_own_parameter(
    scope: Scope, general: tree.Tilde, holder: str, prior: ir.Distribution, start: tree.Tilde, mask: NDArray[np.bool_]
) -> str:
    """Put a parameter in the place of a start whose range is narrower than the series', such as `Uniform(0, 500)`.

    A sampler then meets no wall at the start's ends. Returns the name of the series' holder, which is now hidden.
    """
    name, variables = general.target.names[0].id, scope.draft.variables
    dims = scope.symbols[name].dims
    if holder == name:
        holder, parameter = scope.fresh_name(f"{name}_free"), variables[name]
        assert isinstance(parameter, ir.Parameter)
        variables[holder] = replace(parameter, name=holder, hidden=True)
        define_parameter(scope, general, name, dims, ir.Ref(holder, rank=len(dims)))
    own = scope.fresh_name(f"{name}_start")
    variables[own] = ir.Parameter(own, scope.keys((Dim(int(mask.sum())),)), prior, start.span, hidden=True)
    is_start = mask.reshape([dim.size for dim in dims])
    places = ir.const((np.cumsum(mask) - 1).clip(min=0).reshape(is_start.shape))

    def with_start(node: ir.Expr) -> ir.Expr:
        if not isinstance(node, ir.Ref) or node.name != holder:
            return node
        return node * ir.const(~is_start) + ir.take(ir.Ref(own, rank=1), places) * ir.const(is_start)

    definition = variables[name]
    assert isinstance(definition, ir.Definition)
    variables[name] = replace(definition, value=ir.substitute(definition.value, with_start))
    return holder


def _held_by(holder: str, elements: ir.Expr) -> ir.Expr:
    return ir.substitute(elements, lambda node: ir.Ref(holder, rank=node.rank) if isinstance(node, ir.Ref) else node)


def _factor(
    scope: Scope, timeline: Timeline, general: tree.Tilde, line: tree.Tilde, cells: Cells, left: Typed
) -> ir.Factor:
    """The density that `line` gives to the elements `left`, which are at `cells`."""
    family = family_of(line)
    with scope.setting(cells=cells, outcome=left):
        side = read_side(scope, line, Wanted(left.dims[-1] if family and family.rank and left.rank > 1 else None))
        distribution = side.of(left)
    families = families_in(distribution)
    is_plain = all(family.proper and not family.support.structure for family in families)
    if not is_plain or isinstance(distribution, ir.Censored):
        message = f"{quoted(line.value)} can't be the prior of a latent series."
        raise Mistake("bad-series", message, line.value.span, "Use a proper distribution, such as a wide Normal.")
    transform_of(line, distribution, any_link=True)
    if line.target.wrapper != general.target.wrapper:
        message = f"The lines for {left.text} must have the same function on their left sides."
        raise Mistake("lines-disagree", message, line.target.span, "For a log scale in one line, use LogNormal.")
    is_early = undefined_rows(scope.model, ir.expressions_of(distribution), cells.dim.size, {})
    if is_early.any():
        raise missing_start(timeline, line, np.unique(cells.steps[is_early]))
    return ir.Factor(left.expr - 1 if counts_from(distribution) else left.expr, distribution, line.span)


def missing_start(timeline: Timeline, line: tree.Tilde, steps: NDArray[np.intp]) -> Mistake:
    """The mistake of a line that, at some `steps`, reads a time before the first."""
    name, clock = line.target.names[0].id, timeline.clock.name
    ends = [f"{FIRST} + {step}" if step else FIRST for step in dict.fromkeys([steps[0], steps[-1]])]
    subscripts = [quoted(subscript)[1:-1] for subscript in line.target.subscripts]
    left = f"{name}[{', '.join(' : '.join(ends) if own == clock else own for own in subscripts)}]"
    left = f"{line.target.wrapper.id}({left})" if line.target.wrapper else left
    message = (
        f"`{name}` has no start: at `{clock}` {timeline.labels[steps[-1]]} this line reads a time before the first."
    )
    fix = f"Add a line for the start, such as `{left} ~ Normal(0, 10)`. `{name}` is not in the data."
    return Mistake("missing-start", message, line.target.span, fix)


def _bounds(factor: ir.Factor) -> tuple[float, float]:
    return ir.static_bounds(factor.distribution)


def _within(scope: Scope, name: str, factor: ir.Factor, lower: float, upper: float) -> ir.Factor:
    """A start, cut to the values that the general line allows. A series has one range for all of its elements."""
    least, most = _bounds(factor)
    if (lower <= least and most <= upper) or ir.event_rank(factor.distribution):
        return factor
    if most <= lower or upper <= least:
        message = f"`{name}` lies from {lower:g} to {upper:g} at later times, and its start lies wholly outside that."
        raise Mistake("bad-start", message, factor.span, "Give the start a prior within that range.")
    message = f"`{name}` lies from {lower:g} to {upper:g} at later times, so its start is cut to that range too."
    scope.note("restricted", message, factor.span)
    ends = [ir.const(end) if math.isfinite(end) else None for end in (lower, upper)]
    return replace(factor, distribution=ir.Truncated(factor.distribution, *ends))


def _idle_prior(lower: float, upper: float) -> ir.Distribution:
    """A proper prior for the hidden elements behind a start that is set apart, which nothing reads."""
    if math.isfinite(lower) and math.isfinite(upper):
        return ir.Plain(UNIFORM.name, (ir.const(lower), ir.const(upper)))
    if not math.isfinite(lower) and not math.isfinite(upper):
        return ir.normal(0, 1)
    ends = [ir.const(end) if math.isfinite(end) else None for end in (lower, upper)]
    return ir.Truncated(ir.normal(lower if math.isfinite(lower) else upper, 1), *ends)


def _check_same_time(scope: Scope, timing: Timing) -> None:
    """A series can't read itself at the present time, directly or through other lines."""
    roles, graph = scope.roles, {}
    for name in roles.uses:
        lines = [line for line in roles.lines(name) if not timing.start_of(name, line.span)]
        indexes = [node for line in lines for node in tree.walk(line) if isinstance(node, tree.Index)]
        past = {id(node.base) for node in indexes if min(timing.lags_of(node), default=0) or timing.is_fixed(node)}
        used = {node.id for line in lines for node in names_read(line) if id(node) not in past}
        graph[name] = sorted(used & roles.uses.keys() - (set() if name in timing.series else {name}))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        if timing.series.keys() & set(cycle):
            problem = cycle_problem(cycle, [roles.lines(name)[0].span for name in cycle])
            scope.mistakes.in_spec.append(replace(problem, fix=f"Read an earlier time, as in `[{timing.clock} - 1]`."))
