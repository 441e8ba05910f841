"""From a fit to what its file holds."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import xarray as xr
from numpy.typing import NDArray

from modelspec import ir
from modelspec.inference.posterior import Posterior
from modelspec.messages import Finding
from modelspec.results.data_tree import draws_groups
from modelspec.results.storage.container import FileContents, FilePath, write
from modelspec.results.storage.identities import identities
from modelspec.tables import Column


class Arrays(dict[str, NDArray]):
    def add(self, kind: str, array: NDArray) -> str:
        """The name that the manifest refers to it by."""
        name = f"{kind}_{len(self) + 1}"
        self[name] = array
        return name


def save(
    path: FilePath, posterior: Posterior, idata: xr.DataTree, findings: Sequence[Finding] | None, release: str
) -> None:
    """`findings` are those of the checks, if they were run. The draws come from `posterior`, whatever `idata` has."""
    model, arrays = posterior.model, Arrays()
    manifest = {
        "spec": model.spec.source,
        "edition": model.spec.edition,
        "learnt": {key: arrays.add("learnt", value) for key, value in model.inputs.learnt.items()},
        "data": [_column(name, column, arrays) for name, column in model.inputs.columns.items()],
        "weights": model.inputs.weights,
        "dropna": bool(model.inputs.dropna),
        "method": posterior.method.name,
        "seed": posterior.seed,
        "variables": {variable.name: ir.stored_name(variable.name) for variable in model.shown},
        "parameters": {key: _parameter(posterior, name, arrays) for name, key in identities(model).items()},
        "statistics": list(posterior.stats),
        "model_notes": _findings(model.notes),
        "method_notes": _findings(posterior.notes),
        "findings": None if findings is None else _findings(findings),
    }
    groups = {node.path: node.to_dataset() for node in idata.subtree}
    groups |= {f"/{name}": group for name, group in draws_groups(posterior).items()}
    write(path, FileContents(xr.DataTree.from_dict(groups), arrays, manifest), release)


def _column(name: str, column: Column, arrays: Arrays) -> dict[str, Any]:
    return {
        "name": name,
        "header": column.name,
        "values": arrays.add("data", column.values),
        "levels": column.levels,
        "categorical": bool(column.categorical),
        "ordered": bool(column.ordered),
        **({"headers": column.headers} if column.headers else {}),
    }


def _parameter(posterior: Posterior, name: str, arrays: Arrays) -> dict[str, str]:
    entry = {} if name in {one.name for one in posterior.model.shown} else {"draws": posterior.values[name]}
    entry |= posterior.method.stored(posterior.analytic, name)
    return {kind: arrays.add(kind, array) for kind, array in entry.items()}


def _findings(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [asdict(finding) | {"line": finding.line and int(finding.line)} for finding in findings]
