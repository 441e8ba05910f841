"""Reading a question: its sums run over the rows asked about, and its other summaries stay as they were learnt."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from modelspec import ir
from modelspec.frontend.expressions import matrices
from modelspec.frontend.expressions.calls import POOLED
from modelspec.frontend.expressions.indexing import EVERYTHING
from modelspec.frontend.expressions.reader import Reader
from modelspec.frontend.expressions.summaries import along_last, summarised
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.frontend.names.unknown_names import CONSTANTS
from modelspec.frontend.shapes import Dim, Typed
from modelspec.functions.records import FUNCTION_NAMES
from modelspec.ir.facts.censoring import is_interval_censored
from modelspec.ir.facts.lagged_rows import read_at_present, undefined_rows
from modelspec.ir.facts.outcome_rows import covered_rows
from modelspec.messages import listing, nearest
from modelspec.syntax import tree

OVER_ROWS_ASKED = ("sum", "prod", "length")
LEARNT_ONCE = ("mean", "sd", "var", "min", "max", "median")


@dataclass(frozen=True)
class Learnt:
    """A summary of the fitted rows, such as `mean(x)`. `of` is the `x`, which had the values `fitted`."""

    text: str
    value: float
    of: Typed
    fitted: np.ndarray


@dataclass(frozen=True)
class AskedTable:
    """The table whose rows a question is about."""

    headers: tuple[str, ...]
    supplies: frozenset[str]  # the model's data that it has
    lengthened: frozenset[str]  # those that were single values in the fit, and are columns here


@dataclass
class QueryReader(Reader):
    """Without a `table`, the rows asked about are the fitted ones."""

    dims_by_axis: dict[str, Dim] = field(default_factory=dict)
    table: AskedTable | None = None
    summaries: dict[str, Learnt] = field(default_factory=dict)
    clock: ir.Clock | None = None
    sums_known_rows: bool = False  # a sum of data was left to be worked out on the table's rows

    def read(self, node: tree.Expr) -> Typed:
        match node:
            case tree.Name(name) if name not in self.symbols and name not in CONSTANTS:
                raise self._unknown(node)
            case tree.Bar(name) if name not in self.roles.headers:
                return self.read(tree.Name(f"{name}_bar", span=node.span))
            case tree.Bar(name):
                return self._summary("mean", node, tree.Name(name, span=node.span))
            case tree.Call(tree.Name("observed")):
                return self._observed(node)
            case tree.Index(tree.Name(name)) if name in self.symbols and self._has_time(node, self.symbols[name]):
                if all(isinstance(subscript, tree.Name) for subscript in node.subscripts):
                    return self.read(node.base)
                message = f"{quoted(node)} reads another row's time, which a question can't do."
                fix = "Give it a name in the spec, as in `change = y - y[t - 1]`, and ask about that."
                raise Mistake("bad-lag", message, node.span, fix)
            case tree.Index(tree.Name(name), (first, *_)) if (
                self.table and name in self.table.supplies and not self.context.defining
            ):
                self._require_whole_rows(node, self.symbols[name], first)
            case tree.Call() if (function := function_of(node)) in (*OVER_ROWS_ASKED, *LEARNT_ONCE):
                keywords = {keyword.name: keyword.value for keyword in node.keywords if keyword.name != "na.rm"}
                pooled = POOLED in keywords and bool(self.value(self.number(keywords.pop(POOLED))))
                operands = [*node.arguments, *keywords.values()]
                if len(operands) == 1:
                    return self._summary(function, node, operands[0], pooled)
        return super().read(node)

    def as_given(self, expression: ir.Expr) -> ir.Expr:
        """An expression on data, with each outcome in it read from the table, even through definitions."""
        model = self.model

        def change(node: ir.Expr) -> ir.Expr:
            if not isinstance(node, ir.Ref) or not model.variables_read(node):
                return node
            owner = model.owners[node.name]
            if isinstance(owner, ir.Definition):
                return self.as_given(owner.value)
            return ir.Data(node.name, rank=node.rank)

        return ir.substitute(expression, change)

    def _has_time(self, node: tree.Index, base: Typed) -> bool:
        """Whether a per-row value has the clock in a subscript, which would be taken for a row's position."""
        if self.clock is None or not base.dims or base.dims[0].root is not self.dims_by_axis[self.clock.rows].root:
            return False
        return any(tree.Name(self.clock.name) in tree.walk(subscript) for subscript in node.subscripts)

    def _unknown(self, node: tree.Name) -> Mistake:
        guess = nearest(node.id, [*self.symbols, *(self.table.headers if self.table else ())])
        fix = f"The model has {listing([f'`{name}`' for name in self.symbols], 12)}."
        if guess and guess != node.id:
            fix = f"Did you mean `{guess}`?"
        where = "the model or the new data" if self.table else "the model"
        return Mistake("unknown-name", f"`{node.id}` is not in {where}.", node.span, fix)

    def _observed(self, node: tree.Call) -> Typed:
        fix = "Write `observed(y)`, where `y` is a column of the data."
        if len(node.arguments) != 1 or node.keywords:
            raise Mistake("argument-count", "`observed` takes one column.", node.span, fix)
        typed = self.read(node.arguments[0])
        if isinstance(typed.expr, ir.Data):
            return replace(typed, node=node)
        if not (isinstance(typed.expr, ir.Ref) and typed.expr.name in self.draft.data):
            message = f"{typed.text} is not a column of the data, so it has no observed value."
            raise Mistake("not-data", message, typed.span, fix)
        if is_interval_censored(self.model, typed.expr.name):
            message = f"{typed.text} is known only to lie in an interval, so it has no observed value."
            raise Mistake("not-data", message, typed.span, "Ask about the ends of the interval.")
        return replace(typed, expr=ir.Data(typed.expr.name, rank=typed.rank), known=True, node=node)

    def _summary(self, function: str, node: tree.Expr, operand: tree.Expr, pooled: bool = False) -> Typed:
        if function == "median" and (column := self.number(operand)).rank == 1 and not column.known:
            # A spec can't have this, since a median has no gradient.
            return Typed(ir.apply("median", self._past_the_start(column).expr), known=False, node=node)
        result = super().read(node)
        if result.dims:
            return result
        column = self.read(operand) if function == "length" else summarised(self, operand, pooled)
        rows = next((dim for dim in column.dims if dim.along_rows), None)
        if rows is None:
            self._require_still_single(column, node)
            return result
        if not isinstance(result.expr, ir.Const):
            if function not in LEARNT_ONCE or (defined := self._past_the_start(column)) is column:
                return result
            if function == "var":
                return replace(result, expr=along_last("sd", self, defined).expr ** 2)
            return replace(result, expr=along_last(function, self, defined).expr)
        if function in LEARNT_ONCE or pooled:
            text, given = quoted(node)[1:-1], replace(column, expr=self.as_given(column.expr))
            self.summaries[text] = Learnt(text, float(result.expr.value), given, self.value(column))
            return result
        if self.table is None:
            return result
        self.sums_known_rows = True
        if function == "length":
            count = along_last("sum", self, self._ones_along(rows))
            return replace(count, expr=count.expr * (math.prod(column.shape) / rows.size), node=node)
        column = replace(column, expr=self.as_given(column.expr))
        return replace(along_last(function, self, matrices.flatten(self, column)), node=node)

    def _past_the_start(self, column: Typed) -> Typed:
        """A column of the fitted rows, less those that have no value because they read a time before the start."""
        if self.clock is None or self.table or column.dims != (self.dims_by_axis[self.clock.rows],):
            return column
        model = replace(self.model, clock=self.clock)
        lacking = undefined_rows(model, [column.expr], column.shape[0], {})
        for name in read_at_present(model, column.expr):
            if isinstance(outcome := model.owners.get(name), ir.Outcome):
                lacking = lacking | ~covered_rows(model, outcome)
        if not lacking.any() or lacking.all():
            return column
        kept = np.flatnonzero(~lacking)
        return replace(column, expr=ir.take(column.expr, ir.const(kept)), dims=(Dim(len(kept)),))

    def _ones_along(self, rows: Dim) -> Typed:
        """A column that has a formula, so that it is made again for any rows."""
        axis = next(name for name, dim in self.dims_by_axis.items() if dim.root is rows.root)
        name = f"each of {axis}"
        self.draft.data[name] = ir.Values(name, np.ones(rows.size), (axis,), formula=ir.const(1))
        return Typed(ir.Data(name, rank=1), (rows,))

    def _require_whole_rows(self, node: tree.Expr, column: Typed, subscript: tree.Expr) -> None:
        """A position is checked against the fitted rows, and data that are picked by one are the fitted data."""
        is_whole = subscript == EVERYTHING or self.roles.is_row_subscript(subscript)
        if isinstance(column.expr, ir.Data) and column.dims and column.dims[0].along_rows and not is_whole:
            message = f"{quoted(node)} picks rows by position, which a question can't do in new data."
            raise Mistake("bad-index", message, node.span, "Write the number, or put it in a column of its own.")

    def _require_still_single(self, column: Typed, node: tree.Expr) -> None:
        if self.table and (names := sorted(self.table.lengthened & self.columns_in(column.expr))):
            message = f"`{names[0]}` was a single value in the fit, so {quoted(node)} can't run over its new values."
            fix = "Give that column a name that the model doesn't have, and use that name in the question."
            span = (
                None if self.context.defining else node.span
            )  # a definition's span is in the spec, not in the question
            raise Mistake("shape-mismatch", message, span, fix)


def function_of(node: tree.Node) -> str | None:
    """The first name of the function that `node` calls."""
    if isinstance(node, tree.Call) and node.function.id in FUNCTION_NAMES:
        return FUNCTION_NAMES[node.function.id].names[0]
    return None
