"""What to do about a run with faults: take smaller steps, go on for longer, or try another form."""

from collections.abc import Callable, Iterator
from itertools import chain

from modelspec import ir, rewrites
from modelspec.inference.log_likelihood import pointwise_function
from modelspec.inference.nuts.carrying_on import carried_on
from modelspec.inference.nuts.faults import faults, has_mixed, is_sound, needs_another_form
from modelspec.inference.nuts.lengthening import lengthened, thinning_needed, work
from modelspec.inference.nuts.notes import sampling_again
from modelspec.inference.nuts.planner import plan_and_run
from modelspec.inference.nuts.planning.plans import step_cost
from modelspec.inference.nuts.runner import Runner
from modelspec.inference.nuts.runs import Run, Traced
from modelspec.inference.run_record import NEGLIGIBLE_DIVERGENCES, Attempt
from modelspec.messages import SpecError

type Tracing = Callable[[rewrites.Form], Traced]

SMALLER_STEPS = (0.95, 0.99)  # target acceptance rates
SMALLER_STEPS_ACROSS_JUMPS = (0.45, 0.6)
MOST_DEARER = 20  # times the first run's step, for one with a sparse factor: no dearer than the other repairs together
SLIGHT_WORK = 1e9  # multiply-adds in a run that nobody waits for: about a tenth of a second on two cores


def repaired(runner: Runner, model: ir.Model, first: Run, untried: Iterator[rewrites.Form], trace: Tracing) -> Run:
    """The first sound run, or else the best. Slight faults are mended in the same form, and worse ones by another."""
    unmended: list[Run] = []

    def mended_if_promising(run: Run) -> Run:
        if not needs_another_form(run):
            return mended(runner, run)
        unmended.append(run)
        return run

    def in_other_forms(best: Run, forms: Iterator[rewrites.Form]) -> Run:
        while not is_sound(best) and (form := next(forms, None)):
            try:
                traced = trace(form)
                if form.sparse and step_cost(traced.density) > MOST_DEARER * step_cost(first.density):
                    continue
                runner.announce(sampling_again(best.record, "in another form"))
                other = plan_and_run(runner, traced, runner.settings, Attempt("another form"))
            except SpecError:
                continue
            best = min(best, mended_if_promising(other), key=faults)
        return best

    best, joint = first, _joint_forms(model, first)
    if first.record.divergent_share > NEGLIGIBLE_DIVERGENCES and rewrites.noise_follows_an_effect(model):
        best = in_other_forms(first, joint)  # A smaller step would only go further into the noise's funnel.
    if best is first:
        best = mended_if_promising(first)
    if best.plan.chains[0].interlude and has_mixed(best) and best.record.divergent_share <= NEGLIGIBLE_DIVERGENCES:
        return best  # A wide regression is slow in every form, and far slower in the others.
    best = in_other_forms(best, chain(joint, untried))
    return mended(runner, best) if best in unmended else best


def mended(runner: Runner, run: Run) -> Run:
    """The run with steps as small, and as many draws, as it needs."""
    run = _with_smaller_steps(runner, run)
    while (thinning := thinning_needed(run)) > run.record.attempt.thinning:
        runner.announce(sampling_again(run.record, "for longer"))
        divergences = run.record.divergences
        run = lengthened(runner, run, thinning)
        if run.record.divergences > divergences:
            run = _with_smaller_steps(runner, run)
    return run


def _with_smaller_steps(runner: Runner, best: Run) -> Run:
    if runner.settings.target_accept is not None:  # the user's own stands
        return best
    for target_accept in SMALLER_STEPS_ACROSS_JUMPS if runner.across_jumps else SMALLER_STEPS:
        if target_accept <= best.record.target_accept or not _needs_smaller_steps(best):
            continue
        runner.announce(sampling_again(best.record, "with a smaller step"))
        attempt = Attempt("smaller step", target_accept, best.record.attempt.thinning)
        other = runner.run(best.sampler, carried_on(best, runner.across_jumps), attempt)
        step_is_not_the_cause = needs_another_form(other) and faults(other) > faults(best) / 2
        best = min(best, other, key=faults)
        if step_is_not_the_cause:
            break
    return best


def _needs_smaller_steps(run: Run) -> bool:
    """Whether it will have too many divergences once it is long enough, or has any and is quickly made again."""
    record = run.record
    if record.divergences and work(run) * record.attempt.thinning <= SLIGHT_WORK:
        return True
    return record.divergent_share * thinning_needed(run) / record.attempt.thinning > NEGLIGIBLE_DIVERGENCES


def _joint_forms(model: ir.Model, first: Run) -> Iterator[rewrites.Form]:
    """Any form that takes together the effects which `first` standardised one by one. It is made when asked for."""
    is_one_by_one = first.form.standardised and not first.form.sparse
    if is_one_by_one and (joint := rewrites.joint_form(model, first.recovered(model), pointwise_function)):
        yield joint
