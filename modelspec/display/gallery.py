"""The plots that go on a report's page: one that shows each warning or failure, and the usual ones."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from modelspec import ir
from modelspec.display.contents import worst_first
from modelspec.display.plots import Plot, plot
from modelspec.display.plots.kinds import KINDS
from modelspec.display.plots.lifetimes import censored_outcomes
from modelspec.display.subject import Subject
from modelspec.messages import Finding, SpecError

CAPTIONS = {
    "prior_predictive": "What the priors say the data could be. It should cover what is plausible, and little else.",
    "prior_lines": "Relationships that the priors allow. They should be ones that you could believe.",
    "prior": "The prior of each parameter.",
    "graph": "An arrow runs from each variable to those that depend on it.",
    "prior_posterior": "What the data changed. Where the two curves are alike, the data said little.",
    "forest": "The estimates, with their uncertainty.",
    "pairs": "A thin ridge shows parameters that the data can't tell apart. Red points are divergent draws.",
    "trace": "Chains that have converged overlap, with no trend and no flat stretch.",
    "rank": "A chain that favours one part of the posterior has a line that strays from 0.",
    "posterior_predictive": "The observed data should look like data that the fitted model simulates.",
    "curve": "The fitted relationship, over the data.",
    "survival": "The fitted curves should follow the Kaplan-Meier steps.",
    "residuals": "A curve, a funnel or a shifted group here is something that the model has missed.",
    "forecast": "The data, and where the model expects the next values. The band widens as uncertainty compounds.",
    "autocorrelation": "A lag that stands far outside the grey band is a dependence in time that the model has missed.",
    "calibration": "A line that leaves its band shows a posterior that is biased, too narrow or too wide.",
}

RESIDUAL_FAULTS = (
    "changing-spread", "groups", "interaction", "trend", "influential-rows", "outliers", "offset", "serial",
)  # fmt: skip

# The plots for a finding are those of the first entry that its code starts with. The first that applies stands beside
# it, and the others join the usual plots.
BEARING = {
    "prior-": ("prior_predictive", "prior_lines"),
    "sampler-divergences": ("pairs", "trace"),
    "sampler-": ("trace", "rank"),
    "posterior-prior": ("prior_posterior",),
    "posterior-uninformed": ("prior_posterior",),
    "posterior-at-bound": ("prior_posterior",),
    "posterior-improper": ("trace",),
    "posterior-group-conflict": ("forest",),
    "posterior-overfitted": ("curve",),
    "posterior-confounded": ("pairs",),
    "posterior-heavy-tails": ("residuals", "posterior_predictive"),
    "posterior-curve": ("residuals", "curve"),
    **{f"posterior-{fault}": ("residuals",) for fault in RESIDUAL_FAULTS},
    "posterior-": ("posterior_predictive",),
    "quap-": ("prior_posterior",),
    "calibration-": ("calibration",),
}


type Options = tuple[tuple[str, str | tuple[str, ...]], ...]


@dataclass(frozen=True)
class Picture:
    """`findings` are the faults that it shows. `anchor` is its own name on the page."""

    kind: str
    anchor: str
    caption: str
    png: str  # in Base64
    width: int
    findings: list[Finding]


def gallery(findings: Sequence[Finding], subject: Subject, ci_prob: float) -> list[Picture]:
    """Faults that one plot shows share it."""
    pictures: dict[tuple[str, Options], Picture | None] = {}
    counts = Counter[str]()

    def picture_of(kind: str, options: Options) -> Picture | None:
        if (kind, options) not in pictures:
            pictures[kind, options] = None
            if figure := _figure(subject, kind, options, ci_prob):
                counts[kind] += 1
                anchor = kind if counts[kind] == 1 else f"{kind}-{counts[kind]}"
                image = b64encode(figure.png()).decode()
                pictures[kind, options] = Picture(kind, anchor, CAPTIONS[kind], image, figure.css_width, [])
        return pictures[kind, options]

    further = []
    for finding in worst_first(finding for finding in findings if finding.severity in ("fail", "warning")):
        kinds = next((kinds for start, kinds in BEARING.items() if finding.code.startswith(start)), ())
        candidates = (
            picture_of(kind, options) for kind in kinds for options in (_focus(finding, kind, subject.model), ())
        )
        if shown := next(filter(None, candidates), None):
            shown.findings.append(finding)
            further += [kind for kind in kinds if kind != shown.kind]
    for kind in (*further, *_usual(subject)):
        picture_of(kind, ())
    return list(filter(None, pictures.values()))


def _focus(finding: Finding, kind: str, model: ir.Model) -> Options:
    """The options that turn a plot to the outcome, columns or parameters that a finding names in back-quotes."""
    quoted = list(dict.fromkeys(re.findall("`([^`]+)`", finding.message)))
    outcomes = [column for outcome in model.outcomes for column in outcome.columns]
    outcome = next((name for name in quoted if name in outcomes), None)
    columns = [name for name in quoted if name != outcome and (name in model.data or name in model.spare)]
    shown = {variable.name for variable in model.shown}
    named = (text.partition(" ~ ")[0] for text in quoted)  # a prior's line names its parameter
    focus: dict[str, str | tuple[str, ...]] = {}
    if outcome and len(outcomes) > 1:
        focus["outcome"] = outcome
    if kind == "residuals" and columns:
        focus["x"] = columns[0]
        if finding.code == "posterior-interaction" and len(columns) > 1:
            focus["colour"] = columns[1]
    if parameters := [name for name in named if name in shown or (name.partition("[")[0] in shown and "]" in name)]:
        focus["var_names"] = tuple(dict.fromkeys(parameters))
    return tuple((option, value) for option, value in focus.items() if option in KINDS[kind].options)


def _figure(subject: Subject, kind: str, options: Options, ci_prob: float) -> Plot | None:
    """None where the plot doesn't apply, or can't show what was named."""
    interval = {"ci_prob": ci_prob} if "ci_prob" in KINDS[kind].options else {}
    try:
        figure = plot(subject, kind, **dict(options), **interval)
    except SpecError as error:
        if error.problems[0].code not in ("plot-inapplicable", *(("bad-option", "var-names") if options else ())):
            raise
        return None
    assert isinstance(figure, Plot)  # no `ax` was given
    return figure


def _usual(subject: Subject) -> list[str]:
    if subject.ranks is not None:
        return ["calibration", "graph"]
    if subject.posterior is None:
        return ["prior_predictive", "prior_lines", "prior", "graph"]
    forest = ["forest"] if any(variable.dims for variable in subject.model.shown) else []
    trace = ["trace"] if subject.posterior.method.has_chains else []
    survival = ["survival"] if censored_outcomes(subject.model) else []
    in_time = ["forecast", "autocorrelation"] if subject.model.clock else []
    return [*in_time, *survival, "curve", "posterior_predictive", "prior_posterior", *forest, *trace, "graph"]
