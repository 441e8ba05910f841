"""The terms `s(...)` and `gp(...)`, as a `Smooth` or `GP` line with its priors."""

from dataclasses import dataclass, replace

import numpy as np

from modelspec.formulas.centring import size_of
from modelspec.formulas.coefficients import PredictorTarget
from modelspec.formulas.draft import SpecDraft
from modelspec.formulas.variables import (
    FACTOR_CALLS,
    arguments_of,
    call_name,
    holds_labels,
    read_labels,
    without_identity,
)
from modelspec.formulas.wording import factor_text, round_scale, stem_of
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.syntax import to_text, tree

# For each term: its line's distribution, brms's name for its sd, and the options that go to that line as they are.
FUNCTION_TERMS = {"s": ("Smooth", "sds", ("k", "cyclic")), "gp": ("GP", "sdgp", ("kernel", "period"))}
FEWEST_VALUES = 4  # distinct ones; through fewer, a curve is a parabola


@dataclass(frozen=True)
class SmoothTerm:
    """`inputs` are names in the spec, with their `ranges`.

    `by` is a subscript of labels. `times` multiplies the term by a column, whose root mean square is `size`.
    """

    kind: str
    stem: str
    inputs: tuple[str, ...]
    ranges: tuple[float, ...]
    options: tuple[str, ...]
    by: str = ""
    times: str = ""
    size: float = 1.0


def read_function(draft: SpecDraft, call: tree.Call) -> SmoothTerm:
    kind = call.function.id
    passed = FUNCTION_TERMS[kind][2]
    options = arguments_of(replace(call, arguments=()), "by", *passed, required=0)
    if not call.arguments or (kind == "s" and len(call.arguments) > 1):
        fix = "Write `s(x)` for a curve, or `gp(x, z)` for a surface."
        raise Mistake("unsupported-term", f"The term {quoted(call)} is not supported.", call.span, fix)
    inputs, ranges = [without_identity(node) for node in call.arguments], []
    for node in inputs:
        distinct = np.unique(draft.rows.vector(node))
        if len(distinct) < FEWEST_VALUES:
            message = f"{quoted(call)} needs {FEWEST_VALUES} different values, and {quoted(node)} has {len(distinct)}."
            raise Mistake("unsupported-term", message, call.span, f"Write `C({quoted(node)[1:-1]})`.")
        ranges.append(float(np.ptp(distinct)))
    found = SmoothTerm(
        kind,
        "_".join(stem_of(to_text(node)) for node in inputs),
        tuple(map(draft.as_column, inputs)),
        tuple(ranges),
        tuple(f"{name} = {to_text(options[name])}" for name in passed if name in options),
    )
    if (by := options.get("by")) is None:
        return found
    if call_name(by) in FACTOR_CALLS or holds_labels(draft, by, draft.rows.column(by)):
        labels = read_labels(draft, by)
        return replace(found, stem=f"{found.stem}_{labels.stem}", by=f"[{labels.text}]")
    size = size_of(draft.rows.vector(by)) or 1.0
    return replace(found, stem=f"{found.stem}_{stem_of(to_text(by))}", times=f" * {factor_text(by)}", size=size)


def write_function(draft: SpecDraft, function: SmoothTerm, target: PredictorTarget, unit: float) -> str:
    """Add the function's line and its priors to the draft, and return its term of the sum."""
    distribution, sd_name, _ = FUNCTION_TERMS[function.kind]
    name, sd = (draft.names.fresh(kind, target.prefix, function.stem) for kind in (function.kind, sd_name))
    draft.add_prior(sd, f"HalfStudentT(3, {round_scale(unit / function.size)})", [sd], sd_name)
    arguments = [sd]
    if function.kind == "gp":
        lengths = [draft.names.fresh("lscale", target.prefix, stem_of(column)) for column in function.inputs]
        for length, extent in zip(lengths, function.ranges, strict=True):
            # 98% of this prior lies from 6% to 110% of the input's range, and the data tell little outside that.
            draft.add_prior(length, f"InverseGamma(3, {round_scale(extent / 2)})", [length], "lscale")
        arguments.append(lengths[0] if len(lengths) == 1 else f"c({', '.join(lengths)})")
    term = f"{name}{function.by}({', '.join(function.inputs)})"
    draft.varying.append(f"{term} ~ {distribution}({', '.join([*arguments, *function.options])})")
    return term + function.times
