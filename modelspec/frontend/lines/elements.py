"""Parameters with a prior for each element: `v[1] ~ ...`, `v[2] ~ ...`."""

from collections.abc import Container
from dataclasses import replace
from itertools import islice, product

import numpy as np

from modelspec import ir
from modelspec.frontend.expressions.family_arguments import Wanted
from modelspec.frontend.expressions.indexing import position_of
from modelspec.frontend.lines.fixed_elements import fixed_values
from modelspec.frontend.lines.left_side import Declared, names_element, read_target
from modelspec.frontend.lines.parameters import add_hidden, define_parameter, given_twice
from modelspec.frontend.lines.right_side import are_continuous, families_in, read_side
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.names.named_elements import in_order
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Dims, Typed, check_size
from modelspec.frontend.state import DirectUse
from modelspec.functions.ranges import ORDERED
from modelspec.ir.facts.discrete import counts_from, is_whole
from modelspec.messages import listing
from modelspec.syntax import tree


def read_elements(scope: Scope, name: str) -> None:
    """Each element is a hidden parameter, and `name` gathers them."""
    lines = scope.roles.random[name]
    if whole := next((line for line in lines if not names_element(line.target)), None):
        raise given_twice(name, whole, next(line for line in lines if names_element(line.target)))
    declared = next((read_target(scope, line.target) for line in lines if line.target.declaration), Declared())
    dims = declared.dims or _dims_from_lines(scope, name)
    check_size(dims, lines[0].target.span)
    left = Typed(ir.Ref(name), dims, node=lines[0].target.names[0])
    by_cell: dict[tuple[int, ...], tree.Tilde] = {}
    for line in lines:
        if (earlier := by_cell.setdefault(_cell(left, line, declared), line)) is not line:
            raise given_twice(name, earlier, line)
    fixed = fixed_values(scope, left, scope.roles.fixed.get(name, []))
    elements: dict[tuple[int, ...], ir.Expr] = {
        tuple(cell.tolist()): ir.const(fixed[tuple(cell)]) for cell in np.argwhere(~np.isnan(fixed))
    }
    if both := sorted(elements.keys() & by_cell.keys()):
        message = f"This element of `{name}` has a prior, and is also fixed."
        raise Mistake("prior-twice", message, by_cell[both[0]].target.span, "Keep one of the lines.")
    _check_complete(name, left, elements.keys() | by_cell.keys())
    elements |= {cell: _element(scope, name, cell, by_cell[cell]) for cell in sorted(by_cell)}
    value = ir.apply("stack", *(elements[cell] for cell in sorted(elements)))
    if left.rank > 1:
        value = ir.take(value, ir.const(np.arange(len(elements)).reshape(left.shape)))
    typed = define_parameter(scope, lines[0], name, dims, value)
    if declared.kind == "ordered":
        scope.uses.in_ranges.append(DirectUse(replace(typed, node=left.node), ORDERED, ""))


def _dims_from_lines(scope: Scope, name: str) -> Dims:
    """A vector of the labels that the lines name, or else as large as the largest subscripts."""
    subscripts = [line.target.subscripts for line in scope.roles.lines(name)]
    labels = [first.value for first, *others in subscripts if isinstance(first, tree.Text) and not others]
    if len(labels) == len(subscripts):
        names = in_order(set(labels), scope.given.spec, scope.given.columns.values())
        return (Dim(len(names.labels), element_names=names),)
    return tuple(Dim(max(size, 1)) for size in scope.assumed.sizes.get(name, (1,)))


def _cell(left: Typed, line: tree.Tilde, declared: Declared) -> tuple[int, ...]:
    subscripts = [one for one in line.target.subscripts if isinstance(one, tree.Number | tree.Text)]
    structured = declared.kind in ("simplex", "corr_matrix", "cholesky_factor_corr")
    if len(subscripts) != left.rank or line.target.wrapper or structured:
        message = f"This left side doesn't name one free element of {left.text}, which is {left.describe()}."
        raise Mistake("bad-index", message, line.target.span, "Give the whole of it one prior.")
    return tuple(position_of(left, dim, one.value, one) for dim, one in zip(left.dims, subscripts, strict=True))


def _check_complete(name: str, left: Typed, by_cell: Container[tuple[int, ...]]) -> None:
    lacking = list(islice((cell for cell in product(*map(range, left.shape)) if cell not in by_cell), 4))
    if lacking:
        labels = [dim.axis.labels if dim.axis else range(1, dim.size + 1) for dim in left.dims]
        names = [f"`{name}[{', '.join(str(of[at]) for of, at in zip(labels, cell, strict=True))}]`" for cell in lacking]
        fix = (
            f"Add a line for each element. For one prior on all of them, write `vector[{left.shape[0]}]: {name} ~ ...`."
        )
        raise Mistake("missing-prior", f"There is no prior for {listing(names, last='or')}.", left.span, fix)


def _element(scope: Scope, name: str, cell: tuple[int, ...], line: tree.Tilde) -> ir.Expr:
    prior = read_side(scope, line, Wanted()).of(Typed(ir.Ref(name), node=line.target.names[0]))
    if isinstance(prior, ir.Custom | ir.Censored) or not (is_whole(prior) or are_continuous(families_in(prior))):
        message = "An element's prior must be a plain distribution, of a continuous value or of a whole number."
        raise Mistake("unobserved-discrete", message, line.value.span, "Change the distribution.")
    element = add_hidden(scope, line, "_".join([name, *(str(at + 1) for at in cell)]), (), prior).expr
    return element + 1 if counts_from(prior) else element
