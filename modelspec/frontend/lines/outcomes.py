"""`~` lines for columns of the data, and conditional lines."""

from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.distributions.records import Family
from modelspec.frontend.expressions import matrices
from modelspec.frontend.expressions.family_arguments import Wanted
from modelspec.frontend.expressions.lost_order import require_order
from modelspec.frontend.expressions.reader import read_condition
from modelspec.frontend.lines.left_side import is_plain, read_target
from modelspec.frontend.lines.right_side import families_in, family_of, read_side
from modelspec.frontend.mistakes import AlreadyReported, Mistake
from modelspec.frontend.names.roles import wrapper_of
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Typed, fitted_to, without_last
from modelspec.functions.links import LINKS
from modelspec.messages import DataError, Problem, listing
from modelspec.syntax import tree

MOST_CATEGORIES = 1000


def read_outcome(scope: Scope, names: tuple[tree.Name, ...]) -> None:
    """`names` are one column, or those of a joint line."""
    ids = tuple(name.id for name in names)
    lines, observed = scope.roles.random[ids[0]], ids[0] in scope.draft.data
    if not observed:
        for one in ids:
            scope.declare(one, scope.given.row_dims[:1])
    parts = [scope.read(name) for name in names]
    left = parts[0] if len(parts) == 1 else replace(matrices.stack(*parts), node=names[0])
    _check_shadowing(scope, left, lines, ids)
    cases, firsts = [], set()
    for line in lines:
        with scope.collecting(line.span):
            _check_conditioning(scope, line, lines)
            first, wanted = _coding(scope, line, left, parts) if observed else (1, Wanted())
            cases.append(_read_case(scope, line, left, wanted))
            counted = any(family.categories is not None for family in families_in(cases[-1].distribution))
            firsts.add(first if counted else 0)
    if len(cases) < len(lines):
        raise AlreadyReported
    transforms = {transform_of(line, case.distribution) for line, case in zip(lines, cases, strict=True)}
    if len(transforms) > 1 or len(firsts) > 1 or any(scope.roles.random[one] != lines for one in ids):
        message = f"The lines for `{ids[0]}` must have the same left side, and the same kind of values."
        raise Mistake("lines-disagree", message, lines[-1].target.span, "For a log scale in one line, use LogNormal.")
    name = ids[0] if len(ids) == 1 else scope.fresh_name("_".join(ids))
    dims = scope.keys(left.dims)
    scope.draft.variables[name] = ir.Outcome(name, ids, dims, tuple(cases), observed, transforms.pop(), firsts.pop())


def transform_of(line: tree.Tilde, distribution: ir.Distribution, any_link: bool = False) -> str | None:
    wrapper = line.target.wrapper
    if wrapper is None:
        return None
    allowed = [name for name, link in LINKS.items() if link.log_slope or any_link]
    if wrapper.id not in allowed:
        fix = f"Use {listing([f'`{name}`' for name in allowed], 8, 'or')}, or define a new name: `z = f(y)`, `z ~ ...`."
        raise Mistake("unknown-link", f"`{wrapper.id}` can't transform the left side of a `~`.", wrapper.span, fix)
    families = families_in(distribution)
    if isinstance(distribution, ir.Custom) or any(family.support.whole or family.rank for family in families):
        fix = f"A link goes on a definition: `y ~ Poisson(rate)` with `{wrapper.id}(rate) = ...`."
        raise Mistake("bad-transform", "A transformed value needs a plain, continuous distribution.", wrapper.span, fix)
    return wrapper.id


def _check_shadowing(scope: Scope, left: Typed, lines: list[tree.Tilde], ids: tuple[str, ...]) -> None:
    roles, name = scope.roles, ids[0]
    if name not in roles.headers:
        return
    fix = f"If `{name}` is a parameter, rename it or drop the column."
    for line in lines:
        if not is_plain(roles, line.target):
            declared = read_target(scope, line.target)
            if declared.grouping or [dim.size for dim in declared.dims] != list(left.shape):
                message = f"`{name}` is a parameter here, but the data also have a column called `{name}`."
                fix += f" If it is the outcome, write `{name} ~`."
                if tree.Name("i") in line.target.subscripts:
                    fix = "The data have a column `i`, so `[i]` is an index by it. Leave out each `[i]`."
                raise Mistake("column-shadows", message, line.target.span, fix)
    has_unknowns = any(one in roles.random and one not in roles.headers for one in roles.reach(name))
    if name in roles.used and not has_unknowns and not np.isnan(scope.value(left)).any():
        message = f"This line reads as a prior for `{name}`, but the data have a column called `{name}`."
        raise Mistake("column-shadows", message, lines[0].target.span, f"{fix} If it is a predictor, drop this line.")


