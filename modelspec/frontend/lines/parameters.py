"""`~` lines for names that are not in the data: parameters, and outcomes that can only be simulated."""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.distributions.families.multivariate import DIRICHLET, LKJ_CHOLESKY, LKJ_CORR
from modelspec.distributions.records import Family
from modelspec.frontend.element_names import names_of_columns
from modelspec.frontend.expressions.family_arguments import Wanted, bind, implied_size, size_unknown
from modelspec.frontend.expressions.indexing import transposed
from modelspec.frontend.lines.definitions import read_factor
from modelspec.frontend.lines.left_side import Declared, is_plain, read_target
from modelspec.frontend.lines.outcomes import transform_of
from modelspec.frontend.lines.right_side import Side, are_continuous, families_in, family_of, read_side
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.names.roles import wrapper_of
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Dims, Typed, check_size
from modelspec.frontend.state import DirectUse
from modelspec.functions.links import LINKS
from modelspec.functions.ranges import ORDERED
from modelspec.ir.facts.discrete import is_whole
from modelspec.messages import nearest
from modelspec.syntax import tree

# For each declared kind that has a structure, the family that is flat over it when its arguments are 1.
_FLAT_FAMILY = {"simplex": DIRICHLET, "corr_matrix": LKJ_CORR, "cholesky_factor_corr": LKJ_CHOLESKY}


def read_unobserved(scope: Scope, name: str) -> None:
    line, *others = scope.roles.random[name]
    if others:
        raise given_twice(name, line, others[0])
    family, declared = family_of(line), read_target(scope, line.target)
    joint = family is not None and family.rank > 0 and len(line.target.names) > 1
    names = line.target.names if joint else tuple(one for one in line.target.names if one.id == name)
    if len({one.id for one in names}) < len(names):
        raise given_twice(name, line, line)
    if declared.per_row and not declared.outer:
        declared = replace(declared, outer=scope.given.row_dims[:1])
    flat = _FLAT_FAMILY.get(declared.kind or "")
    of_another_kind = flat is not None and (family is None or family.support is not flat.support)
    with scope.setting(grouping=declared.grouping):
        if wrapper_of(line.value) == "custom" or of_another_kind:
            _read_flat_with_factor(scope, line, names[0], declared)
        elif found := _read_prior(scope, line, names, declared, family):
            _add(scope, line, names, declared, *found)


def given_twice(name: str, first: tree.Tilde, second: tree.Tilde) -> Mistake:
    message = f"`{name}` has two priors, here and on line {first.span.line}."
    return Mistake("prior-twice", message, second.target.span, "Keep one, or rename one of them.")


def _read_flat_with_factor(scope: Scope, line: tree.Tilde, name: tree.Name, declared: Declared) -> None:
    """A density that isn't of the declared kind is added to a flat prior over that kind."""
    family = family_of(line)
    if family and family.rank:
        message = f"`{name.id}` is declared `{declared.kind}`, which is not what {family.name} gives."
        fix = (
            "Pair `simplex` with Dirichlet, `corr_matrix` with LKJCorr, `cholesky_factor_corr` with lkj_corr_cholesky."
        )
        raise Mistake("wrong-kind", message, line.target.span, fix)
    flat = ir.FLAT
    if declared.kind in _FLAT_FAMILY:
        ones = np.ones(declared.dims[-1].size if declared.kind == "simplex" else ())
        flat = ir.Plain(_FLAT_FAMILY[declared.kind].name, (ir.const(ones),))
    dims = declared.dims or dims_from_use(scope, name.id)
    if wrapper_of(line.value) == "custom" and not dims and not _is_used_with_data(scope, name.id):
        dims = scope.given.row_dims[:1]
    _add_parameter(scope, line, name.id, dims, flat, declared.kind == "ordered")
    read_factor(scope, line, (name,))


