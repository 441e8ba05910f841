"""Files of format 1, which release 0.1.0 wrote. All that this release knows of that one's ways is here.

Their specs are in the first edition of the language. The text is kept, and its tree is reworded to say in today's
language what it meant then, so that the meaning holds in refits and after the fit is saved again.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial

from modelspec import distributions
from modelspec.distributions.telling_names import other_reading
from modelspec.frontend.expressions.calls import POOLED, SUMMARIES
from modelspec.frontend.expressions.density_functions import DENSITY_SUFFIXES, distribution_in
from modelspec.functions.records import FUNCTION_NAMES
from modelspec.results.storage.container import FileContents
from modelspec.syntax import tree
from modelspec.tables import Table

EDITION = 1


def migrated(contents: FileContents) -> FileContents:
    """The contents in format 2. What the fit learnt from the data was not saved, and is learnt as it was then."""
    return replace(contents, manifest={**contents.manifest, "edition": EDITION, "learnt": None}, format=2)


def reworded(spec: tree.Spec, table: Table) -> tree.Spec:
    """The spec that means today what `spec` meant in the first edition."""
    lines, has_groups = [], any(_is_indexed(line, table) for line in spec.statements)
    for line in spec.statements:
        indexed = _is_indexed(line, table) or (
            has_groups and isinstance(line, tree.Assign)
        )  # a group's line may use it
        lines.append(_rebuilt(line, partial(_as_meant, table, indexed)))
    return replace(spec, statements=tuple(lines), edition=EDITION)


def _is_indexed(line: tree.Statement, table: Table) -> bool:
    subscripts = () if isinstance(line, tree.Expect) else line.target.subscripts
    return any(subscript != tree.Name("i") or "i" in table.names for subscript in subscripts)


def _rebuilt[N: tree.Node](node: N, change: Callable) -> N:
    """`node` with `change` made to all below it, and then to itself."""
    parts: dict = {}
    for field in fields(node):
        value = getattr(node, field.name)
        if isinstance(value, tree.Node):
            parts[field.name] = _rebuilt(value, change)
        elif isinstance(value, tuple) and value and isinstance(value[0], tree.Node):
            parts[field.name] = tuple(_rebuilt(part, change) for part in value)
    return change(replace(node, **parts))


def _as_meant(table: Table, indexed: bool, node: tree.Node) -> tree.Node:
    if isinstance(node, tree.Bar) and indexed and node.id in table.names:
        node = tree.Call(tree.Name("mean", span=node.span), (tree.Name(node.id, span=node.span),), span=node.span)
    if not isinstance(node, tree.Call):
        return node
    if _was_pooled(node, table, indexed):
        pooled = tree.Keyword(POOLED, tree.Name("TRUE", span=node.span), span=node.span)
        return replace(node, keywords=(*node.keywords, pooled))
    return _by_position(node)


def _was_pooled(call: tree.Call, table: Table, indexed: bool) -> bool:
    """Every summary was of all the fitted values. This is where one would not be today."""
    function = FUNCTION_NAMES.get(call.function.id)
    if function is None or function.names[0] not in SUMMARIES:
        return False
    match function.names[0], call.arguments:
        case "standardize", (tree.Name(column),) if column in table.names:
            return indexed or table.column(column).values.ndim > 1
        case "standardize" | "sum" | "prod" | "length", _:
            return True
    return indexed


def _by_position(call: tree.Call) -> tree.Call:
    """Unnamed arguments went by their places, whatever they were called. Those that are in doubt today get names."""
    is_density = call.function.id.endswith(DENSITY_SUFFIXES)
    distribution = distribution_in(call) if is_density else call
    if not distributions.is_distribution(distribution.function.id):
        return call
    binding = distributions.bind(distribution, stan=is_density)
    if not isinstance(binding, distributions.Binding) or other_reading(distribution, binding) is None:
        return call
    pairs = zip(binding.form.arguments, binding.values, strict=True)
    keywords = tuple(tree.Keyword(argument.name, value, span=value.span) for argument, value in pairs)
    return replace(call, arguments=call.arguments[: int(is_density)], keywords=keywords)