def _check_conditioning(scope: Scope, line: tree.Tilde, lines: list[tree.Tilde]) -> None:
    """A textbook writes `y | x ~ Normal(a + b * x, s)`, which must not drop the rows where `x` is 0."""
    name = line.target.names[0].id
    for node in line.conditions if len(lines) == 1 else ():
        if isinstance(node, tree.Name) and node.id in scope.draft.data:
            reads = [one.id for one in tree.walk(line.value) if isinstance(one, tree.Name)]
            through = [scope.roles.reach(one) for one in reads if one in scope.roles.definitions]
            if node.id in set(reads).union(*through) and (scope.draft.data[node.id].values == 0).any():
                message = f"`| {node.id}` would keep only the rows where `{node.id}` is not 0."
                fix = f"For every row, write `{name} ~ ...`. For those rows, write `{name} | {node.id} != 0 ~ ...`."
                raise Mistake("ambiguous-condition", message, node.span, fix)


def _read_case(scope: Scope, line: tree.Tilde, left: Typed, wanted: Wanted) -> ir.Case:
    with scope.setting(outcome=left):
        distribution = read_side(scope, line, wanted).of(left)
    if not all(family.proper for family in families_in(distribution)):
        message = f"{left.text} is in the data, but this flat distribution is a prior."
        raise Mistake("column-shadows", message, line.value.span, "Rename the parameter, or drop the column.")
    return ir.Case(distribution, line.span, _where(scope, line, without_last(left, ir.event_rank(distribution))))


def _where(scope: Scope, line: tree.Tilde, rows: Typed) -> ir.Expr | None:
    conditions = [fitted_to(rows, read_condition(scope, condition)) for condition in line.conditions]
    return reduce(lambda a, b: ir.apply("minimum", a, b), conditions) if conditions else None


def _coding(scope: Scope, line: tree.Tilde, left: Typed, parts: list[Typed]) -> tuple[int, Wanted]:
    """The number of the first category, and the sizes that the column asks of the distribution."""
    family = family_of(line)
    if family is None or family.categories is None:
        for part in parts:
            if part.levels is not None and wrapper_of(line.value) != "custom":
                raise _labels_as_outcome(scope, part, family)
        return 0, Wanted(left.dims[-1] if family and family.rank and left.dims else None)
    if left.levels is not None:
        require_order(scope, left.column)
        _check_categories(scope, line, left, family)
        return 0, Wanted(categories=len(left.levels))
    values = scope.value(left)
    values = values[np.isfinite(values) & _in_categories(scope, line, left)]
    first = 0 if (values == 0).any() else 1
    count = int(values.max(initial=first + 1)) + 1 - first
    if count > MOST_CATEGORIES:
        message = (
            f"{left.text} goes up to {values.max():g}, but categories count from 1 to at most {MOST_CATEGORIES:,}."
        )
        raise DataError(Problem("outside-support", message, left.span, "Number the categories 1, 2, 3 and so on."))
    return first, Wanted(categories=count)


def _in_categories(scope: Scope, line: tree.Tilde, left: Typed) -> NDArray[np.bool_]:
    """The rows that the outcome's lines cover. Others may hold any code, such as 0 or 99."""
    wheres = [_where(scope, one, left) for one in scope.roles.random[line.target.names[0].id]]
    return np.any([np.broadcast_to(one is None or scope.evaluate(one) != 0, left.shape) for one in wheres], axis=0)


def _check_categories(scope: Scope, line: tree.Tilde, left: Typed, family: Family) -> None:
    column, levels = scope.given.columns[left.column or ""], listing(left.levels or (), 8)
    if family.categories and not column.ordered:
        message = f"{left.text} holds labels with no order ({levels}), but {family.name} needs one."
        fix = "Number them from 1 in their order, or make the column an ordered categorical."
        raise DataError(Problem("unordered-labels", message, left.span, fix))
    if not column.categorical:
        scope.note("category-order", f"The categories of {left.text} are, in order: {levels}.", line.span)


def _labels_as_outcome(scope: Scope, column: Typed, family: Family | None) -> DataError:
    levels, name = column.levels or ("",), column.column or ""
    message = f"{column.text} holds labels ({listing(levels)}), but {family.name if family else 'this'} needs numbers."
    fix = "Use Categorical, or recode the column as numbers."
    if len(levels) <= 2:
        fix = f'Say which label counts as 1: `success = ({name} == "{levels[-1]}")` and `success ~ ...`.'
    return DataError(
        Problem("labels-as-number", " ".join([message, *scope.given.columns[name].notes]), column.span, fix)
    )
