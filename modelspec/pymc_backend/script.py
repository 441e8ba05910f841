"""A PyMC script, written from what the lowering does when it is run on stand-ins."""

import ast
import inspect
import textwrap
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.pymc_backend.driver import build
from modelspec.pymc_backend.literals import UNPACK, Identifiers, array_source, comment, labels_source, literal
from modelspec.pymc_backend.recording import Recorder, StandIn

WIDTH = 100
LARGEST_EXPRESSION = 60  # stand-ins on one line

_HEADER = '"""A PyMC model.\n\nRun this file to sample, or import `model` from it.\n"""'
_MAIN = 'if __name__ == "__main__":\n    idata = pm.sample(model=model)\n    print(pm.stats.summary(idata))'


def to_source(model: ir.Model, data_file: str | Path | None = None) -> str:
    """The script holds its data. With `data_file`, they are saved there (as `.npz`) and the script reads them."""
    recorder = Recorder()
    coords = build(model, recorder).coords
    arrays, statements = _written(recorder)
    listed = "".join(f"    {literal(dim)}: {labels_source(labels)},\n" for dim, labels in coords.items())
    sections = [
        "\n".join(_data_lines(arrays, data_file)),
        f"coords = {{\n{listed}}}" if coords else "",
        f"with pm.Model({'coords=coords' if coords else ''}) as model:\n" + "\n".join(statements or ["    pass"]),
        _MAIN,
    ]
    helpers = list(map(_plain_source, recorder.helpers.values()))
    packed = any('unpack("' in section for section in sections[:2])
    body = "".join(f"\n{one}\n\n\n" for one in [*helpers, *[UNPACK] * packed]) + "\n\n".join(filter(None, sections))
    imports = ["import base64", "import io", "import zlib", ""] * packed + ["import numpy as np"] * ("np." in body)
    imports += ["import pymc as pm", *["import pytensor"] * ("pytensor." in body)]
    imports += ["import pytensor.tensor as pt"] * ("pt." in body)
    return "\n\n".join([_HEADER, f"# From this spec:\n{comment(model.spec.source)}", "\n".join(imports), body]) + "\n"


def _data_lines(arrays: dict[str, NDArray], data_file: str | Path | None) -> list[str]:
    if data_file is None:
        return [f"{name} = {array_source(values)}" for name, values in arrays.items()]
    with Path(data_file).open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **{f"{name}_": values for name, values in arrays.items()})
    return [f"data = np.load({literal(str(data_file))})", *(f"{name} = data[{literal(name + '_')}]" for name in arrays)]


def _written(recorder: Recorder) -> tuple[dict[str, NDArray], list[str]]:
    """The arrays that the model reads, by their Python names, and the lines of the model."""
    uses, kept, arrays = _uses(recorder), set(recorder.kept), set(recorder.arrays.values())
    needed = [one for one in recorder.history if uses[one] or one in kept]
    identifiers = Identifiers()
    by_rank = sorted(needed, key=lambda one: (one not in kept, one not in arrays))  # who gets the plainest name
    names = {one: identifiers.fresh(one.name) for one in by_rank if one.name}
    syntax: dict[StandIn, ast.expr] = {}
    sizes: Counter[StandIn] = Counter()
    lines = []
    for one in needed:
        written = one.write(*(syntax[operand] for operand in one.operands))
        size = 1 + sum(sizes[operand] for operand in one.operands)
        is_tensor = hasattr(one.stands_for, "ndim") and one not in kept
        if one not in names and is_tensor and size > (4 if uses[one] > 1 else LARGEST_EXPRESSION):
            names[one] = identifiers.fresh("term")
        if one in recorder.functions:
            lines.append(_function(names[one], recorder.functions[one]))
        elif one not in arrays and (one in names or one in kept):
            lines.append(_statement(names.get(one), written))
        syntax[one], sizes[one] = (ast.Name(names[one]), 1) if one in names else (written, size)
    return {names[one]: one.stands_for for one in needed if one in arrays}, lines


def _function(name: str, body: Recorder) -> str:
    """The definition of a function inside the model. It reads each of its arguments."""
    arguments, (*lines, result) = _written(body)
    statements = "\n".join([*lines, f"    return {result.strip()}"])
    return f"\n    def {name}({', '.join(arguments)}):\n{textwrap.indent(statements, '    ')}\n"


def _uses(recorder: Recorder) -> Counter[StandIn]:
    """How often the model reads each stand-in."""
    uses, kept = Counter[StandIn](), set(recorder.kept)
    for one in reversed(recorder.history):
        if uses[one] or one in kept:
            uses.update(one.operands)
    return uses


def _statement(name: str | None, value: ast.expr) -> str:
    start = f"    {name} = " if name else "    "
    line = start + ast.unparse(value)
    if len(line) <= WIDTH:
        return line
    if not isinstance(value, ast.Call):
        return f"{start}(\n        {ast.unparse(value)}\n    )"
    arguments = [ast.unparse(argument) for argument in (*value.args, *value.keywords)]
    together = ", ".join(arguments)
    inside = together if len(together) + 8 <= WIDTH else ",\n        ".join(arguments) + ","
    return f"{start}{ast.unparse(value.func)}(\n        {inside}\n    )"


def _plain_source(function: Callable) -> str:
    """A helper's source, less its annotations."""
    definition = ast.parse(inspect.getsource(function))
    for node in ast.walk(definition):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    return ast.unparse(definition)
