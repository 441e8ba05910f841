"""Predictions and plots, put where the command was told to put them."""

from pathlib import Path
from typing import TYPE_CHECKING

from modelspec.cli import records, sheets
from modelspec.cli.streams import show, show_document, tell, to_terminal
from modelspec.messages import DataError, Problem, counted
from modelspec.results.atomic_write import replacing

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from modelspec.predict import Prediction

IMAGE_FORMATS = (".png", ".pdf", ".svg")
DOTS_PER_INCH = 200  # enough for print


def deliver_prediction(prediction: "Prediction", ci_prob: float, output: str | None, json: bool) -> None:
    """As a file, as JSON, as a table on a terminal, or as CSV down a pipe."""
    frame = prediction.summary(ci_prob)
    for note in prediction.notes:
        tell(note.message)
    if output:
        write_rows(frame, output)
    if json:
        show(records.as_json(frame.to_dict("records")))
    elif not output and to_terminal():
        from modelspec.display import contents, terminal

        grid = contents.frame_grid(frame.set_axis(frame.index + 1))
        show(terminal.paragraphs(terminal.grid_lines(grid), ["`-o FILE` writes every row."] if grid.is_cut else []))
    elif not output:
        show_document(sheets.as_csv(frame))


def write_rows(frame: "pd.DataFrame", path: str) -> None:
    sheets.write_table(frame, path)
    tell(f"Wrote {counted(len(frame), 'row')} to {path}.")


def check_image_format(path: str | None) -> None:
    if path is not None and Path(path).suffix.lower() not in IMAGE_FORMATS:
        fix = "End the name in .png, .pdf or .svg."
        raise DataError(Problem("cannot-write", f"A plot can't be written as `{path}`.", fix=fix))


def write_plot(figure: "Figure", path: str) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, format=Path(path).suffix.lower()[1:], dpi=DOTS_PER_INCH)
