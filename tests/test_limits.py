"""The stated limits. Run as a script, this tries them under a cap on memory and on processor time."""

import gc
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import modelspec as ms
from modelspec.syntax.limits import MOST_CHARACTERS, MOST_NESTING, MOST_STATEMENTS

MEMORY_CAP, SECONDS_CAP = 1_500_000_000, 90
SMALL = {"y": [0.5, 1.5, 1.0], "x": [0.0, 1.0, 2.0], "g": [1, 2, 1]}
LONG = dict.fromkeys(("y", "x", "g", "h"), np.arange(100_000.0))
OUTCOME = "y ~ Normal(m, 1); a ~ Normal(0, 1); "


def model(text, data=SMALL, **options):
    return lambda: ms.Model(text, data, **options).fittable()


def nested(before, after, depth=MOST_NESTING // 2 - 2):
    return model(f"{OUTCOME}m = a * {before * depth}g{after * depth}")


def chain(length, first="a", step="d{0} + 1"):
    return f"d0 = {first}; d1 = d0; " + "; ".join(f"d{k} = {step.format(k - 1, k - 2)}" for k in range(2, length + 1))


def terms(count):
    lines = ["y ~ Normal(m, 1)", "m = " + " + ".join(f"b{k} * x{k}" for k in range(count))]
    columns = np.random.default_rng(0).normal(size=(count, 3))
    data = {"y": SMALL["y"]} | {f"x{k}": column for k, column in enumerate(columns)}
    return "\n".join(lines + [f"b{k} ~ Normal(0, 0.02)" for k in range(count)]), data


def data_file(text, size=None):
    def attempt():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "data.csv")
            path.write_text(text)
            os.truncate(path, size or len(text))  # sparse, so it takes no room
            ms.Model(f"{OUTCOME}m = a", path)

    return attempt


def wide(columns):
    return "y," + ",".join(f"x{k}" for k in range(columns - 1)) + "\n" + "1," * (columns - 1) + "1\n"


def exact_fit():
    return ms.fit("y ~ Normal(a, 1 + x); a ~ Normal(0, 1)", LONG, method="exact", checks=False)


