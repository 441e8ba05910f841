"""Where each node lives in a workspace. Space is used again as soon as its node has been read for the last time."""

from collections import defaultdict
from dataclasses import dataclass

from modelspec.engine.machine.codes import BLOCK, Op
from modelspec.engine.tape.nodes import Node
from modelspec.engine.tape.schedule import Stage, gives_rows

LINE = 8  # values in a cache line


@dataclass(frozen=True)
class Layout:
    """`offsets` count values. A node in `blocked` is read only in its own loop, and holds one block of its rows."""

    offsets: dict[Node, int]
    blocked: set[Node]
    size: int


def owner(node: Node) -> Node:
    return node.args[0] if node.op is Op.VIEW else node


def lay_out(stages: list[Stage], point: Node, result: Node) -> Layout:
    homes = {node: stage for stage in stages for node in stage.nodes}
    blocked = {node for stage in stages if stage.rows for node in stage.nodes if gives_rows(node)} - {owner(result)}
    last_reader: dict[Node, Node] = {}
    for stage in stages:
        for node in stage.nodes:
            for arg in map(owner, node.args):
                elsewhere = homes.get(arg) is not stage
                if elsewhere:
                    blocked.discard(arg)
                last_reader[arg] = stage.nodes[-1] if stage.rows and elsewhere else node
    released = defaultdict(list)
    for node, reader in last_reader.items():
        if node in homes and node is not owner(result):
            released[reader].append(node)

    def room(node: Node) -> int:
        """Negative for a block, which no longer-lived node may share: the next block would overwrite it."""
        return -(BLOCK + LINE) if node in blocked else _padded(node.size)

    offsets, free, size = {point: 0}, defaultdict[int, list[int]](list), _padded(point.size)
    for node in homes:
        if node.op is not Op.VIEW:
            needed = room(node)
            if not free[needed]:
                start = size if needed == 1 else -(-size // LINE) * LINE
                free[needed].append(start)
                size = start + abs(needed)
            offsets[node] = free[needed].pop()
        for finished in released[node]:
            free[room(finished)].append(offsets[finished])
    return Layout(offsets, blocked, size)


def _padded(size: int) -> int:
    return size if size == 1 else -(-size // LINE) * LINE
