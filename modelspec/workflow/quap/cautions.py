"""What the text of a model says against its quadratic approximation."""

from collections.abc import Iterator

from modelspec import ir, library
from modelspec.messages import Finding, listing
from modelspec.syntax import tree
from modelspec.workflow.simulation.forward import shown_name


def cautions(model: ir.Model) -> Iterator[Finding]:
    if scales := group_scales(model):
        links = listing([f"`{scale}` sets the spread of `{effects}`" for scale, effects in scales.items()], 3)
        message = (
            f"{links}, so this model is a hierarchy. Its mode can be far from the bulk of the posterior: "
            'use `method="nuts"` before trusting these figures.'
        )
        yield Finding("quap-hierarchy", "warning", message, model.variables[next(iter(scales))].span.line)
    nodes = [node for statement in model.spec.statements for node in tree.walk(statement)]
    calls = [node for node in nodes if isinstance(node, tree.Call) and node.function.id == "dgampois"]
    for line in sorted({call.span.line for call in calls}):
        message = (
            "`dgampois(mu, s)` has ulam's meaning here, with variance mu + mu^2 / s. In rethinking's quap the "
            "variance is mu * (1 + s): for that model, write `NegativeBinomial(mu, mu / s)`."
        )
        yield Finding("quap-dgampois", "warning", message, line)


def group_scales(model: ir.Model) -> dict[str, str]:
    """Each unknown spread of a set of parameters, with the name of that set. The form may be centred or not."""
    found: dict[str, str] = {}
    for effects in model.parameters:
        for plain in ir.families_of(effects.prior) if effects.dims else ():
            location = library.FAMILIES[plain.family].location
            spreads = [one for position, one in enumerate(plain.arguments) if position != location]
            found |= dict.fromkeys(_positive_in(model, *spreads), shown_name(model, effects))
    standard = {one.name for one in model.parameters if _is_standard_set(one)}
    formulas = [expression for one in model.variables.values() for expression in one.expressions]
    for node in ir.nodes(*formulas) if standard else ():
        if isinstance(node, ir.Apply) and node.operation in ("mul", "matmul", "matvec"):
            sets = standard & model.ancestors(node)
            others = [one for one in node.operands if sets and not sets & model.ancestors(one)]
            others = [one for one in others if node.operation != "mul" or not _reads_rows(model, one)]
            found = dict.fromkeys(_positive_in(model, *others), min(sets, default="")) | found
    return found


def _reads_rows(model: ir.Model, expression: ir.Expr) -> bool:
    return any(model.row_axis(model.dims_of(name)) for name in model.ancestors(expression))


def _positive_in(model: ir.Model, *expressions: ir.Expr) -> list[str]:
    read = model.ancestors(*expressions)
    return [one.name for one in model.parameters if one.name in read and not one.hidden and ir.bounds_of(one)[0] >= 0]


def _is_standard_set(variable: ir.Variable) -> bool:
    """`z[g] ~ Normal(0, 1)`."""
    match variable:
        case ir.Parameter(dims=[_, *_], prior=ir.Plain("Normal", (ir.Const(mean), ir.Const(sd)))):
            return bool((mean == 0).all() and (sd == 1).all())
    return False
