"""Each file in `mistakes/` holds a spec, any data as JSON, and the whole message that it must get."""

import json
import re
from pathlib import Path

import pytest

import modelspec as ms
from modelspec.syntax import parse_expression

FOLDER = Path(__file__).parent / "mistakes"
CASES = sorted(path.relative_to(FOLDER).as_posix() for path in FOLDER.glob("*/*.txt"))


def read(case):
    given, message = (FOLDER / case).read_text(encoding="utf-8").split("\n--- message\n")
    spec, _, data = given.partition("\n--- data\n")
    return spec, json.loads(data) if data else None, message.rstrip("\n")


def error_of(spec, data=None):
    with pytest.raises(ms.ModelspecError) as caught:
        ms.fit(spec, data)
    return caught.value


@pytest.mark.parametrize("case", CASES)
def test_the_message(case):
    spec, data, message = read(case)
    error = error_of(spec, data)
    assert str(error) == message
    assert all(re.fullmatch(r"[A-Z`].*[.?]", text) for one in error.problems for text in (one.message, one.fix))


def test_the_folder_is_found():
    assert len(CASES) >= 80


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_line_ends_change_no_message(line_end):
    spec, _, message = read("slips/several-at-once.txt")
    assert str(error_of(spec.replace("\n", line_end))) == message


@pytest.mark.parametrize("text", ["", " \n", "alist()", "$$ $$"])
def test_an_empty_spec(text):
    assert [problem.code for problem in error_of(text).problems] == ["empty"]


@pytest.mark.parametrize(("text", "fix"), [("", "a + b"), ("theta = 0.5", "=="), ("a > 0,5", "0.5"), ("b<-1", "< -1")])
def test_a_mistaken_expression(text, fix):
    with pytest.raises(ms.SpecError) as caught:
        parse_expression(text)
    assert fix in caught.value.problems[0].fix