PAST = {
    "length": (model("#" * (MOST_CHARACTERS + 1)), "too-long"),
    "name": (model("a = b" + "\u0301\u0316" * 20_000), "name-too-long"),
    "statements": (model("a=1\n" * (MOST_STATEMENTS + 1)), "too-many-statements"),
    "brackets": (nested("(", ")", 2000), "too-deep"),
    "signs": (nested("-", "", 2000), "too-deep"),
    "powers": (nested("2^", "", 2000), "too-deep"),
    "indexes": (nested("", "[1]", 2000), "too-deep"),
    "braces": (nested(r"\sqrt{", "}", 2000), "too-deep"),
    "pasted values": (model("ulam(alist(a ~ dexp(1)), data = list(a = 1:999999999999))"), "too-many-values"),
    "declared vector": (model(f"{OUTCOME}m = a; vector[1e15]: v ~ Normal(0, 1)"), "too-large"),
    "declared matrix": (model(f"{OUTCOME}m = a; corr_matrix[100000]: R ~ LKJCorr(2)"), "too-large"),
    "literal index": (model(f"{OUTCOME}m = a[1000000000]"), "too-large"),
    "one element": (model(f"{OUTCOME}m = a; v[1000000000] ~ Exp(1)"), "too-large"),
    "copies": (model(f"{OUTCOME}m = sum(rep_vector(a, 1e12))"), "too-large"),
    "parameters": (model(f"{OUTCOME}m = a; matrix[1001, 1000]: v ~ Normal(0, 1)"), "too-large"),
    "pairs of labels": (model(f"{OUTCOME}m = v[g, h]; v[g, h] ~ Normal(x, 1)", LONG), "too-large"),
    "rows by rows": (model(f"{OUTCOME}m <- (x * t(x)) %*% (a * x)", LONG), "too-large"),
    "a diagonal": (model(f"{OUTCOME}m = diag(x) @ x", LONG), "too-large"),
    "spline columns": (model(f"{OUTCOME}m = spline(x, 501) @ a"), "bad-spline"),
    "categories": (model("y ~ OrderedLogistic(0, a); a ~ Normal(0, 1)", {"y": [1, 1e12]}), "outside-support"),
    "weights": (model(f"{OUTCOME}m = a", SMALL | {"n": [1, 1, 2e7]}, weights="n"), "too-large"),
    "draws": (lambda: ms.fit(f"{OUTCOME}m = a", SMALL, draws=10**9), "too-large"),
    "tuning": (lambda: ms.fit(f"{OUTCOME}m = a", SMALL, tune=10**9), "too-large"),
    "chains": (lambda: ms.fit(f"{OUTCOME}m = a", SMALL, chains=1001), "bad-option"),
    "stored rows": (lambda: ms.fit(f"{OUTCOME}save> m = a * x", LONG), "too-large"),
    "prior draws": (lambda: ms.check(f"{OUTCOME}m = a", SMALL, draws=10**9), "too-large"),
    "bytes in a file": (data_file("y\n1\n", 2_000_000_001), "too-large"),
    "columns in a file": (data_file(wide(20_001)), "too-large"),
    "cells in a file": (data_file(wide(20_000) + "1\n" * 10_000), "too-large"),
    "quap": (lambda: ms.fit(f"{OUTCOME}m = a; vector[3000]: v ~ Normal(0, 1)", SMALL, method="quap"), "too-large"),
    "a question": (lambda: exact_fit().estimate("sin(a * x) + a"), "too-large"),
    "predicted draws": (lambda: exact_fit().predict({"x": np.zeros(200_000)}).draws, "too-large"),
    "simulated draws": (lambda: ms.Model(f"{OUTCOME}m = a * x", LONG).simulate(draws=10**6), "too-large"),
}
WITHIN = {
    "length": model(f"{OUTCOME}m = a #".ljust(MOST_CHARACTERS, "#")),
    "statements": model(f"{OUTCOME}m = d9990; {chain(9990)}"),
    "brackets": nested("sin(", ")", MOST_NESTING - 3),
    "comparisons": nested("(0 < ", " < 2)"),
    "learnt constants": nested("standardize(", ")", MOST_NESTING - 3),
    "summaries": nested("sum(c(1, ", "))"),
    "indexes": nested("g[", "]"),
    "a condition": model(f"y | d2000 > 0 ~ Normal(a, 1); a ~ Exp(1); {chain(2000, 'g', '(d{0} + d{1}) / 2')}"),
    "parameters": model(f"{OUTCOME}m = a; matrix[999, 1000]: v ~ Normal(0, 1)"),
    "weights": model(f"{OUTCOME}m = a", SMALL | {"n": [1, 1, 2e7 - 2]}, weights="n"),
}


def codes_of(attempt):
    try:
        attempt()
    except ms.ModelspecError as error:
        return [problem.code for problem in error.problems]
    return []


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("side", ["past", "within"])
def test_each_limit_under_a_cap(side):
    frugal = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    command = [sys.executable, __file__, side]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, env=os.environ | frugal)
    assert done.returncode == 0, done.stderr
    expected = {"past": {name: [code] for name, (_, code) in PAST.items()}, "within": {name: [] for name in WITHIN}}
    assert json.loads(done.stdout) == expected[side]


def cost_of(text, data):
    """Calls and peak memory, which don't depend on how busy the machine is."""
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    tracemalloc.start()
    gc.disable()  # the finalisers of other tests' garbage would be counted
    sys.setprofile(count)
    try:
        with suppress(ms.ModelspecError):
            ms.Model(text, data)
        return np.array([calls, tracemalloc.get_traced_memory()[1]])
    finally:
        sys.setprofile(None)
        gc.enable()
        tracemalloc.stop()


