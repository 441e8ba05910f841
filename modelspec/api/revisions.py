"""What `Report.revise` and `Fit.revise` return, and the refits behind it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from modelspec import ir
from modelspec.display import revisions as words
from modelspec.display import terminal
from modelspec.evaluate.revision import FAULTS, Attempt, Revision, revise, why_unsound
from modelspec.frontend import analyse
from modelspec.inference.methods import fit_posterior
from modelspec.inference.settings import Settings
from modelspec.messages import Finding
from modelspec.syntax import parse
from modelspec.tables import Table

if TYPE_CHECKING:
    from modelspec.inference.posterior import Posterior


class Revisions:
    """The changes that help, best first. `.dropped` has the others, and `.unanswered` the faults that propose none.

    Each has the `.finding` that proposed it, the revised `.spec`, its `.diff` and `.fit`, whether it `.cleared` the
    finding, its `.gain` in elpd with the standard error `.se`, and the `.new_findings` that it brought.
    """

    def __init__(self, model: ir.Model, findings: Sequence[Finding], attempt: Callable[[str], Attempt]) -> None:
        self.kept, self.dropped = revise(model, findings, attempt)
        self.unanswered = [finding for finding in findings if finding.severity in FAULTS and not finding.fix]

    def __len__(self) -> int:
        return len(self.kept)

    def __iter__(self) -> Iterator[Revision]:
        return iter(self.kept)

    def __getitem__(self, position: int) -> Revision:
        return self.kept[position]

    def _parts(self) -> tuple[str, list[words.Told], list[str], str]:
        kept, dropped = list(map(words.told, self.kept)), list(map(words.why_dropped, self.dropped))
        return words.heading(self.kept, self.dropped), kept, dropped, words.unanswered(self.unanswered)

    def __repr__(self) -> str:
        return terminal.revisions_text(*self._parts())

    def _repr_html_(self) -> str:
        from modelspec.display.pages import revisions_view

        return revisions_view(*self._parts())


def prior_checking(model: ir.Model, table: Table, draws: int, seed: int) -> Callable[[str], Attempt]:
    """Tries a revised spec as `check` tried the first."""
    from modelspec.checks.prior import check_prior

    def attempt(spec: str) -> Attempt:
        revised = analyse(parse(spec), table, weights=model.inputs.weights, dropna=model.inputs.dropna)
        return Attempt(check_prior(revised, draws, seed).findings)

    return attempt


def refitting(posterior: "Posterior", refit: Callable[[str, Settings], Any]) -> Callable[[str], Attempt]:
    """Tries a revised spec with `refit`, for as many draws. An approximation is scored as its exact posterior."""
    from modelspec.evaluate.scoring.gain import Scores, gain

    chains, draws = posterior.chains_and_draws
    settings = Settings(draws=draws, chains=chains, seed=posterior.seed)

    @cache
    def before() -> Scores:
        if posterior.method.is_approximate:
            return Scores(fit_posterior(posterior.model, settings))
        return Scores(posterior)

    def attempt(spec: str) -> Attempt:
        revised = refit(spec, settings)
        if why_unsound(revised.findings):  # its score would mean nothing, and take ten more such fits
            return Attempt(revised.findings, revised)
        rise = gain(before(), revised.posterior)
        return Attempt(revised.findings, revised, rise.elpd, rise.se, rise.note)

    return attempt
