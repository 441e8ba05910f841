"""The finding for a symptom: which priors are to blame, what to try, and how much it matters to a fit."""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.checks.centring import centred_draws, centred_model, centred_spec, centrings, columns_of, is_uncentred
from modelspec.checks.data_alone import data_alone
from modelspec.checks.new_priors import proposals, with_priors
from modelspec.checks.prior.remedies import REACH, Blame, Narrowing, widening
from modelspec.checks.prior.symptoms import Symptom
from modelspec.checks.prior.trials import Changes, Trials
from modelspec.checks.words import line_of
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.group_effects import group_scales
from modelspec.messages import Finding, Severity, names
from modelspec.messages.numbers import number
from modelspec.simulate.forward import shown_name

LARGE_PREDICTOR = 5  # beyond what a standardised one reaches
OVERRULED = 1 / 3  # a posterior's width over its prior's: the data then have nine tenths of the say
UNMOVED = 0.8  # likewise: they have next to none


def blamed(symptom: Symptom, model: ir.Model, prior: Pooled, seed: int, posterior: Pooled | None = None) -> Finding:
    """On the line of the prior that is most to blame. With a `posterior`, its severity is that for the fit."""
    finding = Finding(symptom.code, symptom.severity, symptom.message, symptom.line)
    if symptom.severity == "pass" or symptom.advice:
        return replace(finding, message=f"{symptom.message} {symptom.advice}".strip()).with_fixes(symptom.fix)
    trials = Trials(symptom, model, prior, seed)
    fitted = {name: posterior[name] for name in trials.suspects} if posterior else {}
    if symptom.too_narrow:
        blame, changes = widening(trials)
        advice, fix = _advice(trials, blame, changes, has_estimates=False) if blame.names else ("", None)
    else:
        search = Narrowing(trials)
        blame = search.blame
        advice, fix = _narrower_priors(search, prior, fitted) if blame.names else ("", None)
    if not blame.names:
        advice = "No change to the priors mends that, so look at the model's fixed numbers and at the data's units."
        return replace(finding, message=f"{symptom.message} {advice}")
    message = f"{symptom.message} {_cause(trials, blame)}{advice}"
    severity = _severity_in_a_fit(trials, blame, prior, fitted) if fitted else symptom.severity
    if severity == "note" != symptom.severity:
        message += " The data overrule such a vague prior, so the estimates stand."
    line = trials.suspects[blame.names[0]].parameter.span.line
    return Finding(symptom.code, severity, message, line, fix)


def _narrower_priors(search: Narrowing, prior: Pooled, fitted: Pooled) -> tuple[str, str | None]:
    """As `_advice`. Predictors are centred first, or the intercept's new prior would bear on their slopes."""
    trials, blame, model = search.trials, search.blame, search.trials.roles.model
    centred = [found for found in centrings(trials.roles) if {found.slope, found.intercept} <= trials.suspects.keys()]
    if centred:
        trials = Trials(trials.symptom, model, prior, trials.seed, centred)
        search = Narrowing(trials)
    estimates = centred_draws(fitted, centred) if fitted else _rough_estimates(search)
    informed = {name: draws for name, draws in estimates.items() if _width(draws, prior[name]) < OVERRULED}
    return _advice(trials, blame, search.changes(informed), has_estimates=bool(estimates))


def _rough_estimates(search: Narrowing) -> Pooled:
    """What the data say of the parameters whose priors would change, where a mode is quickly found."""
    trials, changes = search.trials, search.changes({}) or {}
    model, start = centred_model(trials.roles.model, trials.centred), trials.parameters(changes)
    freed = changes.keys() - group_scales(model).keys()
    has_data = all(outcome.observed for outcome in model.outcomes) and bool(model.outcomes)
    is_whole = all(np.shape(start.get(each.name, 0))[1:] == model.shape(each.dims) for each in model.parameters)
    if not (freed and has_data and is_whole):
        return {}
    alone = data_alone(model, start, freed)
    return {name: alone[name] for name in freed} if alone else {}


def _width(posterior: Array, prior: Array) -> float:
    """The posterior's width over the prior's, for the element that the data say least about.

    A prior such as `Gamma(0.001, 0.001)` is wide only on the log scale.
    """

    def width(draws: Array) -> Array:
        low, high = np.quantile(draws.reshape(len(draws), -1), [0.16, 0.84], axis=0, method="inverted_cdf")
        return np.nan_to_num(high - low, nan=np.inf)

    views = [(posterior, prior)]
    if (prior >= 0).all():
        views.append((np.log(posterior), np.log(prior.clip(1e-300))))
    return min(float(width(after).max() / width(before).max()) for after, before in views)


