"""A fit's summary in the order that a reader wants: the population, then spreads and correlations, then groups."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from modelspec import ir
from modelspec.display.characters import visible
from modelspec.display.contents import GAP, TextTable, summary_grid
from modelspec.inference.labelled_draws import element_names
from modelspec.inference.posterior import Posterior
from modelspec.ir.facts.levels import Level, levels_of
from modelspec.messages import counted
from modelspec.messages.numbers import figure

if TYPE_CHECKING:
    import pandas as pd

TITLES = {
    Level.POPULATION: "Population",
    Level.SPREAD: "Spreads and correlations",
    Level.GROUPS: "Group effects",
    Level.ROWS: "Values for single rows",
}
MOST_UNFOLDED = 12  # rows of groups: a dozen can be read one by one


@dataclass(frozen=True)
class Section:
    """Rows of one level. One that is folded away has a `digest`, with a sentence for each of its variables."""

    title: str
    grid: TextTable
    digest: list[str]


def sections(posterior: Posterior, summary: "pd.DataFrame", most_rows: int | None) -> list[Section]:
    """`summary` has every row of `Fit.summary()`. With no `most_rows`, nothing is cut or folded.

    A model with no groups, latent values or correlations is short enough to be one section, with no title.
    """
    tables: dict[Level, dict[str, pd.DataFrame]] = {level: {} for level in Level}
    start, has_repeats = 0, False
    for name, level in levels_of(posterior.model).items():
        size = len(element_names(posterior.model, name))
        places = distinct_places(posterior, name)
        if places:
            tables[level][name] = summary.iloc[start : start + size].iloc[places]
        start, has_repeats = start + size, has_repeats or len(places) < size
    if not (tables[Level.GROUPS] or tables[Level.ROWS] or has_repeats):
        whole = _joined({**tables[Level.POPULATION], **tables[Level.SPREAD]})
        return [Section("", summary_grid(whole, posterior.method, most_rows), [])]
    found = []
    for level, variables in tables.items():
        if not variables:
            continue
        correlations_last = sorted(variables, key=partial(is_correlation_matrix, posterior))
        table, digest = _joined({name: variables[name] for name in correlations_last}), []
        if most_rows and level in (Level.GROUPS, Level.ROWS) and len(table) > MOST_UNFOLDED:
            digest = [_digest(posterior.model, name, rows) for name, rows in variables.items()]
        found.append(Section(TITLES[level], summary_grid(table, posterior.method, most_rows), digest))
    return found


def as_one_grid(parts: list[Section]) -> TextTable:
    """The sections under their titles, with a folded one's digest in place of its rows."""
    rows: list[list[str]] = []
    for section in parts:
        if section.title:
            rows.append([f"{section.title}:"])
        rows += [[f"{GAP} {sentence}"] for sentence in section.digest] or section.grid.rows
    return TextTable(parts[0].grid.header, rows)


def distinct_places(posterior: Posterior, name: str) -> list[int]:
    """The places in a flattened variable that are worth showing.

    A symmetric matrix has each pair once, and one of correlations no diagonal either.
    """
    shape = posterior.model.shape(posterior.model.dims_of(name))
    if not is_symmetric(posterior, name):
        return list(range(int(np.prod(shape))))
    gap = 1 if is_correlation_matrix(posterior, name) else 0
    return [row * shape[0] + column for row, column in product(range(shape[0]), repeat=2) if column >= row + gap]


def is_symmetric(posterior: Posterior, name: str) -> bool:
    """Judged by a draw, since a spec may define a matrix in its own way."""
    shape = posterior.model.shape(posterior.model.dims_of(name))
    if len(shape) != 2 or not 1 < shape[0] == shape[1]:
        return False
    matrix = _first_draw(posterior, name)
    is_continuous = (matrix % 1 != 0).any()  # a table of conditions can be symmetric by chance
    return bool(is_continuous) and np.allclose(matrix, matrix.T, rtol=1e-9, atol=0)


def is_correlation_matrix(posterior: Posterior, name: str) -> bool:
    return is_symmetric(posterior, name) and np.allclose(_first_draw(posterior, name).diagonal(), 1)


def _first_draw(posterior: Posterior, name: str) -> np.ndarray:
    first = {parameter: values[:1] for parameter, values in posterior.pooled.items()}
    return ir.Evaluator(posterior.model, first).variable(name)[0]


def _joined(variables: dict[str, "pd.DataFrame"]) -> "pd.DataFrame":
    import pandas as pd

    return pd.concat(variables.values())


def _digest(model: ir.Model, name: str, rows: "pd.DataFrame") -> str:
    indexes = [model.axes[dim].column or "" for dim in model.dims_of(name)]
    subscript = f"[{', '.join(indexes)}]" if indexes and all(indexes) else ""
    lowest, highest = (figure(mean, rows["sd"].median()) for mean in (rows["mean"].min(), rows["mean"].max()))
    return visible(f"{name}{subscript}: {counted(len(rows), 'value')}, with means from {lowest} to {highest}")
