"""An expression in the spec's language, asked of a model that has been analysed."""

from dataclasses import dataclass, replace

from modelspec import ir
from modelspec.analysis.assembly import AxisNames
from modelspec.analysis.expressions import COMPARISONS, Reader, is_condition
from modelspec.analysis.mistakes import Mistake, Mistakes
from modelspec.analysis.names import CONSTANTS
from modelspec.analysis.roles import assign_roles
from modelspec.analysis.shapes import Dim, Typed
from modelspec.messages import listing, nearest
from modelspec.syntax import parse_expression, tree
from modelspec.tables import Table


@dataclass(frozen=True)
class Query:
    """`model` has one more definition, `name`. An outcome in it stands for a new observation."""

    model: ir.Model
    name: str
    is_condition: bool


class _QueryReader(Reader):
    def read(self, node: tree.Expr) -> Typed:
        if isinstance(node, tree.Name) and node.id not in self.symbols and node.id not in CONSTANTS:
            guess, names = nearest(node.id, self.symbols), [f"`{name}`" for name in self.symbols]
            fix = f"Did you mean `{guess}`?" if guess else f"The model has {listing(names, 12)}."
            raise Mistake("unknown-name", f"`{node.id}` is not in the model.", node.span, fix)
        if isinstance(node, tree.Bar) and node.id not in self.roles.headers:
            return self.read(tree.Name(f"{node.id}_bar", span=node.span))
        return super().read(node)


def analyse_query(model: ir.Model, text: str) -> Query:
    node, mistakes = parse_expression(text), Mistakes(text)
    dims = {
        name: Dim(axis.size, axis if axis.kind in ("labels", "missing") else None, axis.kind == "rows")
        for name, axis in model.axes.items()
    }
    scope = _reader_for(model, dims, mistakes)
    with scope.collecting(node.span):
        value = scope.number(node)
        for part in ir.known_parts(scope.model, [value.expr]):
            scope.evaluate(part)  # finds unknown labels
    mistakes.raise_any()
    name, namer = scope.fresh_name("value"), AxisNames(scope, {dim: name for name, dim in dims.items()})
    definition = ir.Definition(name, namer.of(name, scope.keys(value.dims)), value.expr, node.span)
    extended = replace(model, axes=namer.axes, variables={**model.variables, name: definition})
    return Query(extended, name, is_condition(value.expr) or _is_constant_test(node))


def _is_constant_test(node: tree.Expr) -> bool:
    return isinstance(node, tree.Operation) and node.operators[0] in (*COMPARISONS, "&", "|")


def _reader_for(model: ir.Model, dims: dict[str, Dim], mistakes: Mistakes) -> Reader:
    roles = assign_roles(model.spec, Table(), Mistakes(""))
    roles.headers = {name: name for name, column in model.data.items() if not column.source}
    scope = _QueryReader(model.spec, roles, mistakes, bare_labels=True)
    scope.axes, scope.data, scope.variables = dict(model.axes), dict(model.data), dict(model.variables)
    scope.columns = dict(model.inputs.columns)
    for name in (*roles.headers, *model.owners):
        owner, column = model.owners.get(name), model.data.get(name)
        if getattr(owner, "hidden", False) or (isinstance(owner, ir.Outcome) and name not in owner.columns):
            continue
        own = tuple(dims[dim] for dim in model.dims_of(name))
        expression = (ir.Ref if owner else ir.Data)(name, rank=len(own))
        inputs = [model.owners.get(used) for used in model.ancestors(expression)]
        known = not any(isinstance(one, ir.Parameter | ir.Outcome) for one in inputs)
        typed = Typed(expression, own, known)
        scope.symbols[name] = replace(typed, levels=column.levels, column=name) if column else typed
    return scope
