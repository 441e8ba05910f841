"""The commands that score saved fits, set them beside each other, or mix them."""

from dataclasses import asdict
from pathlib import Path

import modelspec as ms
from modelspec.cli import inputs, options, outputs, records, sheets
from modelspec.cli.streams import show
from modelspec.messages import Problem, SpecError


def score(
    saved: options.SavedFit,
    score: options.RowScore = "loo",
    outcome: options.Outcome = None,
    output: options.TableOutput = None,
    json: options.Json = False,
) -> None:
    """Score a saved fit by PSIS-LOO or WAIC, in all and row by row."""
    sheets.check_format(output)
    inputs.check_outputs([output], [saved])
    from modelspec.api.options import choice

    is_waic = choice("--score", score, ("loo", "waic")) == "waic"
    fit = ms.load(saved)
    found = fit.waic(outcome) if is_waic else fit.loo(outcome)
    rows = found.elpd_i.to_dataframe().join(found["penalty" if is_waic else "pareto_k"].to_dataframe()).reset_index()
    if output:
        outputs.write_rows(rows, output)
    totals = {name: found[name] for name in ("elpd", "se", "p", "warning")}
    record = totals | {"notes": [note.message for note in found.notes], "rows": rows.to_dict("records")}
    show(records.as_json(record) if json else str(found))


def evidence(saved: options.SavedFit, json: options.Json = False) -> None:
    """Give a saved fit's log marginal likelihood."""
    found = ms.load(saved).evidence()
    show(records.as_json(asdict(found)) if json else str(found))


def compare(
    saved: options.SavedFits,
    outcome: options.Outcome = None,
    score: options.Score = None,
    k: options.Folds = None,
    by: options.By = None,
    horizon: options.Horizon = None,
    start: options.Start = None,
    plot: options.Plot = None,
    json: options.Json = False,
) -> None:
    """Rank saved fits by how well they predict rows left out, or by their evidence."""
    outputs.check_image_format(plot)
    inputs.check_outputs([plot], saved)
    fits = _named_fits(saved, "compare")
    frame = ms.compare(fits, outcome=outcome, score=score, k=k, by=by, horizon=horizon, start=start)
    from modelspec.display import contents, terminal

    notes = [note.message for note in frame.attrs["notes"]]
    if json:
        show(records.as_json({"comparison": frame.to_dict("index"), "notes": notes}))
    else:
        grid = contents.frame_grid(frame, len(frame))
        show(terminal.paragraphs(terminal.grid_lines(grid), terminal.sentences(notes)))
    if plot:
        outputs.write_plot(ms.plot_comparison(frame), plot)


def ensemble(
    saved: options.SavedFits,
    data: options.EnsembleData = None,
    values: options.Values = None,
    sheet: options.Sheet = None,
    outcome: options.Outcome = None,
    score: options.Score = None,
    k: options.Folds = None,
    by: options.By = None,
    groups: options.Groups = "fitted",
    new_groups: options.NewGroups = False,
    ci_prob: options.CiProb = 0.89,
    seed: options.Seed = None,
    output: options.TableOutput = None,
    json: options.Json = False,
) -> None:
    """Predict from saved fits together, mixed by their stacking weights."""
    sheets.check_format(output)
    inputs.check_outputs([output], [*saved, data])
    table = inputs.table_if_any(data, sheet, values)
    fits = _named_fits(saved, "ensemble")
    mixed = ms.ensemble(
        fits, table, outcome=outcome, score=score, k=k, by=by, groups=groups, new_groups=new_groups, seed=seed
    )
    outputs.deliver_prediction(mixed, ci_prob, output, json)


def coefficients(
    saved: options.SavedFits,
    var_names: options.VarNames = None,
    ci_prob: options.CiProb = 0.89,
    ci_kind: options.CiKind = "eti",
    plot: options.Plot = None,
    output: options.TableOutput = None,
    json: options.Json = False,
) -> None:
    """Set the parameters of saved fits side by side."""
    outputs.check_image_format(plot)
    sheets.check_format(output)
    inputs.check_outputs([plot, output], saved)
    table = ms.coefficients(_named_fits(saved, "coefficients"), var_names, ci_prob, ci_kind)
    from modelspec.display import contents, terminal
    from modelspec.results.summary.side_by_side import LEGEND

    rows = table.stack("fit").dropna(how="all").rename_axis(["parameter", "fit"]).reset_index()
    if output:
        outputs.write_rows(rows, output)
    if json:
        show(records.as_json(rows.to_dict("records")))
    else:
        show(terminal.paragraphs(terminal.grid_lines(contents.frame_grid(table.as_text(), len(table))), [LEGEND]))
    if plot:
        outputs.write_plot(ms.plot_coefficients(table), plot)


def _named_fits(paths: list[str], command: str) -> "dict[str, ms.Fit]":
    """Each goes by its file's stem, or by its whole path where stems are shared."""
    stems = [Path(path).stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else paths
    if len(set(names)) < max(2, len(paths)):
        fix = f"Name each fit once, as in `modelspec {command} simple.nc full.nc`."
        raise SpecError(Problem("bad-option", f"`{command}` needs two or more different fits.", fix=fix))
    return {name: ms.load(path) for name, path in zip(names, paths, strict=True)}
