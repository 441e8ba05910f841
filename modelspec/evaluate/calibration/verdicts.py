"""What the ranks say, in sentences."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import special, stats

from modelspec import ir
from modelspec.evaluate.calibration.runs import CalibrationRun
from modelspec.functions.operations import Array
from modelspec.messages import Finding, counted, listing

FALSE_ALARMS = 0.01  # the chance of failing a fit that is right, over all its parameters
TELLING_RUNS = 100
MOST_TROUBLE = 0.1  # the share of runs
INTERVAL = 0.8


def judge_ranks(model: ir.Model, ranks: Mapping[str, Mapping[str, Array]], same_model: bool) -> list[Finding]:
    """`ranks` is by parameter, then by element. Each element has three tests, which share the false alarms."""
    every = [one for elements in ranks.values() for one in elements.values()]
    cause = "Either the method is not accurate for this model, or its draws miss part of the posterior."
    cause = cause if same_model else "The model that is fitted can't be trusted on data from the other."
    findings: list[Finding] = []
    for name, elements in ranks.items():
        chances = _p_values(np.array(list(elements.values()))) if elements else np.ones((1, 1))
        failing = chances < FALSE_ALARMS / (chances.shape[1] * max(len(every), 1))
        if failing.any():
            names, worst = list(elements), int(chances.min(axis=1).argmin())
            others = [f"`{names[at]}`" for at in np.flatnonzero(failing.any(axis=1)) if at != worst]
            message = f"The posterior of `{names[worst]}` {_fault(elements[names[worst]], chances[worst])}."
            message += f" It is also off for {listing(others, 4)}." if others else ""
            message += "" if findings else f" {cause}"
            findings.append(Finding("calibration-ranks", "fail", message, model.variables[name].span.line))
    runs = max(map(len, every), default=0)
    message = (
        f"In {counted(runs, 'simulated data set')}, the true values fall evenly among the posterior's draws, "
        f"for {listing([f'`{name}`' for name in ranks])}."
    )
    if not findings and runs < TELLING_RUNS:
        message += f" With under {TELLING_RUNS} runs, only a gross fault would show."
    return findings or [Finding("calibration-ranks", "pass", message)]


def judge_runs(runs: Sequence[CalibrationRun]) -> Iterator[Finding]:
    """Leaving out a run for its data alone keeps the ranks of the others uniform."""
    failures = [run.failure for run in runs if run.ranks is None]
    if failures:
        message = (
            f"{len(failures):,} of {len(runs):,} simulated data sets could not be fitted, and are left out. "
            f"In the first: {failures[0]} Narrower priors may help."
        )
        yield Finding("calibration-left-out", "fail" if len(failures) > len(runs) / 2 else "warning", message)
    if troubled := sum(not run.sound for run in runs) - len(failures):
        message = f"The sampler's own checks failed in {troubled:,} of {len(runs):,} runs, which are counted too."
        yield Finding("calibration-sampler", "warning" if troubled > MOST_TROUBLE * len(runs) else "note", message)


def _p_values(ranks: Array) -> Array:
    """For each row of uniform ranks: of a shift, of a wrong width, and of any other departure."""
    runs, scores = ranks.shape[1], special.ndtri(ranks.clip(1e-12, 1 - 1e-12))
    shift = 2 * special.ndtr(-abs(scores.mean(axis=1)) * np.sqrt(runs))
    squares = (scores**2).sum(axis=1)
    width = 2 * np.minimum(special.chdtr(runs, squares), special.chdtrc(runs, squares))
    return np.stack([shift, width, stats.ks_1samp(ranks, stats.uniform.cdf, axis=1).pvalue], axis=1)


def _fault(ranks: Array, chances: Array) -> str:
    above, inside = (ranks > 0.5).mean(), (abs(ranks - 0.5) < INTERVAL / 2).mean()
    scores = special.ndtri(ranks.clip(1e-12, 1 - 1e-12))
    spread = max(scores.std(), 1e-3)
    is_shift = abs(scores.mean()) / spread > np.sqrt(2) * abs(np.log(spread))  # each in its own standard errors
    if is_shift and chances[0] < FALSE_ALARMS:
        side, place = ("low", "above") if scores.mean() > 0 else ("high", "below")
        share = above if scores.mean() > 0 else 1 - above
        return f"is too {side}: the true value is {place} its median in {share:.0%} of the runs, where 50% is right"
    if chances[1] < FALSE_ALARMS:
        width = "narrow" if (scores**2).mean() > 1 else "wide"
        return f"is too {width}: its {INTERVAL:.0%} interval holds the true value in {inside:.0%} of the runs"
    return "has the wrong shape: the true value falls unevenly among its draws"
