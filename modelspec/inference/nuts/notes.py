"""What was done to sample a model, in plain words."""

from collections.abc import Iterator

import numpy as np

from modelspec import ir
from modelspec.inference.nuts.runs import Run
from modelspec.inference.run_record import Record, RunRecord
from modelspec.messages import Finding, counted, listing

SAMPLING_MODES = "The posterior may have separate modes; sampling each of them."
SLIGHTEST_NAMED = 0.0005  # a mode's share of the posterior, which rounds to 0.1%


def sampling_again(faulty: RunRecord, how: str) -> str:
    return f"The sampler {_fault(faulty)}; sampling again {how}."


def notes_on(model: ir.Model, record: Record) -> tuple[Finding, ...]:
    return (*_form_notes(model, record.kept), *_repair_notes(record))


def notes_on_modes(run: Run) -> Iterator[Finding]:
    if run.weighed is None:
        if run.plan.jumper:
            message = (
                "NUTS seldom passes between the parts of a `Mixture` prior like this, so the chains were run by "
                "Hamiltonian moves with jumps between the parts."
            )
            yield Finding("sampler-modes", "note", message)
        return
    if run.weighed.relabelled:
        message = (
            "The parts of the mixture can swap labels with no change in the fit. Such modes are one answer, so the "
            "draws keep to one labelling, which is arbitrary. To choose it, make a parameter `ordered`."
        )
        yield Finding("sampler-labels", "note", message)
    shares = np.sort(run.weighed.shares[run.weighed.shares > SLIGHTEST_NAMED])[::-1]
    if len(shares) > 1:
        held = listing([f"{share:.1%}" for share in shares], 6)
        message = (
            f"The posterior has {len(shares)} separate modes, which hold {held} "
            f"of it (Monte Carlo error up to {max(run.weighed.errors.max(), 0.001):.1%}). Each was sampled apart and "
            "weighed by bridge sampling, and the draws are in those proportions. A mean may lie between modes, so "
            "look at the posterior's plot."
        )
        yield Finding("sampler-modes", "note", message)


def _repair_notes(record: Record) -> Iterator[Finding]:
    if record.across_jumps:
        message = "A trial run stalled where the density jumps, so the sampler was tuned to step across the jumps."
        yield Finding("sampler-repaired", "note", message)
    first, kept, changes = record.first, record.kept, []
    if kept.in_blocks and not first.in_blocks:
        changes.append("with the effects taken together")
    elif (kept.standardised, kept.non_centred) != (first.standardised, first.non_centred):
        is_rewritten = kept.standardised or kept.non_centred
        changes.append("in the non-centred form" if is_rewritten else "in the form that it is written in")
    if kept.attempt.target_accept is not None:
        changes.append(f"with a smaller step (target_accept={kept.target_accept})")
    if (thinning := kept.attempt.thinning) > 1:
        changes.append(f"for {thinning} times as long, keeping one draw in {thinning}")
    if changes:
        message = f"A first run {_fault(first)}, so these draws come from sampling further, {listing(changes)}."
        yield Finding("sampler-repaired", "note", message)


def _form_notes(model: ir.Model, run: RunRecord) -> Iterator[Finding]:
    adapted = "with each value centred or non-centred according to how much data it has"
    for names, how in ((run.standardised, adapted), (run.non_centred, "in non-centred form")):
        if shown := [variable for variable in model.shown if _stands_for(model, variable, names)]:
            subject = listing([f"`{variable.name}`" for variable in shown])
            verb = "was" if len(shown) == 1 else "were"
            message = f"{subject} {verb} sampled {how}. The posterior is that of the model as written."
            yield Finding("sampler-reparameterised", "note", message, shown[0].span.line)


def _fault(run: RunRecord) -> str:
    return f"had {counted(run.divergences, 'divergence')}" if run.divergences else "mixed slowly"


def _stands_for(model: ir.Model, shown: ir.Parameter | ir.Definition, names: frozenset[str]) -> bool:
    if isinstance(shown, ir.Parameter):
        return shown.name in names
    return shown.is_parameter and not names.isdisjoint(model.ancestors(shown.value))