def _read_prior(
    scope: Scope, line: tree.Tilde, names: tuple[tree.Name, ...], declared: Declared, family: Family | None
) -> tuple[Dims, ir.Distribution] | None:
    """None where the size is still to come from the parameter's use."""
    name, dims = names[0].id, declared.dims
    if family and family.rank:
        event = _event_dims(scope, line, names, declared, family)
        if event is None:
            scope.draft.sized_by_use.add(name)
            scope.mistakes.unsized[name] = size_unknown(names[0], family.support)
            scope.symbols[name] = Typed(ir.Ref(name), known=False)
            return None
        side = read_side(scope, line, Wanted(event[-1]))
        own = dims[len(dims) - family.rank :] == event
        dims = dims if own else (dims or side.batch) + event
    else:
        side = read_side(scope, line, Wanted())
        if not dims and declared.kind is None:
            dims = side.batch or dims_from_use(scope, name)
        elif not declared.inner and len(side.batch) > len(dims) and side.batch[: len(dims)] == dims:
            dims = side.batch
    check_size(dims, line.target.span)
    return dims, _of_parameter(scope, line, side, Typed(ir.Ref(name), dims, node=names[0]))


def _of_parameter(scope: Scope, line: tree.Tilde, side: Side, left: Typed) -> ir.Distribution:
    if len(side.batch) > left.rank and side.batch[0].along_rows and not is_plain(scope.roles, line.target):
        message = f"{left.text} is {left.describe()}, but its prior differs from row to row."
        raise Mistake("shape-mismatch", message, line.value.span, "Move the per-row term to the outcome's line.")
    return side.of(left)


def dims_from_use(scope: Scope, name: str) -> Dims:
    scope.draft.sized_by_use.add(name)
    shape = scope.assumed.sizes.get(name, ())
    dims = tuple(map(Dim, shape)) if all(shape) else ()
    check_size(dims, scope.roles.lines(name)[0].target.span)
    return dims


def _event_dims(
    scope: Scope, line: tree.Tilde, names: tuple[tree.Name, ...], declared: Declared, family: Family
) -> Dims | None:
    """The dimensions of one value of a multivariate prior."""
    assert isinstance(line.value, tree.Call)
    if len(names) > 1:
        return (Dim(len(names), element_names=names_of_columns(names)),) * family.rank
    if declared.inner:
        return declared.inner[-family.rank :]
    name, outer = names[0].id, declared.outer
    size, used_as = implied_size(scope, bind(line.value)), scope.assumed.sizes.get(name, ())
    if outer and family.rank == 1 and len(used_as) <= len(outer) and size in (None, outer[-1].size):
        return outer[-1:]  # one value across all the labels, as in a Gaussian process
    if size is None:
        size = max(used_as[len(outer) :], default=0)
        if not outer:
            scope.draft.sized_by_use.add(name)
    return (Dim(size),) * family.rank if size else None


def _is_used_with_data(scope: Scope, name: str) -> bool:
    return name in scope.roles.used or scope.roles.has_outcome


def _is_simulated(scope: Scope, line: tree.Tilde, names: tuple[tree.Name, ...], dims: Dims) -> bool:
    """Whether a continuous name that isn't in the data is an outcome, and not a parameter."""
    roles, name = scope.roles, names[0].id
    if scope.given.prior_only:
        return False
    unused = not any(one.id in roles.used for one in names)
    per_row = bool(dims) and dims[0].along_rows and not line.target.declaration
    if not roles.has_outcome:
        return unused or (per_row and not line.target.subscripts)
    if per_row and not unused and not line.target.subscripts:
        if nearest(name, roles.idle_columns):
            return True
        scope.note("per-row-parameter", f"`{name}` is not in the data, so it is a parameter for each row.", line.span)
    return per_row and unused


def _may_be_summed(scope: Scope, line: tree.Tilde, name: str, dims: Dims) -> bool:
    """Whether a discrete name that isn't in the data can be a parameter, and not only be simulated."""
    roles = scope.roles
    if roles.has_outcome:
        return name in roles.used or not nearest(name, roles.idle_columns)
    is_per_row = bool(dims) and dims[0].along_rows
    return bool(scope.given.columns) and not is_per_row and not scope.given.prior_only


