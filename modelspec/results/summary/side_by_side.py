"""The summaries of several fits in one table."""

from collections.abc import Iterable, Mapping

import pandas as pd

from modelspec import ir
from modelspec.inference.posterior import Posterior
from modelspec.messages import SpecError
from modelspec.messages.numbers import figure, spread_of
from modelspec.results.summary.table import choose_rows, summarise

LEGEND = "Each cell is a posterior mean, with its sd in brackets."
MOST_PRINTED = 60  # rows, as in pandas


class Coefficients(pd.DataFrame):
    """A data frame with a row for each parameter and a column for each figure and fit. It prints means and sds."""

    def as_text(self) -> pd.DataFrame:
        """A column for each fit, which is blank where the fit has no such parameter."""
        fits = self.columns.unique("fit")
        return pd.DataFrame({fit: self.xs(fit, axis=1, level="fit").apply(_cell, axis=1) for fit in fits})

    def __repr__(self) -> str:
        return f"{self.as_text().to_string(max_rows=MOST_PRINTED)}\n\n{LEGEND}"

    def _repr_html_(self) -> str:
        return f"{self.as_text().to_html(max_rows=MOST_PRINTED)}\n<p>{LEGEND}</p>"


def side_by_side(
    fits: Mapping[str, Posterior], var_names: str | Iterable[str] | None, ci_prob: float, ci_kind: str
) -> Coefficients:
    """Rows come in the order of their first mention, with a variable's elements together."""
    summaries = {}
    for name, asked in _asked_of_each(fits, var_names).items():
        summaries[name] = summarise(fits[name], asked, ci_prob, ci_kind, for_display=True).iloc[:, :4]
    table = pd.concat(summaries, axis=1).swaplevel(axis=1)
    variables = pd.factorize(table.index.str.partition("[").get_level_values(0))[0]
    columns = pd.MultiIndex.from_product([table.columns.unique(0), list(fits)], names=["figure", "fit"])
    return Coefficients(table.iloc[variables.argsort(kind="stable")].reindex(columns=columns))


def _asked_of_each(fits: Mapping[str, Posterior], var_names: str | Iterable[str] | None) -> dict[str, list[str]]:
    """The names that each fit has, for the fits that have something to show. Only a name that none has is an error."""
    first = next(iter(fits.values())).model
    if not isinstance(var_names, Iterable | None):
        choose_rows(first, var_names)  # which says what is wrong
    asked = [var_names] if isinstance(var_names, str) else list(map(str, () if var_names is None else var_names))
    known = {name: [text for text in asked if _has(fit.model, [text.removeprefix("~")])] for name, fit in fits.items()}
    for text in asked:
        if not any(text in texts for texts in known.values()):
            choose_rows(first, [text])
    if _names_some(asked):
        known = {name: texts for name, texts in known.items() if _names_some(texts)}
    return {name: texts for name, texts in known.items() if _has(fits[name].model, texts)} or known


def _names_some(texts: list[str]) -> bool:
    return not all(text.startswith("~") for text in texts)


def _has(model: ir.Model, texts: list[str]) -> bool:
    try:
        choose_rows(model, texts)
    except SpecError:
        return False
    return True


def _cell(figures: pd.Series) -> str:
    if figures.isna().all():
        return ""
    mean, sd, lower, upper = figures
    spread = spread_of(sd, lower, upper)
    return f"{figure(mean, spread, 2)} ({figure(sd, spread, 2)})"
