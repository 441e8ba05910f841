"""The kinds of plot, and when each applies."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.figure import Figure

from modelspec.display.plots import chains, curves, densities, forest, graph, predictive, residuals, series, survival
from modelspec.display.plots.canvas import inapplicable
from modelspec.display.plots.request import Request
from modelspec.display.subject import Subject
from modelspec.messages import Problem, SpecError, listing, names, nearest
from modelspec.simulate import CannotSimulate
from modelspec.tables import as_table


@dataclass(frozen=True)
class Kind:
    """`needs` names the part of the subject that it draws on, beyond the model."""

    draw: Callable[[Request], Figure]
    needs: Literal["model", "posterior", "ranks"]
    options: tuple[str, ...] = ()


KINDS = {
    "prior": Kind(densities.prior, "model", ("var_names",)),
    "prior_predictive": Kind(predictive.prior_predictive, "model", ("outcome",)),
    "prior_lines": Kind(curves.prior_lines, "model", ("outcome", "x", "by", "groups", "panels")),
    "graph": Kind(graph.graph, "model"),
    "posterior": Kind(densities.posterior, "posterior", ("var_names", "ci_prob")),
    "prior_posterior": Kind(densities.prior_posterior, "posterior", ("var_names",)),
    "forest": Kind(forest.forest, "posterior", ("var_names", "ci_prob")),
    "pairs": Kind(chains.pairs, "posterior", ("var_names",)),
    "trace": Kind(chains.trace, "posterior", ("var_names",)),
    "rank": Kind(chains.rank, "posterior", ("var_names",)),
    "posterior_predictive": Kind(predictive.posterior_predictive, "posterior", ("outcome", "groups", "ci_prob")),
    "curve": Kind(
        curves.curve, "posterior", ("outcome", "x", "by", "colour", "groups", "panels", "group_lines", "ci_prob")
    ),
    "survival": Kind(survival.survival, "posterior", ("outcome", "by", "groups", "ci_prob")),
    "residuals": Kind(residuals.residuals, "posterior", ("outcome", "x", "colour", "groups")),
    "forecast": Kind(series.forecast, "posterior", ("outcome", "steps", "data", "panels", "ci_prob")),
    "autocorrelation": Kind(series.autocorrelation, "posterior", ("outcome", "steps", "ci_prob")),
    "calibration": Kind(chains.calibration, "ranks", ("var_names",)),
}
ALIASES = {"ppc": "posterior_predictive", "pair": "pairs", "fit": "curve", "fitted": "curve", "dag": "graph"}


def plot(subject: Subject, kind: str | None = None, **options: Any) -> Figure:
    """With no `kind`, the plot that says most about such a subject."""
    usual = "prior_posterior" if subject.posterior else "prior_predictive" if subject.ranks is None else "calibration"
    name = _known(usual if kind is None else kind, subject)
    if "color" in options and "colour" not in options:
        options["colour"] = options.pop("color")
    allowed = (*KINDS[name].options, "ax")
    for option in options.keys() - allowed:
        takes = names(allowed, len(allowed))
        raise SpecError(Problem("bad-option", f'The "{name}" plot has no option `{option}`.', fix=f"It takes {takes}."))
    if options.get("data") is not None:
        options["data"] = as_table(options["data"])
    request = Request(subject, **options)
    try:
        with np.errstate(all="ignore"):
            return KINDS[name].draw(request)
    except CannotSimulate as reason:
        raise inapplicable(f'The "{name}" plot needs simulated values, but {reason}.') from None


def _known(kind: object, subject: Subject) -> str:
    name = re.sub(r"[\s-]+", "_", str(kind).strip().lower())
    name = ALIASES.get(name, name)
    offered = [key for key, one in KINDS.items() if getattr(subject, one.needs) is not None]
    choices = f"Use {listing([f'"{one}"' for one in offered], len(offered), 'or')}."
    if name not in KINDS:
        fix = f'Did you mean "{guess}"? {choices}' if (guess := nearest(name, offered)) else choices
        raise SpecError(Problem("unknown-plot", f"There is no plot called {kind!r}.", fix=fix))
    if name not in offered:
        source = "`ms.fit`" if KINDS[name].needs == "posterior" else "`ms.calibrate`"
        raise inapplicable(f'The "{name}" plot needs the result of {source}.', choices)
    return name
