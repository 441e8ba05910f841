"""The IR's record of how each line was written."""

from modelspec import ir
from modelspec.frontend.expressions.indexing import EVERYTHING
from modelspec.frontend.names.equations import start_parameter
from modelspec.frontend.names.roles import Roles
from modelspec.syntax import tree


def written_line(line: tree.Statement, roles: Roles) -> ir.WrittenLine:
    calls, picks = [], []
    for node in tree.walk(line):
        match node:
            case tree.Call(tree.Name(name)):
                calls.append(ir.Mention(name, node.span))
            case tree.Index(tree.Name(name), (first, *_)) if first != EVERYTHING and not roles.is_row_subscript(first):
                picks.append(ir.Mention(name, node.span))
    if isinstance(line, tree.Expect):
        return ir.WrittenLine(line.span, (), None, None, _names_in(line.condition), tuple(calls), tuple(picks))
    distribution = None
    if isinstance(line, tree.Tilde) and isinstance(line.value, tree.Call):
        distribution = line.value.function.id
    targets = tuple(name.id for name in line.target.names)
    if isinstance(line, tree.Tilde) and line.target.inputs and targets[0] in roles.equations:
        targets = tuple(map(start_parameter, targets))
    link = line.target.wrapper.id if line.target.wrapper else None
    return ir.WrittenLine(line.span, targets, link, distribution, _names_in(line.value), tuple(calls), tuple(picks))


def _names_in(expression: tree.Expr) -> frozenset[str]:
    return frozenset(node.id for node in tree.walk(expression) if isinstance(node, tree.Name))
