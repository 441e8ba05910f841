"""The command as a whole process: what it imports, and how it meets its streams."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

LISTING = "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from modelspec.cli import main; main()"
DRAWING = {"matplotlib", "arviz", "arviz_plots", "jinja2"}
SAMPLING = {"pymc", "pytensor", "nutpie", "numba", "xarray"}
GLOBE = ["fit", "globe.model", "--set", "W=6", "--set", "L=3"]


def imported(*arguments):
    result = subprocess.run([sys.executable, "-c", LISTING, *arguments], capture_output=True, text=True, timeout=300)
    assert "Traceback" not in result.stderr
    return set(result.stdout.splitlines()[-1].split())


def command(*arguments, **details):
    return subprocess.run(
        [sys.executable, "-m", "modelspec", *arguments], stderr=subprocess.PIPE, timeout=300, **details
    )


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"], ["fit", "broken.model", "counts.csv"]])
def test_help_and_syntax_errors_import_nothing_heavy(arguments):
    modules = imported(*arguments)
    assert "modelspec.cli" in modules
    assert not modules & {"numpy", "pandas", "scipy", "rich", *DRAWING, *SAMPLING}


def test_an_exact_fit_imports_no_sampler_and_nothing_that_draws():
    modules = imported(*GLOBE)
    assert "modelspec.inference.conjugate" in modules
    assert not modules & (DRAWING | SAMPLING)


@pytest.mark.slow
def test_a_sampled_fit_imports_nothing_that_draws():
    modules = imported(*GLOBE, "--method", "nuts")
    assert "modelspec.engine.chains" in modules
    assert not modules & DRAWING


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    result = command("check", "pooled.model", "--seed", "1", stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.slow
def test_an_output_that_is_not_utf_8():
    Path("wide.csv").write_text("y,g\n1,身高\n2,é\n", encoding="utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    result = command("fit", "counts.model", "wide.csv", stdout=subprocess.PIPE, env=environment)
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"rate[\\u8eab\\u9ad8]" in result.stdout
    assert b"rate[\xe9]" in result.stdout
