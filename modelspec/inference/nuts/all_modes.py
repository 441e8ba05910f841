"""Where a run misses or misjudges a mode: a run for each mode, and their draws in the right proportions."""

import math
from dataclasses import replace

from modelspec.engine.chains import Length, Trace
from modelspec.inference.modes.label_swaps import has_labels
from modelspec.inference.modes.sites import Site
from modelspec.inference.modes.weighing import Weigher
from modelspec.inference.nuts.faults import all_faults
from modelspec.inference.nuts.notes import SAMPLING_MODES
from modelspec.inference.nuts.planner import plan_at
from modelspec.inference.nuts.planning.plans import MOST_WHITENED
from modelspec.inference.nuts.repairs import mended
from modelspec.inference.nuts.runner import Runner
from modelspec.inference.nuts.runs import Run, Sampler
from modelspec.inference.posterior import MOST_MISSED
from modelspec.inference.run_record import Attempt
from modelspec.messages import SpecError

FEWEST_TO_WEIGH = 2000  # draws of each mode, however few the user wants


def with_all_modes(runner: Runner, run: Run) -> Run:
    """`run`, or draws dealt from each mode where those are better."""
    survey = run.surveyed(runner.records)
    run = replace(run, missed_share=survey.share)
    if not survey.sites or (run.plan.jumper and survey.share <= MOST_MISSED):
        return run
    chains, draws = runner.settings.chains, runner.settings.draws
    longer = replace(runner.settings, draws=max(draws, math.ceil(FEWEST_TO_WEIGH / chains)))
    sampler, runs = Sampler(run.sampler.traced, longer), dict[Trace, Run]()

    def sample(site: Site) -> Trace:
        own = mended(runner, runner.run(sampler, plan_at(runner, sampler, site), Attempt("one mode")))
        runs[trace := Trace(own.draws.points, dict(own.draws.stats))] = own
        return trace

    form = sampler.traced.form
    can_climb = run.density.size <= MOST_WHITENED and run.density.on_tape and not runner.across_jumps
    labelled = form is not None and has_labels(form.sampled)
    weigher = Weigher(run.density, sample, lambda trace: runs[trace].surveyed(()).sites, can_climb, labelled)
    weigher.add(survey.sites)
    if not weigher.has_several:
        return run
    runner.announce(SAMPLING_MODES)
    try:
        weighed = weigher.weigh((chains, draws), sampler.rng)
    except SpecError:  # no chain can start in one of them
        weighed = None
    if weighed is None:
        return replace(run, missed_share=math.nan) if survey.share else run
    length = Length(run.record.tune, draws, run.record.target_accept)
    whole = replace(runner.run_of(sampler, weighed.trace, run.plan, length, Attempt("all modes")), weighed=weighed)
    if not weighed.relabelled:  # a check on the weights by other means, which would ask for every labelling
        whole = replace(whole, missed_share=whole.surveyed(runner.records).share)
    return min(whole, run, key=all_faults)