GROWING = {
    "terms": terms,
    "definitions": lambda n: (f"{OUTCOME}m = d{n}; {chain(n)}", SMALL),
    "definitions on data": lambda n: (f"{OUTCOME}m = a * d{n}; {chain(n, 'x', 'd{0} - mean(d{0})')}", SMALL),
    "definitions with a gap": lambda n: (f"{OUTCOME}m = d{n}; {chain(n)}", {"y": [1, None]}),
    "no outcome": lambda n: (f"{OUTCOME}m = d{n}; {chain(n)}", {"x": SMALL["x"]}),
    "levels": lambda n: (
        f"{OUTCOME}m = p{n}; p0 = a; " + "".join(f"p{k + 1} ~ Normal(p{k}, 1);" for k in range(n)),
        SMALL,
    ),
    "outcomes": lambda n: (
        "a ~ Exp(1); " + "".join(f"y{k} ~ Normal(a, 1);" for k in range(n)),
        {f"y{k}": SMALL["y"] for k in range(n)},
    ),
    "mistakes": lambda n: (terms(n)[0], SMALL),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", GROWING)
def test_work_grows_no_faster_than_the_spec(kind):
    with suppress(ms.ModelspecError):
        ms.Model(*GROWING[kind](100))  # so that no import is counted
    assert np.all(cost_of(*GROWING[kind](100)) < 4.5 * cost_of(*GROWING[kind](25)))


@pytest.mark.slow
def test_a_sum_of_2000_terms_is_fitted():
    text, data = terms(2000)
    columns = np.array([data[f"x{k}"] for k in range(2000)])
    prior = 0.02**2 * columns.T @ columns
    expected = prior @ np.linalg.solve(prior + np.eye(3), data["y"])
    fit = ms.fit(text, data, draws=200, chains=2, seed=1, progress=False)
    np.testing.assert_allclose(fit.predict().draws["m"].mean(("chain", "draw")), expected, atol=0.15)


@pytest.mark.slow
def test_a_chain_of_2000_definitions_is_fitted():
    text = f"{OUTCOME}m = d2000 - 1999; {chain(2000)}"
    fit = ms.fit(text, SMALL, method="nuts", draws=500, chains=2, seed=1, progress=False)
    assert fit.summary("a").loc["a", "mean"] == pytest.approx(3 / 4, abs=0.1)


ROOT = Path(__file__).parents[1]
STATED = """syntax: MOST_CHARACTERS LONGEST_NAME MOST_STATEMENTS MOST_NESTING MOST_PASTED_VALUES
frontend: MOST_CELLS MOST_CELLS_ON_ROWS MOST_PARAMETER_VALUES MOST_SPLINE_COLUMNS MOST_CATEGORIES MOST_WEIGHTED_ROWS
tables: MOST_COLUMNS MOST_CELLS MOST_TEXT_BYTES
api: MOST_CHAINS
inference: MOST_NUMBERS_DRAWN
inference/quap: MOST_PARAMETERS
results/questions: MOST_NUMBERS
simulate: MOST_CELLS"""


def limit_in(package, name):
    folder = ROOT / "modelspec" / package
    (path,) = [path for path in folder.rglob("*.py") if re.search(rf"(?m)^{name}\b", path.read_text("utf-8"))]
    return getattr(importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)), name)


def test_the_manual_states_the_limits_that_the_code_has():
    page = (ROOT / "docs/reference/limits.md").read_text(encoding="utf-8")
    for package, names in (line.split(":") for line in STATED.splitlines()):
        for name in names.split():
            assert f"| {limit_in(package, name):,} |" in page, name


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS_CAP, SECONDS_CAP))
    attempts = WITHIN if sys.argv[1] == "within" else {name: attempt for name, (attempt, _) in PAST.items()}
    print(json.dumps({name: codes_of(attempt) for name, attempt in attempts.items()}))
