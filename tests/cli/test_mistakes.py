"""Bad input gets a plain message and status 2, and harms no file."""

from pathlib import Path

import pytest

import modelspec as ms
from modelspec.results.atomic_write import replacing

COUNTS = "fit counts.model counts.csv"


@pytest.fixture
def no_fitting(monkeypatch):
    monkeypatch.setattr("modelspec.api.fitted.fit_posterior", lambda *_: pytest.fail("found only after the fit"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit broken.model absent.csv", "line 1"),
        ("fit absent.model counts.csv", "absent.model"),
        ("fit counts.model absent.csv", "absent.csv"),
        ("fit counts.csv counts.model", "first"),
        ("fit 'y ~ Normal(0, 1)' counts.csv", "Save the model"),
        ("fit . counts.csv", "can't be read"),
        ("fit counts.model", "`g`"),
        ("fit globe.model --set W", "name and a value"),
        ("fit globe.model --set W=6 --set W=7", "twice"),
        ("fit globe.model --set W=1,000 --set L=3", "one number or a list"),
        ("fit globe.model --set W=1_2 --set L=3", "`W`"),
        ("fit globe.model --set W=six --set L=3", "`W`"),
        (f"{COUNTS} --draws many", "--draws"),
        (f"{COUNTS} --draws 0", "draws"),
        (f"{COUNTS} --seed -1", "seed"),
        (f"{COUNTS} --method mcmc", "no method"),
        (f"{COUNTS} --ci-prob 95", "0.95"),
        (f"{COUNTS} --ci-kind widest", "eti"),
        (f"{COUNTS} --prob 'rat > 1'", "rate"),
        (f"{COUNTS} --prob rate", "needs a condition"),
        (f"{COUNTS} --estimate 'rate +'", "^"),
        (f"{COUNTS} --var-names rat", "Did you mean `rate`"),
        (f"{COUNTS} -o absent/fit.nc", "no folder"),
        (f"{COUNTS} --report .", "is a folder"),
        (f"{COUNTS} -o ''", "is a folder"),
        (f"{COUNTS} -o {'x' * 300}", "too long"),
        (f"{COUNTS} -o ./counts.csv", "an input"),
        (f"{COUNTS} --report counts.model", "an input"),
        (f"{COUNTS} -o same --report ./same", "another output"),
        ("suggest counts.model -o counts.model", "an input"),
        ("predict counts.csv counts.csv", "counts.csv"),
        ("predict fit.nc counts.csv -o counts.csv", "an input"),
        ("predict fit.nc counts.csv -o out.xlsx", ".csv"),
        ("compare fit.nc", "two or more"),
        ("compare a.nc b.nc", "a.nc"),
        ("fitt", "fit"),
    ],
)
def test_a_mistake_is_found_before_any_fit(run, folder, no_fitting, command, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = run(command)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_link_to_an_input_is_that_input(run, no_fitting):
    Path("soft").symlink_to("counts.csv")
    Path("hard").hardlink_to("counts.csv")
    assert all("an input" in run(f"{COUNTS} -o {name}").err for name in ("soft", "hard"))


def test_an_error_spells_out_the_escapes_in_a_label(run):
    Path("odd.csv").write_text("y,g\n1,a\n\x1b[2J,b\n")
    result = run("fit counts.model odd.csv")
    assert result.status == 2
    assert "\x1b" not in result.err


def test_ctrl_c_exits_quietly(run, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("modelspec.api.fitted.fit_posterior", interrupted)
    assert vars(run(COUNTS)) == {"status": 130, "out": "", "err": ""}


@pytest.mark.parametrize(
    ("failure", "seen"), [(OSError(28, ""), ms.DataError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_failed_write_leaves_the_earlier_file_and_no_other(folder, failure, seen):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(seen), replacing("counts.csv") as draft:
        draft.write_text("half")
        raise failure
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_write_keeps_links_and_permissions():
    Path("link").symlink_to("counts.csv")
    Path("counts.csv").chmod(0o600)
    with replacing("link") as draft:
        draft.write_text("new")
    assert Path("counts.csv").read_text() == "new"
    assert Path("counts.csv").stat().st_mode & 0o777 == 0o600
