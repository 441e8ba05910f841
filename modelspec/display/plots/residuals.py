"""What the model leaves unexplained, against its fitted values and each predictor."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.special import ndtri

from modelspec.display.plots.canvas import ALERT, DATA, FAINT, SERIES, at_left, finished, inapplicable, label, panels
from modelspec.display.plots.columns import PlottedColumn, responses, row_numbers
from modelspec.display.plots.request import Request, named
from modelspec.ir.facts.outcome_rows import true_ranges

MOST_PANELS = 6
FEWEST_TO_AVERAGE = 24  # rows: two bins of a dozen


def residuals(request: Request) -> Figure:
    """A row's residual is its place among its own simulated values, as a standard Normal score. Ties are broken
    at random, and a censored value is placed at random beyond its limit, so that it serves any type of outcome."""
    outcomes, sample, rng = request.outcomes(), request.sample(prior=False), request.rng("residuals")
    found = [one for one in responses(sample.model, outcomes, request.outcome) if one.axis and one.outcome.observed]
    if not found:
        raise inapplicable("Residuals need an outcome with one number in each row.", 'Try "posterior_predictive".')
    response = found[-1]
    values, groups = request.simulated(sample, [response], rng)
    simulated = values[response.name]
    observed = sample.model.data[response.name].values
    least, most = true_ranges(sample.model, response.outcome, response.name)
    below, upto = (simulated < least).sum(axis=0), (simulated <= most).sum(axis=0)
    scores = ndtri(rng.uniform(below, upto + 1) / (len(simulated) + 1))
    scored = ~np.isnan(observed) & ~np.isnan(simulated).all(axis=0)

    columns = dict(response.predictors)
    for name, spare in sample.model.spare.items():
        if spare.levels and spare.dims == (response.axis,):
            columns[name] = PlottedColumn(name, spare.values, spare.levels, True)
    fitted = simulated.mean(axis=0) if response.is_whole else np.median(simulated, axis=0)
    against = [PlottedColumn(f"fitted {response.name}", fitted, None, False)] if len(response.predictors) > 1 else []
    against = [*against, *columns.values()] or [row_numbers(response)]
    if request.x:
        against = [columns[named("x", request.x, list(columns))]]
    colours, colours_note = {"": np.ones(len(scores), bool)}, ""
    if request.colour:
        colours, colours_note = _subsets(columns[named("colour", request.colour, list(columns))])

    canvas = panels(min(len(against), MOST_PANELS), request.ax)
    for panel, whole in zip(canvas.axes, against, strict=False):
        predictor, note = whole.drawn()
        panel.set_title(note, fontsize=8)
        panel.axhline(0, color=FAINT, linewidth=0.8)
        for shade, (name, coloured) in zip(SERIES, colours.items(), strict=False):
            rows = scored & coloured & np.isfinite(predictor.values)
            x, y = predictor.places(predictor.values[rows]), scores[rows]
            jitter = rng.uniform(-0.2, 0.2, len(x)) * predictor.is_categorical
            alpha = np.clip(9 / (scored.sum() + 1) ** 0.5, 0.2, 0.8)
            panel.plot(x + jitter, y, "o", color=shade if name else DATA, markersize=2.8, mew=0, alpha=alpha)
            if len(x) >= (2 if name else FEWEST_TO_AVERAGE):
                centres, means, errors = predictor.binned(rows, y)
                if name:
                    panel.plot(centres, means, color=shade, linewidth=1.4, label=label(name))
                else:
                    words = "mean of a group of rows, with 2 standard errors"
                    panel.errorbar(centres, means, 2 * errors, fmt="o", color=ALERT, ms=3, linewidth=1, label=words)
        predictor.name_axis(panel.xaxis)
        panel.set_ylabel("quantile residual" if at_left(panel) else "")
    more = f"{MOST_PANELS} of {len(against)} panels; choose with x" if len(against) > MOST_PANELS else ""
    return finished(
        canvas,
        f"Residuals of {label(response.name)}: they should show no pattern",
        groups,
        sample.note,
        more,
        colours_note,
    )


def _subsets(column: PlottedColumn) -> tuple[dict[str, NDArray], str]:
    """The rows of each colour, and a note if some are left out. A number with many values is cut at its median."""
    if column.is_label or len(column.distinct) <= len(SERIES):
        column, note = column.commonest(len(SERIES))
        return {f"{column.name} = {column.text(value)}": column.values == value for value in column.distinct}, note
    median = min(column.typical(~np.isnan(column.values)), column.distinct[-2])
    cut = column.text(median)
    return {
        f"{column.name} up to {cut}": column.values <= median,
        f"{column.name} over {cut}": column.values > median,
    }, ""
