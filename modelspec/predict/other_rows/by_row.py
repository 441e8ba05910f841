"""`a[g]` written out for each row, so that a row can depart from what was fitted for its label."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import replace

from modelspec import ir
from modelspec.functions.operations import OPERATIONS
from modelspec.ir.editing import with_expressions
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import DataError, Problem

type Lookups = dict[str, ir.Lookup]  # by axis of labels, the position of each row's label


class ByRow(ABC):
    """Rewrites `a[g]` as the line of `a` with the rows in place of the labels, as far down as anything `changes`.

    With `a[g] = m + b * u + z[g]`, the result is a hidden definition `m + b * u + z[g]` along the rows. A subclass says
    which columns are then read from the rows, and what becomes of a parameter.
    """

    def __init__(self, model: ir.Model) -> None:
        self.model = model
        self._variables: dict[str, ir.Variable] = {}
        self._done: dict[tuple, ir.Expr] = {}

    @abstractmethod
    def changes(self, expression: ir.Expr) -> bool: ...

    @abstractmethod
    def reads_from_rows(self, table: ir.Values) -> bool:
        """Whether a column that was taken once for each label is now read from each row."""

    @abstractmethod
    def parameter(self, parameter: ir.Parameter, at: Lookups) -> ir.Variable:
        """What stands for a parameter that `changes`. Its name and its axes are set afterwards."""

    def rewritten(self, expressions: Collection[ir.Expr] | None = None) -> ir.Model:
        """The model with all its expressions rewritten, or just those given."""

        def change(expression: ir.Expr) -> ir.Expr:
            is_wanted = expressions is None or expression in expressions
            return ir.substitute(expression, self._indexed) if is_wanted else expression

        for name, variable in self.model.variables.items():
            self._variables[name] = with_expressions(variable, change)
        factors = [
            replace(line, distribution=ir.map_expressions(line.distribution, change)) for line in self.model.factors
        ]
        return replace(self.model, variables=self._variables, factors=tuple(factors))

    def lifted(self, node: ir.Expr, at: Lookups, spans_labels: bool = False) -> ir.Expr:
        """`node` with the rows in place of the axes `at`. With `spans_labels`, its last axis is that of the labels."""
        if spans_labels and node.rank == len(at) == 1 and not self.changes(node):
            return ir.take(node, *at.values())
        match node:
            case ir.Ref() | ir.Data():
                return self._variable(node, at)
            case ir.Take(base, positions):
                lifted = tuple(self.lifted(position, at) for position in positions)
                if lifted != positions:
                    return self._indexed(ir.take(base, *lifted))
                picks_a_label = not at.keys().isdisjoint(self._dims(base)[: len(positions)])
                return node if picks_a_label else ir.take(self.lifted(base, at), *positions)
            case ir.Apply() if not node.rank:
                return node  # such as `mean(a)`, which is over the fitted labels
        spans_labels = spans_labels and isinstance(node, ir.Apply) and node.is_elementwise
        operands = tuple(self.lifted(operand, at, spans_labels) for operand in node.operands)
        if operands == node.operands:
            return node
        if isinstance(node, ir.Apply) and OPERATIONS[node.operation].across:
            moved = [old for old, new in zip(node.operands, operands, strict=True) if old is not new]
            if any(operand.rank == 1 for operand in moved) or at.keys() & ties_of(self.model).in_fit:
                raise self.refusal(at, "the model ties its labels together")
        return node.with_operands(operands)

    def fitted(self, node: ir.Ref | ir.Data, at: Lookups) -> ir.Expr:
        """The fitted value for each row's label."""
        dims = self._dims(node)
        if dims[: len(at)] == tuple(at):
            return ir.take(node, *at.values())
        if len(dims) == 2 and dims[1:] == tuple(at):
            return ir.apply("transpose", ir.take(ir.apply("transpose", node), *at.values()))
        raise self.refusal(at, f"`{node.name}` has too many subscripts")

    def refusal(self, at: Lookups, reason: str) -> DataError:
        message = f"A row can't depart from the fitted values for its `{next(iter(at.values())).column}`: {reason}."
        fix = "Write the group's predictors in the outcome's line, as in `m + b * u + z[g]`, and fit again."
        return DataError(Problem("varies-within-label", message, fix=fix), self.model.spec.source)

    def _indexed(self, node: ir.Expr) -> ir.Expr:
        if not isinstance(node, ir.Take):
            return node
        lookups = {place: position for place, position in enumerate(node.positions) if self._is_by_label(position)}
        if not lookups or not self.changes(node.base):
            return node
        dims, first = self._dims(node.base), min(lookups)
        at = {
            dims[place] if dims else lookup.axis: lookup
            for place, lookup in lookups.items()
            if isinstance(lookup, ir.Lookup)
        }
        others = [position for place, position in enumerate(node.positions) if place not in lookups]
        if any(position.rank > 1 for position in node.positions) or (others and node.base.rank - len(at) > 1):
            raise self.refusal(at, "it has too many subscripts")
        value = self.lifted(node.base, at, spans_labels=node.base.rank == 1)
        if not others:
            return value
        return ir.apply("pick", ir.apply("transpose", value) if first else value, ir.apply("column", others[0]))

    def _is_by_label(self, position: ir.Expr) -> bool:
        is_label = isinstance(position, ir.Lookup) and self.model.axes[position.axis].kind == "labels"
        return is_label and self._rows_of(position) is not None

    def _rows_of(self, lookup: ir.Expr) -> str | None:
        columns = [self.model.data[name] for name in sorted(self.model.ancestors(lookup) & self.model.data.keys())]
        return self.model.row_axis(dim for column in columns for dim in column.dims[:1])

    def _dims(self, node: ir.Expr) -> tuple[str, ...]:
        """The axes of a variable or of its transpose; none for another expression."""
        match node:
            case ir.Data(name) | ir.Ref(name):
                return self.model.dims_of(name)
            case ir.Apply("transpose", (inner,)):
                dims = self._dims(inner)
                return (*dims[:-2], *dims[:-3:-1])
        return ()

    def _variable(self, node: ir.Ref | ir.Data, at: Lookups) -> ir.Expr:
        at = {dim: at[dim] for dim in self._dims(node) if dim in at}
        key = (node.name, *((dim, lookup.column) for dim, lookup in at.items()))
        if at and key not in self._done:
            self._done[key] = self._column(node, at) if isinstance(node, ir.Data) else self._unknown(node, at)
        return self._done.get(key, node)

    def _column(self, node: ir.Data, at: Lookups) -> ir.Expr:
        table = self.model.data[node.name]
        indexes = {dim: self.model.axes[dim].column for dim in table.dims if self.model.axes[dim].kind == "labels"}
        if indexes == {dim: lookup.column for dim, lookup in at.items()}:
            for lookup in at.values():
                if table.source == lookup.column:
                    return lookup.key
            if table.source and self.reads_from_rows(table):
                return ir.Data(table.source, rank=node.rank - len(at) + 1)
        return self.fitted(node, at)

    def _unknown(self, node: ir.Ref, at: Lookups) -> ir.Expr:
        owner = self.model.owners[node.name]
        if isinstance(owner, ir.Outcome) or not self.changes(node):
            return self.fitted(node, at)
        if isinstance(owner, ir.Parameter):
            variable = self.parameter(owner, at)
        else:
            value = self.lifted(owner.value, at, spans_labels=len(owner.dims) == 1)
            variable = ir.Definition(owner.name, owner.dims, value, owner.span)
        first, rows = next(iter(at)), self._rows_of(next(iter(at.values())))
        dims = tuple(str(rows) if dim == first else dim for dim in owner.dims if dim == first or dim not in at)
        name = self.model.fresh_name(f"{owner.name} for {' and '.join(lookup.column for lookup in at.values())}")
        self._variables[name] = replace(variable, name=name, dims=dims)
        return ir.Ref(name, rank=len(dims))
