"""Holding one series against the fitted model. One fault shows in many statistics, so only the likeliest is told."""

from modelspec.checks.posterior.calibration import miscalibrated, passed
from modelspec.checks.posterior.influence import outliers_named
from modelspec.checks.posterior.leave_out import LeftOut
from modelspec.checks.posterior.patterns import mean_patterns
from modelspec.checks.posterior.predictors import columns_for
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.spread import changing_spread, dispersion
from modelspec.checks.posterior.tails import outlying, tail_shape
from modelspec.checks.posterior.zeros import negative_predictions, zeros_or_dispersion
from modelspec.functions.operations import Array
from modelspec.messages import Finding

GROSS = 6.0  # an outlier with this score is told even where another fault might explain it
AFTER_A_PATTERN = 0.02  # taking one out is rough, so what is found after it has to be that much less likely


def judge(residuals: Residuals, left_out: LeftOut, pit: Array, level: float) -> tuple[list[Finding], list]:
    """The findings on one series, and the labels of the rows that they name."""
    series = residuals.series
    outliers, sizes = outlying(residuals, level)
    rest = residuals.without(outliers)
    predictors, groupings = columns_for(rest.series, left_out.roles)
    findings, rest = mean_patterns(rest, predictors, groupings, level)
    level *= AFTER_A_PATTERN if _warns(findings) else 1
    if not series.is_categorical:
        overall = zeros_or_dispersion(rest, [*dispersion(rest, level)], level)
        uneven = [] if overall else [*changing_spread(rest, predictors, groupings, level)]
        tails = [] if overall else [*tail_shape(residuals, rest, outliers, level)]
        tails = [one for one in tails if one.code == "posterior-skew" or not _warns(uneven)]  # it fattens both tails
        findings += [*overall, *uneven, *tails]
        if any(one.code == "posterior-heavy-tails" for one in tails):  # it names the outliers
            return findings, series.labels(outliers)
        findings += [] if _warns(findings) else negative_predictions(rest, level)
    outliers = outliers[sizes > GROSS] if _warns(findings) else outliers
    findings += [outliers_named(series, outliers, left_out)] if outliers.size else []
    if not _warns(findings):
        columns = [] if findings else [one.name for one in predictors] + [one.name for one in groupings]
        findings = [*([*miscalibrated(series, pit, level)] or passed(series, pit, columns)), *findings]
    return findings, series.labels(outliers)


def _warns(findings: list[Finding]) -> bool:
    return any(finding.severity == "warning" for finding in findings)
