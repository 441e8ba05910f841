"""What is said of a model, a fit and their findings, whether on a terminal or on a page."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from modelspec import ir
from modelspec.inference.posterior import Method, Posterior
from modelspec.messages import Finding, counted, listing
from modelspec.messages.numbers import figure, spread_of

if TYPE_CHECKING:
    import pandas as pd

SEVERITIES = ("fail", "warning", "note", "pass")
INTERVALS = {"eti": "equal-tailed", "hdi": "highest-density"}
MOST_SHOWN = 3  # findings, since mending the first often mends the rest
# Among findings of one severity: draws that can't be trusted, priors that decide the answer, what the mean misses, the
# rest of the fit, and priors that are only implausible. An earlier kind can cause a later one.
CAUSES_FIRST = (
    ("sampler-", "quap-"),
    ("posterior-prior-conflict", "posterior-at-bound", "posterior-confounded"),
    ("posterior-groups", "posterior-interaction", "posterior-curve", "posterior-trend", "posterior-serial"),
    ("posterior-",),
)
MOST_ROWS = 40
GAP = "..."
ROUNDING = 1e-15
SAMPLER_HELP = ("sampler-reparameterised", "sampler-repaired", "engine-compiled")  # notes that change no result


@dataclass(frozen=True)
class TextTable:
    """A table of text. A row of one cell is a title, or starts with `GAP` and stands for rows left out."""

    header: list[str]
    rows: list[list[str]]

    @property
    def is_cut(self) -> bool:
        return any(len(row) == 1 and row[0].startswith(GAP) for row in self.rows)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (SEVERITIES.index(finding.severity), _urgency(finding)))


def _urgency(finding: Finding) -> int:
    if finding.severity in ("fail", "pass"):
        return 0
    return next(
        (rank for rank, starts in enumerate(CAUSES_FIRST) if finding.code.startswith(starts)), len(CAUSES_FIRST)
    )


def shown_and_folded(findings: Iterable[Finding]) -> tuple[list[Finding], list[Finding]]:
    """The remarks that matter most, and the rest. No failure is folded, and passes only along with some remark."""
    ordered = worst_first(findings)
    shown = max(MOST_SHOWN, sum(finding.severity == "fail" for finding in ordered))
    if all(finding.severity == "pass" for finding in ordered[shown:]):
        return ordered, []
    return ordered[:shown], ordered[shown:]


def digest(folded: Sequence[Finding]) -> str:
    """`1 more warning (posterior-skew), 2 more notes (...) and 3 passes`."""
    parts = []
    for severity in ("warning", "note"):
        if codes := [finding.code for finding in folded if finding.severity == severity]:
            parts.append(f"{counted(len(codes), f'more {severity}')} ({', '.join(dict.fromkeys(codes))})")
    passed = sum(finding.severity == "pass" for finding in folded)
    return listing([*parts, f"{counted(passed, 'check')} passed"] if passed else parts)


def what_was_done(posterior: Posterior, findings: Iterable[Finding]) -> tuple[list[Finding], list[Finding]]:
    """The notes on how the model was read and fitted, and the other findings."""
    done = [note for note in (*posterior.notes, *posterior.model.notes) if note.severity == "note"]
    return done, [finding for finding in findings if finding not in done]


def footnotes_apart(notes: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
    """The notes that bear on the results, and those on how the sampler was helped."""
    footnotes = [note for note in notes if note.code in SAMPLER_HELP]
    return [note for note in notes if note not in footnotes], footnotes


def wording(finding: Finding) -> str:
    """The message, for showing after its line number."""
    return finding.message.replace(f" (line {finding.line})", "")


def overall(findings: Sequence[Finding]) -> str:
    counts = Counter[str](finding.severity for finding in findings)
    faults = [counted(counts[one], noun) for one, noun in (("fail", "failure"), ("warning", "warning")) if counts[one]]
    return listing(faults) or "no failures or warnings"


def method_line(posterior: Posterior) -> str:
    chains, draws = posterior.chains_and_draws
    if posterior.method.has_chains:
        how = f"{posterior.method.title}: {counted(chains, 'chain')} of {counted(draws, 'draw')}"
    else:
        how = f"{posterior.method.title}, with {counted(chains * draws, 'independent draw')}"
    return f"{how} (seed {posterior.seed})."


def roles(model: ir.Model) -> dict[str, str]:
    """The outcomes, the parameters and the data, each as a list with sizes."""

    def sized(names: Iterable[str]) -> str:
        return listing([f"{name}{_size(model, name)}" for name in names], 12)

    columns = {column: one.observed for one in model.outcomes for column in one.columns}
    found = {
        "Observed": sized(name for name, observed in columns.items() if observed),
        "Simulated": sized(name for name, observed in columns.items() if not observed),
        "Parameters": sized(one.name for one in model.shown if isinstance(one, ir.Parameter) or one.is_parameter),
        "Given": listing([name for name in model.inputs.columns if name not in columns], 12),
    }
    return {role: names for role, names in found.items() if names}


def _size(model: ir.Model, name: str) -> str:
    dims = model.dims_of(name)
    if len(dims) == 1 and model.row_axis(dims):
        return f" ({counted(model.axes[dims[0]].size, 'row')})"
    return f" ({' x '.join(f'{size:,}' for size in model.shape(dims))})" if dims else ""


def summary_grid(summary: "pd.DataFrame", method: Method, most_rows: int | None = MOST_ROWS) -> TextTable:
    """`summary` is `Fit.summary()`'s. Independent draws need no diagnostics, and exact figures earn more digits."""
    interval = summary.columns[2].removesuffix("_lb")
    header = ["", "mean", "sd", f"{interval[3:]}% {INTERVALS[interval[:3]]}"]
    header += ["ess_bulk", "ess_tail", "r_hat"] if method.has_chains else []
    names, values, rows = summary.index.tolist(), summary.to_numpy(), []
    for run in _runs_shown(names, most_rows):
        if isinstance(run, str):
            rows.append([run])
        else:
            rows += [[names[at], *_figures(values[at].tolist(), method)][: len(header)] for at in run]
    return TextTable(header, rows)


