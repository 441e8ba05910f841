"""What each command prints, writes and returns."""

import csv
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

import modelspec as ms

GLOBE = "globe.model --set W=6 --set L=3"


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_version_and_help(run):
    assert run("--version").out == f"modelspec {ms.__version__}\n"
    assert all(name in run("--help").out for name in ("check", "fit", "suggest", "predict", "compare", "code"))


def test_fit_prints_the_posterior_and_the_answers(run):
    result = run(f"fit {GLOBE} --prob 'p > 0.5' --estimate '2 * p' --ci-prob 0.95")
    lower, upper = stats.beta(7, 4).interval(0.95)
    assert (result.status, result.err) == (0, "")
    for part in (
        "Beta(7, 4)",
        "P(p > 0.5) = 0.8281",
        f"{lower:.3f} to {upper:.3f}",
        f"{2 * lower:.3f} to {2 * upper:.3f}",
    ):
        assert part in result.out
    assert "\x1b" not in result.out


def test_fit_as_json(run):
    found = strict(run(f"fit {GLOBE} --json --prob 'p > 0.5' --prob 'p > -1' --estimate p --ci-kind hdi --seed 4").out)
    assert found["summary"]["p"]["mean"] == pytest.approx(7 / 11)
    assert found["prob"]["p > 0.5"]["value"] == pytest.approx(stats.beta(7, 4).sf(0.5))
    assert found["prob"]["p > -1"]["odds"] is None
    assert found["estimate"]["p"]["hpd"] == [
        pytest.approx([found["summary"]["p"][f"hdi89_{end}"] for end in ("lb", "ub")])
    ]
    assert (found["ok"], found["method"], found["seed"]) == (True, "exact", 4)
    assert set(found["findings"][0]) == {"code", "severity", "message", "line", "fix", "other_fixes", "builds_on"}


def test_questions_about_a_vector(run):
    command = "fit counts.model counts.csv --estimate rate --prob 'rate > 3' --ci-kind hdi"
    assert "rate [oak]: mean 1.778" in run(command).out
    assert strict(run(f"{command} --json").out)["estimate"]["rate"]["mean"]["oak"] == pytest.approx(16 / 9)


def test_weights_sheets_missing_values_and_lists(run):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"y": [99]}).to_excel(book, sheet_name="old", index=False)
        pd.DataFrame({"y": [1, None], "n": [3, 2]}).to_excel(book, sheet_name="new", index=False)
    assert "Gamma(7, 4)" in run("fit pooled.model book.xlsx --sheet new --weights n --dropna").out
    assert "Gamma(10, 4)" in run("fit pooled.model --set y=1,2,3").out


def test_sampler_options_reach_the_sampler(run):
    options = {"method": "nuts", "draws": 300, "chains": 3, "tune": 200, "target_accept": 0.9, "cores": 1, "seed": 5}
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    found = strict(run(f"fit {GLOBE} {flags} --no-checks --json").out)
    expected = ms.fit(Path("globe.model"), {"W": 6, "L": 3}, checks=False, **options).summary()
    assert found["summary"] == expected.to_dict("index")


def test_a_failed_prior_fails_check_but_not_fit(run):
    Path("low.model").write_text("y ~ Poisson(rate)\nrate ~ Gamma(4, 1)\nexpect rate > 50")
    assert run("check pooled.model counts.csv --seed 1").status == 0
    checked, fitted = run("check low.model --json --report low.html"), run("fit low.model counts.csv")
    assert (checked.status, strict(checked.out)["ok"]) == (1, False)
    assert "<math>" in Path("low.html").read_text(encoding="utf-8")
    assert (fitted.status, fitted.out[:4], fitted.err) == (0, "FAIL", "")


@pytest.mark.parametrize("checks", ["--checks", "--no-checks"])
def test_draws_that_cannot_be_trusted_fail_fit(run, checks):
    result = run(f"fit {GLOBE} --method nuts --draws 10 --seed 1 {checks}")
    assert result.status == 1
    assert "FAIL" in result.out


