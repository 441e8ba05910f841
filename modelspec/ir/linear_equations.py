"""The closed form of a system whose states decay and feed each other at constant rates, as an oral dose does."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from modelspec.ir.equations import Applying, System
from modelspec.ir.expressions import Const

type _Form = dict[int, Any]  # the coefficient of each state, by its position among the system's values

_NEUTRAL = {"mul": 1.0, "add": 0.0, "sub": 0.0}
_ONE = -1  # stands for a constant term: a state that stays at 1
_APART = 1e-30  # added to a difference of rates, so that two equal ones give their limit and not 0 / 0


@lru_cache(maxsize=64)
def has_closed_form(system: System) -> bool:
    """Whether the rates are linear in the states, and whatever feeds another state is fed by nothing itself."""
    forms = _linear_forms(system, lambda *_: 0.0, [0.0] * system.input_count)
    if forms is None:
        return False
    feeders = {state: form.keys() - {state} for state, form in forms.items()}
    return not any(feeders.get(feeder) for own in feeders.values() for feeder in own)


def closed_form(system: System, state: int, f: Applying, arguments: Sequence[Any]) -> Any:
    """A state's value, from the arguments of its `Solution`."""
    f, (time, start_time, *rest) = partial(_simplified, f), arguments
    starts = dict(enumerate(rest[: len(system.states)], 1))
    forms = _linear_forms(system, f, rest[len(system.states) :])
    assert forms is not None
    elapsed, position = f("sub", time, start_time), state + 1
    elapsed = f("where", f("lt", elapsed, 0.0), float("nan"), elapsed)
    own_rate = forms[position].get(position, 0.0)
    value = f("mul", starts[position], f("exp", f("mul", own_rate, elapsed)))
    if _equals(starts[position], 0.0) and forms[position].keys() - {position}:
        value = 0.0
    for feeder, flow in forms[position].items():
        if feeder != position:
            passed = _convolution(f, own_rate, forms.get(feeder, {}).get(feeder, 0.0), elapsed)
            value = f("add", value, f("mul", f("mul", flow, starts.get(feeder, 1.0)), passed))
    return value


def _simplified(f: Applying, operation: str, *operands: Any) -> Any:
    """The operation, without its factors of 1 and its terms of 0."""
    if operation in _NEUTRAL and len(operands) == 2:
        if _equals(operands[1], _NEUTRAL[operation]):
            return operands[0]
        if _equals(operands[0], _NEUTRAL[operation]) and operation != "sub":
            return operands[1]
    return f(operation, *operands)


def _equals(operand: Any, number: float) -> bool:
    if isinstance(operand, Const) and not operand.rank:
        operand = float(operand.value)
    return isinstance(operand, float) and operand == number


def _convolution(f: Applying, first: Any, second: Any, time: Any) -> Any:
    """(exp(first t) - exp(second t)) / (first - second), with no loss where the rates are close."""
    gap = f("add", f("abs", f("sub", first, second)), _APART)
    slower = f("exp", f("mul", f("maximum", first, second), time))
    return f("mul", slower, f("div", f("neg", f("expm1", f("neg", f("mul", gap, time)))), gap))


def _linear_forms(system: System, f: Applying, inputs: Sequence[Any]) -> dict[int, _Form] | None:
    """Each state's rate. None if any reads the clock, or is not linear."""
    if any(0 in system.reads[rate] for rate in system.rates):
        return None
    forms: list[_Form] = [{position: 1.0} for position in range(1 + len(system.states))]
    forms += [{_ONE: value} for value in inputs]
    for step in system.steps:
        form = _combined(f, step[0], [forms[at] for at in step[1]]) if isinstance(step, tuple) else {_ONE: step}
        if form is None:
            return None
        forms.append(form)
    return {position: forms[rate] for position, rate in enumerate(system.rates, 1)}


def _combined(f: Applying, operation: str, operands: list[_Form]) -> _Form | None:
    varying = [form for form in operands if form.keys() != {_ONE}]
    if operation in ("add", "sub", "neg"):
        total: _Form = {}
        for place, form in enumerate(operands):
            for key, value in form.items():
                signed = f("neg", value) if operation == "neg" or (operation == "sub" and place) else value
                total[key] = f("add", total[key], signed) if key in total else signed
        return total
    if len(varying) == 1 and (operation == "mul" or (operation == "div" and varying[0] is operands[0])):
        factors = [form[_ONE] for form in operands if form is not varying[0]]
        return {key: f(operation, value, *factors) for key, value in varying[0].items()}
    return None
