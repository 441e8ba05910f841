"""What one part of a term stands for: columns of numbers, or a column of labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from modelspec.formulas.draft import SpecDraft
from modelspec.formulas.recognition import TERM_CALLS
from modelspec.formulas.rows import names_in
from modelspec.formulas.wording import comment, factor_text, label_text, stem_of, weighted_sum
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.functions.operations import Array
from modelspec.functions.records import FUNCTION_NAMES
from modelspec.ir.labels import label_of
from modelspec.messages import listing
from modelspec.syntax import to_text, tree
from modelspec.tables import Column, Label
from modelspec.tables.dates import dates_as_labels
from modelspec.tables.text import was_text

FACTOR_CALLS = ("C", "T", "factor", "as.factor", "relevel")
MOST_STEPS = 100  # of `mo`; with more, the column is a measurement

_INSTEAD = {
    **dict.fromkeys(("bs", "ns", "te", "ti", "t2"), "For a smooth curve, write `s(x)`, or `gp(x, z)` for a surface."),
    **dict.fromkeys(("s", "gp", "offset"), "It must be a term of its own, outside any interaction or group."),
    "hsgp": "Write `gp(x)`.",
    "S": "Leave it out: labels get treatment coding. For effects that sum to zero, edit the spec.",
}


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column of numbers. `text` can be part of a product, and `reads` are the columns that it comes from.

    A monotonic one has `steps`; its `text` then has a gap, `\\0`, for the name of their simplex.
    """

    stem: str
    text: str
    values: Array
    reads: frozenset[str]
    steps: int = 0


@dataclass(frozen=True, eq=False)
class Labels:
    """A column of labels. `text` is its name in the spec, and `codes` are positions in `levels`."""

    stem: str
    text: str
    codes: NDArray[np.intp]
    levels: tuple[Label, ...]
    reference: int = 0
    holds_dates: bool = False

    @property
    def reference_text(self) -> str:
        """Dates are labels only where the spec never reads them as numbers, so theirs goes by position."""
        if self.holds_dates and not self.reference:
            return "first"
        return label_text(self.levels[self.reference])


def call_name(node: tree.Expr) -> str | None:
    return node.function.id if isinstance(node, tree.Call) else None


def arguments_of(call: tree.Call, *names: str, required: int = 1) -> dict[str, tree.Expr]:
    """A call's arguments by name. As in R, those without names fill the places that are left."""
    named = {keyword.name: keyword.value for keyword in call.keywords}
    free = [name for name in names if name not in named]
    found = named | dict(zip(free, call.arguments, strict=False))
    usage = f"Write `{call.function.id}({', '.join(names)})`."
    if unknown := [name for name in named if name not in names]:
        message = f"{quoted(call)} has the argument `{unknown[0]}`, which is not supported."
        raise Mistake("unsupported-term", message, call.span, usage)
    if len(found) < len(call.arguments) + len(call.keywords) or not found.keys() >= set(names[:required]):
        raise Mistake("unsupported-term", f"{quoted(call)} doesn't have the arguments that it needs.", call.span, usage)
    return found


def is_true(node: tree.Expr | None) -> bool:
    """Whether an option, which is off if it is left out, is on."""
    match node:
        case None | tree.Name("FALSE" | "False" | "F"):
            return False
        case tree.Name("TRUE" | "True" | "T"):
            return True
    raise Mistake("bad-option", f"{quoted(node)} must be TRUE or FALSE.", node.span, "Write one of those.")


def without_identity(node: tree.Expr) -> tree.Expr:
    match node:
        case tree.Call(tree.Name("I"), (inner,), ()):
            return inner
    return node


def read_variable(draft: SpecDraft, node: tree.Expr) -> Sequence[Labels | Numbers]:
    """One column of labels, or one or more of numbers."""
    name = call_name(node)
    if name in FACTOR_CALLS:
        return [_varying(read_labels(draft, node), node)]
    if isinstance(node, tree.Call) and name in _NUMBER_CALLS:
        return _NUMBER_CALLS[name](draft, node)
    if name is not None and name not in FUNCTION_NAMES:
        raise _unsupported(node, name)
    inner = without_identity(node)
    column = draft.rows.column(inner)
    if holds_labels(draft, node, column):
        return [_varying(read_labels(draft, inner), node)]
    return _numbers(draft, inner, column, stem_of(to_text(inner)))


def holds_labels(draft: SpecDraft, node: tree.Expr, column: Column) -> bool:
    """As in R, a column of strings holds labels even if they are numerals, unless it is inside a call."""
    if not (isinstance(node, tree.Name) and was_text(column)):
        return column.levels is not None
    distinct = len(np.unique(column.values))
    if distinct > len(column.values) / 2:  # labels that hardly repeat are more likely measurements
        message = f"{quoted(node)} is text, with {distinct:,} different numbers in {len(column.values):,} rows."
        fix = f"Write `I({to_text(node)})` for numbers, or `C({to_text(node)})` for labels."
        raise Mistake("bad-formula", message, node.span, fix)
    remark = "# " + comment(
        f"{to_text(node)} was given as text, so it is labels. For a slope, write I({to_text(node)})."
    )
    if remark not in draft.data_lines:
        draft.data_lines.append(remark)
    return True


