"""The left side of a line: the shape that its declaration and its subscripts give."""

from dataclasses import dataclass

from modelspec.frontend.element_names import written_names
from modelspec.frontend.expressions.labels import grouping_of, label_dim
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.names.roles import Roles
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Dims, check_size
from modelspec.frontend.state import IndexedLabels
from modelspec.ir.facts.discrete import category_count
from modelspec.syntax import tree

# For each kind, how many sizes one of them takes, and how many dimensions it has.
_KINDS = {
    **dict.fromkeys(("real", "int"), (0, 0)),
    **dict.fromkeys(("vector", "row_vector", "ordered", "simplex"), (1, 1)),
    "matrix": (2, 2),
    **dict.fromkeys(("corr_matrix", "cholesky_factor_corr"), (1, 2)),
}


@dataclass(frozen=True)
class Declared:
    """`outer` dimensions come from the subscripts, and `inner` ones from the declaration of `kind`."""

    outer: Dims = ()
    inner: Dims = ()
    kind: str | None = None
    grouping: IndexedLabels | None = None
    per_row: bool = False  # it has the subscript `i`, or ends in `_i`

    @property
    def dims(self) -> Dims:
        return self.outer + self.inner


def names_element(target: tree.Target) -> bool:
    """Whether the left side is one element, as in `v[2]`."""
    return bool(target.subscripts) and all(isinstance(one, tree.Number | tree.Text) for one in target.subscripts)


def is_plain(roles: Roles, target: tree.Target) -> bool:
    return not target.declaration and all(map(roles.is_row_subscript, target.subscripts))


def read_target(scope: Scope, target: tree.Target) -> Declared:
    subscripts = [one for one in target.subscripts if not scope.roles.is_row_subscript(one)]
    suffixed = scope.roles.has_row_suffixes and target.names[0].id.endswith("_i") and not target.declaration
    per_row = suffixed or len(subscripts) < len(target.subscripts)
    if names_element(target):
        subscripts = []
    elif literal := next((one for one in subscripts if isinstance(one, tree.Number | tree.Text | tree.Slice)), None):
        fix = "For several values in each group, write `vector[2]: v[g] ~ ...`, or give each its own name."
        if isinstance(literal, tree.Slice) and len(subscripts) == 1:
            fix = f"For one prior on several values, write `vector[3]: {target.names[0].id} ~ ...`."
        raise Mistake("bad-index", "A left side's subscripts must be all columns, or all numbers.", literal.span, fix)
    outer = tuple(_dim(scope, one) for one in subscripts)
    indexes = [scope.read(one) for one, dim in zip(subscripts, outer, strict=True) if dim.labelled]
    grouping = grouping_of(scope, indexes) if indexes and len(indexes) == len(outer) else None
    declaration = target.declaration
    inner = _declared_dims(scope, declaration) if declaration else ()
    check_size(outer + inner, target.span)
    return Declared(outer, inner, declaration.kind if declaration else None, grouping, per_row)


def _dim(scope: Scope, node: tree.Expr) -> Dim:
    if names := written_names(node):
        return Dim(len(names.labels), element_names=names)
    typed = scope.read(node)
    if not typed.known and (count := category_count(scope.model, typed.expr)):
        return Dim(count)
    return label_dim(scope, typed) if typed.dims else Dim(scope.whole_number(node, "A size"))


def _declared_dims(scope: Scope, declaration: tree.Declaration) -> Dims:
    kind = declaration.kind
    count, rank = _KINDS[kind]
    dims = [_dim(scope, size) for size in declaration.sizes]
    if len(dims) < count or len(dims) > max(count + 1, 2):
        fix = f"Write `{kind}[{', '.join('32'[: max(count, 1)])}]:`."
        if len(dims) > count:
            fix += " For one in each group, index the name, as in `theta[group]`."
        raise Mistake("bad-declaration", f"`{kind}` has the wrong number of sizes.", declaration.span, fix)
    if not count and [dim.size for dim in dims] == [1] and not dims[0].labelled:
        return ()
    return (*dims[count:], *dims[:count] * (rank // (count or 1)))
