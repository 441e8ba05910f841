"""Names for the elements of a vector that otherwise go by position, as `b[age]` in `cbind(age, dose) @ b`."""

from collections.abc import Iterable
from dataclasses import dataclass

from modelspec.frontend.mistakes import Mistake
from modelspec.messages import Span, listing
from modelspec.syntax import tree


@dataclass(frozen=True)
class ElementNames:
    """Those that are `written` as labels bind. Others were picked up from a use, and give way if uses disagree."""

    labels: tuple[str, ...]
    written: bool = False


def named(labels: Iterable[str | None]) -> ElementNames | None:
    """The `labels` as names that a use gives, if each element has one of its own."""
    found = tuple(labels)
    distinct = tuple(dict.fromkeys(label for label in found if label))
    return ElementNames(distinct) if len(distinct) == len(found) else None


def names_of_columns(nodes: Iterable[tree.Expr | None]) -> ElementNames | None:
    """The names of the arguments of `cbind`, where a `1` is the intercept."""
    return named(map(_column_name, nodes))


def _column_name(node: tree.Expr | None) -> str | None:
    match node:
        case tree.Name(name) | tree.Index(tree.Name(name), (tree.Name("i"),)):
            return name
        case tree.Number(1):
            return "Intercept"
    return None


def written_names(node: tree.Expr) -> ElementNames | None:
    """The labels of a size that is written as `c("a", "b")`."""
    if not (isinstance(node, tree.Call) and node.function.id == "c" and node.arguments):
        return None
    labels = [part.value for part in node.arguments if isinstance(part, tree.Text)]
    if len(labels) < len(node.arguments):
        return None
    if len(set(labels)) < len(labels):
        raise Mistake("bad-declaration", "These labels are not all different.", node.span, "Name each element once.")
    return ElementNames(tuple(labels), written=True)


def agreed(first: ElementNames | None, second: ElementNames | None, span: Span | None) -> ElementNames | None:
    """The names of a dimension that has both. With no labels, it has had two that disagree."""
    if first is None or second is None:
        return first or second
    binding, other = (first, second) if first.written else (second, first)
    if binding.labels == other.labels or (binding.written and not other.labels):
        return binding
    if not binding.written:
        return ElementNames(())
    message = f"Elements labelled {listing(binding.labels)} meet others labelled {listing(other.labels)}."
    raise Mistake("shape-mismatch", message, span, "Give both the same labels, in the same order.")
