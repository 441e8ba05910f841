"""Shorthand for tests that need an analysed model."""

from modelspec.frontend import analyse
from modelspec.syntax import parse
from modelspec.tables import as_table


def model_of(text, data=None, /, *, weights=None, dropna=False, **columns):
    return analyse(parse(text), as_table(columns if data is None else data), weights=weights, dropna=dropna)
