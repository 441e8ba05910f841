"""From what a file holds to a fit: the spec is analysed again with what it learnt, and must match the draws."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from modelspec import ir, syntax
from modelspec.frontend import analyse
from modelspec.inference.labelled_draws import shown_values
from modelspec.inference.methods import METHODS
from modelspec.inference.posterior import Posterior
from modelspec.messages import DataError, Finding, ModelspecError, Problem
from modelspec.results.storage import format1
from modelspec.results.storage.container import FileContents, FilePath, as_written, read
from modelspec.results.storage.identities import identities
from modelspec.tables import Column, Table

DRAWS_COMPARED = 5


@dataclass(frozen=True)
class Saved:
    """`findings` is None for a fit that was not checked."""

    posterior: Posterior
    table: Table
    idata: xr.DataTree
    findings: list[Finding] | None


class Mismatch(Exception):
    """This release reads the saved model otherwise than the one that fitted it."""


def load(path: FilePath) -> Saved:
    contents = read(path)
    if contents.format == 1:
        contents = format1.migrated(contents)
    manifest = contents.manifest
    table = Table((entry["name"], _column(contents, entry)) for entry in manifest["data"])
    try:
        posterior = _posterior(contents, _model(contents, table))
    except (ModelspecError, Mismatch) as error:
        reason = error.problems[0].message if isinstance(error, ModelspecError) else error
        message = f"The model in `{path}`, as this modelspec reads it, does not match the saved draws. {reason}"
        fix = "Use the release that saved it, or fit the model again. ArviZ can still open the file."
        raise DataError(Problem("mismatched-file", message, fix=fix)) from None
    findings = None if manifest["findings"] is None else _findings(manifest["findings"])
    return Saved(posterior, table, contents.idata, findings)


def _model(contents: FileContents, table: Table) -> ir.Model:
    """The data passed the checks of the release that fitted them, and later checks must not lock the file."""
    manifest = contents.manifest
    spec = syntax.parse(manifest["spec"])
    if manifest["edition"] == format1.EDITION:
        spec = format1.reworded(spec, table)
    learnt = {key: contents.arrays[array] for key, array in (manifest["learnt"] or {}).items()}
    model = analyse(
        spec,
        table,
        weights=manifest["weights"],
        dropna=manifest["dropna"],
        prior_only=not table.names,
        learnt=learnt,
        checks=False,
    )
    if manifest["learnt"] is not None and model.inputs.learnt.keys() - learnt.keys():
        raise Mismatch("It needs a statistic of the data that the file lacks.")
    return replace(model, notes=tuple(_findings(manifest["model_notes"])))


def _column(contents: FileContents, entry: dict[str, Any]) -> Column:
    levels = None if entry["levels"] is None else tuple(entry["levels"])
    headers = tuple(entry["headers"]) if "headers" in entry else None
    values = contents.arrays[entry["values"]]
    return Column(entry["header"], values, levels, entry["categorical"], entry["ordered"], headers=headers)


def _findings(entries: list[dict[str, Any]]) -> list[Finding]:
    return [
        Finding(
            entry["code"], entry["severity"], entry["message"], entry["line"], builds_on=entry.get("builds_on")
        ).with_fixes(entry.get("fix"), *entry.get("other_fixes", ()))
        for entry in entries
    ]


def _posterior(contents: FileContents, model: ir.Model) -> Posterior:
    manifest, keys = contents.manifest, identities(model)
    if differing := sorted(set(keys.values()) ^ manifest["parameters"].keys()):
        raise Mismatch(f"Only one of them has the parameter {differing[0]}.")
    shown = {name: contents.idata["posterior"].dataset[stored] for name, stored in manifest["variables"].items()}
    parts = {
        name: {kind: contents.arrays[array] for kind, array in manifest["parameters"][key].items()}
        for name, key in keys.items()
    }
    values = {name: own["draws"] if "draws" in own else shown[name].values for name, own in parts.items()}
    for name, value in values.items():
        if value.shape[2:] != model.shape(model.dims_of(name)):
            raise Mismatch(f"The parameter {keys[name]} differs in size.")
    stats = {name: contents.idata["sample_stats"].dataset[name].values for name in manifest["statistics"]}
    if manifest["method"] not in METHODS:
        raise Mismatch(f"There is no method called {manifest['method']!r}.")
    method, notes = METHODS[manifest["method"]], tuple(_findings(manifest["method_notes"]))
    posterior = Posterior(model, method, values, manifest["seed"], stats, notes, method.restored(model, parts))
    _check_shown(posterior, shown)
    return posterior


def _check_shown(posterior: Posterior, saved: dict[str, xr.DataArray]) -> None:
    """The parameters must give the saved variables again, under the same labels."""
    model = posterior.model
    first = {name: value[0, :DRAWS_COMPARED] for name, value in posterior.values.items()}
    for name, value in shown_values(model, first).items():
        if name not in saved:
            continue
        labels = [as_written(model.axes[dim].coordinates).tolist() for dim in model.dims_of(name)]
        if labels != [saved[name][dim].values.tolist() for dim in saved[name].dims[2:]]:
            raise Mismatch(f"The labels of `{name}` differ.")
        expected = saved[name].values[0, :DRAWS_COMPARED]
        scale = float(abs(expected).max(where=np.isfinite(expected), initial=1))
        if not np.allclose(value, expected, rtol=1e-6, atol=1e-9 * scale, equal_nan=True):
            raise Mismatch(f"The values of `{name}` differ.")
