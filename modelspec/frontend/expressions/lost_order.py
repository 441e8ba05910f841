"""A column whose file lost the order of its categories can serve as labels, and as nothing that needs the order."""

from modelspec import ir
from modelspec.frontend.scope import Scope
from modelspec.messages import DataError, Problem
from modelspec.tables import Column

BY_POSITION = ("stack", "concatenate", "cumsum", "matvec", "matmul")


def require_order(scope: Scope, name: str | None) -> None:
    """Refuse the column `name`, whose order is about to be used, if that is lost."""
    column = scope.given.columns.get(name or "")
    if column and column.lost_order:
        raise _refusal(column)


def check_lost_orders(model: ir.Model) -> None:
    for name, column in model.inputs.columns.items():
        if column.lost_order and _order_matters(model, name):
            raise _refusal(column)


def _order_matters(model: ir.Model, name: str) -> bool:
    """Whether the column is a position, or anything along its labels is matched to them by position."""
    axes = {axis.name for axis in model.axes.values() if axis.column == name}
    if any(not data.source and axes.intersection(data.dims) for data in model.data.values()):
        return True
    along = {variable.name: variable for variable in model.variables.values() if axes.intersection(variable.dims)}
    for variable in along.values():
        if isinstance(variable, ir.Parameter) and variable.ordered:
            return True
        if variable.dims[-1] in axes and any(_is_by_position(model, node) for node in ir.nodes(*variable.expressions)):
            return True
    parts = (*model.variables.values(), *model.factors)
    for node in ir.nodes(*(expression for part in parts for expression in part.expressions)):
        match node:
            case ir.Lookup(axis, _, column) if column == name and model.axes[axis].kind != "labels":
                return True
            case ir.Apply("cumsum") if along.keys() & model.ancestors(node):
                return True
            case ir.Take(ir.Ref(base), (ir.Const(rank=1), *_)) if base in along:  # a range of labels
                return True
    return False


def _is_by_position(model: ir.Model, node: ir.Expr) -> bool:
    if isinstance(node, ir.Ref | ir.Data):
        return any(model.axes[dim].kind == "positions" for dim in model.dims_of(node.name))
    if isinstance(node, ir.Const):
        return node.rank > 0
    return isinstance(node, ir.Apply) and node.operation in BY_POSITION


def _refusal(column: Column) -> DataError:
    message = (
        f"The model uses the order of `{column.name}`, which was an ordered categorical. "
        "But Parquet keeps the order of categories only if they are text."
    )
    fix = (
        "Pass the data frame itself. Or save the column after `.cat.rename_categories(str)`, "
        "or as plain numbers if their order is that of their size."
    )
    return DataError(Problem("lost-order", message, fix=fix))
