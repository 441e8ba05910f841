"""The sizes that literal subscripts give to undeclared parameters."""

from itertools import zip_longest

from modelspec.syntax import tree


def literal_sizes(spec: tree.Spec) -> dict[str, tuple[int, ...]]:
    """For each subscripted name, the largest literal subscript in each place, or 0 where there is none."""
    sizes: dict[str, tuple[int, ...]] = {}
    for line in spec.statements:
        for node in tree.walk(line):
            match node:
                case tree.Index(tree.Name() as name, subscripts) | tree.Target((name,), subscripts):
                    largest = zip_longest(sizes.get(name.id, ()), map(_largest, subscripts), fillvalue=0)
                    sizes[name.id] = tuple(map(max, largest))
    return sizes


def _largest(subscript: tree.Expr) -> int:
    match subscript:
        case tree.Number(value) | tree.Slice(_, tree.Number(value)):
            return max(1, int(min(value, 1e15)))
    return 0
