"""The one tree that every spelling parses to. Spans take no part in equality."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, cast

from modelspec.messages import NOWHERE, Finding, Span


@dataclass(frozen=True)
class Node:
    span: Span = field(default=NOWHERE, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Number(Node):
    """Never negative: a sign is a `Unary`."""

    value: float


@dataclass(frozen=True)
class Text(Node):
    """A quoted label."""

    value: str


@dataclass(frozen=True)
class Name(Node):
    """Greek letters are spelt out (`μ` is `mu`), except inside back-quotes."""

    id: str


@dataclass(frozen=True)
class Bar(Node):
    r"""`\bar{x}`: the mean of column `x`, or else the name `x_bar`. On a left side it is parsed as that name."""

    id: str


@dataclass(frozen=True)
class Hole(Node):
    """`?`, an argument still to be chosen."""


@dataclass(frozen=True)
class Unary(Node):
    """`-` or `!`. A leading `+` is dropped. ulam's `!Y` is `!` on the name `Y`."""

    operator: str
    operand: "Expr"


@dataclass(frozen=True)
class Operation(Node):
    """Operands joined by operators of one precedence, flat so that a long sum is not a deep tree.

    The levels are `|`; `&`; `< <= > >= == !=`; `+ -`; `* / @ .*`; and `^`, which has two operands.
    Other spellings (`||`, `**`, `%*%`, `./`, `×`) become these. Brackets leave no node.
    """

    operands: tuple["Expr", ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Keyword(Node):
    name: str
    value: "Expr"


@dataclass(frozen=True)
class Call(Node):
    """A function or a distribution, named as written (`log-Normal`). `bar` marks `normal_lpdf(y | mu, s)`."""

    function: Name
    arguments: tuple["Expr", ...]
    keywords: tuple[Keyword, ...] = ()
    bar: bool = False


@dataclass(frozen=True)
class Slice(Node):
    """`1:k`. An empty subscript, as in `m[, 1]`, has neither end."""

    first: "Expr | None"
    last: "Expr | None"


@dataclass(frozen=True)
class Index(Node):
    """`a[g]`, `v[[1]]`, `m[g, 2]`. Row subscripts (`x[i]`) are kept, since a column may be called `i`."""

    base: "Expr"
    subscripts: tuple["Expr", ...]


@dataclass(frozen=True)
class Applied(Node):
    """`f(x)` or `f[diet](x)`, where the spec gives the function `f` a prior, or `H(0)` of a state."""

    name: Name
    subscripts: tuple["Expr", ...]
    inputs: tuple["Expr", ...]


type Expr = Number | Text | Name | Bar | Hole | Unary | Operation | Call | Slice | Index | Applied


@dataclass(frozen=True)
class Declaration(Node):
    """`matrix[2, g]:`"""

    kind: str
    sizes: tuple[Expr, ...]


@dataclass(frozen=True)
class Target(Node):
    """A left side: `a`, `a, b`, `c(a, b)[g]`, `logit(p[i])`, `gq> vector[2]: v[[1]]`. `wrapper` is the link.

    A function, as in `f[diet](x)`, has `inputs`, and so has a state's start, `H(0)`. `dH/dt` has a `clock`.
    """

    names: tuple[Name, ...]
    subscripts: tuple[Expr, ...] = ()
    wrapper: Name | None = None
    declaration: Declaration | None = None
    tag: str | None = None
    inputs: tuple[Expr, ...] = ()
    clock: Name | None = None


@dataclass(frozen=True)
class Truncation(Node):
    lower: Expr | None
    upper: Expr | None


@dataclass(frozen=True)
class Tilde(Node):
    """`target | conditions ~ value T[lo, hi]`. `value` is any expression: quap writes definitions with `~`."""

    target: Target
    value: Expr
    conditions: tuple[Expr, ...] = ()
    truncation: Truncation | None = None


@dataclass(frozen=True)
class Assign(Node):
    """`operator` is `=`, `<-` or `<<-`."""

    target: Target
    value: Expr
    operator: str = "="


@dataclass(frozen=True)
class Expect(Node):
    condition: Expr


type Statement = Tilde | Assign | Expect


@dataclass(frozen=True)
class Constraint(Node):
    """One entry of ulam's `constraints=list(s="lower=0")`."""

    name: Name
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class Spec:
    """`data` holds the literal entries of a pasted call's `data=list(...)`; `notes` say what was ignored.

    `edition` is that of the language in which `source` is written. Only a saved fit has an earlier one.
    """

    statements: tuple[Statement, ...]
    constraints: tuple[Constraint, ...] = ()
    data: tuple[tuple[str, float | tuple[float | str | None, ...]], ...] = ()
    notes: tuple[Finding, ...] = field(default=(), compare=False)
    source: str = field(default="", compare=False, repr=False)
    edition: int = field(default=2, compare=False, repr=False)


@cache
def _walked_fields(kind: Any) -> tuple[str, ...]:
    return tuple(part.name for part in fields(kind) if part.name not in ("span", "function", "wrapper"))


def walk(node: Node) -> Iterator[Node]:
    """`node` and all below it, in reading order. The names of functions and links are left out."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        values = [getattr(current, name) for name in _walked_fields(cast(Hashable, type(current)))]
        parts = [item for value in values for item in (value if isinstance(value, tuple) else (value,))]
        pending.extend(part for part in reversed(parts) if isinstance(part, Node))
