"""The progress bar, and what else a running fit says."""

import sys

import pytest

import modelspec as ms
from modelspec.display import progress
from modelspec.messages import Finding

SPEC, DATA = "y ~ Normal(a, s); a ~ Normal(0, 1); s ~ Exp(1)", {"y": [0.3, -1.2, 0.8, 0.1]}
FAILURE = Finding("prior-expect", "fail", "Too \x1b[2J wide.", 3)


@pytest.fixture
def terminal(capsys, monkeypatch):
    """Call it to make standard error a terminal. It returns the clock, to be moved by hand."""

    def start():
        clock = [100.0]
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
        monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
        return clock

    return start


def test_a_bar_appears_only_once_a_run_is_long(terminal, capsys):
    clock = terminal()
    with progress.reporting(None) as reporter:
        reporter.progress(10, 100)
        assert capsys.readouterr().err == ""
        clock[0] += 2
        reporter.progress(50, 100)
        assert capsys.readouterr().err.endswith(" 50%")
    assert capsys.readouterr().err.isspace()


def test_the_sampler_is_given_nothing_to_call_where_no_one_watches(capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    assert progress.Reporter(None).progress is None


def test_true_always_shows_a_bar_and_false_shows_nothing(capsys):
    ms.fit(SPEC, DATA, seed=1, checks=False, progress=True, draws=100)
    output = capsys.readouterr()
    assert "100%" in output.err
    assert output.out == ""
    ms.fit(f"{SPEC}; expect a > 5", DATA, seed=1, progress=False, draws=100)
    assert capsys.readouterr() == ("", "")


def test_a_failure_is_told_once(capsys):
    reporter = progress.Reporter(None)
    reporter.failures([FAILURE])
    reporter.failures([FAILURE])
    assert capsys.readouterr().err == "Failed check (line 3): Too \\x1b[2J wide.\n"


def test_before_a_summary_a_failure_is_told_only_in_a_long_run(terminal, capsys):
    clock, reporter = terminal(), progress.Reporter(None, summary_follows=True)
    reporter.failures([FAILURE])
    reporter.progress(1, 100)
    assert capsys.readouterr().err == ""
    clock[0] += 2
    reporter.progress(2, 100)
    assert capsys.readouterr().err.startswith("Failed check")