def _figures(values: list[float], method: Method) -> list[str]:
    mean, sd, lower, upper, bulk, tail, r_hat = values[:7]
    is_exact = not (method.has_chains or method.is_approximate)
    spread, digits = spread_of(sd, lower, upper), 3 if is_exact else 2
    if sd < ROUNDING * abs(mean):  # a constant, such as the diagonal of a correlation matrix
        sd, spread, bulk, tail, r_hat = 0, 0, math.nan, math.nan, math.nan
    mean_text, lower_text, upper_text = (figure(value, spread, digits) for value in (mean, lower, upper))
    diagnostics = [figure(bulk, 1, 1), figure(tail, 1, 1), figure(r_hat, 0.001, 1)]
    return [mean_text, figure(sd, spread, digits), f"{lower_text} to {upper_text}", *diagnostics]


def with_intervals_lined_up(grid: TextTable) -> TextTable:
    """A summary whose intervals, once set flush right, have their "to" in one column."""
    ends = {row[3]: row[3].partition(" to ") for row in grid.rows if len(row) > 1}
    width = max((len(upper) for _, _, upper in ends.values()), default=0)
    padded = {text: f"{lower} to {upper:>{width}}" for text, (lower, _, upper) in ends.items()}
    return TextTable(grid.header, [[*row[:3], padded[row[3]], *row[4:]] if len(row) > 1 else row for row in grid.rows])


def _runs_shown(names: list[str], most: int | None) -> list[range | str]:
    """The rows to show, and words for those between. Long vectors lose their middles before any scalar is lost."""
    if most is None or len(names) <= most:
        return [range(len(names))]
    sizes = [(name, len(list(rows))) for name, rows in groupby(names, lambda name: name.partition("[")[0])]
    each = next((n for n in range(12, 2, -1) if sum(min(size, n + 1) for _, size in sizes) <= most), 2)
    runs: list[range | str] = []
    start = 0
    for name, size in sizes:
        if len(runs) >= 2 * most:
            return [*runs, f"{GAP} {len(names) - start:,} more rows"]
        if size <= each + 1:
            runs.append(range(start, start + size))
        else:
            first, last = range(start, start + math.ceil(each / 2)), range(start + size - each // 2, start + size)
            runs += [first, f"{GAP} {size - each:,} more of {name}", last]
        start += size
    return runs


def frame_grid(frame: "pd.DataFrame", most_rows: int = MOST_ROWS) -> TextTable:
    """Any data frame, with its index. A column's digits follow from how much its values differ."""
    shown = frame.iloc[:most_rows]
    columns = [[str(label) for label in shown.index]]
    for _, column in shown.items():
        if column.dtype.kind == "f" and not (column.dropna() % 1 == 0).all():
            spread = min(one for one in (column.max() - column.min(), column.abs().max() / 100) if one > 0)
            columns.append([figure(value, spread, 3) for value in column])
        else:
            columns.append([figure(value, 1, 1) if isinstance(value, float) else str(value) for value in column])
    rows = [list(row) for row in zip(*columns, strict=True)]
    left_out = [[f"{GAP} {counted(len(frame) - len(shown), 'more row')}"]] if len(frame) > len(shown) else []
    return TextTable(["", *map(str, frame.columns)], rows + left_out)
