"""Match a call's arguments to one form of its distribution."""

from dataclasses import dataclass, replace

from modelspec.distributions import advice
from modelspec.distributions.families import FAMILIES
from modelspec.distributions.names import BUGS_NAMES, Meaning, meaning_of
from modelspec.distributions.records import Family, Form
from modelspec.messages import Problem
from modelspec.syntax import tree


@dataclass(frozen=True)
class Binding:
    """`values` has one expression for each of `form.arguments`."""

    family: Family
    form: Form
    values: tuple[tree.Expr, ...]


def bind(call: tree.Call, stan: bool = False) -> Binding | Problem:
    """With `stan`, the call stands for `D_lpdf(y | ...)` less its suffix and `y`, and has Stan's meaning."""
    name = call.function.id
    if name in BUGS_NAMES or (name == "dt" and len(call.arguments) == 3):
        return advice.from_bugs(call)
    meaning = meaning_of(name)
    if meaning is None:
        return advice.unknown_distribution(call)
    if meaning.readings and call.arguments:
        settled = _settled(call, meaning, stan)
        if settled is None:
            return advice.several_readings(call, meaning)
        meaning = replace(meaning, by_position=(settled,))
    for form in (*meaning.by_position, *meaning.by_name):
        if (values := _match(call, form, meaning)) is not None:
            squared = _squared_scale(call, form, values) if meaning.textbook and not stan else None
            if squared is not None:
                return advice.variance_or_sd(call, meaning.family, form, values, squared)
            return _binding(meaning.family, form, values)
    return advice.no_form(call, meaning)


def _settled(call: tree.Call, meaning: Meaning, stan: bool) -> Form | None:
    """The form for the unnamed arguments of a name with several readings, if there can be no doubt."""
    readings = dict(meaning.readings)
    if stan and "Stan" in readings:
        return readings["Stan"]
    if meaning.textbook:
        return None
    first, second = readings.values()
    differing = [one.name != other.name for one, other in zip(first.arguments, second.arguments, strict=True)]
    standard_normal = meaning.family.name == "Normal" and call.arguments[1:] == (tree.Number(1.0),)
    return second if standard_normal or (not any(differing[: len(call.arguments)]) and call.keywords) else None


def _match(call: tree.Call, form: Form, meaning: Meaning) -> tuple[tree.Expr, ...] | None:
    """As in R, names are matched first, and the other arguments fill the places that are left."""
    places = {name: place for place, one in enumerate(form.arguments) for name in (*one.aliases, one.name)}
    values = {places.get(keyword.name, -1): keyword.value for keyword in call.keywords}
    free = [place for place in range(len(form.arguments)) if place not in values]
    if -1 in values or len(values) < len(call.keywords) or len(call.arguments) > len(free):
        return None
    for place, value in zip(free, call.arguments, strict=False):
        if form not in meaning.by_position and not _keeps_its_place(call, value, form, place, meaning):
            return None
        values[place] = value
    for place in free[len(call.arguments) :]:
        if (default := form.arguments[place].default) is None:
            return None
        values[place] = tree.Number(float(default), span=call.span)
    return tuple(values[place] for place in range(len(form.arguments)))


def _keeps_its_place(call: tree.Call, value: tree.Expr, form: Form, place: int, meaning: Meaning) -> bool:
    """Whether an unnamed argument means in `form` what it would without any names, as 0 in `Normal(0, var = 4)`."""
    usual = meaning.by_position[0].arguments
    if place >= min(len(usual), len(call.arguments)) or usual[place].name != form.arguments[place].name:
        return False
    # The 3 in `Gamma(mean = 2, 3)` may be meant to follow the mean. R's own functions have only R's rule.
    earlier = {keyword.name for keyword in call.keywords if keyword.span.start < value.span.start}
    rivals = [other.arguments[place] for other in meaning.by_name if place < len(other.arguments)]
    return not meaning.textbook or all(earlier.isdisjoint((rival.name, *rival.aliases)) for rival in rivals)


def _squared_scale(call: tree.Call, form: Form, values: tuple[tree.Expr, ...]) -> int | None:
    """The place of an unnamed scale that is written as a variance would be."""
    for place, (argument, value) in enumerate(zip(form.arguments, values, strict=True)):
        if argument.often_squared and any(value is given for given in call.arguments) and _reads_as_variance(value):
            return place
    return None


def _reads_as_variance(node: tree.Expr) -> bool:
    """`s^2`, `s^2 / n` and `s^2 + t^2`, but not `0.5 + 0.5 * x^2`."""
    match node:
        case tree.Operation((_, tree.Number(2)), ("^",)) | tree.Call(tree.Name("square")):
            return True
        case tree.Operation(operands, operators) if set(operators) == {"+"}:
            return all(map(_reads_as_variance, operands))
        case tree.Operation(operands, operators) if set(operators) <= {"*", "/"}:
            return _reads_as_variance(operands[0])
    return False


def _binding(family: Family, form: Form, values: tuple[tree.Expr, ...]) -> Binding:
    if not form.cut_at_zero:
        return Binding(family, form, values)
    if values[-2] == tree.Number(0.0):
        return Binding(family, Form(family.arguments), (*values[:-2], values[-1]))
    return Binding(FAMILIES[family.half_of or family.name], form, values)