def _severity_in_a_fit(trials: Trials, blame: Blame, prior: Pooled, fitted: Pooled) -> Severity:
    """A note where the priors are only vague and the data overrule them. A failure stays if one holds out."""
    severity, first = trials.symptom.severity, blame.names[0]
    left = {name: _width(draws, prior[name]) for name, draws in fitted.items()}
    surprised = [name for name, draws in fitted.items() if np.median(draws, axis=0).max() > prior[name].max()]
    surprised += [
        name
        for name, draws in fitted.items()
        if trials.suspects[name].can_move and np.median(draws, axis=0).min() < prior[name].min()
    ]
    is_misplaced = abs(blame.shift) > REACH * trials.suspects[first].own.width and left[first] > UNMOVED
    if not trials.symptom.can_be_overruled or is_misplaced or any(left[name] > UNMOVED for name in surprised):
        return severity
    if not surprised and all(left[name] < OVERRULED for name in blame.names):
        return "note"
    return "warning" if severity == "fail" else severity


def _cause(trials: Trials, blame: Blame) -> str:
    """Which priors matter most, and why."""
    model, name = trials.roles.model, blame.names[0]
    variants = trials.suspects[name]
    if blame.together > 1:
        shown = [shown_name(model, trials.suspects[other].parameter) for other in blame.names]
        return f"The priors of {names(shown)} do that together"
    opening = f"Most to blame is {line_of(model, variants.parameter.span)}"
    beside = [other for other, found in trials.suspects.items() if found.parameter.span == variants.parameter.span]
    if len(beside) > 1:
        guilty = [name] if abs(blame.shift) > variants.own.width else sorted({*beside} & {*blame.names})
        own = [shown_name(model, trials.suspects[other].parameter) for other in guilty]
        opening = f"Most to blame is the prior of {names(own)} in {line_of(model, variants.parameter.span)}"
    if abs(blame.shift) > variants.own.width:
        return f"{opening}, which is centred too {'low' if blame.shift > 0 else 'high'}"
    if trials.symptom.too_narrow:
        return f"{opening}, which is too narrow"
    multiplier, columns = next(iter(trials.roles.multipliers.get(name, ())), None), trials.roles.columns(name)
    if not (multiplier and columns and model.is_known(multiplier)):
        return f"{opening}, which is too wide"
    if (largest := np.nanmax(abs(ir.known_value(model, multiplier)))) <= LARGE_PREDICTOR:
        return f"{opening}, which is too wide"
    size = f"`{columns[0]}`, which" if isinstance(multiplier, ir.Data) else f"a term in {names(columns)} that"
    return f"{opening}, since `{name}` is multiplied by {size} reaches {number(largest)}"


def _advice(trials: Trials, blame: Blame, changes: Changes | None, has_estimates: bool) -> tuple[str, str | None]:
    """The end of the sentence, and the revised spec."""
    model, roles = trials.roles.model, trials.roles
    if any(variants.is_discrete for name, variants in trials.suspects.items() if name in (changes or ())):
        return ".", None
    centred = [centring.slope for centring in trials.centred]
    slopes = [name for name in trials.suspects if roles.is_slope(name) and name not in centred]
    uncentred = [name for name in slopes if any(is_uncentred(model, part) for part in roles.multipliers[name])]
    columns = sorted({column for name in uncentred for column in roles.columns(name)})
    has_intercept = any(name in roles.summed and not roles.is_slope(name) for name in trials.suspects)
    # The intercept then lies far outside the data, so only a fit can tell what a prior on it would do to the slopes.
    if columns and has_intercept and (changes is None or not (has_estimates or trials.symptom.too_narrow)):
        return f": centre {names(columns)}, so that the intercept is the value in a typical row, and check again.", None
    if changes is None:
        is_needed = has_estimates and not trials.symptom.too_narrow
        return (", but priors narrow enough to avoid that would change the estimates." if is_needed else "."), None
    priors = {name: trials.suspects[name].at(placing) for name, placing in changes.items()}
    steps = [f"centre {names(columns_of(trials.centred))}"] if centred else []
    if priors:
        steps.append(f"try {proposals(model, priors)}")
    advice = f": {', and '.join(steps)}." if steps else "."
    if blame.shift and blame.names[0] in uncentred and not has_intercept:
        advice += f" There is no intercept: add one, unless the line should be 0 where `{columns[0]}` is."
    return advice, with_priors(centred_spec(model, trials.centred), priors)
