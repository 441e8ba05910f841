"""Unknowns of a new row that the new data measure, as in `x_obs ~ Normal(x_true, x_se)`."""

from dataclasses import replace

from modelspec import ir
from modelspec.ir.facts.extension import Extension, extension_of
from modelspec.messages import DataError, Problem
from modelspec.predict.other_rows.new_table import NewTable


def given_measurements(model: ir.Model, new: NewTable, held: set[str]) -> tuple[ir.Model, set[str]]:
    """The model with each measured per-row parameter conditioned on its measurements, and their columns."""
    variables, measured = dict(model.variables), set()
    latent = [parameter for parameter in model.parameters if _is_drawn_for_each_row(model, parameter)]
    reach = {one.name: _reach(model, one.expressions) for one in model.outcomes} if latent else {}
    for parameter in latent:
        readers = [one for one in model.outcomes if parameter.name in reach[one.name]]
        given = [one for one in readers if all(map(new.has, one.columns))]
        usable = [one for one in given if _measures(model, one, parameter) and _is_normal(model, parameter, held)]
        if len(usable) == len(readers):
            continue  # these are what is predicted
        if len(usable) < len(given) < len(readers):
            raise DataError(_cannot_condition(next(one for one in given if one not in usable), parameter))
        for outcome in usable:
            parameter = variables[parameter.name] = _conditioned(parameter, outcome)
            measured.add(outcome.name)
    return (replace(model, variables=variables) if measured else model), measured


def _is_drawn_for_each_row(model: ir.Model, parameter: ir.Parameter) -> bool:
    rows = model.row_axis(parameter.dims)
    return rows is not None and extension_of(model, parameter, rows) is Extension.INDEPENDENT


def _reach(model: ir.Model, expressions: list[ir.Expr]) -> set[str]:
    return model.ancestors(*expressions, through=(ir.Definition, ir.Parameter))


def _measures(model: ir.Model, outcome: ir.Outcome, parameter: ir.Parameter) -> bool:
    match outcome.cases:
        case (ir.Case(ir.Plain(_, (ir.Ref(parameter.name), sd)) as line, _, None),) if _is_plain_normal(line):
            return (
                not outcome.transform and outcome.dims == parameter.dims and parameter.name not in _reach(model, [sd])
            )
    return False


def _is_normal(model: ir.Model, parameter: ir.Parameter, held: set[str]) -> bool:
    """Normal given the fitted parameters and the new data alone."""
    parents = [model.owners[name] for name in _reach(model, parameter.expressions) - held if name in model.owners]
    drawn = any(model.row_axis(one.dims) and not isinstance(one, ir.Definition) for one in parents)
    free = parameter == ir.Parameter(parameter.name, parameter.dims, parameter.prior, parameter.span)
    return free and not drawn and _is_plain_normal(parameter.prior)


def _is_plain_normal(distribution: ir.Distribution) -> bool:
    if not isinstance(distribution, ir.Plain):
        return False
    return distribution.record.is_normal_on == "identity" and not distribution.record.rank


def _conditioned(parameter: ir.Parameter, outcome: ir.Outcome) -> ir.Parameter:
    (mean, sd), (_, error) = parameter.expressions, outcome.expressions
    value = ir.Data(outcome.name, rank=len(outcome.dims))
    gain, missing = sd**2 / (sd**2 + error**2), ir.apply("is_missing", value)
    new_mean = ir.apply("where", missing, mean, mean + gain * (value - mean))
    new_sd = ir.apply("where", missing, sd, error * gain**0.5)
    assert isinstance(parameter.prior, ir.Plain)
    return replace(parameter, prior=replace(parameter.prior, arguments=(new_mean, new_sd)))


def _cannot_condition(outcome: ir.Outcome, parameter: ir.Parameter) -> Problem:
    message = (
        f"The new data give `{outcome.name}`, which says something about each row's `{parameter.name}`, "
        "but prediction can use that only where both lines are Normal."
    )
    fix = f"Add the new rows to the data with the outcome missing, and fit again. Or leave `{outcome.name}` out."
    return Problem("cannot-condition", message, outcome.span, fix)
