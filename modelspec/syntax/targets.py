"""The left side of a statement, from the expressions that it is first read as."""

from collections.abc import Sequence

from modelspec.messages import SpecError, listing
from modelspec.syntax.hints.misspellings import misspelling_of
from modelspec.syntax.tokens import Located, cover, mistake
from modelspec.syntax.tree import Applied, Bar, Call, Declaration, Expr, Index, Name, Number, Target

TAGS = ("transpars", "save", "gq", "transdata")
SHAPES = ("real", "int", "vector", "row_vector", "matrix", "ordered", "simplex", "corr_matrix", "cholesky_factor_corr")


def as_target(items: Sequence[Expr]) -> Target:
    span, wrapper = cover(items[0], items[-1]), None
    match items:
        case [Applied(name, subscripts, inputs)]:
            return Target((name,), subscripts, inputs=inputs, span=span)
        case [Applied(_, (), inputs), *_] if all(isinstance(item, Applied) and item.inputs == inputs for item in items):
            return Target(tuple(item.name for item in items if isinstance(item, Applied)), inputs=inputs, span=span)
        case [Call(Name(name), (Number(),), ())]:
            message = f"This looks like the start of a state, but `{name}` has no differential equation."
            raise mistake("bad-left-side", message, items[0], f"Add `d{name}/dt = ...`, or write just `{name}`.")
        case [Call(function, (inner,), ())] if function.id != "c":
            wrapper, items = function, [inner]
    members = [member for item in items for member in _members(item, ())]
    for name, subscripts in members:
        if subscripts != members[0][1]:
            fix = "Give each its own line, or index them all alike, as in `c(a, b)[group] ~ ...`."
            raise mistake("bad-left-side", "Names that share a line must share their index too.", name, fix)
    return Target(tuple(name for name, _ in members), members[0][1], wrapper, span=span)


def _members(item: Expr, subscripts: tuple[Expr, ...]) -> list[tuple[Name, tuple[Expr, ...]]]:
    match item:
        case Name():
            return [(item, subscripts)]
        case Bar(name):
            return [(Name(f"{name}_bar", span=item.span), subscripts)]
        case Index(base, inner) if not subscripts:
            return _members(base, inner)
        case Call(Name("c"), parts, ()) if parts:
            return [member for part in parts for member in _members(part, subscripts)]
    raise bad_left_side(item)


def bad_left_side(place: Located) -> SpecError:
    message = "The left side must be a name, such as `y`, `a[group]` or `log(y)`."
    return mistake(
        "bad-left-side", message, place, "Move the arithmetic to the right side, or into a column of the data."
    )


def as_declaration(shape: Expr) -> Declaration:
    kind, sizes = (shape.base, shape.subscripts) if isinstance(shape, Index) else (shape, ())
    advice = "Declare a shape as in `vector[3]: v ~ ...`, or start a heading with `#`."
    return Declaration(_one_of(SHAPES, kind, "shape", advice), sizes, span=shape.span)


def as_tag(tag: Expr) -> str:
    return _one_of(TAGS, tag, "tag", "To use only some rows, put the condition after a bar: `y | x > 0 ~ ...`.")


def _one_of(known: Sequence[str], word: Expr, what: str, advice: str) -> str:
    name = word.id if isinstance(word, Name) else ""
    if name in known:
        return name
    message = f"This is not a {what}. The {what}s are {listing(known, most=len(known))}."
    close = misspelling_of(name, known, known)
    raise mistake(f"unknown-{what}", message, word, f"Write `{close}`." if close else advice)
