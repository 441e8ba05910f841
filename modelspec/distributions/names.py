"""Which family a name stands for, and the forms that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from modelspec.distributions.families import FAMILIES
from modelspec.distributions.records import Family, Form, Spelling
from modelspec.syntax.hints.misspellings import folded, misspelling_of

# A model with one of these was written for BUGS, where `dnorm` takes a precision, so they are refused.
BUGS_NAMES = {
    "dbin": "Binomial(n, p)",
    "dcat": "Categorical(p)",
    "dchisqr": "ChiSquared(df)",
    "ddexp": "Laplace(mu, scale = 1 / tau)",
    "ddirch": "Dirichlet(alpha)",
    "ddirich": "Dirichlet(alpha)",
    "dmnorm": "MvNormal(mu, cov = S)",
    "dmulti": "Multinomial(n, p)",
    "dnegbin": "NegativeBinomial(size = r, p = p)",
    "dpar": "Pareto(minimum = c, shape = alpha)",
    "dweib": "Weibull(shape = v, scale = lambda^(-1 / v))",
}


@dataclass(frozen=True)
class Meaning:
    """Unnamed arguments follow the forms `by_position`; those `by_name` need names where they differ."""

    family: Family
    by_position: tuple[Form, ...]
    readings: tuple[tuple[str, Form], ...] = ()
    textbook: bool = False

    @property
    def by_name(self) -> tuple[Form, ...]:
        return (*_usual_forms(self.family), Form(self.family.arguments), *self.family.forms)


def meaning_of(name: str) -> Meaning | None:
    """R's and Stan's names are matched exactly. Textbook names ignore case, hyphens and underscores."""
    return _EXACT.get(name) or _FOLDED.get(folded(name))


def is_distribution(name: str) -> bool:
    return name in BUGS_NAMES or meaning_of(name) is not None


def distribution_names() -> list[str]:
    """The names worth offering for a misspelt one."""
    return [*FAMILIES, *(name for name, meaning in _EXACT.items() if not meaning.readings)]


def distribution_meant(name: str, others: Sequence[str] = ()) -> str | None:
    """The distribution, or one of the `others`, that `name` is a misspelling of."""
    words = [*others, *(word for family in FAMILIES.values() for word in (family.name, *family.aliases.split()))]
    in_full = _FOLDED.get(folded(name.removeprefix("d")))
    if in_full and in_full.textbook:  # `dpoisson`
        return in_full.family.name
    return misspelling_of(name, [*words, *distribution_names()], words)


def _usual_forms(family: Family) -> tuple[Form, ...]:
    return (family.usual or Form(family.arguments), *([family.longer] if family.longer else []))


def _spelt(family: Family, spelling: Spelling) -> Meaning:
    if spelling.readings:
        return Meaning(family, (), spelling.readings)
    first, *rest = spelling.forms or _usual_forms(family)
    if spelling.defaults:
        pairs = zip(first.arguments, spelling.defaults, strict=True)
        first = replace(first, arguments=tuple(replace(one, default=default) for one, default in pairs))
    return Meaning(family, (first, *rest))


def _by_textbook_name(family: Family) -> Meaning:
    if family.readings:
        return Meaning(family, (), family.readings, textbook=True)
    return Meaning(family, _usual_forms(family), textbook=True)


_EXACT = {
    name: _spelt(family, spelling)
    for family in FAMILIES.values()
    for spelling in family.spellings
    for name in spelling.names.split()
}
_FOLDED = {folded(name): meaning for name, meaning in _EXACT.items() if name != "N"} | {
    folded(name): _by_textbook_name(family)
    for family in FAMILIES.values()
    for name in (family.name, *family.aliases.split())
}
