"""Formulas on the command line."""

import json


def test_formula_prints_the_spec_that_fit_takes(run, folder):
    options = "--family poisson --prior \"C(g, ref = 'oak')=Normal(0, 1)\""
    formula = '''"y | weights(n) ~ C(g, ref = 'oak')"'''
    written = run(f"formula {formula} counts.csv {options}")
    assert written.status == 0
    assert {'b_g["oak"] = 0', "b_g[g] ~ Normal(0, 1)", "y | weights(n) ~ Poisson(mu)"} <= set(written.out.splitlines())
    (folder / "written.model").write_text(written.out)
    fits = [
        json.loads(run(f"fit {model} counts.csv {given} --method quap --no-checks --seed 1 --json").out)["summary"]
        for model, given in (("written.model", ""), (formula, options))
    ]
    assert fits[0] == fits[1]


def test_a_formula_can_be_in_a_file(run, folder):
    (folder / "formula.txt").write_text("y ~ 0 + n:g\n")
    checked = run("check formula.txt counts.csv --family normal --draws 50")
    assert "mu = b_n_g[g] * n" in checked.out


def test_mistakes_are_bad_input(run):
    for command, named in (
        ('formula "y ~ g" counts.csv', "negbinomial"),
        ('formula "y ~ g"', "needs its data"),
        ('fit "y ~ g" counts.csv --family poisson --prior g', "--prior g"),
        ("fit counts.model counts.csv --family poisson", "not a regression formula"),
    ):
        result = run(command)
        assert result.status == 2 and named in result.err
