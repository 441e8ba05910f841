"""What a curve runs along, and the labels that split it into panels and colours."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.display.plots.canvas import SERIES, inapplicable, label
from modelspec.display.plots.columns import PlottedColumn, Response, responses, row_numbers
from modelspec.display.plots.design import Design, GroupLines
from modelspec.display.plots.related_columns import functions_of, is_settled_by
from modelspec.display.plots.request import Request, Sample, named
from modelspec.display.plots.sweeps import Members, Sweep
from modelspec.ir.facts.paths import states_of
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import Problem, SpecError, listing
from modelspec.simulate.causal_order import causes_within, with_joint_lines_split

USUAL_PANELS = 6  # where the user named no column
NAMED_PANELS = 60  # where they did: ten rows of six fill a page
USUAL_LINES = 50  # more of them make one blur


@dataclass(frozen=True, eq=False)
class Curve:
    """One of a panel's curves. `name` is its label in the legend, and `place` its position among the colours."""

    sweep: Sweep
    name: str = ""
    place: int = 0
    lines: GroupLines | None = None


@dataclass(frozen=True, eq=False)
class Curves:
    """The curves by their panel's label. Unless `is_free`, the rows can't be varied, so they are the fitted ones."""

    response: Response
    x: PlottedColumn
    panels: dict[str, list[Curve]]
    is_free: bool
    notes: list[str]
    by: str = ""
    colours: int = 0  # how many labels are overlaid
    groups: str = "fitted"  # what became of effects with a hierarchy

    @property
    def every(self) -> list[Curve]:
        return [curve for curves in self.panels.values() for curve in curves]


def curves_of(request: Request, sample: Sample, prior: bool) -> Curves:
    """Lines from the `prior` show how groups may differ, so by default they are split by group, and have no others."""
    causes = {column for outcome in sample.model.outcomes for column in causes_within(sample.model, outcome)}
    sample = replace(sample, model=with_joint_lines_split(sample.model, held=causes - {request.outcome}))
    response = _response(request, sample)
    predictors = response.predictors
    x = predictors[named("x", request.x, list(predictors))] if request.x else _usual_x(response, sample)
    labels = {name: column for name, column in response.splitters.items() if name != x.name}
    colour = labels.pop(named("colour", request.colour, list(labels))) if request.colour else None
    if request.by:
        by: PlottedColumn | None = labels[named("by", request.by, list(labels))]
    else:
        by = _best_split(request, response, x, colour, splits_groups=prior and request.groups is None)
    names_rows = by is not None and not (request.by or request.panels) and _count(by) == len(by.values)
    x, x_note = x.drawn()
    if (names_rows and not colour) or not _can_vary(response, sample):
        return _at_fitted_rows(request, sample, response, x, x_note)

    known, notes = ~np.isnan(x.values), [x_note]
    splits = []
    for column, most in ((by, request.panels or (NAMED_PANELS if request.by else USUAL_PANELS)), (colour, len(SERIES))):
        if column:
            column, note = replace(column, values=np.where(known, column.values, np.nan)).commonest(most)
            notes.append(note)
        splits.append(column)
    by, colour = splits
    design = Design(sample, response, x, tuple(filter(None, splits)), request.groups or "typical", request.subject.seed)
    _require_groups_to_replace(request, response, design)
    most_lines = request.group_lines
    if most_lines is None:
        most_lines = 0 if prior or colour else USUAL_LINES
    if request.group_lines and not design.line_column:
        raise inapplicable("This curve has no groups to draw as lines.", "Leave `group_lines` out.")

    panels: dict[str, list[Curve]] = {}
    for title, in_panel in _subsets(by, known).items():
        for place, (name, in_colour) in enumerate(_subsets(colour, known).items()):
            if (rows := in_panel & in_colour).any():
                sweep = design.sweep(rows, in_panel)
                legend = f"{colour.name} = {name}" if colour else ""
                panels.setdefault(title, []).append(Curve(sweep, legend, place, design.lines(sweep, most_lines)))
    if not panels:
        raise inapplicable("No row has a value in every column that the plot is split by.")
    lines = [curve.lines for curves in panels.values() for curve in curves if curve.lines]
    if any(drawn.is_cut for drawn in lines):
        notes.append(f"thin lines for a random {most_lines} labels of {label(lines[0].column, 24)}")
    colours, groups = len(colour.distinct) if colour else 0, design.groups if design.group_columns else "fitted"
    return Curves(response, x, panels, True, [*design.notes, *notes], by.name if by else "", colours, groups)


def _subsets(column: PlottedColumn | None, rows: NDArray) -> dict[str, NDArray]:
    """The rows of each of a column's labels."""
    if column is None:
        return {"": rows}
    return {column.text(value): column.values == value for value in column.distinct}


