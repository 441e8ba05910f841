"""The forms of a subscript that is a time: `t - 1`, `t - 3 : t - 1`, `first + 1` and `1860`."""

from dataclasses import dataclass

from modelspec.syntax import tree

FIRST = "first"  # the subscript of the first time, or of a vector's first element in a line that fixes it


@dataclass(frozen=True)
class Offset:
    """`name - back`. A step forwards is negative."""

    name: str
    back: float


def offset_of(node: tree.Expr | None) -> Offset | None:
    """A name, alone or with numbers added and taken away."""
    match node:
        case tree.Name(name):
            return Offset(name, 0)
        case tree.Operation((tree.Name(name), *rest), signs) if set(signs) <= {"+", "-"}:
            numbers = [operand.value for operand in rest if isinstance(operand, tree.Number)]
            if len(numbers) == len(rest):
                return Offset(name, sum(k if sign == "-" else -k for sign, k in zip(signs, numbers, strict=True)))
    return None


def offsets_in(subscript: tree.Expr) -> tuple[Offset, ...]:
    """The offset that a subscript is, or the two ends of its window. Empty for any other subscript."""
    ends = (subscript.first, subscript.last) if isinstance(subscript, tree.Slice) else (subscript,)
    offsets = tuple(filter(None, map(offset_of, ends)))
    return offsets if len(offsets) == len(ends) and len({offset.name for offset in offsets}) == 1 else ()


def is_fixed_time(subscript: tree.Expr | None) -> bool:
    """Whether it is a literal time, or counts from `first`, or is a range of such."""
    match subscript:
        case tree.Slice(first, last):
            return is_fixed_time(first) and is_fixed_time(last)
        case tree.Number() | tree.Text() | tree.Unary("-", tree.Number()):
            return True
    offset = offset_of(subscript)
    return offset is not None and offset.name == FIRST
