"""The commands that average a saved fit over rows."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import modelspec as ms
from modelspec.cli import inputs, options, outputs, records, sheets
from modelspec.cli.streams import show, show_document, tell, to_terminal

if TYPE_CHECKING:
    from modelspec.api.estimate import Estimate

Column = Annotated[str, Argument(metavar="COLUMN", help="The column to set in every row.")]
Compared = Annotated[str | None, Option("--values", metavar="A,B", help="B against A; by default pairs or a slope.")]
Kind = Annotated[str, Option(metavar="difference|ratio|odds_ratio", help="How the averages are compared.")]
Of = Annotated[str | None, Option(metavar="EXPRESSION", help="What to average; by default the expected outcome.")]
At = Annotated[list[str] | None, Option(metavar="NAME=VALUES", help="Set a column, as dose=0,10. Can be repeated.")]
By = Annotated[list[str] | None, Option(metavar="COLUMN", help="Split the rows by this column. Can be repeated.")]
Weights = Annotated[str | None, Option(metavar="COLUMN", help="Weigh the rows by this, such as census counts.")]


def average(
    saved: options.SavedFit,
    data: options.AskedData = None,
    values: options.Values = None,
    sheet: options.Sheet = None,
    of: Of = None,
    at: At = None,
    by: By = None,
    weights: Weights = None,
    groups: options.Groups = "fitted",
    ci_prob: options.CiProb = 0.89,
    plot: options.Plot = None,
    output: options.TableOutput = None,
    json: options.Json = False,
) -> None:
    """Average the expected outcome over new rows or the fitted ones."""
    _check_outputs(output, plot, [saved, data])
    table = inputs.table_if_any(data, sheet, values)
    found = ms.load(saved).average(of, table, **_shared(at, by, weights, groups))
    _deliver(found, ci_prob, output, plot, json)


def contrast(
    saved: options.SavedFit,
    column: Column,
    data: options.AskedData = None,
    values: options.Values = None,
    sheet: options.Sheet = None,
    compared: Compared = None,
    kind: Kind = "difference",
    of: Of = None,
    at: At = None,
    by: By = None,
    weights: Weights = None,
    groups: options.Groups = "fitted",
    ci_prob: options.CiProb = 0.89,
    plot: options.Plot = None,
    output: options.TableOutput = None,
    json: options.Json = False,
) -> None:
    """Say how that average changes when a column is set in every row."""
    _check_outputs(output, plot, [saved, data])
    table = inputs.table_if_any(data, sheet, values)
    pair: Any = None if compared is None else inputs.named_values([f"values={compared}"], "--values")["values"]
    found = ms.load(saved).contrast(column, pair, of=of, kind=kind, data=table, **_shared(at, by, weights, groups))
    _deliver(found, ci_prob, output, plot, json)


def r2(
    saved: options.SavedFit,
    ci_prob: options.CiProb = 0.89,
    plot: options.Plot = None,
    output: options.TableOutput = None,
    json: options.Json = False,
) -> None:
    """Give the share of the outcome's variance that the model explains."""
    _check_outputs(output, plot, [saved])
    _deliver(ms.load(saved).r2(), ci_prob, output, plot, json)


def _shared(at: list[str] | None, by: list[str] | None, weights: str | None, groups: str) -> dict[str, Any]:
    return {"at": inputs.named_values(at, "--at"), "by": by or None, "weights": weights, "groups": groups}


def _check_outputs(output: str | None, plot: str | None, read: list[str | None]) -> None:
    sheets.check_format(output)
    outputs.check_image_format(plot)
    inputs.check_outputs([output, plot], read)


def _deliver(found: "Estimate", ci_prob: float, output: str | None, plot: str | None, json: bool) -> None:
    """As a file, as JSON, as a table on a terminal, or as CSV down a pipe."""
    frame = found.summary(ci_prob)
    tell("\n".join([f"The {found.text}.", *found.notes]))
    if output:
        outputs.write_rows(frame, output)
    if plot:
        outputs.write_plot(found.plot(ci_prob), plot)
    if json:
        show(records.as_json(frame.to_dict("records")))
    elif not output and to_terminal():
        from modelspec.display import contents, terminal

        grid = contents.frame_grid(frame.set_axis([""] * len(frame)), len(frame))
        show(terminal.paragraphs(terminal.grid_lines(grid)))
    elif not output:
        show_document(sheets.as_csv(frame))
