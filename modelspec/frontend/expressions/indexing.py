"""Subscripts: by label, by position and by range."""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.frontend.expressions.conditions import is_condition
from modelspec.frontend.expressions.labels import lookup, share_labels
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.frontend.names.named_elements import label_in
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Typed, broadcast, derived
from modelspec.ir.facts.discrete import is_settled_by_discrete
from modelspec.ir.facts.structure import nodes_behind
from modelspec.ir.facts.value_range import value_range
from modelspec.messages import counted, listing, nearest
from modelspec.syntax import tree

EVERYTHING = tree.Slice(None, None)


def read_index(scope: Scope, node: tree.Index) -> Typed:
    subscripts = [EVERYTHING if scope.roles.is_row_subscript(one) else one for one in node.subscripts]
    if all(subscript == EVERYTHING for subscript in subscripts):
        return _whole(scope, node)
    base = scope.read(node.base) if subscripts[0] == EVERYTHING else _read_table(scope, node.base)
    _check_subscripts(scope, base, node)
    _check_picked_rows(scope, node)
    while subscripts[-1] == EVERYTHING:
        subscripts.pop()
    if not any(isinstance(subscript, tree.Slice) for subscript in subscripts[:-1]) and (
        len(subscripts) == 1 or not isinstance(subscripts[-1], tree.Slice)
    ):
        return _take(scope, base, subscripts)
    if base.rank != 2:
        message = "Ranges and empty subscripts work on vectors and matrices only."
        raise Mistake("bad-index", message, node.span, "Give each subscript a number or a column.")
    columns = transposed(_take(scope, transposed(base), subscripts[1:]))
    return columns if subscripts[0] == EVERYTHING else _take(scope, columns, subscripts[:1])


def _whole(scope: Scope, node: tree.Index) -> Typed:
    """`x[i]` is `x`."""
    base = scope.read(node.base)
    if isinstance(node.base, tree.Name) and (name := node.base.id) in scope.draft.sized_by_use and not base.dims:
        line = scope.roles.lines(name)[0]
        if not line.target.subscripts:
            message = (
                f"`{name}[i]` is one number for all rows, as its prior on line {line.span.line} says. "
                f"For one in each row, write `{name}[i] ~ ...` there."
            )
            scope.note("same-in-each-row", message, node.span, "warning")
    return base


def transposed(typed: Typed) -> Typed:
    if typed.rank < 2:
        return typed
    return replace(typed, expr=ir.apply("transpose", typed.expr), dims=(*typed.dims[:-2], *typed.dims[:-3:-1]))


def _read_table(scope: Scope, node: tree.Expr) -> Typed:
    """What a subscript picks from. Data picked by position stay as they were fitted, whatever rows come later."""
    with scope.setting(grouping=None):
        base = scope.read(node)
    if not base.known or not base.dims or base.dims[0].labelled:
        return base
    values, columns = scope.value(base), scope.columns_in(base.expr)
    if np.isnan(values).any() and columns & scope.roles.random.keys():
        return replace(base, known=False)  # its gaps are imputed
    scope.uses.by_position.update(columns)
    return replace(base, expr=replace(ir.const(values), copy_of=base.expr), dims=tuple(map(Dim, base.shape)))


def _check_subscripts(scope: Scope, base: Typed, node: tree.Index) -> None:
    name = node.base.id if isinstance(node.base, tree.Name) else None
    columns = [
        one
        for one in node.subscripts
        if isinstance(one, tree.Name | tree.Index) and not scope.roles.is_row_subscript(one)
    ]
    unsized = name in scope.draft.sized_by_use and not base.dims
    if name and unsized and columns:
        written = quoted(node)[1:-1]
        line = scope.roles.lines(name)[0].span.line
        message = f"`{name}` is indexed here, but its prior on line {line} makes it a single number."
        raise Mistake(
            "prior-needs-index", message, node.span, f"For one value for each label, write `{written} ~ ...` there."
        )
    if len(node.subscripts) > base.rank:
        message = f"{base.text} is {base.describe()}, so it can't take {counted(len(node.subscripts), 'subscript')}."
        raise Mistake("bad-index", message, node.span, "Drop the subscript, or give its own line the same one.")


