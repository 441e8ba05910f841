"""What the text of a model says against its quadratic approximation."""

from collections.abc import Iterator

from modelspec import ir
from modelspec.ir.facts.group_effects import group_scales
from modelspec.messages import Finding, listing
from modelspec.simulate.forward import shown_name


def cautions(model: ir.Model) -> Iterator[Finding]:
    if scales := group_scales(model):
        links = listing(
            [f"`{scale}` sets the spread of `{shown_name(model, effects)}`" for scale, effects in scales.items()], 3
        )
        message = (
            f"{links}, so this model is a hierarchy. Its mode can be far from the bulk of the posterior: "
            'use `method="nuts"` before trusting these figures.'
        )
        yield Finding("quap-hierarchy", "warning", message, model.variables[next(iter(scales))].span.line)
    calls = [call for written in model.lines for call in written.calls if call.name == "dgampois"]
    for line in sorted({call.span.line for call in calls}):
        message = (
            "`dgampois(mu, s)` has ulam's meaning here, with variance mu + mu^2 / s. In rethinking's quap the "
            "variance is mu * (1 + s): for that model, write `NegativeBinomial(mu, mu / s)`."
        )
        yield Finding("quap-dgampois", "warning", message, line)
