"""Long specs, files, and what parsing costs."""

import gc
import subprocess
import sys

import pytest

from modelspec.messages import SpecError
from modelspec.syntax import parse, read_spec, to_latex, to_text
from modelspec.syntax.limits import MOST_NESTING


def test_just_inside_the_nesting_limit():
    spec = parse("a = " + "exp(" * (MOST_NESTING - 2) + "1" + ")" * (MOST_NESTING - 2))
    assert parse(to_latex(spec)) == spec


def test_a_sum_of_2000_terms():
    spec = parse("mu = " + " + ".join(f"b{k} * x{k}" for k in range(2000)))
    assert len(spec.statements[0].value.operands) == 2000
    assert parse(to_text(spec)) == parse(to_latex(spec)) == spec


def calls_to_parse(text):
    events = []
    gc.disable()  # the finalisers of other tests' garbage would be counted
    sys.setprofile(lambda *_: events.append(None))
    try:
        parse(text)
    except SpecError:
        pass
    finally:
        sys.setprofile(None)
        gc.enable()
    return len(events)


@pytest.mark.parametrize("piece", ["+ x", "\n+ x", "\nb ~ Exp(1)", r" \beta_1 x_i", "\n", " x", "; b = (", "-a"])
def test_work_grows_no_faster_than_the_text(piece):
    calls_to_parse("a = 1" + piece * 2)
    assert calls_to_parse("a = 1" + piece * 400) < 4.4 * calls_to_parse("a = 1" + piece * 100)


def test_parsing_imports_no_numpy():
    script = "import sys; from modelspec.syntax import parse; parse('a = 1'); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_as_people_save_it(tmp_path, encoding, line_end):
    path = tmp_path / "saved.model"
    path.write_bytes(f"y ~\u00a0Normal(µ, 1){line_end}µ = 2 × (sex == “F”) – 1{line_end}".encode(encoding))
    assert parse(read_spec(path)) == parse('y ~ Normal(mu, 1); mu = 2 * (sex == "F") - 1')


@pytest.mark.parametrize(
    ("content", "code"),
    [(None, "spec-file"), (bytes(range(256)), "spec-file"), (b"#" * 2_000_001, "too-long")],
    ids=["missing", "binary", "huge"],
)
def test_a_file_that_is_no_spec(tmp_path, content, code):
    path = tmp_path / "bad.model"
    if content:
        path.write_bytes(content)
    with pytest.raises(SpecError) as caught:
        read_spec(path)
    assert caught.value.problems[0].code == code