def _check_picked_rows(scope: Scope, node: tree.Index) -> None:
    """In `x[g]`, with `x` per row and `g` numbering a few groups, the first rows are seldom what was meant."""
    key_node = node.subscripts[0]
    if not isinstance(node.base, tree.Name) or not isinstance(key_node, tree.Name | tree.Index):
        return
    base = scope.symbols.get(node.base.id)
    if base is None or base.rank != 1 or not base.dims[0].along_rows or scope.roles.is_row_subscript(key_node):
        return
    with scope.setting(grouping=None):
        key = scope.read(key_node)
    if not key.known or key.levels is not None or node.base.id in scope.roles.random:
        return
    if key.rank != 1 or key.dims[0].rows is not base.dims[0].rows:
        return
    labels, first, groups = np.unique(scope.value(key), return_index=True, return_inverse=True)
    if len(labels) == len(groups) or not np.array_equal(labels, np.arange(1, len(labels) + 1)):
        return
    name, written = node.base.id, quoted(node)
    message = f"`{name}` has one value for each row, so {written} picks from rows 1 to {len(labels)} only."
    fix = f"For each row's or group's own value, write `{name}` with no index."
    if base.known and np.array_equal((values := scope.value(base))[first][groups], values):
        if not np.array_equal(values[: len(labels)], values[first]):
            raise Mistake("picks-rows", message, node.span, fix)
    elif 2 * len(labels) <= len(groups):
        scope.note("picks-rows", f"{message} {fix}", node.span, "warning")


def _take(scope: Scope, base: Typed, subscripts: list[tree.Expr]) -> Typed:
    positions = [
        positions_in(scope, base, dim, subscript) for dim, subscript in zip(base.dims, subscripts, strict=False)
    ]
    expressions, dims = broadcast(positions)
    picked = derived(ir.take(base.expr, *expressions), dims + base.dims[len(positions) :], base, *positions)
    return replace(picked, levels=base.levels, column=base.column if base.levels else None)


def _is_discrete(scope: Scope, key: ir.Expr) -> bool:
    """False too where it reads a line that has a mistake, and so is not in the model."""
    read = [node.name for node in ir.nodes(key) if isinstance(node, ir.Ref)]
    return all(name in scope.model.owners for name in read) and is_settled_by_discrete(scope.model, key)


def positions_in(scope: Scope, base: Typed, dim: Dim, subscript: tree.Expr) -> Typed:
    """The positions along one of `base`'s dimensions that a subscript picks."""
    if dim.axis and dim.axis.kind == "points":
        raise base.needs_inputs()
    if dim.names and (label := label_in(subscript)) in dim.names.labels:
        return Typed(ir.const(dim.names.labels.index(label)))
    if isinstance(subscript, tree.Text):
        return Typed(ir.const(position_of(base, dim, subscript.value, subscript)))
    if scope.context.bare_labels and isinstance(subscript, tree.Name) and _is_bare_label(scope, dim, subscript.id):
        return Typed(ir.const(position_of(base, dim, subscript.id, subscript)))
    if isinstance(subscript, tree.Slice):
        first, last = (
            position_of(base, dim, scope.whole_number(end, "The end of a range", 0), end) if end else default
            for end, default in ((subscript.first, 0), (subscript.last, dim.size - 1))
        )
        if first > last:
            raise Mistake("bad-index", "This range is empty.", subscript.span, "Put the smaller end first.")
        return Typed(ir.const(np.arange(first, last + 1)), (Dim(last + 1 - first),), node=subscript)
    key = scope.read(subscript)
    _refuse_filter(scope, base, dim, key)
    if not key.known and not _is_discrete(scope, key.expr):
        message = f"{key.text} is neither data nor discrete, so it can't be an index."
        fix = "Index by a column, or by a discrete unknown such as `k[i] ~ Categorical(p)`."
        raise Mistake("bad-index", message, subscript.span, fix)
    if not key.known:
        is_plain = not any(isinstance(node, ir.Apply) for node in nodes_behind(scope.model, key.expr))
        if is_plain and not dim.labelled and value_range(scope.model, key.expr).lower == 0:
            message = f"{key.text} can be 0, but positions count from 1."
            raise Mistake("index-range", message, subscript.span, f"Write `{key.text[1:-1]} + 1`.")
        return lookup(scope, dim, key)
    if isinstance(key.expr, ir.Const) and not key.dims:
        return Typed(ir.const(position_of(base, dim, float(key.expr.value), subscript)))
    share_labels(scope, dim, key)
    return lookup(scope, dim, key)


