"""The model as a graph: an arrow runs from each variable to those that use it."""

from collections import defaultdict
from dataclasses import dataclass

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Patch
from matplotlib.path import Path

from modelspec import ir
from modelspec.display.plots.canvas import DATA, FAINT, Canvas, borrowed, finished, inapplicable, label, new_plot
from modelspec.display.plots.layout import Point, lay_out
from modelspec.display.plots.request import Request
from modelspec.messages import counted
from modelspec.simulate.forward import stands_for

FILLS = {"parameter": "#fdebd0", "definition": "white", "outcome": "#cfe2f3", "data": "#e8e8e8"}
MOST_ALIKE, MOST_NODES = 5, 80
LAYER_HEIGHT, CHARACTER_WIDTH, FONT_SIZE = 0.95, 0.078, 9  # inches, inches, points


@dataclass(frozen=True)
class _Node:
    role: str
    lines: tuple[str, ...]
    parents: frozenset[str] = frozenset()


def graph(request: Request) -> Figure:
    nodes = _merged(_nodes(request.model))
    if len(nodes) > MOST_NODES:
        raise inapplicable(f"The graph has {len(nodes):,} nodes, and more than {MOST_NODES} can't be read.")
    order = {name: place for place, name in enumerate(nodes)}
    edges = [(parent, name) for name, node in nodes.items() for parent in sorted(node.parents & nodes.keys())]
    edges = [(parent, child) for parent, child in edges if order[parent] < order[child]]
    widths = {name: 0.2 + CHARACTER_WIDTH * max(map(len, node.lines)) for name, node in nodes.items()}
    places, paths = lay_out(widths, edges)
    sides = [places[name][0] + side * width / 2 for name, width in widths.items() for side in (-1, 1)]
    sides += [x for path in paths for x, _ in path]
    left, right = min(sides), max(sides)
    top, width = max(level for _, level in places.values()), max(right - left + 0.4, 5)

    if request.ax is None:
        plot = new_plot(LAYER_HEIGHT * (top + 1) + 0.7, width + 0.1)
        canvas = Canvas(plot, [plot.add_subplot()])
    else:
        canvas = borrowed(request.ax, 1)
    axes = canvas.axes[0]
    axes.set(xlim=((left + right - width) / 2, (left + right + width) / 2), ylim=(-0.5, top + 0.5))
    axes.set_axis_off()
    font_size = FONT_SIZE * min(1, axes.bbox.width / axes.figure.dpi / width) if canvas.borrowed else FONT_SIZE
    for name, node in nodes.items():
        shape = "square,pad=0.4" if node.role in ("data", "definition") else "round,pad=0.45,rounding_size=0.9"
        box = {"boxstyle": shape, "facecolor": FILLS[node.role], "edgecolor": DATA, "linewidth": 0.7}
        axes.text(*places[name], "\n".join(node.lines), ha="center", va="center", fontsize=font_size, bbox=box)
    for (parent, child), path in zip(edges, paths, strict=True):
        axes.add_patch(_arrow(path, nodes[parent], nodes[child], widths[child]))
    used = [role for role in FILLS if any(node.role == role for node in nodes.values())]
    legend: dict[str, Artist] = {role: Patch(facecolor=FILLS[role], edgecolor=DATA, linewidth=0.7) for role in used}
    return finished(canvas, "The model's graph", legend=legend)


def _arrow(path: list[Point], parent: _Node, child: _Node, child_width: float) -> FancyArrowPatch:
    """From the foot of one box to the top of the other, upright where it passes a layer."""
    (x_start, y_start), *bends, (x_end, y_end) = path
    lean = max(-0.35, min(0.35, (path[-2][0] - x_end) / 6)) * child_width
    points = [(x_start, y_start - _half_height(parent))]
    points += [(x, y + step) for x, y in bends for step in (0.25, -0.25)]
    points.append((x_end + lean, y_end + _half_height(child)))
    return FancyArrowPatch(path=Path(points), arrowstyle="-|>", mutation_scale=9, color=FAINT, linewidth=0.9)


def _half_height(node: _Node) -> float:
    return (0.055 + 0.074 * len(node.lines)) / LAYER_HEIGHT


def _nodes(model: ir.Model) -> dict[str, _Node]:
    """Parents first. A parameter that the user never named is drawn as the ones that it stands for."""
    names = {column: [outcome.name] for outcome in model.outcomes for column in outcome.columns}
    names |= {name: [column.source] for name, column in model.data.items() if column.source}
    names |= {one.name: [part.name for part in stands_for(model, one)] for one in model.parameters if one.hidden}
    names |= {one.name: [] for one in model.parameters if one.imputes}
    nodes: dict[str, _Node] = {}
    for variable in model.variables.values():
        direct = {node.name for node in ir.nodes(*variable.expressions) if isinstance(node, ir.Ref | ir.Data)}
        for name in names.get(variable.name, [variable.name]):
            if name not in nodes:
                shown = model.variables[name]
                read = direct | _written(model, shown)
                parents = frozenset(parent for one in read for parent in names.get(one, [one])) - {name}
                nodes[name] = _Node(_role(shown), _lines(model, shown), parents)
    given = sorted({parent for node in nodes.values() for parent in node.parents} - model.variables.keys())
    return {name: _Node("data", (label(name, 24),)) for name in given} | nodes


def _own_lines(model: ir.Model, variable: ir.Variable) -> list[ir.WrittenLine]:
    own = variable.columns if isinstance(variable, ir.Outcome) else (variable.name,)
    return [line for line in model.lines if set(own).intersection(line.targets)]


def _written(model: ir.Model, variable: ir.Variable) -> set[str]:
    """The names on its right sides, which include data that analysis has folded into constants."""
    known = model.inputs.columns.keys() | model.owners.keys()
    return {name for line in _own_lines(model, variable) for name in line.reads} & known


def _role(variable: ir.Variable) -> str:
    if isinstance(variable, ir.Outcome):
        return "outcome"
    return "definition" if isinstance(variable, ir.Definition) and not variable.is_parameter else "parameter"


def _lines(model: ir.Model, variable: ir.Variable) -> tuple[str, ...]:
    """The name with its sizes, and the distribution as the user named it."""
    name = ", ".join(variable.columns) if isinstance(variable, ir.Outcome) else variable.name
    sizes = [str(model.axes[dim].size) for dim in variable.dims]
    title = label(name, 24) + (f" [{' × '.join(sizes)}]" if sizes else "")
    called = dict.fromkeys(line.distribution for line in _own_lines(model, variable) if line.distribution)
    return (title, f"~ {label(', '.join(called), 24)}") if called and _role(variable) != "definition" else (title,)


def _merged(nodes: dict[str, _Node]) -> dict[str, _Node]:
    """Many nodes of one role with the same parents and children become one."""
    children, alike = defaultdict(set), defaultdict(list)
    for name, node in nodes.items():
        for parent in node.parents:
            children[parent].add(name)
    for name, node in nodes.items():
        alike[node.role, node.parents, frozenset(children[name])].append(name)
    merged = dict(nodes)
    for (role, parents, _), (first, *rest) in alike.items():
        if len(rest) >= MOST_ALIKE:
            merged[first] = _Node(
                role, (f"{label(first, 16)}, {label(rest[0], 16)}", f"and {counted(len(rest) - 1, 'other')}"), parents
            )
            for name in rest:
                del merged[name]
    return merged
