r"""A book writes `\alpha_{g[i]}` where an effect is used, and `\alpha_j` where it gets its prior."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from modelspec.syntax.latex.braces import ROW
from modelspec.syntax.tree import Applied, Expect, Expr, Index, Name, Statement, Tilde, walk


def index_priors(statements: Sequence[Statement]) -> list[Statement]:
    """`alpha_j ~` as `alpha[g] ~`, where nothing uses `alpha_j`, and `alpha[g]` has no other line."""
    used: set[str] = set()
    columns: dict[str, set[str]] = defaultdict(set)
    for statement in statements:
        for node in walk(statement.condition if isinstance(statement, Expect) else statement.value):
            if isinstance(node, Name):
                used.add(node.id)
            elif isinstance(node, Index) and isinstance(node.base, Name):
                columns[node.base.id].add(_column(node.subscripts))
            elif isinstance(node, Applied) and node.subscripts:
                columns[node.name.id].add(_column(node.subscripts))
    bound = {name.id for line in statements if not isinstance(line, Expect) for name in line.target.names}
    free = {name: found.pop() for name, found in columns.items() if len(found) == 1 and name not in bound}
    return [_indexed(line, free, used) if isinstance(line, Tilde) else line for line in statements]


def _column(subscripts: tuple[Expr, ...]) -> str:
    match subscripts:
        case (Name(column),) | (Index(Name(column), (Name("i"),)),) if column != ROW:
            return column
    return ""


def _indexed(line: Tilde, columns: dict[str, str], used: set[str]) -> Tilde:
    name, *others = line.target.names
    base, _, dummy = name.id.rpartition("_")
    column = columns.get(base, "")
    if others or line.target.subscripts or name.id in used or not column or dummy not in ("j", "k", column):
        return line
    target = replace(line.target, names=(replace(name, id=base),), subscripts=(replace(name, id=column),))
    return replace(line, target=target)
