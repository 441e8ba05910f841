"""What was done to sample a model, in plain words."""

from collections.abc import Iterator

from modelspec import ir, rewrites
from modelspec.inference.nuts.runs import Run
from modelspec.messages import Finding, counted, listing


def announce(run: Run, how: str) -> None:
    if run.settings.announce:
        run.settings.announce(f"The sampler {_fault(run)}; sampling again {how}.")


def repair_notes(first: Run, best: Run) -> Iterator[Finding]:
    if first.settings.jumps:
        message = "A trial run stalled where the density jumps, so the sampler was tuned to step across the jumps."
        yield Finding("sampler-repaired", "note", message)
    changes = []
    if best.form is not first.form:
        changed = best.form.standardised or best.form.non_centred
        changes.append("in the non-centred form" if changed else "in the form that it is written in")
    if best.settings.target_accept != first.settings.target_accept:
        changes.append(f"with a smaller step (target_accept={best.settings.target_accept})")
    if best.thinning > 1:
        changes.append(f"for {best.thinning} times as long, keeping one draw in {best.thinning}")
    if changes:
        message = f"A first run {_fault(first)}, so these draws come from sampling again {listing(changes)}."
        yield Finding("sampler-repaired", "note", message)


def form_notes(model: ir.Model, form: rewrites.Form) -> Iterator[Finding]:
    adapted = "with each value centred or non-centred according to how much data it has"
    for names, how in ((form.standardised, adapted), (form.non_centred, "in non-centred form")):
        if shown := [one for one in model.shown if _stands_for(model, one, names)]:
            subject = f"{listing([f'`{one.name}`' for one in shown])} {'was' if len(shown) == 1 else 'were'}"
            message = f"{subject} sampled {how}. The posterior is that of the model as written."
            yield Finding("sampler-reparameterised", "note", message, shown[0].span.line)


def _fault(run: Run) -> str:
    return f"had {counted(run.divergences, 'divergence')}" if run.divergences else "mixed slowly"


def _stands_for(model: ir.Model, shown: ir.Parameter | ir.Definition, names: frozenset[str]) -> bool:
    if isinstance(shown, ir.Parameter):
        return shown.name in names
    return shown.is_parameter and not names.isdisjoint(model.ancestors(shown.value))
