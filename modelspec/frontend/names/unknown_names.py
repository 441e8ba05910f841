"""Names that mean nothing, and what each was most likely meant to be."""

import math
from collections.abc import Iterator
from itertools import islice

from modelspec import distributions
from modelspec.frontend.mistakes import Mistakes
from modelspec.frontend.names.roles import FIRST, ROW_SUBSCRIPT, Roles, wrapper_of
from modelspec.functions.records import FUNCTION_NAMES
from modelspec.messages import MOST_PROBLEMS_SHOWN, Problem, listing, nearest
from modelspec.syntax import tree

CONSTANTS = {"pi": math.pi, "Inf": math.inf, "inf": math.inf, "TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}


def report_unknown_names(spec: tree.Spec, roles: Roles, mistakes: Mistakes) -> None:
    mistakes.in_spec += islice(_unknown_names(spec, roles), MOST_PROBLEMS_SHOWN)


def _unknown_names(spec: tree.Spec, roles: Roles) -> Iterator[Problem]:
    """Each at its first use."""
    settled = {*roles.definitions, *roles.random, *roles.headers, *roles.gaps, *roles.broken, *CONSTANTS}
    for line in spec.statements:
        if not isinstance(line, tree.Expect) and line.target.names[0].id in roles.broken:
            continue
        custom = isinstance(line, tree.Tilde) and wrapper_of(line.value) == "custom"
        nodes = list(tree.walk(line))
        indexes = {id(one) for node in nodes if isinstance(node, tree.Index | tree.Target) for one in node.subscripts}
        picks = [subscript for node in nodes if isinstance(node, tree.Index) for subscript in node.subscripts]
        in_subscripts = {id(part) for subscript in picks for part in tree.walk(subscript)}
        shifted = {
            id(subscript.operands[0])
            for node in nodes
            if isinstance(node, tree.Index | tree.Target)
            for subscript in node.subscripts
            if isinstance(subscript, tree.Operation) and subscript.operators[0] in "+-"
        }
        compared = {id(one.operands[-1]) for one in nodes if isinstance(one, tree.Operation) and "==" in one.operators}
        for node in nodes:
            if isinstance(node, tree.Bar) and node.id not in roles.headers:
                node = tree.Name(f"{node.id}_bar", span=node.span)
            if not isinstance(node, tree.Name) or node.id in settled or (custom and node.id == "Y"):
                continue
            if node.id == FIRST and roles.timing and id(node) in in_subscripts:
                continue
            if id(node) in shifted:
                yield _unknown_clock(node)
            elif id(node) not in indexes:
                yield _undefined(node, roles, id(node) in compared)
            elif node.id == ROW_SUBSCRIPT or (node.id == FIRST and _fixes_elements(line, roles)):
                continue
            else:
                yield _unknown_index(node, roles)
            settled.add(node.id)


def _fixes_elements(line: tree.Statement, roles: Roles) -> bool:
    return isinstance(line, tree.Assign) and line in roles.fixed.get(line.target.names[0].id, ())


def _undefined(node: tree.Name, roles: Roles, compared: bool) -> Problem:
    name = node.id
    prior = "Exponential(1)" if name.lower().startswith(("sigma", "sd", "tau")) else "Normal(0, 1)"
    fix = f"If it is a parameter, give it a prior, such as `{name} ~ {prior}`."
    if any(system.clock == node for system in roles.equations.values()):
        fix = f"The clock of a differential equation is the column of times: `d(state)/d(column)`.{_columns(roles)}"
    elif name == ROW_SUBSCRIPT:
        fix = "`i` stands for the row only in a subscript, as in `x[i]` and `x[i - 1]`. For its number, add a column."
    elif name == "e":
        fix = f"For a power of e, write `exp(...)`. {fix}"
    elif name[0].isupper() and len(name) > 2 and distributions.is_distribution(name):
        fix = f"If it is the distribution, put its arguments in round brackets: `{name}(...)`."
    elif product := _as_product(name, roles):
        fix = f"To multiply, write `{product}`. {fix}"
    elif guess := _guess(name, roles):
        fix = guess if "column" in guess else f"{guess} {fix.replace('If', 'Or, if', 1)}"
    elif compared:
        fix = f'If it is a label, put it in quotes: `"{name}"`. {fix}'
    elif name in FUNCTION_NAMES and len(name) > 2:
        fix += f" If it is the function, write `{name}(...)`."
    else:
        fix += _columns(roles)
    if not roles.columns:
        fix = f"If it is a column, pass the data. {fix}"
    message = f"`{name}` is undefined: it has no prior, no definition and no column in the data."
    return Problem("unknown-name", message, node.span, fix)


def _unknown_clock(node: tree.Name) -> Problem:
    fix = (
        f"A lag reads a column, a per-row definition or a series, a literal number of steps back: `y[{node.id} - 1]`. "
        f"A left side is for the present, `y[{node.id}]`."
    )
    return Problem("unknown-name", f"`{node.id}` is not in the data, and this is no lag.", node.span, fix)


def _unknown_index(node: tree.Name, roles: Roles) -> Problem:
    fix = f"An index is a column of labels, as in `a[group]`, or a number.{_columns(roles)}"
    if len(node.id) == 1:
        fix = f"For the row, write `i` or leave the subscript out. For a vector, write `vector[8]: b ~ ...`. {fix}"
    message = f"The index `{node.id}` is not in the data."
    guess = _guess(node.id, roles)
    return Problem(
        "unknown-name", message, node.span, guess if guess and "column" in guess else f"{guess or ''} {fix}".strip()
    )


def _guess(name: str, roles: Roles) -> str | None:
    """The likeliest is a prior or a column that nothing else uses."""
    names = [*roles.random, *roles.definitions, *roles.columns]
    idle = [one for one in names if one not in roles.used and one not in roles.headers]
    guess = nearest(name, idle) or (nearest(name, names) if len(name) > 3 else None)
    if guess and roles.is_variable(guess):
        return f"Did you mean `{guess}`, on line {roles.lines(guess)[0].span.line}?"
    return guess and f"Did you mean the column `{guess}`?" + (
        "" if guess.isidentifier() else " Write it in back-quotes."
    )


def _as_product(name: str, roles: Roles) -> str | None:
    """`bx`, where `b` has a prior that nothing uses and `x` is a column."""
    for cut in range(1, len(name)):
        if name[:cut] in roles.random and name[:cut] not in roles.used and name[cut:] in roles.columns:
            return f"{name[:cut]} * {name[cut:]}"
    return None


def _columns(roles: Roles) -> str:
    return f" The data have {listing([f'`{one}`' for one in roles.columns], 10)}." if roles.columns else ""
