"""`modelspec plot`."""

from typing import Annotated

from typer import Argument, Option

import modelspec as ms
from modelspec.cli import inputs, options, outputs
from modelspec.cli.streams import tell

Kind = Annotated[str | None, Argument(metavar="KIND", help="Such as curve, forecast, forest, residuals or trace.")]
Output = Annotated[str, Option("--output", "-o", metavar="FILE", help="Write to this .png, .pdf or .svg file.")]
Outcome = Annotated[str | None, Option(metavar="COLUMN", help="The outcome to draw, where there are several.")]
X = Annotated[str | None, Option("--x", metavar="COLUMN", help="The predictor to run along.")]
By = Annotated[str | None, Option(metavar="COLUMN", help="A panel for each label; in survival, a curve for each.")]
Colour = Annotated[str | None, Option("--colour", "--color", metavar="COLUMN", help="A colour for each label.")]
Groups = Annotated[str | None, Option(metavar="fitted|typical|new", help="Which groups of a hierarchy are shown.")]
Panels = Annotated[int | None, Option(metavar="N", help="The most panels to split a curve into.")]
GroupLines = Annotated[int | None, Option(metavar="N", help="The most groups to draw as thin lines; 0 for none.")]
VarNames = Annotated[list[str] | None, Option("--var-names", metavar="NAME", help="Draw only this. Can be repeated.")]
Steps = Annotated[
    int | None, Option(metavar="N", help="The times ahead in a forecast, or the lags in autocorrelation.")
]
Future = Annotated[str | None, Option("--data", metavar="FILE", help="The future predictors, for a forecast.")]
CiProb = Annotated[float | None, Option(metavar="P", help="The probability inside each interval; by default 0.89.")]


def plot(
    saved: options.SavedFit,
    output: Output,
    kind: Kind = None,
    outcome: Outcome = None,
    x: X = None,
    by: By = None,
    colour: Colour = None,
    groups: Groups = None,
    panels: Panels = None,
    group_lines: GroupLines = None,
    steps: Steps = None,
    data: Future = None,
    var_names: VarNames = None,
    ci_prob: CiProb = None,
) -> None:
    """Draw a saved fit."""
    outputs.check_image_format(output)
    inputs.check_outputs([output], [saved, data])
    asked = {"outcome": outcome, "x": x, "by": by, "colour": colour, "groups": groups, "panels": panels}
    given: dict[str, object] = {**asked, "group_lines": group_lines, "var_names": var_names, "ci_prob": ci_prob}
    given |= {"steps": steps, "data": inputs.table(data, None, None) if data else None}
    figure = ms.load(saved).plot(kind, **{option: value for option, value in given.items() if value is not None})
    outputs.write_plot(figure, output)
    tell(f"Wrote {output}.")
