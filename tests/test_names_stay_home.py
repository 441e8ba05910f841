"""Nothing outside `inference` tests a method's name, and nothing outside `distributions` a family's: they ask it."""

import ast
import re
from pathlib import Path

import pytest

import modelspec
from modelspec.distributions import FAMILIES
from modelspec.inference.methods import METHODS

PACKAGE = Path(modelspec.__file__).parent
METHOD_NAMES = {*METHODS, *map(str.upper, METHODS), *(type(method).__name__ for method in METHODS.values())}
FAMILY_NAMES = {*FAMILIES, *(re.sub("(?<=[a-z])(?=[A-Z])", "_", name).upper() for name in FAMILIES)}
NOT_ABOUT_FAMILIES = ("engine/", "syntax/")  # they can't import one, and their "Gamma" is the function


def is_one_of(names, node):
    match node:
        case ast.Constant(value=name):
            return name in names
        case ast.Name(id=name):
            return name in names and name not in FAMILIES  # `Normal` is the class of a closed form
        case ast.Attribute(value=ast.Name(id="Kernel")):
            return False  # the kind of conjugacy, which a record gives
        case ast.Attribute(value=owner, attr="name") | ast.Subscript(slice=owner):
            return isinstance(owner, ast.Constant | ast.Name | ast.Attribute) and is_one_of(names, owner)
        case ast.Attribute(attr=name):
            return name in names and name.isupper()
        case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts):
            return any(is_one_of(names, part) for part in parts)
    return False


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


def lines_that_test(names, source):
    tested = (part for node in ast.walk(ast.parse(source)) for part in parts_tested(node))
    return [part.lineno for part in tested if is_one_of(names, part)]


@pytest.mark.parametrize(
    ("names", "homes"),
    [(METHOD_NAMES, ("inference/",)), (FAMILY_NAMES, ("distributions/", *NOT_ABOUT_FAMILIES))],
    ids=["methods", "families"],
)
def test_no_name_is_tested_outside_its_package(names, homes):
    outside = [path for path in PACKAGE.rglob("*.py") if not path.relative_to(PACKAGE).as_posix().startswith(homes)]
    assert len(outside) > 100
    assert [f"{path}:{line}" for path in outside for line in lines_that_test(names, path.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    "source",
    [
        'fit.method != "nuts"',
        'name in ("quap", "exact")',
        '{"quap": 2}[name]',
        "posterior.method is NUTS",
        "isinstance(method, Quap)",
        'plain.family == "Normal"',
        "family is real.STUDENT_T",
        "plain.family == POISSON.name",
        'family is FAMILIES["Beta"]',
        'match plain:\n case ir.Plain("Bernoulli" | "Binomial"): pass',
        'match name:\n case "exact": pass',
    ],
)
def test_each_way_of_testing_a_name_is_seen(source):
    assert lines_that_test(METHOD_NAMES | FAMILY_NAMES, source)
