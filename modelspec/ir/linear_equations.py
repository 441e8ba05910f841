"""The closed form of a system whose states decay and feed each other at constant rates, as a drug's compartments do."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial, reduce
from typing import Any

from modelspec.ir.equations import Applying, System
from modelspec.ir.expressions import Const

type _Form = dict[int, Any]  # the coefficient of each state, by its position among the system's values

_NEUTRAL = {"mul": 1.0, "add": 0.0, "sub": 0.0}
_ONE = -1  # stands for a constant term: a state that stays at 1
_MOST_STATES = 3  # that one state depends on, with itself and any constant term: a dose and two compartments
_CLOSE = 1e-4  # the spread of three rates times the time. Both the limit and the difference err by under 1e-9 there.
_APART = 1e-30  # added to a difference of rates, so that two equal ones give their limit and not 0 / 0


@lru_cache(maxsize=64)
def has_closed_form(system: System) -> bool:
    """Whether the rates are linear in the states, each state depends on few, and none can oscillate."""
    signs = _linear_forms(system, _sign_of, [float(sign) for sign in system.input_signs])
    if signs is None or any(len(_upstream(signs, state)) > _MOST_STATES for state in signs):
        return False
    for state in signs:
        cycle = _cycle_of(signs, state)
        if len(cycle) > 2 or (len(cycle) == 2 and not signs[cycle[0]][cycle[1]] * signs[cycle[1]][cycle[0]] > 0):
            return False
    return True


def closed_form(system: System, state: int, f: Applying, arguments: Sequence[Any]) -> Any:
    """A state's value, from the arguments of its `Solution`.

    It is Putzer's formula for exp(A t) x: Newton's polynomial in A that agrees with exp at the eigenvalues.
    """
    f, (time, start_time, *rest) = partial(_simplified, f), arguments
    forms = _linear_forms(system, f, rest[len(system.states) :])
    assert forms is not None
    members = _upstream(forms, state + 1)
    elapsed = f("sub", time, start_time)
    elapsed = f("where", f("lt", elapsed, 0.0), float("nan"), elapsed)
    rates = _eigenvalues(f, forms, members)
    vector: _Form = {member: 1.0 if member == _ONE else rest[member - 1] for member in members}
    value = 0.0
    for count, rate in enumerate(rates, 1):
        if not _equals(vector[state + 1], 0.0) or count == len(rates):
            value = f("add", value, f("mul", vector[state + 1], _divided_difference(f, rates[:count], elapsed)))
        vector = {member: _shifted_row(f, forms.get(member, {}), member, rate, vector) for member in members}
    return value


def _shifted_row(f: Applying, form: _Form, member: int, rate: Any, vector: _Form) -> Any:
    """One element of (A - rate) times the vector."""
    own = form.get(member, 0.0)
    coefficients = {key: value for key, value in form.items() if key != member}
    if own is not rate:
        coefficients[member] = f("sub", own, rate)
    terms = [f("mul", value, vector[key]) for key, value in coefficients.items() if not _equals(vector[key], 0.0)]
    return reduce(partial(f, "add"), terms, 0.0)


def _upstream(forms: dict[int, _Form], state: int) -> list[int]:
    """The state, and then all that feed it, directly or not."""
    found = [state]
    for member in found:
        found += [feeder for feeder in forms.get(member, ()) if feeder not in found]
    return found


def _cycle_of(forms: dict[int, _Form], state: int) -> list[int]:
    """The state, and then those that it both feeds and is fed by."""
    return [member for member in _upstream(forms, state) if state in _upstream(forms, member)]


def _eigenvalues(f: Applying, forms: dict[int, _Form], members: list[int]) -> list[Any]:
    """In an order in which the formula's terms don't cancel: rising, or the state's own rate before its feeder's."""
    rates = {member: forms.get(member, {}).get(member, 0.0) for member in members}
    for first, second in {tuple(sorted(cycle)) for member in members if len(cycle := _cycle_of(forms, member)) == 2}:
        middle, half_gap = (f("mul", 0.5, f(operation, rates[first], rates[second])) for operation in ("add", "sub"))
        exchange = f("mul", forms[first][second], forms[second][first])
        root = f("sqrt", f("add", f("add", f("mul", half_gap, half_gap), exchange), _APART**2))
        rates[first], rates[second] = f("sub", middle, root), f("add", middle, root)
    if len(members) < 3:
        is_cycle = len(_cycle_of(forms, members[0])) == 2
        return [rates[member] for member in (sorted(members) if is_cycle else members)]
    first, second, third = rates.values()
    low, high = f("minimum", first, second), f("maximum", first, second)
    return [f("minimum", low, third), f("maximum", low, f("minimum", high, third)), f("maximum", high, third)]


def _divided_difference(f: Applying, rates: list[Any], time: Any) -> Any:
    """Of exp(rate * time), between one, two or three rates."""
    if len(rates) == 1:
        return f("exp", f("mul", rates[0], time))
    if len(rates) == 2:
        return _convolution(f, rates[0], rates[1], time)
    low, middle, high = rates
    width = f("sub", high, low)
    are_close = f("lt", f("mul", width, time), _CLOSE)
    difference = f("sub", _convolution(f, high, middle, time), _convolution(f, middle, low, time))
    mean = f("div", f("add", f("add", low, middle), high), 3.0)
    limit = f("mul", f("mul", 0.5, f("mul", time, time)), f("exp", f("mul", mean, time)))
    return f("where", are_close, limit, f("div", difference, f("add", width, are_close)))


def _sign_of(operation: str, *operands: float) -> float:
    """A number with the sign of the result, or NaN where that is not known."""
    if operation == "neg":
        return -operands[0]
    if operation == "add":
        return operands[0] if operands[0] * operands[1] > 0 else math.nan
    return math.prod(operands)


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
