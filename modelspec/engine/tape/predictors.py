"""Linear predictors: `a + b1*x1 + b2*x2 + ...` as one instruction over the columns."""

from collections.abc import Sequence
from functools import reduce

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.arithmetic import add, factored
from modelspec.engine.tape.bounds import is_finite
from modelspec.engine.tape.indexing import concatenate
from modelspec.engine.tape.nodes import Node, make, number


def linear(slopes: Node, columns: Sequence[Node], base: Node) -> Node:
    """The columns are finite constants of one length."""
    return make(Op.LINEAR, columns[0].size, (slopes, base), tuple(columns))


def add_terms(*terms: Node) -> Node:
    slopes: list[Node] = []
    columns: list[Node] = []
    others: list[Node] = []
    for term in terms:
        factor, rows = factored(term)
        if term.op is Op.LINEAR:
            slopes.append(term.args[0])
            columns.extend(term.detail)
            others.append(term.args[1])
        elif rows.size > 1 and rows.is_constant and not factor.is_constant and is_finite(rows.bounds):
            slopes.append(factor)
            columns.append(rows)
        else:
            others.append(term)
    if len(slopes) == 1 and any(term.op is Op.LINEAR and not term.args[1].equals(0) for term in terms):
        columns, others = [], list(terms)  # nothing joins its columns, and other nodes may use it as it is
    base = reduce(add, sorted(others, key=lambda term: (term.size, term.op is not Op.GATHER)), number(0.0))
    return linear(concatenate(slopes), columns, base) if columns else base
