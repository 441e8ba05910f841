"""`modelspec plot`."""

import pytest


@pytest.fixture
def saved(run):
    assert run("fit counts.model counts.csv --seed 1 --no-checks --draws 50 -o fit.nc").status == 0


def test_a_plot_is_written_in_the_format_that_its_name_says(run, saved, folder):
    assert run("plot fit.nc survival --by g --ci-prob 0.5 -o arms.svg").status == 0
    text = (folder / "arms.svg").read_text()
    assert "<svg" in text and "g = oak" in text and "50% interval" in text


def test_mistakes_are_explained_and_write_nothing(run, saved, folder):
    for arguments, message in (
        ("curve -o out.txt", ".png, .pdf or .svg"),
        ("forest --colour g -o out.png", "no option `colour`"),
        ("curve --groups all -o out.png", "`fitted`, `typical` or `new`"),
        ("curve --panels 0 --group-lines 0 -o out.png", "`panels` must be"),
    ):
        result = run(f"plot fit.nc {arguments}")
        assert result.status == 2 and message in result.err
    assert not list(folder.glob("out.*"))
