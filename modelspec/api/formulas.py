"""`ms.formula`, and formulas wherever a spec is taken."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from modelspec import syntax
from modelspec.formulas.recognition import is_formula
from modelspec.messages import Problem, SpecError
from modelspec.tables import Table, as_table

_FILE_NAME = re.compile(r".*\.model|~?[^\n~∼=<]+\.(txt|md|tex|R)")


def formula(
    text: str | os.PathLike[str],
    data: object,
    *,
    family: str | None = None,
    link: str | None = None,
    priors: Mapping[str, str] | None = None,
    weights: str | None = None,
    sheet: str | int | None = None,
) -> str:
    """The text of the spec that a regression formula stands for, to read, edit and fit.

    Args:
        text: A formula as in lme4, brms or Bambi, or the path of a file that holds one.
        data: A pandas, Polars or Arrow table, a mapping of columns, or the path of a file.
        family: Such as `"poisson"`, by its name here, in brms or in Bambi. By default it follows from the outcome.
        link: Such as `"probit"`. By default the family's usual one.
        priors: Distributions as text, by term or by parameter. The others get weak ones on the data's scale.
        weights: A column of frequencies: a row stands for that many identical rows.
        sheet: The name or number of a workbook's sheet.

    Example:
        >>> data = {"y": [1.2, 2.9, 3.1, 4.8], "x": [1, 2, 3, 4]}
        >>> "mu = Intercept + b_x * x" in ms.formula("y ~ x", data)
        True
    """
    from modelspec.formulas.translation import Options, to_spec

    for name, value in (("family", family), ("link", link), ("weights", weights)):
        if not isinstance(value, str | None):
            raise SpecError(
                Problem("bad-option", f"`{name}` must be a name, but is {value!r}.", fix="Give it as text.")
            )
    priors = {} if priors is None else priors
    if not isinstance(priors, Mapping) or not all(isinstance(part, str) for pair in priors.items() for part in pair):
        message = "`priors` must map names to distributions, both as text."
        raise SpecError(Problem("bad-option", message, fix='Write `priors={"x": "Normal(0, 1)"}`.'))
    return to_spec(text_of(text), as_table(data, sheet=sheet), Options(family, link, priors, weights))


def text_of(source: object) -> str:
    """The text that was given, or that of the file that was named."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _FILE_NAME.fullmatch(source)):
        return syntax.read_spec(Path(source))
    if not isinstance(source, str):
        message = f"The model must be text, a path or a Model, but is a {type(source).__name__}."
        raise SpecError(Problem("bad-option", message, fix="Pass the model first and the data second."))
    return source


def spec_text(
    text: str, table: Table, family: str | None, link: str | None, priors: Mapping[str, str] | None, weights: str | None
) -> str:
    """`text` if it is a spec, and if it is a formula the spec that it stands for."""
    if (family, link, priors) == (None, None, None) and not is_formula(text, table):
        return text
    return formula(text, table, family=family, link=link, priors=priors, weights=weights)
