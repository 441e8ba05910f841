"""The commands."""

from typing import Annotated

import typer

import modelspec as ms
from modelspec.cli import averages, inputs, options, outputs, plots, records, scores, series, sheets
from modelspec.cli.streams import FAILED, painted, show, show_document
from modelspec.messages import Problem, SpecError
from modelspec.results.atomic_write import replacing

app = typer.Typer(
    help="Check and fit a Bayesian model that is written as a textbook prints it.",
    epilog="Exit status: 1 if `check` finds a failure or `fit`'s draws can't be trusted, 2 for bad input.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        show(f"modelspec {ms.__version__}")
        raise typer.Exit


@app.callback()
def _any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def check(
    model: options.Model,
    data: options.Data = None,
    values: options.Values = None,
    sheet: options.Sheet = None,
    weights: options.Weights = None,
    dropna: options.Dropna = False,
    family: options.Family = None,
    link: options.Link = None,
    priors: options.Priors = None,
    draws: options.PriorDraws = 1000,
    seed: options.Seed = None,
    report: options.Report = None,
    predictions: options.PriorPredictions = None,
    all_findings: options.AllFindings = False,
    revise: options.Revise = False,
    json: options.Json = False,
) -> None:
    """Simulate from the priors, and say whether they make sense."""
    text = inputs.spec_text(model)
    sheets.check_format(predictions)
    inputs.check_outputs([report, predictions], [model, data])
    table = inputs.table(data, sheet, values)
    from modelspec.cli.questions import hints
    from modelspec.display.terminal import report_text

    for_formula = inputs.formula_options(family, link, priors)
    found = ms.check(text, table, draws=draws, seed=seed, weights=weights, dropna=dropna, **for_formula)
    if json:
        record = records.verdicts(found.findings) | {"seed": found.subject.seed}
        show(records.as_json(record | (records.revisions(found.revise()) if revise else {})))
    else:
        show(report_text(found.findings, found.subject, painted, not all_findings, hints(revise)))
    if revise and not json:
        show(f"\n{found.revise()}")
    if report:
        found.to_html(report)
    if predictions:
        outputs.write_rows(found.predict().summary(), predictions)
    raise typer.Exit(0 if found.ok else FAILED)


@app.command()
def fit(
    model: options.Model,
    data: options.Data = None,
    values: options.Values = None,
    sheet: options.Sheet = None,
    weights: options.Weights = None,
    dropna: options.Dropna = False,
    family: options.Family = None,
    link: options.Link = None,
    priors: options.Priors = None,
    output: options.FitOutput = None,
    report: options.Report = None,
    json: options.Json = False,
    conditions: options.Conditions = None,
    expressions: options.Expressions = None,
    chances: options.Chances = None,
    ci_prob: options.CiProb = 0.89,
    ci_kind: options.CiKind = "eti",
    var_names: options.VarNames = None,
    all_rows: options.AllRows = False,
    all_findings: options.AllFindings = False,
    revise: options.Revise = False,
    method: options.Method = "auto",
    seed: options.Seed = None,
    draws: options.Draws = 1000,
    chains: options.Chains = 4,
    cores: options.Cores = None,
    tune: options.Tune = None,
    target_accept: options.TargetAccept = None,
    checks: options.Checks = True,
    optimize: options.Optimize = True,
    progress: options.Progress = None,
) -> None:
    """Find the posterior, check it and summarise it."""
    text = inputs.spec_text(model)
    inputs.check_outputs([output, report], [model, data])
    table = inputs.table(data, sheet, values)
    from modelspec.cli.questions import Questions
    from modelspec.display.progress import Reporter

    analysed = ms.Model(text, table, weights=weights, dropna=dropna, **inputs.formula_options(family, link, priors))
    questions = Questions(
        conditions or [],
        expressions or [],
        ci_prob,
        ci_kind,
        var_names,
        all_rows,
        all_findings=all_findings,
        revise=revise,
        chances=chances or (),
    )
    questions.check(analysed)
    found = ms.fit(
        analysed, method=method, draws=draws, chains=chains, cores=cores, seed=seed, checks=checks, tune=tune,
        progress=Reporter(progress, summary_follows=not json), optimize=optimize, target_accept=target_accept,
    )  # fmt: skip
    if output:
        found.save(output)
    show(questions.as_json(found) if json else questions.as_text(found))
    if revise and not json:
        show(f"\n{found.revise()}")
    if report:
        found.check().to_html(report, ci_prob=ci_prob, ci_kind=ci_kind)
    faults = [one for one in found.findings if one.severity == "fail" and one.code.startswith(("sampler-", "quap-"))]
    raise typer.Exit(FAILED if faults else 0)


@app.command()
def suggest(
    model: options.Model,
    data: options.Data = None,
    values: options.Values = None,
    sheet: options.Sheet = None,
    weights: options.Weights = None,
    dropna: options.Dropna = False,
    seed: options.Seed = 0,
    output: options.TextOutput = None,
) -> None:
    """Fill in each `?`, so that the priors meet the `expect` lines."""
    text = inputs.spec_text(model)
    inputs.check_outputs([output], [model, data])
    table = inputs.table(data, sheet, values)
    _deliver(ms.suggest(text, table, seed=seed or 0, weights=weights, dropna=dropna), output)


@app.command()
def ask(
    saved: options.SavedFit,
    data: options.AskedData = None,
    values: options.Values = None,
    sheet: options.Sheet = None,
    conditions: options.Conditions = None,
    expressions: options.Expressions = None,
    chances: options.Chances = None,
    groups: options.Groups = "fitted",
    new_groups: options.NewGroups = False,
    ci_prob: options.CiProb = 0.89,
    ci_kind: options.CiKind = "eti",
    json: options.Json = False,
) -> None:
    """Answer questions about a saved fit, for new rows or the fitted ones."""
    if not (conditions or expressions or chances):
        fix = 'Add `--estimate "exp(b)"` or `--prob "b > 0"`.'
        raise SpecError(Problem("bad-option", "There is no question to answer.", fix=fix))
    table = inputs.table_if_any(data, sheet, values)
    from modelspec.cli.questions import Questions

    questions = Questions(
        conditions or [], expressions or [], ci_prob, ci_kind, table=table, groups=groups, new_groups=new_groups,
        chances=chances or (),
    )  # fmt: skip
    found = ms.load(saved)
    show(records.as_json(questions.answers_as_record(found)) if json else "\n".join(questions.answers(found)))


@app.command()
def predict(
    saved: options.SavedFit,
    data: options.NewData = None,
    values: options.Values = None,
    sheet: options.Sheet = None,
    prior: options.Prior = False,
    groups: options.Groups = "fitted",
    new_groups: options.NewGroups = False,
    ci_prob: options.CiProb = 0.89,
    seed: options.Seed = None,
    output: options.TableOutput = None,
    json: options.Json = False,
) -> None:
    """Predict the outcome for new rows, from a saved fit."""
    sheets.check_format(output)
    inputs.check_outputs([output], [saved, data])
    table = inputs.table_if_any(data, sheet, values)
    prediction = ms.load(saved).predict(table, prior=prior, groups=groups, new_groups=new_groups, seed=seed)
    outputs.deliver_prediction(prediction, ci_prob, output, json)


for command in (
    series.forecast,
    series.backtest,
    averages.average,
    averages.contrast,
    averages.r2,
    scores.score,
    scores.evidence,
    scores.compare,
    scores.ensemble,
    scores.coefficients,
    plots.plot,
):
    app.command()(command)


@app.command()
def code(
    model: options.Model,
    data: options.Data = None,
    values: options.Values = None,
    sheet: options.Sheet = None,
    weights: options.Weights = None,
    dropna: options.Dropna = False,
    family: options.Family = None,
    link: options.Link = None,
    priors: options.Priors = None,
    output: options.TextOutput = None,
) -> None:
    """Write the model as a PyMC script."""
    text = inputs.spec_text(model)
    inputs.check_outputs([output], [model, data])
    table, for_formula = inputs.table(data, sheet, values), inputs.formula_options(family, link, priors)
    _deliver(ms.Model(text, table, weights=weights, dropna=dropna, **for_formula).code(), output)


@app.command()
def formula(
    model: options.Formula,
    data: options.Data = None,
    values: options.Values = None,
    sheet: options.Sheet = None,
    weights: options.Weights = None,
    family: options.Family = None,
    link: options.Link = None,
    priors: options.Priors = None,
    output: options.TextOutput = None,
) -> None:
    """Write the spec that a regression formula stands for."""
    text = inputs.spec_text(model)
    inputs.check_outputs([output], [model, data])
    table, for_formula = inputs.table(data, sheet, values), inputs.formula_options(family, link, priors)
    _deliver(ms.formula(text, table, weights=weights, **for_formula), output)


def _deliver(text: str, output: str | None) -> None:
    if output is None:
        show_document(text)
        return
    with replacing(output) as draft:
        draft.write_bytes(text.removesuffix("\n").encode() + b"\n")
