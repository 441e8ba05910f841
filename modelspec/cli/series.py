"""The commands that carry a saved fit on in time, and test how well that works."""

from typing import Annotated

from typer import Argument, Option

import modelspec as ms
from modelspec.cli import inputs, options, outputs, records, sheets
from modelspec.cli.streams import show

Future = Annotated[str | None, Argument(metavar="DATA", help="The predictors at those times, if the model has any.")]
Steps = Annotated[int, Option("--steps", metavar="N", help="How many times to forecast, for each unit.")]


def forecast(
    saved: options.SavedFit,
    steps: Steps,
    data: Future = None,
    values: options.Values = None,
    sheet: options.Sheet = None,
    ci_prob: options.CiProb = 0.89,
    seed: options.Seed = None,
    output: options.TableOutput = None,
    json: options.Json = False,
) -> None:
    """Forecast the next times, from a saved fit with lags or a latent series."""
    sheets.check_format(output)
    inputs.check_outputs([output], [saved, data])
    table = inputs.table_if_any(data, sheet, values)
    outputs.deliver_prediction(ms.load(saved).forecast(steps, table, seed=seed), ci_prob, output, json)


def backtest(
    saved: options.SavedFit,
    horizon: options.Horizon = None,
    start: options.Start = None,
    outcome: options.Outcome = None,
    output: options.TableOutput = None,
    json: options.Json = False,
) -> None:
    """Score a saved fit's forecasts, by refits that see only the past."""
    sheets.check_format(output)
    inputs.check_outputs([output], [saved])
    found = ms.load(saved).backtest(1 if horizon is None else horizon, start, outcome=outcome)
    rows = found.times.to_dataframe().join(found.elpd_i.to_dataframe()).reset_index()
    if output:
        outputs.write_rows(rows, output)
    totals = {name: found[name] for name in ("elpd", "se", "mcse", "horizon", "refits", "warning")}
    record = totals | {"notes": [note.message for note in found.notes], "rows": rows.to_dict("records")}
    show(records.as_json(record) if json else str(found))
