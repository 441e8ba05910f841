"""Lags whose lengths are constants, as in `y[t - p]` or `y[t - 2 * 12]`, with those written as numbers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from modelspec.frontend.names.headers import find_header
from modelspec.syntax import tree
from modelspec.tables import Table


@dataclass
class LiteralLags:
    """`is_series` says whether a name runs along a clock. `data_read` gathers the single values that were put in."""

    table: Table
    definitions: Mapping[str, tree.Expr]
    variables: frozenset[str]
    is_series: Callable[[str, str], bool]
    data_read: set[str] = field(default_factory=set)

    def subscript(self, name: str, node: tree.Expr) -> tree.Expr:
        """A subscript of `name`. It is unchanged unless it is a clock with constants added or taken away."""
        match node:
            case tree.Slice(first, last) if first and last:
                return replace(node, first=self.subscript(name, first), last=self.subscript(name, last))
            case tree.Operation((tree.Name() as clock, *terms), signs) if set(signs) <= {"+", "-"}:
                read: set[str] = set()
                values = [self._value(term, read, frozenset()) for term in terms]
                if all(map(math.isfinite, values)) and self.is_series(name, clock.id):
                    self.data_read |= read
                    numbers = [tree.Number(value, span=term.span) for value, term in zip(values, terms, strict=True)]
                    return replace(node, operands=(clock, *numbers))
        return node

    def _value(self, node: tree.Expr, read: set[str], within: frozenset[str]) -> float:
        """NaN for what is no constant. `within` are the definitions that are being worked out."""
        match node:
            case tree.Number(value):
                return value
            case tree.Name(name) if name in self.definitions and name not in within:
                return self._value(self.definitions[name], read, within | {name})
            case tree.Name(name) if name not in self.variables:
                header = find_header(self.table, name, self.variables)
                column = self.table.column(header, may_be_infinite=True) if header else None
                if column and column.values.size == 1 and column.levels is None:
                    read.add(name)
                    return float(column.values.item())
            case tree.Operation(operands, signs) if set(signs) <= {"+", "-", "*"}:
                first, *others = (self._value(operand, read, within) for operand in operands)
                if signs[0] == "*":
                    return first * math.prod(others)
                return first + sum(term if sign == "+" else -term for sign, term in zip(signs, others, strict=True))
        return math.nan
