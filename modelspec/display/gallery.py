"""The plots that go on a report's page: first those that bear on its warnings and failures."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass

from modelspec.display.contents import worst_first
from modelspec.display.plots import Plot, plot
from modelspec.display.plots.kinds import KINDS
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
    "residuals": "A curve, a funnel or a shifted group here is something that the model has missed.",
    "calibration": "A line that leaves its band shows a posterior that is biased, too narrow or too wide.",
}

RESIDUAL_FAULTS = ("changing-spread", "groups", "interaction", "trend", "influential-rows", "outliers", "offset")

# The plots for a finding are those of the first entry that its code starts with.
BEARING = {
    "prior-": ("prior_predictive", "prior_lines"),
    "sampler-divergences": ("pairs", "trace"),
    "sampler-": ("trace", "rank"),
    "posterior-prior": ("prior_posterior",),
    "posterior-uninformed": ("prior_posterior",),
    "posterior-at-bound": ("prior_posterior",),
    "posterior-confounded": ("pairs",),
    "posterior-curve": ("residuals", "curve"),
    **{f"posterior-{fault}": ("residuals",) for fault in RESIDUAL_FAULTS},
    "posterior-": ("posterior_predictive",),
    "calibration-": ("calibration",),
}


@dataclass(frozen=True)
class Picture:
    """`findings` are the faults that it bears on."""

    kind: str
    caption: str
    png: str  # in Base64
    width: int
    findings: list[Finding]


def gallery(findings: Sequence[Finding], subject: Subject, ci_prob: float) -> list[Picture]:
    wanted: dict[str, list[Finding]] = {}
    for finding in worst_first(one for one in findings if one.severity in ("fail", "warning")):
        for kind in next((kinds for start, kinds in BEARING.items() if finding.code.startswith(start)), ()):
            wanted.setdefault(kind, []).append(finding)
    wanted |= {kind: [] for kind in _usual(subject) if kind not in wanted}
    pictures = []
    for kind, faults in wanted.items():
        try:
            figure = plot(subject, kind, **({"ci_prob": ci_prob} if "ci_prob" in KINDS[kind].options else {}))
        except SpecError as error:
            if error.problems[0].code != "plot-inapplicable":
                raise
        else:
            assert isinstance(figure, Plot)  # no `ax` was given
            image = b64encode(figure.png()).decode()
            pictures.append(Picture(kind, CAPTIONS[kind], image, figure.css_width, faults))
    return pictures


def _usual(subject: Subject) -> list[str]:
    if subject.ranks is not None:
        return ["calibration", "graph"]
    if subject.posterior is None:
        return ["prior_predictive", "prior_lines", "prior", "graph"]
    forest = ["forest"] if any(variable.dims for variable in subject.model.shown) else []
    trace = ["trace"] if subject.posterior.method.has_chains else []
    return ["curve", "posterior_predictive", "prior_posterior", *forest, *trace, "graph"]
