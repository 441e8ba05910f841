"""Holding one series against the fitted model. One fault shows in many statistics, so only the likeliest is told."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from scipy.special import ndtr

from modelspec.checks.posterior.calibration import few_values, miscalibrated, passed
from modelspec.checks.posterior.influence import outliers_named
from modelspec.checks.posterior.leave_out import LeftOut
from modelspec.checks.posterior.pattern_advice import pattern_finding, serial_finding, with_terms
from modelspec.checks.posterior.patterns import SEARCHES, STRAIGHT, mean_patterns
from modelspec.checks.posterior.predictors import Columns, columns_for
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.scales import for_few_values
from modelspec.checks.posterior.serial import orders_of, serial_order
from modelspec.checks.posterior.series import Index
from modelspec.checks.posterior.significance import FALSE_ALARMS, LEVEL
from modelspec.checks.posterior.spread import changing_spread, scatter
from modelspec.checks.posterior.tails import outlying, shape_findings, shape_of
from modelspec.checks.posterior.zeros import negative_predictions, zeros_or_dispersion
from modelspec.checks.spec_edit import SpecEdit
from modelspec.functions.operations import Array
from modelspec.messages import Finding

GROSS = 6.0  # an outlier with this score is told even where another fault might explain it
AFTER_A_PATTERN = 0.02  # taking one out is rough, so what is found after it has to be that much less likely
FEWEST_INDEPENDENT = 20  # as many values as the tests of spread and shape ask for
OF_SPREAD = {"posterior-overdispersed", "posterior-underdispersed", "posterior-zeros", "posterior-few-zeros"}
OF_SHAPE = OF_SPREAD | {"posterior-skew", "posterior-heavy-tails", "posterior-light-tails", "posterior-calibration"}


@dataclass
class Inquiry:
    """What the checks of one series have found so far. `rest` is `every` residual less the faults that were found."""

    every: Residuals
    rest: Residuals
    left_out: LeftOut
    pit: Array
    level: float
    columns: Columns = field(default_factory=Columns)
    outliers: Index = field(default_factory=lambda: np.arange(0))
    gross: Index = field(default_factory=lambda: np.arange(0))
    findings: list[Finding] = field(default_factory=list)
    artefacts: list[Finding] = field(default_factory=list)  # findings that a wrong shape would also bring about
    is_one_swing: bool = False  # whether serial correlation leaves too few independent values to show a spread or shape

    @property
    def warned(self) -> set[str]:
        return {finding.code for finding in self.findings if finding.severity == "warning"}


def _set_outliers_aside(inquiry: Inquiry) -> None:
    inquiry.outliers, sizes = outlying(inquiry.every, inquiry.level)
    inquiry.gross = inquiry.outliers[sizes > GROSS]
    inquiry.rest = inquiry.every.without(inquiry.outliers)
    inquiry.columns = columns_for(inquiry.rest.series, inquiry.left_out.roles)


def _patterns(inquiry: Inquiry) -> None:
    """A curve or groups look like serial correlation, and it looks like them, so the two are sought together."""
    columns, orders = inquiry.columns, orders_of(inquiry.rest.series, inquiry.columns)
    order = serial_order(inquiry.rest, orders, inquiry.level)
    patterns, inquiry.rest = mean_patterns(inquiry.rest, columns, order, inquiry.level)
    for found in patterns:
        inquiry.findings.append(pattern_finding(found, columns))
        has_its_term = found.code == "posterior-offset" and columns.has_intercept
        has_its_term |= found.code == "posterior-trend" and getattr(found.pattern.columns[0], "slope", None) is not None
        inquiry.artefacts += inquiry.findings[-1:] if has_its_term else []
    if patterns:
        order = serial_order(inquiry.rest, orders, inquiry.level * (AFTER_A_PATTERN if inquiry.warned else 1))
    if order:
        inquiry.findings.append(serial_finding(inquiry.rest, order))
        shared = order.correlation(inquiry.rest.mean) ** 2  # between neighbours' squares
        inquiry.is_one_swing = inquiry.rest.size * (1 - shared) / (1 + shared) < FEWEST_INDEPENDENT
    if inquiry.warned:
        inquiry.level *= AFTER_A_PATTERN
        told = [found for found, finding in zip(patterns, inquiry.findings, strict=False) if finding.fix]
        edit = cache(partial(with_terms, [found for found in told if found.code not in STRAIGHT], columns))
        inquiry.every, inquiry.rest = replace(inquiry.every, edit=edit), replace(inquiry.rest, edit=edit)


def _overall_spread(inquiry: Inquiry) -> None:
    """Taking a fault out narrows the residuals, so too little spread is sought in all of them."""
    if inquiry.every.series.is_categorical:
        return
    ratio = scatter(inquiry.rest, inquiry.level)
    if ratio <= 1 and inquiry.gross.size:
        ratio = 1.0  # they widen the fitted spread, and their own scores are capped, so all the rows look too narrow
    elif ratio <= 1 and inquiry.rest.adjusted:
        ratio = min(scatter(inquiry.every, inquiry.level, about_zero=True), 1)
    inquiry.findings += zeros_or_dispersion(inquiry.rest, ratio, inquiry.level)


def _uneven_spread(inquiry: Inquiry) -> None:
    if not (inquiry.every.series.is_categorical or inquiry.warned & OF_SPREAD or inquiry.is_one_swing):
        inquiry.findings += changing_spread(inquiry.rest, inquiry.columns, inquiry.level)


def _shape(inquiry: Inquiry) -> None:
    if inquiry.every.series.is_categorical or inquiry.warned & OF_SPREAD or inquiry.is_one_swing:
        return
    shape = shape_of(inquiry.every, inquiry.rest, inquiry.outliers, inquiry.level)
    if shape.skew or "posterior-changing-spread" not in inquiry.warned:  # which fattens both tails
        inquiry.findings += shape_findings(shape, inquiry.every, inquiry.outliers)


def _negative_values(inquiry: Inquiry) -> None:
    if not (inquiry.every.series.is_categorical or inquiry.warned):
        inquiry.findings += negative_predictions(inquiry.rest, inquiry.level)


def _name_outliers(inquiry: Inquiry) -> None:
    if "posterior-heavy-tails" in inquiry.warned:  # it names them
        return
    if inquiry.warned:
        inquiry.outliers = inquiry.gross
    if inquiry.outliers.size:
        inquiry.findings.append(outliers_named(inquiry.every, inquiry.outliers, inquiry.left_out))


def _calibration(inquiry: Inquiry) -> None:
    if not inquiry.warned:
        inquiry.findings += miscalibrated(inquiry.every, inquiry.pit, inquiry.level)


def _kind_of_values(inquiry: Inquiry) -> None:
    """Ratings under a bell curve are skewed, flat and uneven by turns, and all for one reason."""
    if swaps := for_few_values(inquiry.every.series):
        symptoms = OF_SHAPE | {"posterior-changing-spread", "posterior-impossible-values"}
        misfits = bool(inquiry.warned & symptoms)
        inquiry.findings = [finding for finding in inquiry.findings if finding.code not in symptoms]
        inquiry.findings.append(few_values(inquiry.every, swaps, misfits))


# In order, each with its shares of the false alarms: one for each kind of test that it makes.
CHECKS: tuple[tuple[Callable[[Inquiry], None], int], ...] = (
    (_set_outliers_aside, 1),
    (_patterns, sum(search.shares for search in SEARCHES) + 1),
    (_overall_spread, 2),
    (_uneven_spread, 1),
    (_shape, 2),
    (_negative_values, 1),
    (_name_outliers, 0),
    (_calibration, 1),
    (_kind_of_values, 0),
)
LEVEL_OF_EACH = (FALSE_ALARMS - LEVEL) / sum(shares for _, shares in CHECKS)


def _built_on(finding: Finding, edit: Callable[[], SpecEdit | None] | None) -> Finding:
    """The finding, with the spec that its fixes started from."""
    if finding.fix and edit and (start := edit()):
        return replace(finding, builds_on=start.text())
    return finding


def judge(residuals: Residuals, left_out: LeftOut, pit: Array, level: float) -> tuple[list[Finding], list]:
    """The findings on one series, and the labels of the rows that they name."""
    if residuals.series.follows_gaps:  # a replicate takes no account of which rows are there
        pit = ndtr(residuals.scores[-1])
    inquiry = Inquiry(residuals, residuals, left_out, pit, level)
    for check, _ in CHECKS:
        edit, earlier = inquiry.every.edit, set(inquiry.findings)
        check(inquiry)
        inquiry.findings = [found if found in earlier else _built_on(found, edit) for found in inquiry.findings]
    findings = inquiry.findings
    if inquiry.warned & OF_SHAPE:
        findings = [finding for finding in findings if finding not in inquiry.artefacts]
    if not inquiry.warned:
        findings = [*passed(residuals.series, pit, [] if findings else inquiry.columns.names), *findings]
    return findings, residuals.series.labels(inquiry.outliers)
