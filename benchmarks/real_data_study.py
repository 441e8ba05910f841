"""Does the advice on real data help?

    python benchmarks/real_data_study.py working|set-aside [--seed 1] [--verbose] [NAME ...]

Fits the first model of each data set in that half, to the whole table. The `.fix` of each warning about the data is
then fitted. It is good if it exists, parses, fits with no failure, clears that warning and doesn't lower the elpd.
Prints each that is not, and the rate. Exits 1 if that is under 90%.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import modelspec as ms
from benchmarks.first_models import HALVES, FirstModel
from modelspec.api.revisions import refitting
from modelspec.evaluate.revision import Revision, revise
from modelspec.inference.settings import Settings
from modelspec.messages import Finding, ModelspecError
from modelspec.syntax import parse

LEAST_GOOD = 0.9
# Findings on the posterior that are about its priors or parameters. All its others are about the data.
NOT_ABOUT_DATA = ("prior", "at-bound", "confounded", "uninformed", "improper", "overfit")


@dataclass(frozen=True)
class Trial:
    """A warning, and its `revision` if it has a fix that parses."""

    source: str
    finding: Finding
    revision: Revision | None

    @property
    def failure(self) -> str | None:
        """The first step that the fix doesn't pass."""
        if self.finding.fix is None:
            return "has no fix"
        if self.revision is None:
            return "doesn't parse"
        if self.revision.trouble:
            return f"doesn't fit: {self.revision.trouble}"
        if not self.revision.cleared:
            return f"doesn't clear it (elpd {self.revision.gain:+.1f})"
        if not self.revision.gain >= 0:
            return f"lowers the elpd or has none ({self.revision.gain:+.1f}) {self.revision.note}".strip()
        return None


def is_about_data(finding: Finding) -> bool:
    family, _, kind = finding.code.partition("-")
    return finding.severity == "warning" and family == "posterior" and not kind.startswith(NOT_ABOUT_DATA)


def parses(text: str) -> bool:
    try:
        parse(text)
    except ModelspecError:
        return False
    return True


def trials(model: FirstModel, seed: int) -> Iterator[Trial]:
    """Rows with a missing value are dropped, as a user would drop them."""
    frame = model.frame()

    def refit(text: str, settings: Settings) -> ms.Fit:
        return ms.fit(text, frame, dropna=True, seed=settings.seed, cores=1, progress=False)

    fit = ms.fit(model.text, frame, family=model.family, dropna=True, seed=seed, cores=1, progress=False)
    attempt = refitting(fit.posterior, refit)
    for finding in filter(is_about_data, fit.findings):
        revision = None
        if finding.fix and parses(finding.fix):
            kept, dropped = revise(fit.posterior.model, [replace(finding, other_fixes=())], attempt)
            (revision,) = kept + dropped
        yield Trial(model.source, finding, revision)


def study(models: Sequence[FirstModel], seed: int, verbose: bool) -> float:
    """Prints a line for each warning, and returns the share whose fix is good."""
    print("| data | warning | its fix |\n|---|---|---|")
    done = []
    for trial in (trial for model in models for trial in trials(model, seed)):
        done.append(trial)
        verdict = trial.failure or f"good (elpd {trial.revision.gain:+.1f})"
        print(f"| {trial.source} | `{trial.finding.code}` | {verdict} |", flush=True)
        if verbose or trial.failure:
            print(f"    {trial.finding.message}\n{trial.revision.diff if trial.revision else ''}", file=sys.stderr)
    good = sum(trial.failure is None for trial in done)
    warned, share = len({trial.source for trial in done}), good / max(len(done), 1)
    print(f"\n{warned} of {len(models)} models got {len(done)} warnings about the data.")
    print(f"{good} of those ({share:.0%}) had a good fix.")
    return share


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("half", choices=HALVES)
    parser.add_argument("names", nargs="*", help="run the data sets whose names contain any of these")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="show every warning and its change")
    options = parser.parse_intermixed_args()
    names = options.names or [""]
    models = [model for model in HALVES[options.half] if any(name in model.source for name in names)]
    return int(study(models, options.seed, options.verbose) < LEAST_GOOD)


if __name__ == "__main__":
    sys.exit(main())