def read_labels(draft: SpecDraft, node: tree.Expr) -> Labels:
    """`node`'s values as labels, whatever they are. Only those that occur count."""
    reference = None
    if isinstance(node, tree.Call) and call_name(node) in FACTOR_CALLS:
        arguments = arguments_of(node, "x", "ref")
        node, reference = arguments["x"], arguments.get("ref")
        if call_name(node) in FACTOR_CALLS and reference is not None:  # `relevel(factor(x), "b")`
            inner = read_labels(draft, node)
            return replace(inner, reference=_position(inner, reference))
    if (name := call_name(node)) is not None and name not in FUNCTION_NAMES:
        raise _unsupported(node, name)
    node = without_identity(node)
    column = draft.rows.column(node)
    holds_dates = column.holds_dates
    if holds_dates:
        column = dates_as_labels(column)
    if column.values.ndim != 1:
        raise Mistake("unsupported-term", f"{quoted(node)} is a matrix, not labels.", node.span, "Use one column.")
    distinct, codes = np.unique(column.values, return_inverse=True)
    levels = tuple(label_of(column.levels, value) for value in distinct)
    labels = Labels(stem_of(to_text(node)), draft.as_column(node), codes, levels, 0, holds_dates)
    return labels if reference is None else replace(labels, reference=_position(labels, reference))


def _varying(labels: Labels, node: tree.Expr) -> Labels:
    if len(labels.levels) < 2:
        message = f"{quoted(node)} is aliased: it has one label, {label_text(labels.levels[0])}, in every row."
        raise Mistake("aliased-term", message, node.span, "Leave it out.")
    return labels


def _position(labels: Labels, reference: tree.Expr) -> int:
    if isinstance(reference, tree.Call) and call_name(reference) == "Treatment":
        reference = arguments_of(reference, "reference", required=0).get("reference", reference)
        if isinstance(reference, tree.Call):
            return 0
    if reference == tree.Name("Treatment"):
        return 0
    written = [label_text(level) for level in labels.levels]
    for text in (to_text(reference), to_text(reference).strip('"')):  # R quotes a number that is a label
        if text in written:
            return written.index(text)
    message = f"{quoted(reference)} is not a label of `{labels.stem}`, and only treatment coding is supported."
    raise Mistake("unsupported-term", message, reference.span, f"The reference can be {listing(written, 12, 'or')}.")


def _unsupported(node: tree.Expr, name: str) -> Mistake:
    fix = "Compute the column beforehand, or write the model as a spec."
    if name in TERM_CALLS:
        fix = _INSTEAD.get(name, "Start from the spec of the other terms, which `ms.formula` gives, and add it there.")
    return Mistake("unsupported-term", f"The term {quoted(node)} is not supported.", node.span, fix)


def _numbers(draft: SpecDraft, node: tree.Expr, column: Column, stem: str) -> list[Numbers]:
    reads = frozenset(name.id for name in names_in(node))
    if column.values.ndim == 1:
        return [Numbers(stem, factor_text(node), column.values, reads)]
    matrix, found = draft.as_column(node, stem), []
    for position, values in enumerate(column.values.T, 1):
        own = f"{stem}_{stem_of(column.headers[position - 1]) if column.headers else position}"
        is_data = isinstance(node, tree.Name)  # whose columns are separate predictors
        found.append(Numbers(own, f"{matrix}[, {position}]", values, frozenset([own]) if is_data else reads))
    return found


def _polynomial(draft: SpecDraft, call: tree.Call) -> list[Numbers]:
    options = tuple(keyword for keyword in call.keywords if keyword.name == "raw")
    others = tuple(keyword for keyword in call.keywords if keyword.name != "raw")
    arguments = arguments_of(replace(call, keywords=others), "x", "degree")
    x, degree = arguments["x"], arguments.get("degree", tree.Number(1))
    basis = replace(call, arguments=(x, degree), keywords=())
    column, stem = draft.rows.column(basis), f"poly_{stem_of(to_text(x))}"
    if not any(is_true(option.value) for option in options):
        return _numbers(draft, basis, column, stem)
    found = []
    for power in range(1, column.values.shape[1] + 1):
        node = x if power == 1 else tree.Operation((x, tree.Number(power)), ("^",), span=call.span)
        found += _numbers(draft, node, draft.rows.column(node), f"{stem}_{power}")
    return found


def _centred(draft: SpecDraft, call: tree.Call) -> list[Numbers]:
    x = arguments_of(call, "x")["x"]
    node = tree.Operation((x, tree.Call(tree.Name("mean"), (x,), span=call.span)), ("-",), span=call.span)
    return _numbers(draft, node, draft.rows.column(node), stem_of(to_text(call)))


def _monotonic(draft: SpecDraft, call: tree.Call) -> list[Numbers]:
    """The number of steps, times the share of the whole effect that the steps up to each row's level make."""
    x = arguments_of(call, "x")["x"]
    column = draft.rows.column(x)
    if column.levels is None:
        lowest = column.values.min()
        values, end = column.values - lowest, to_text(x)
        steps = int(min(values.max(), MOST_STEPS + 1))
        if lowest != 1:
            end = f"({factor_text(x)} {'+' if lowest < 1 else '-'} {weighted_sum(abs(1 - lowest), ())})"
    else:
        values, end, steps = column.values, to_text(x), len(column.levels) - 1
    is_ordered = column.ordered if column.levels else values.ndim == 1 and not np.any(column.values % 1)
    if not (is_ordered and 2 <= steps <= MOST_STEPS):
        message = f"{quoted(call)} needs an ordered categorical or whole numbers, with 3 to {MOST_STEPS + 1} levels."
        raise Mistake("unsupported-term", message, call.span, "Give the labels an order, or leave `mo` out.")
    stem = f"mo_{stem_of(to_text(x))}"
    return [Numbers(stem, f"{steps} * sum(c(0, \0)[1:{end}])", values, frozenset([stem]), steps)]


_NUMBER_CALLS = {"poly": _polynomial, "center": _centred, "mo": _monotonic}
