"""The order in which nodes are worked out. Long vectors of one length share a loop over blocks of rows."""

from collections import defaultdict
from dataclasses import dataclass

from modelspec.engine.machine.codes import BLOCK, Op
from modelspec.engine.tape.nodes import Node, ancestors

_FEWEST_TO_LOOP = 2 * BLOCK + 1


@dataclass(frozen=True, eq=False)
class Stage:
    """Nodes that are worked out together: in a loop over `rows`, or once if that is 0."""

    rows: int
    nodes: list[Node]


def gives_rows(node: Node) -> bool:
    return node.op <= Op.LINEAR


def length(node: Node) -> int:
    """The number of rows that the node's instruction passes over."""
    return node.args[0].size if Op.SUM <= node.op <= Op.PROJECT else node.size


def reads_rows(node: Node, position: int) -> bool:
    """Whether row i of the node's instruction reads just row i of this argument."""
    if node.op > Op.PROJECT or (position == 0 and node.op in (Op.GATHER, Op.LINEAR)):
        return False
    return node.args[position].size > 1


def schedule(result: Node) -> list[Stage]:
    """A node joins the loop of the rows it reads, and otherwise comes after every loop that it depends on."""
    keys: dict[Node, tuple[int, int]] = {}  # a round, and the rows of its loop
    stages: dict[tuple[int, int], list[Node]] = defaultdict(list)
    for node in ancestors([result]):
        if not node.args:
            continue
        rows = length(node) if node.op <= Op.PROJECT and length(node) >= _FEWEST_TO_LOOP else 0
        round_ = 0
        for position, arg in enumerate(node.args):
            arg_round, arg_rows = keys.get(arg, (0, 0))
            waits = arg_rows and not (gives_rows(arg) and reads_rows(node, position))
            round_ = max(round_, arg_round + bool(waits))
        keys[node] = (round_, rows)
        stages[round_, rows].append(node)
    return [Stage(rows, nodes) for (_, rows), nodes in sorted(stages.items())]
