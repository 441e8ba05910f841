"""What the text alone says of named elements: their order, and which lines use their names."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from modelspec.frontend.element_names import ElementNames, names_of_columns, written_names
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.shapes import Typed
from modelspec.syntax import tree
from modelspec.tables import Column

type NamesByVariable = Mapping[str, tuple[ElementNames | None, ...]]


def in_order(labels: Collection[str], spec: tree.Spec, columns: Iterable[Column]) -> ElementNames:
    """The labels of lines such as `b["age"] ~`, in the order that they have elsewhere, or else sorted."""
    orders = [*(column.headers for column in columns), *_orders_in(spec)]
    same = [order for order in orders if order and sorted(order) == sorted(labels)]
    return ElementNames(min(same) if same else tuple(sorted(labels)), written=True)


def _orders_in(spec: tree.Spec) -> Iterator[tuple[str, ...]]:
    for node in (node for line in spec.statements for node in tree.walk(line)):
        names = None
        if isinstance(node, tree.Target):
            names = names_of_columns(node.names)
        elif isinstance(node, tree.Call) and node.function.id in ("cbind", "append_col"):
            names = names_of_columns(node.arguments)
        elif isinstance(node, tree.Call):
            try:
                names = written_names(node)
            except Mistake:
                continue  # its own line reports it
        if names:
            yield names.labels


def names_in_use(spec: tree.Spec, symbols: Mapping[str, Typed]) -> NamesByVariable:
    """The element names of those variables that some line subscripts by one of them."""
    found = {name: tuple(dim.names for dim in typed.dims) for name, typed in symbols.items()}
    found = {name: by_dim for name, by_dim in found.items() if any(by_dim)}
    used = {}
    for node in (node for line in spec.statements for node in tree.walk(line)) if found else ():
        match node:
            case tree.Index(tree.Name(name), subscripts) | tree.Target((tree.Name(name),), subscripts) if name in found:
                for names, subscript in zip(found[name], subscripts, strict=False):
                    if names and not names.written and label_in(subscript) in names.labels:
                        used[name] = found[name]
    return used


def label_in(subscript: tree.Expr) -> str | None:
    """The label that a subscript may be, with or without quotes."""
    match subscript:
        case tree.Text(label) | tree.Name(label):
            return label
    return None
