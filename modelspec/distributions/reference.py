"""The manual's page: `python -m modelspec.distributions.reference > docs/reference/distributions.md`."""

from collections.abc import Iterable, Iterator, Sequence

from modelspec.distributions.advice import signature, with_names
from modelspec.distributions.families import GROUPS
from modelspec.distributions.names import BUGS_NAMES, Meaning, meaning_of
from modelspec.distributions.records import Argument, Family, Form, Spelling
from modelspec.functions.links import LINKS
from modelspec.functions.ranges import Range
from modelspec.functions.records import FUNCTIONS
from modelspec.messages import listing

_INTRODUCTION = f"""\
# Distributions, links and functions

<!-- Made by `python -m modelspec.distributions.reference > docs/reference/distributions.md`. -->

Textbook names ignore case, hyphens and underscores, so `log-Normal` is `LogNormal`. Arguments can be named, in any
order. Only R's names have defaults. Other parameterisations are chosen by naming the arguments that differ:

```model
y ~ Normal(mu, var = v)
mu ~ dnorm(sd = 10, mean = 0)
v ~ Gamma(mean = 1.8, mode = 1)
```

A call that means different things to different readers is an error that offers both spellings. That covers the names
marked below, and an unnamed scale written as a square: for `Normal(mu, s^2)`, write `var = s^2` or `sd = s^2`.

`dnorm` takes a standard deviation, as in R. In BUGS and JAGS it takes a precision: write
`Normal(mu, precision = tau)`. Names that only BUGS has ({listing([f"`{name}`" for name in BUGS_NAMES], 3)}) are errors
that say what to write.

In `custom(...)`, any name can end in `_lpdf`, `_lpmf`, `_lcdf` or `_lccdf`, as in `gamma_lpdf(y | a, b)`. There the
arguments mean what they do in Stan."""


def page() -> str:
    sections = [_INTRODUCTION]
    for title, families in GROUPS.items():
        sections += [f"## {title}", *(part for family in families for part in _family(family))]
    links = [(f"`{name}`", link.domain.words, "yes" if link.log_slope else "no") for name, link in LINKS.items()]
    functions = [
        (f"`{one.names[0]}({', '.join(one.arguments)})`", _code(one.names[1:]), one.meaning) for one in FUNCTIONS
    ]
    sections += [
        "## Links",
        "`link(m) = expr` defines `m` by the inverse of the link. Some can also transform an outcome: `log(y) ~`.",
        _table(("link", "`m` is", "transforms an outcome"), links),
        "## Functions",
        _table(("function", "other names", "meaning"), functions),
    ]
    return "\n\n".join(sections) + "\n"


def _family(family: Family) -> Iterator[str]:
    meaning = _meaning(family.name)
    yield f"### {family.name}"
    if family.readings:
        call = with_names(family.name, Form(family.arguments), ())
        yield f"`{call}`. {family.meaning} The arguments must be named, since other tools disagree on them."
    else:
        yield f"{_code(signature(family.name, form) for form in meaning.by_position)}. {family.meaning}"
    arguments = {one.name: one for form in reversed(meaning.by_name) for one in form.arguments}
    in_order = dict.fromkeys(one.name for form in meaning.by_name for one in form.arguments)
    if in_order:
        rows = [(f"`{name}`", _code(arguments[name].aliases), _allowed(arguments[name])) for name in in_order]
        yield _table(("argument", "other names", "must be"), rows)
    facts = {
        "Values": _values(family),
        "Also called": _code(family.aliases.split()),
        "By name": _code(_by_name(form) for form in meaning.by_name if form not in meaning.by_position),
        "From R and Stan": "; ".join(_spelling(one) for one in family.spellings if not one.readings),
        "Ambiguous without named arguments": _code(
            name for one in family.spellings if one.readings for name in one.names.split()
        ),
    }
    yield "\n".join(f"- {label}: {text}." for label, text in facts.items() if text)


def _meaning(name: str) -> Meaning:
    meaning = meaning_of(name)
    assert meaning is not None
    return meaning


def _allowed(argument: Argument) -> str:
    words = argument.range.words + (f", on the {argument.link} scale" if argument.link else "")
    if argument.size:
        return f"{argument.size} numbers, {words}"
    return _of_rank(words, argument.range, argument.rank)


def _of_rank(words: str, allowed: Range, rank: int) -> str:
    return f"a vector, each {words}" if rank == 1 and not allowed.structure else words


def _values(family: Family) -> str:
    if family.categories is not None:
        return "whole numbers from 1 or from 0, or the labels of a categorical column"
    ends = (("at least", family.lower), ("at most", family.upper))
    limits = [f", {words} `{family.arguments[place].name}`" for words, place in ends if place is not None]
    return _of_rank(family.support.words, family.support, family.rank) + "".join(limits)


def _by_name(form: Form) -> str:
    return f"({', '.join(argument.name for argument in form.arguments)})"


def _spelling(spelling: Spelling) -> str:
    first, *others = spelling.names.split()
    calls = [
        ", ".join(one.name + ("" if one.default is None else f" = {one.default:g}") for one in form.arguments)
        for form in _meaning(first).by_position
    ]
    return " or ".join(f"`{first}({call})`" for call in calls) + (f" (also {_code(others)})" if others else "")


def _code(texts: Iterable[str]) -> str:
    return ", ".join(f"`{text}`" for text in texts)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


if __name__ == "__main__":
    print(page(), end="")