def _add(
    scope: Scope,
    line: tree.Tilde,
    names: tuple[tree.Name, ...],
    declared: Declared,
    dims: Dims,
    prior: ir.Distribution,
) -> None:
    ids, families = tuple(name.id for name in names), families_in(prior)
    transform = transform_of(line, prior, any_link=True)
    is_summable = is_whole(prior) and _may_be_summed(scope, line, names[0].id, dims)
    only_outcomes = isinstance(prior, ir.Censored) or not (is_summable or are_continuous(families))
    has_density = all(family.proper and family.rank < 2 for family in families) and declared.kind != "ordered"
    if only_outcomes or (has_density and _is_simulated(scope, line, names, dims)):
        name = ids[0] if len(ids) == 1 else scope.fresh_name("_".join(ids))
        first = int(any(family.categories is not None for family in families))
        cases = (ir.Case(prior, line.span),)
        scope.draft.variables[name] = ir.Outcome(name, ids, scope.keys(dims), cases, False, transform, first)
        for one in ids:
            scope.declare(one, dims[: -1 if len(ids) > 1 else None])
        scope.draft.sized_by_use.difference_update(ids)
    elif is_summable and declared.kind == "ordered":
        message = f"`{ids[0]}` is discrete, and only continuous values can be `ordered`."
        fix = "Let each bound the next, as in `b ~ DiscreteUniform(a + 1, 100)`, or use a continuous prior."
        raise Mistake("bad-declaration", message, line.target.span, fix)
    elif is_summable and families[0].categories is not None:  # the family counts from 0
        category = add_hidden(scope, line, f"{ids[0]}_category", dims, prior)
        define_parameter(scope, line, ids[0], dims, category.expr + 1)
    elif declared.kind == "int" and not is_summable:
        message = f"`{ids[0]}` is declared `int`, but its prior is not discrete."
        fix = "Declare it `real`, or give it a prior such as `Poisson` or `DiscreteUniform`."
        raise Mistake("unobserved-discrete", message, line.target.span, fix)
    elif len(ids) > 1:
        joint = transposed(add_hidden(scope, line, "_".join(ids), dims, prior))
        if joint.rank > 2:
            fix = "Write `vector[2]: v[g, h] ~ ...`, and use `v[g, h, 1]`."
            raise Mistake("bad-index", "Names that are jointly distributed can have one index.", line.target.span, fix)
        for position, one in enumerate(ids):
            define_parameter(scope, line, one, dims[:-1], ir.take(joint.expr, position))
    elif transform:
        inner = add_hidden(scope, line, f"{transform}_{ids[0]}", dims, prior)
        define_parameter(scope, line, ids[0], dims, LINKS[transform].inverse(ir.apply, inner.expr))
    else:
        _add_parameter(scope, line, ids[0], dims, prior, declared.kind == "ordered")
        scope.symbols[ids[0]] = replace(scope.symbols[ids[0]], is_row=declared.kind == "row_vector")


def _add_parameter(
    scope: Scope, line: tree.Tilde, name: str, dims: Dims, prior: ir.Distribution, ordered: bool
) -> None:
    if isinstance(prior, ir.Plain) and prior.record.factor_family:
        factor = add_hidden(
            scope, line, f"{name}_cholesky", dims, replace(prior, family=prior.record.factor_family)
        ).expr
        diagonal = np.eye(dims[-1].size)
        product = ir.apply("matmul", factor, ir.apply("transpose", factor))
        define_parameter(scope, line, name, dims, product * ir.const(1 - diagonal) + ir.const(diagonal))
        return
    scope.draft.variables[name] = ir.Parameter(name, scope.keys(dims), prior, line.span)
    typed = scope.declare(name, dims)
    if ordered:
        scope.uses.in_ranges.append(DirectUse(replace(typed, node=line.target.names[0]), ORDERED, ""))


def add_hidden(scope: Scope, line: tree.Tilde, wanted: str, dims: Dims, prior: ir.Distribution) -> Typed:
    name = scope.fresh_name(wanted)
    scope.draft.variables[name] = ir.Parameter(name, scope.keys(dims), prior, line.span, hidden=True)
    return Typed(ir.Ref(name, rank=len(dims)), dims, known=False)


def define_parameter(scope: Scope, line: tree.Tilde, name: str, dims: Dims, value: ir.Expr) -> Typed:
    """Express one of the user's parameters through hidden ones."""
    scope.draft.variables[name] = ir.Definition(
        name, scope.keys(dims), value, line.span, stored=True, is_parameter=True
    )
    return scope.declare(name, dims)
