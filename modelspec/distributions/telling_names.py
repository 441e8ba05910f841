"""Unnamed arguments whose own names say that another reading is meant, as `psi` or `mu` for a rate do."""

import re
from collections.abc import Iterator
from itertools import permutations

from modelspec.distributions import records
from modelspec.distributions.advice import with_names
from modelspec.distributions.binding import Binding
from modelspec.distributions.records import Argument, Form
from modelspec.messages import Problem
from modelspec.syntax import parse_expression, to_text, tree

# Names that have one meaning. `tau`, `theta`, `alpha` and the like stand for anything, as in `Normal(m, tau)`.
_TELLING = {
    "mean", "mu", "mode", "sd", "sigma", "var", "variance", "precision", "prec", "scale", "rate", "shape", "psi", "p",
    "prob", "logit_p", "log_rate",
}  # fmt: skip
_TELLING_FOR_A_RATE = {"tau", "nu"}  # a time, where a form has one in the rate's place
# For a family with no such form: how each gives a scale. A scale called `beta`, as InverseGamma's, is a rate to some.
_INSTEAD_OF_A_SCALE = (
    (records.argument("rate"), "1 / {}"),
    (records.argument("variance var"), "sqrt({})"),
    (records.argument("precision prec"), "1 / sqrt({})"),
)
_MEANINGS = {
    "psi": "the share that is not an extra zero",
    "p": "a probability",
    "logit_p": "log odds",
    "log_rate": "the log of a rate",
    **dict.fromkeys(("mean", "mu"), "a mean"),
    **dict.fromkeys(("sd", "sigma"), "a standard deviation"),
    **dict.fromkeys(("var", "variance"), "a variance"),
    "precision": "a precision, which is 1 / variance",
    **{name: f"a {name}" for name in ("mode", "scale", "rate", "shape")},
}
_INVERTING = {"inv", "inverse", "recip", "not", "c", "comp"}  # as in `mu_inv` and `psi_c`


def other_reading(call: tree.Call, binding: Binding, numbered_sigmas: bool = False) -> Problem | None:
    """The refusal of a call whose arguments' names disagree with their places.

    `sigma2` is a variance, unless the spec has `numbered_sigmas`.
    """
    said = [_name_said(value, numbered_sigmas) if _is_unnamed(call, value) else "" for value in binding.values]
    if binding.form.cut_at_zero or said == ["p", "q"]:  # Beta(p, q) has two shapes
        return None
    readings = [*_in_another_order(binding, said), *_in_another_form(binding, said)]
    if readings:
        place, meant = max(readings, key=lambda reading: _agreement(reading[1], binding.form, said))
        as_meant = with_names(binding.family.name, meant, binding.values)
        return _refusal(call, binding, place, meant.arguments[place].name, as_meant)
    for place, own in enumerate(binding.form.arguments):
        for other, formula in _INSTEAD_OF_A_SCALE:
            if own.name == "scale" and "beta" not in own.aliases and _contradicts(said[place], own, other):
                values = list(binding.values)
                values[place] = parse_expression(formula.format(to_text(values[place])))
                return _refusal(call, binding, place, other.name, with_names(call.function.id, binding.form, values))
    return None


def _refusal(call: tree.Call, binding: Binding, place: int, suggested: str, as_meant: str) -> Problem:
    written, own = to_text(binding.values[place]), binding.form.arguments[place]
    meaning = _MEANINGS.get(suggested, f"its `{suggested}`")
    message = f"`{call.function.id}` takes `{own.name}` here, but the name `{written}` suggests {meaning}."
    as_placed = with_names(call.function.id, binding.form, binding.values)
    fix = f"Name the arguments: `{as_meant}` if that is what it is, or `{as_placed}` if it is not."
    return Problem("ambiguous-distribution", message, binding.values[place].span, fix)


def _is_unnamed(call: tree.Call, value: tree.Expr) -> bool:
    return any(value is given for given in call.arguments)


def _name_said(value: tree.Expr, numbered_sigmas: bool) -> str:
    """The name of a bare argument, such as `mu` or `mu[g]`, and otherwise nothing."""
    if isinstance(value, tree.Index):
        value = value.base
    if not isinstance(value, tree.Name):
        return ""
    if value.id == "sigma2" and not numbered_sigmas:
        return "variance"
    return value.id.lower()


def _word_for(argument: Argument, said: str) -> str | None:
    """The name of `argument` that `said` is, or starts with, as `mu_i` and `psi2` do."""
    names = {name.lower() for name in (argument.name, *argument.aliases)}
    if "mean" in names:
        names.add("mu")
    first, *rest = re.split(r"[_.\d]+", said)
    if said in names:
        return said
    return first if first in names and _INVERTING.isdisjoint(rest) else None


def _contradicts(said: str, own: Argument, other: Argument) -> bool:
    """Whether `said` names `other`, and nothing in it names `own`."""
    word = _word_for(other, said)
    if word is None or _word_for(own, said):
        return False
    return word == said or not any(_word_for(own, part) for part in re.split(r"[_.]", said))


def _forms_like(binding: Binding) -> list[Form]:
    family = binding.family
    forms = [binding.form, family.usual, Form(family.arguments), family.longer, *family.forms]
    return [form for form in forms if form and len(form.arguments) == len(binding.values) and not form.cut_at_zero]


def _in_another_form(binding: Binding, said: list[str]) -> Iterator[tuple[int, Form]]:
    """Each place whose name is that of another form's argument there, with that form."""
    for form in _forms_like(binding):
        for place, (own, other) in enumerate(zip(binding.form.arguments, form.arguments, strict=True)):
            if _contradicts(said[place], own, other) and _is_telling(_word_for(other, said[place]), own, said):
                yield place, form


def _is_telling(word: str | None, own: Argument, said: list[str]) -> bool:
    if own.name == "scale" and word in ("sigma", "sd"):  # the usual name for any scale
        return False
    if own.name == "rate" and (word in _TELLING_FOR_A_RATE or said[-2:] == ["k", "theta"]):  # Gamma(k, theta): a scale
        return True
    return word in _TELLING


def _in_another_order(binding: Binding, said: list[str]) -> Iterator[tuple[int, Form]]:
    """Where the names are those of a form's arguments in other places, as in `StudentT(mu, sigma, nu)`."""
    own = binding.form.arguments
    for form in _forms_like(binding):
        for order in permutations(form.arguments):
            moved = [place for place, argument in enumerate(order) if argument is not form.arguments[place]]
            if all(_contradicts(said[place], own[place], order[place]) for place in moved):
                telling = [place for place in moved if _word_for(order[place], said[place]) in _TELLING]
                yield from ((place, Form(order)) for place in telling)


def _agreement(form: Form, own: Form, said: list[str]) -> tuple[int, int]:
    """How many of a form's arguments are as the user named them, and then how many are as they were read."""
    named = sum(_word_for(argument, name) is not None for argument, name in zip(form.arguments, said, strict=True))
    return named, sum(first.name == second.name for first, second in zip(form.arguments, own.arguments, strict=True))
