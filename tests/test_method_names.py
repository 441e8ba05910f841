"""Outside `inference`, nothing knows a method by its name: a posterior says what its draws are."""

import ast
from pathlib import Path

import pytest

import modelspec
from modelspec.inference.methods import METHODS

PACKAGE = Path(modelspec.__file__).parent
METHOD_OBJECTS = {*map(str.upper, METHODS), *(type(method).__name__ for method in METHODS.values())}


def names_a_method(node):
    if isinstance(node, ast.Constant):
        return node.value in METHODS
    if isinstance(node, ast.Name):
        return node.id in METHOD_OBJECTS
    return isinstance(node, ast.Tuple | ast.List | ast.Set) and any(map(names_a_method, node.elts))


def parts_tested(node):
    match node:
        case ast.Compare(ops=[ast.Eq() | ast.NotEq() | ast.Is() | ast.IsNot() | ast.In() | ast.NotIn()]):
            return [node.left, *node.comparators]
        case ast.Dict():
            return node.keys
        case ast.MatchValue():
            return [node.value]
        case ast.MatchClass():
            return [node.cls]
        case ast.Call(func=ast.Name(id="isinstance")):
            return node.args[1:]
    return []


def lines_that_test_a_name(source):
    return [node.lineno for node in ast.walk(ast.parse(source)) if any(map(names_a_method, parts_tested(node)))]


def test_no_method_is_known_by_name_outside_inference():
    outside = [path for path in PACKAGE.rglob("*.py") if PACKAGE / "inference" not in path.parents]
    assert len(outside) > 100
    assert [f"{path}:{line}" for path in outside for line in lines_that_test_a_name(path.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    "source",
    [
        'fit.method != "nuts"',
        'name in ("quap", "exact")',
        '{"quap": 2}[name]',
        "posterior.method is NUTS",
        "isinstance(method, Quap)",
        'match name:\n case "exact": pass',
    ],
)
def test_each_way_of_testing_a_name_is_seen(source):
    assert lines_that_test_a_name(source)
