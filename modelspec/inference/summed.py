"""Fitting a model that has discrete unknowns: sum them out, fit the rest, and draw them again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.discrete.change_points import ChangePoint, with_change_points
from modelspec.discrete.conditional import draw_unknowns
from modelspec.discrete.cuts import MOST_LOST, cuts_beyond, lost_share, wider_cuts
from modelspec.discrete.export import as_variables
from modelspec.discrete.indicators import with_mixture_priors
from modelspec.discrete.summing_out import Sum, find_sum, summed_out
from modelspec.inference.layout import by_chain
from modelspec.inference.posterior import Method, Posterior
from modelspec.inference.settings import Settings
from modelspec.ir.facts.discrete import discrete_parameters
from modelspec.messages import Finding, Problem, SpecError, listing
from modelspec.simulate.forward import shown_name
from modelspec.stats.random_streams import generator

type Fitting = Callable[[ir.Model, Settings], Posterior]

PILOT = Settings(chains=2, tune=120, draws=100)  # enough to see whether a cut is far too near
MOST_SOUGHT = 100_000  # values of a count, among which some must make the data possible
FOR_EXPORT = Settings(chains=2, draws=500, seed=0)


def fit_summed(written: ir.Model, settings: Settings, fit: Fitting, exact: Method, change_points: bool) -> Posterior:
    """The posterior, with the discrete unknowns summed out, and if wanted the `change_points` too.

    `fit` is for the continuous parameters. If there are none, the draws are independent, and their method is `exact`.
    """
    model, points = with_change_points(written) if change_points else (written, [])
    if not discrete_parameters(model):
        return fit(written, settings)

    has_rest = len(discrete_parameters(model)) < len(model.parameters)

    def fit_rest(rest: ir.Model, own: Settings) -> Posterior:
        if has_rest:
            return fit(rest, own)
        if not own.integrates:
            return Posterior(rest, exact, {}, own.seed)
        from modelspec.inference.fixed_mass import fixed_log_mass

        return Posterior(rest, exact, {}, own.seed, log_mass=fixed_log_mass(rest))

    posterior, summed, pooled, lost = _within_cuts(model, settings, fit_rest, on_tape=change_points and has_rest)
    for point in points:
        pooled[point.parameter.name] = point.draw(model, pooled, generator(settings.seed, point.gap))
    own = {parameter.name: pooled[parameter.name] for parameter in written.parameters}
    notes = (*_notes(written, summed, points, lost), *posterior.notes)
    return replace(posterior, model=written, values=by_chain(own, (settings.chains, settings.draws)), notes=notes)


def for_pymc(model: ir.Model, fit: Fitting) -> ir.Model:
    """The model with its discrete unknowns summed out, unless it has no others. A short fit places any cut."""
    if len(discrete_parameters(model)) in (0, len(model.parameters)):
        return as_variables(model)
    summed = find_sum(model)
    if summed.unknowns.cuts:
        summed = find_sum(model, _within_cuts(model, FOR_EXPORT, fit, on_tape=True)[1].unknowns.cuts)
    return summed_out(summed)


def _within_cuts(
    model: ir.Model, settings: Settings, fit: Fitting, on_tape: bool
) -> tuple[Posterior, Sum, ir.Pooled, float]:
    """The fit of the summed model, its sum, the draws of all parameters, and the share that the cuts lose.

    Where a cut loses too much it is moved out, and short runs are made until one loses nothing.
    """
    summed, current = find_sum(model, None, on_tape), settings
    pilot = replace(settings, chains=PILOT.chains, tune=PILOT.tune, draws=PILOT.draws, progress=None)
    while True:
        summed, posterior = _fit_from_some_start(model, summed, current, fit, on_tape)
        pooled, rng = posterior.pooled, generator(settings.seed, "discrete")
        wider = find_sum(model, wider_cuts(model, summed.unknowns, pooled), on_tape) if summed.unknowns.cuts else summed
        drawn, totals = draw_unknowns(wider, pooled, current.chains * current.draws, rng)
        if not np.isfinite(totals).all() and not (wider is not summed and _is_short(wider)):
            raise _impossible(model, summed)
        lost = 0.0 if wider is summed else lost_share(summed, totals, pooled)
        if lost < MOST_LOST and current is settings:
            return posterior, summed, pooled | drawn, lost
        if current is settings and settings.announce and pooled:
            settings.announce("A count goes higher than was allowed for. Fitting again.")
        cuts = cuts_beyond(summed, drawn) if lost < 1 else wider.unknowns.cuts
        summed, current = find_sum(model, cuts, on_tape), settings if lost < MOST_LOST else pilot


def _fit_from_some_start(
    model: ir.Model, summed: Sum, settings: Settings, fit: Fitting, on_tape: bool
) -> tuple[Sum, Posterior]:
    """The fit, and its sum. While the data are impossible within the cuts, those are moved out."""
    while True:
        try:
            mixed = with_mixture_priors(model, summed)
            sampled = summed if mixed is model else find_sum(mixed, summed.unknowns.cuts, on_tape)
            return summed, fit(summed_out(sampled), settings)
        except SpecError as error:
            if error.problems[0].code != "cannot-start" or not summed.unknowns.cuts or not _is_short(summed):
                raise
            cuts = {name: 4 * highest for name, highest in summed.unknowns.cuts.items()}
            try:
                summed = find_sum(model, cuts, on_tape)
            except SpecError:
                raise error from None


def _is_short(summed: Sum) -> bool:
    """Whether a count is cut so soon that the data may need more of it."""
    return bool(summed.unknowns.widths.max() < MOST_SOUGHT)


def _impossible(model: ir.Model, summed: Sum) -> SpecError:
    parameters = [unknown.parameter for unknown in summed.unknowns.each]
    named = listing([f"`{shown_name(model, parameter)}`" for parameter in parameters])
    message = f"The data are impossible for every value of {named}."
    return SpecError(
        Problem("cannot-start", message, parameters[0].span, "Check the data and the priors."), model.spec.source
    )


def _notes(written: ir.Model, summed: Sum, points: list[ChangePoint], lost: float) -> list[Finding]:
    notes = []
    if parameters := discrete_parameters(written):
        named = listing([f"`{shown_name(written, parameter)}`" for parameter in parameters])
        message = (
            f"{named} {'was' if len(parameters) == 1 else 'were'} summed out, and then drawn exactly for each draw."
        )
        for unknown in summed.unknowns.each:
            if unknown.is_cut:
                message += f" The sum for `{unknown.parameter.name}` stops at {unknown.highest.max():,.0f}."
        if summed.unknowns.cuts:
            message += f" Going on twice as far or more adds under {MOST_LOST:.2%} to the posterior."
        notes.append(Finding("sampler-summed", "note", message, parameters[0].span.line))
    for point in points:
        message = (
            f"`{shown_name(written, point.parameter)}` is only compared with data, so it was summed over the gaps "
            "between them, and then drawn exactly for each draw."
        )
        notes.append(Finding("sampler-summed", "note", message, point.parameter.span.line))
    return notes