def test_suggest_gives_a_spec_that_passes(run):
    Path("open.model").write_text(
        "# μ is the mean\ny ~ Normal(mu, 1)\nmu ~ Normal(?, ?)\nexpect 120 < y < 220\n", "utf-8"
    )
    assert run("suggest open.model -o chosen.model").status == 0
    assert run("suggest open.model").out == Path("chosen.model").read_text("utf-8")
    assert Path("chosen.model").read_text("utf-8").startswith("# μ is the mean\n")
    assert run("check chosen.model --seed 1").status == 0


def test_code_is_the_models_script(run):
    assert (
        run("code counts.model counts.csv").out.strip() == ms.Model(Path("counts.model"), "counts.csv").code().strip()
    )


def test_predictions_stand_beside_their_predictors_and_no_label_is_a_formula(run):
    Path("new.csv").write_text("g\noak\n=1+1\n-ash\n")
    assert run("fit counts.model counts.csv -o fit.nc --seed 1").status == 0
    for name in ("out.csv", "out.parquet", "out.json"):
        assert run(f"predict fit.nc new.csv -o {name}").status == 0
    text = Path("out.csv").read_text()
    rows = list(csv.DictReader(text.splitlines()))
    assert [row["g"] for row in rows] == ["oak", "'=1+1", "'-ash"]
    assert [float(row["y_mean"]) for row in rows] == pytest.approx([16 / 9, 72 / 9, 32 / 9], rel=0.02)
    assert run("predict fit.nc new.csv").out.splitlines() == text.splitlines()
    assert pd.read_parquet("out.parquet")["g"].tolist() == ["oak", "=1+1", "-ash"]
    assert strict(Path("out.json").read_text())[1]["g"] == "=1+1"


def test_a_new_label_needs_new_groups(run):
    Path("new.csv").write_text("g\nelm\n")
    run("fit counts.model counts.csv -o fit.nc")
    assert run("predict fit.nc new.csv").status == 2
    assert run("predict fit.nc new.csv --new-groups").status == 0


def test_compare_ranks_saved_fits(run):
    for name in ("pooled", "counts"):
        run(f"fit {name}.model counts.csv -o {name}.nc --seed 1")
    result = run("compare pooled.nc counts.nc")
    assert [line.split()[0] for line in result.out.splitlines()[1:3]] == ["counts", "pooled"]
    assert list(strict(run("compare pooled.nc counts.nc --json --outcome y --k 3").out)["comparison"]) == [
        "counts",
        "pooled",
    ]


@pytest.mark.slow
def test_the_manuals_commands_run(run):
    root = Path(__file__).parents[2]
    for name in ("models", "examples"):
        Path(name).symlink_to(root / name)
    commands = re.findall("^modelspec (.*)", (root / "docs/reference/command-line.md").read_text("utf-8"), re.MULTILINE)
    assert [run(command).status for command in commands] == [0] * 5


def test_ask_answers_for_new_rows(run):
    assert run("fit counts.model counts.csv -o fit.nc --no-checks").status == 0
    Path("census.csv").write_text("g,people\noak,3\n-ash,1\n")
    text = "sum(rate[g] * people) / sum(people)"
    found = strict(run(f"ask fit.nc census.csv --estimate '{text}' --json").out)["estimate"][text]
    assert found["mean"] == pytest.approx((3 * 16 / 9 + 32 / 9) / 4, abs=5 * found["mcse"])
    printed = run("ask fit.nc --set g=oak --set y=2 --prob 'y > observed(y)' --estimate 'rate[g] / max(observed(y))'")
    assert f"= {stats.nbinom(16, 0.9).sf(2):.4f}" in printed.out
    assert "`max(observed(y))` is 9, as learnt" in printed.out
    unread = run("ask fit.nc --set y=1,2 --set g=oak --estimate y")
    assert (unread.status, "observed(y)" in unread.err) == (2, True)
    assert run("ask fit.nc").status == 2


def test_predict_needs_no_file(run):
    assert run("fit counts.model counts.csv -o fit.nc --no-checks").status == 0
    assert [row["g"] for row in strict(run("predict fit.nc --set g=oak --json").out)] == ["oak"]
    assert len(strict(run("predict fit.nc --json").out)) == 24