def _refuse_filter(scope: Scope, base: Typed, dim: Dim, key: Typed) -> None:
    """A test is 0 or 1, so it picks only among such labels. Where all rows pass, it would pick the first element."""
    if dim.labelled and dim.axis and set(dim.axis.labels.tolist()) <= {0, 1}:
        return
    definition = scope.draft.variables.get(key.expr.name) if isinstance(key.expr, ir.Ref) else None
    if is_condition(definition.value if isinstance(definition, ir.Definition) else key.expr):
        name, test = base.text[1:-1], key.text[1:-1]
        message = f"{key.text} is a test, and a subscript can't pick the elements that pass one."
        fix = (
            f"For their mean, write `sum({name} * ({test})) / sum({test})`. "
            f"To choose between two values, write `ifelse({test}, a, b)`."
        )
        raise Mistake("bad-index", message, key.span, fix)


def _is_bare_label(scope: Scope, dim: Dim, name: str) -> bool:
    return dim.labelled and (name not in scope.symbols or not scope.symbols[name].known)


def position_of(base: Typed, dim: Dim, label: str | float, node: tree.Expr) -> int:
    """On a labelled vector a literal index is a label. Elsewhere it counts from 1."""
    labels = list(dim.names.labels) if dim.names and isinstance(label, str) else []
    if dim.axis and dim.axis.kind in ("labels", "missing"):
        labels = dim.axis.labels.tolist()
    if labels:
        if label in labels:
            return labels.index(label)
        guess = isinstance(label, str) and nearest(label, map(str, labels))
        example = f'"{guess or labels[0]}"' if isinstance(labels[0], str) else labels[0]
        message = f"{base.text} has no label {quoted(node)}. Its labels are {listing(labels, 12)}."
        raise Mistake("unknown-label", message, node.span, f"Use one of them, as in `{base.text[1:-1]}[{example}]`.")
    if isinstance(label, str) or not (1 <= label <= dim.size and label == int(label)):
        message = f"{quoted(node)} is not a position in {base.text}, which is {base.describe()}."
        fix = "Count from 1, not from 0." if label == 0 else f"Use a whole number from 1 to {dim.size}."
        raise Mistake("index-range", message, node.span, fix)
    return int(label) - 1


def sum_over_range(scope: Scope, node: tree.Expr) -> Typed | None:
    """`sum(v[1:column])` has a range of its own in each row, so it is read off the running totals."""
    match node:
        case tree.Index(base_node, (tree.Slice(first, last),)) if last is not None:
            end = scope.read(last)
        case _:
            return None
    if not end.dims:
        return None
    base = _read_table(scope, base_node)
    if base.rank != 1 or not end.known:
        message = "A range for each row needs a vector, and a column as its end."
        raise Mistake("bad-index", message, node.span, "Write it as in `sum(delta[1:level])`.")
    start = scope.whole_number(first, "The start of a range") if first else 1
    counted_from = ir.const(np.arange(1, base.shape[0] + 1) >= start)
    totals = ir.apply("cumsum", base.expr * counted_from if start > 1 else base.expr)
    ordered = end.levels is not None and end.column is not None and scope.given.columns[end.column].ordered
    if ordered and len(end.levels or ()) <= base.shape[0]:
        return derived(ir.take(totals, end.expr), end.dims, base, end)
    return derived(ir.take(totals, lookup(scope, base.dims[0], end).expr), end.dims, base, end)
