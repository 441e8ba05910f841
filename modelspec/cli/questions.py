"""What `modelspec fit` or `modelspec ask` was asked about the posterior, and the answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from modelspec.api import Fit, Model
from modelspec.cli import records
from modelspec.cli.streams import painted
from modelspec.display import contents, terminal
from modelspec.display.sections import as_one_grid, sections
from modelspec.frontend import analyse_query
from modelspec.messages import Problem, SpecError
from modelspec.messages.numbers import figure, spread_of
from modelspec.stats import intervals
from modelspec.tables import Table

if TYPE_CHECKING:
    from modelspec.api.estimate import Estimate
    from modelspec.results.questions import Probability


def hints(revising: bool) -> terminal.Hints:
    """The options that show more. One that was given is not offered."""
    return terminal.Hints("`--all-rows` shows every row.", "`--all-findings`", "" if revising else "`--revise`")


@dataclass(frozen=True)
class Questions:
    """They are about the rows of `table`, or else the fitted ones."""

    conditions: list[str]
    expressions: list[str]
    ci_prob: float
    ci_kind: str
    var_names: list[str] | None = None
    all_rows: bool = False
    table: Table | None = None
    new_groups: bool = False
    groups: str = "fitted"
    all_findings: bool = False
    revise: bool = False
    chances: Sequence[str] = ()

    def __post_init__(self) -> None:
        intervals.require_probability(self.ci_prob, "--ci-prob")
        intervals.interval_kind(self.ci_kind)
        if self.chances and self.table is not None:
            raise SpecError(Problem("bad-option", "`--chances` is about the fitted rows.", fix="Leave out the data."))

    def check(self, model: Model) -> None:
        """Find the slips in them before the wait for a fit."""
        analysed = model.fittable()
        for text in self.expressions:
            analyse_query(analysed, text)
        for text in self.conditions:
            if not analyse_query(analysed, text).is_condition:
                fix = f'Write a comparison in quotes, as in `--prob "{text} > 0"`, or use `--estimate`.'
                raise SpecError(Problem("not-a-condition", f"`--prob` needs a condition, but got `{text}`.", fix=fix))
        for name in self.chances:
            from modelspec.results.chances import variable_with_chances

            variable_with_chances(analysed, name)
        if self.var_names:
            from modelspec.results.summary.table import choose_rows

            choose_rows(analysed, self.var_names)

    def as_json(self, fit: Fit) -> str:
        summary = fit.summary(self.var_names, self.ci_prob, self.ci_kind)
        record = {"summary": summary.to_dict("index"), **records.verdicts(fit.findings)}
        record |= {"method": fit.method, "seed": fit.seed}
        if self.revise:
            record |= records.revisions(fit.revise())
        return records.as_json(record | self.answers_as_record(fit))

    def answers_as_record(self, fit: Fit) -> dict[str, object]:
        record: dict[str, object] = {}
        if self.conditions:
            record["prob"] = {text: records.probability(self._prob(fit, text)) for text in self.conditions}
        if self.expressions:
            estimates = {text: self._estimate(fit, text) for text in self.expressions}
            record["estimate"] = {text: records.estimate(found, self.ci_prob) for text, found in estimates.items()}
        if self.chances:
            record["chances"] = {name: fit.chances(name).rename(columns=str).to_dict("index") for name in self.chances}
        return record

    def as_text(self, fit: Fit) -> str:
        from modelspec.results.summary import summarise

        summary = summarise(fit.posterior, self.var_names, self.ci_prob, self.ci_kind, for_display=True)
        answers = self.answers(fit)
        if self.var_names:
            grid = contents.summary_grid(summary, fit.posterior.method, None)
        else:
            grid = as_one_grid(sections(fit.posterior, summary, None if self.all_rows else contents.MOST_ROWS))
        fold = not self.all_findings
        return terminal.fit_text(fit.posterior, grid, fit.findings, answers, painted, fold, hints(self.revise))

    def answers(self, fit: Fit) -> list[str]:
        answers = [str(self._prob(fit, text)) for text in self.conditions]
        answers += [self._estimate_text(self._estimate(fit, text)) for text in self.expressions]
        return answers + [fit.chances(name).to_string(float_format="{:.4f}".format) for name in self.chances]

    def _prob(self, fit: Fit, text: str) -> "Probability":
        return fit.prob(text, self.table, groups=self.groups, new_groups=self.new_groups)

    def _estimate(self, fit: Fit, text: str) -> "Estimate":
        return fit.estimate(text, self.table, groups=self.groups, new_groups=self.new_groups)

    def _estimate_text(self, found: "Estimate") -> str:
        """A line for each element, and then the notes."""
        is_hpd = intervals.interval_kind(self.ci_kind) == "hdi"
        columns: list[Any] = [found.mean, found.median, found.sd]
        columns += [found.hpd(self.ci_prob)] if is_hpd else found.eti(self.ci_prob)
        rows = {found.text: columns}
        if hasattr(columns[0], "iloc"):
            rows = {f"{found.text} [{at}]": [column.loc[at] for column in columns] for at in columns[0].index}
        lines = [
            f"{name}: {self._figures(mean, median, sd, ends[0] if is_hpd else [(ends[0], ends[1])])}"
            for name, (mean, median, sd, *ends) in rows.items()
        ]
        return "\n".join([*lines, *found.notes])

    def _figures(self, mean: float, median: float, sd: float, region: list[tuple[float, float]]) -> str:
        def shown(value: float) -> str:
            return figure(value, spread_of(sd, region[0][0], region[-1][1]), 3)

        kind = contents.INTERVALS[intervals.interval_kind(self.ci_kind)]
        parts = " and ".join(f"{shown(lower)} to {shown(upper)}" for lower, upper in region)
        return f"mean {shown(mean)}, median {shown(median)}, sd {shown(sd)}, {100 * self.ci_prob:g}% {kind} {parts}"