def _at_fitted_rows(request: Request, sample: Sample, response: Response, x: PlottedColumn, x_note: str) -> Curves:
    asked = {
        "by": request.by,
        "colour": request.colour,
        "panels": (request.panels or 1) > 1,
        "group_lines": request.group_lines,
        "groups": request.groups not in (None, "fitted"),
    }
    if options := [f"`{option}`" for option, is_asked in asked.items() if is_asked]:
        message = "This model's curve can be drawn only at the rows of the data, as they were fitted."
        raise inapplicable(message, f"Leave out {listing(options)}.")
    known = ~np.isnan(x.values)
    order = np.flatnonzero(known)[np.argsort(x.values[known], kind="stable")]
    fitted = Members(response, ir.Evaluator(sample.model, sample.values), np.ones((1, len(known))))
    whole = Sweep(order, x.values, lambda: [fitted], {}, known)
    return Curves(response, x, {"": [Curve(whole)]}, False, [x_note, "at the rows of the data"])


def _require_groups_to_replace(request: Request, response: Response, design: Design) -> None:
    if request.groups in ("typical", "new") and response.group_columns and not design.group_columns:
        shown = listing([f"`{name}`" for name in response.group_columns])
        message = f'The plot shows the fitted labels of {shown}, so `groups` can\'t be "{request.groups}".'
        raise SpecError(Problem("bad-option", message, fix="Leave `groups` out, or choose another `x` or `by`."))


def _response(request: Request, sample: Sample) -> Response:
    """Of several, the last: the others are likely to be its causes."""
    along_rows = [found for found in responses(sample.model, request.outcomes(), request.outcome) if found.axis]
    usable = [found for found in along_rows if found.predictors or not _can_vary(found, sample)]
    if not usable:
        raise inapplicable("No outcome of this model has a column of predictors to be drawn against.")
    return next((found for found in reversed(usable) if request.x in found.predictors), usable[-1])


def _usual_x(response: Response, sample: Sample) -> PlottedColumn:
    """The time of a differential equation, or else the predictor that shows most."""
    times = sample.model.ancestors(*(states[0][1].arguments[0] for states in states_of(sample.model).values()))
    return next((column for name, column in response.predictors.items() if name in times), None) or _best_x(response)


def _best_x(response: Response) -> PlottedColumn:
    """The number that goes most closely with the outcome, or else the labels, with those of groups last."""

    def closeness(predictor: PlottedColumn) -> float:
        if response.observed is None or predictor.is_label:
            return 0
        y = response.observed if response.trials is None else response.observed / response.trials
        both = np.isfinite(predictor.values + y)
        return float(np.nan_to_num(abs(np.corrcoef(predictor.values[both], y[both])[0, 1]))) if both.sum() > 2 else 0

    def merit(column: PlottedColumn) -> tuple[float, ...]:
        is_fixed = column.name not in response.group_columns and len(column.distinct) > 1
        moves_mean = not response.sets_only_spread(column.name)
        return moves_mean, not column.is_label, is_fixed, closeness(column), len(column.distinct)

    best = max(response.predictors.values(), key=merit, default=row_numbers(response))
    # Of `x` and `x2`, the one that the other was computed from. Where either could be, that is the shorter name.
    for other in response.predictors.values():
        is_source = not other.is_label and other is not best and functions_of(other, {best.name: best})
        if is_source and (len(other.name) < len(best.name) or not functions_of(best, {other.name: other})):
            best = other
    return best


def _best_split(
    request: Request, response: Response, x: PlottedColumn, colour: PlottedColumn | None, splits_groups: bool
) -> PlottedColumn | None:
    """The labels for panels where the user named none. Groups get panels only if `panels` asks for so many."""
    if request.panels == 1:
        return None
    labels = [
        column
        for column in response.predictors.values()
        if column.is_label and len(column.distinct) > 1 and column.name not in (x.name, colour and colour.name)
    ]
    # Within a group, the group's own column has just one value.
    labels = [column for column in labels if not is_settled_by(column, x) and not _is_step(x, column)]
    if request.panels:
        if not labels:
            raise inapplicable("This curve has no labels to split it into panels.", "Leave `panels` out.")
        enough = [column for column in labels if len(column.distinct) >= request.panels]
        return min(enough, key=_count) if enough else max(labels, key=_count)
    labels = [column for column in labels if splits_groups or column.name not in response.group_columns]
    labels = [column for column in labels if not colour or not is_settled_by(column, colour)]
    return max(labels, key=lambda column: (_count(column) <= USUAL_PANELS, _count(column)), default=None)


def _count(column: PlottedColumn) -> int:
    return len(column.distinct)


def _is_step(x: PlottedColumn, column: PlottedColumn) -> bool:
    """Whether `column` only marks stretches of the number `x`, so that one panel shows it all."""
    return not x.is_categorical and bool(functions_of(x, {column.name: column}))


def _can_vary(response: Response, sample: Sample) -> bool:
    """Not with a Gaussian process, a parameter for each row, or a matrix of predictors."""
    model, axis = sample.model, response.axis
    per_row = [found for found in model.parameters if found.name in response.reads and axis in found.dims]
    read = [column for name, column in model.data.items() if name in response.reads]
    matrices = [column for column in read if axis in column.dims and column.dims[1:]]
    return axis not in ties_of(model).in_fit and not per_row and not matrices
