"""The file itself: ArviZ's groups, some plain arrays and a manifest, with a version and checksums."""

import io
import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

import h5py
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from modelspec.messages import DataError, Problem
from modelspec.results.atomic_write import replacing
from modelspec.results.storage import trial_read

FORMAT = 2
OWN_GROUP = "modelspec"
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
SEAL = b"modelspec crc32:"  # after the end of the HDF5 file, where readers don't look and writers cut it off
CRC_BYTES = 4
BROKEN = "it is cut short, or part of it is missing or overwritten"

type FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class FileContents:
    """`manifest` is JSON, and refers to the `arrays` by name."""

    idata: xr.DataTree
    arrays: Mapping[str, NDArray]
    manifest: dict[str, Any]
    format: int = FORMAT


def write(path: FilePath, contents: FileContents, release: str) -> None:
    """The file is put together in memory, since HDF5 does not recover from a write that fails."""
    groups = {node.path: _writable(node.to_dataset()) for node in contents.idata.subtree}
    own = xr.Dataset({name: _plain(name, array) for name, array in contents.arrays.items()})
    groups[f"/{OWN_GROUP}"] = own
    checksums = {
        group: {name: _checksum(one.values) for name, one in dataset.variables.items()}
        for group, dataset in groups.items()
    }
    text = np.frombuffer(json.dumps({**contents.manifest, "checksums": checksums}).encode("ascii"), np.uint8)
    own["manifest"] = _plain("manifest", text)
    own["manifest"].attrs["crc32"] = _checksum(text)
    groups["/"].attrs |= {"modelspec_format": contents.format, "modelspec_version": release}
    image = _interruptibly(lambda: _packed(xr.DataTree.from_dict(groups)))
    with replacing(_path(path)) as draft, draft.open("wb") as file:
        file.write(image)
        file.write(SEAL + crc32(image).to_bytes(CRC_BYTES))


def read(path: FilePath) -> FileContents:
    """All of it at once, so that the file is not held open."""
    try:
        with _path(path).open("rb") as file:
            if file.read(len(HDF5_SIGNATURE)) != HDF5_SIGNATURE:
                raise _foreign(path) if file.tell() else damaged(path, "it is empty")
            file.seek(0)
            image = file.read()
    except OSError as error:
        message = f"`{path}` can't be read: {(error.strerror or str(error)).lower()}."
        raise DataError(Problem("cannot-read", message, fix="Give the name of a file that `.save` wrote.")) from None
    _check_safe_to_open(path, image)
    return _interruptibly(lambda: _unpacked(path, io.BytesIO(image)))


def as_written(labels: NDArray) -> NDArray:
    """netCDF's text can't be missing, nor hold a NUL."""
    if labels.dtype.kind not in "OU":
        return labels
    texts = {
        label: "" if label is None else str(label).replace("\0", "\ufffd") for label in set(labels.ravel().tolist())
    }
    if labels.dtype.kind == "U" and all(label == text for label, text in texts.items()):
        return labels
    return np.array([texts[label] for label in labels.ravel().tolist()], str).reshape(labels.shape)


def damaged(path: FilePath, reason: str) -> DataError:
    fix = "Copy the file again from where it came, or fit the model again."
    return DataError(Problem("damaged-file", f"`{path}` is damaged: {reason}.", fix=fix))


def _interruptibly[Result](work: Callable[[], Result]) -> Result:
    """The result of `work`, done on another thread. On this one, h5py's finalisers would swallow a Ctrl-C."""
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(work).result()
    finally:
        pool.shutdown(wait=False)


def _packed(tree: xr.DataTree) -> bytes:
    """The netCDF file. xarray's own result is a view of a buffer, on which Python's garbage collector can crash."""
    file = io.BytesIO()
    tree.to_netcdf(file, engine="h5netcdf")
    return file.getvalue()


def _check_safe_to_open(path: FilePath, image: bytes) -> None:
    """Refuse a file on which HDF5 could crash or hang. One with no seal may be cut short, or only added to."""
    end = len(image) - len(SEAL) - CRC_BYTES
    if image.startswith(SEAL, end):
        if image[-CRC_BYTES:] != crc32(memoryview(image)[:end]).to_bytes(CRC_BYTES):
            raise damaged(path, "it is not as it was saved")
    elif subprocess.run([sys.executable, "-P", trial_read.__file__], input=image, capture_output=True).returncode:
        raise damaged(path, BROKEN)


def _unpacked(path: FilePath, file: io.BytesIO) -> FileContents:
    try:
        with h5py.File(file) as bare:  # a newer format may be one that xarray can't read
            _check_format(path, bare.attrs)
        with xr.open_datatree(file, engine="h5netcdf", decode_times=False) as tree:
            for node in tree.subtree:
                for variable in node.variables.values():  # an older `tree.load()` skips one with a group's name
                    variable.load()
        own = tree[OWN_GROUP].to_dataset()
        if _checksum(own["manifest"].values) != own["manifest"].attrs["crc32"]:
            raise damaged(path, "its manifest is not as it was saved")
        manifest = json.loads(own["manifest"].values.tobytes())
        for group, checksums in manifest.pop("checksums").items():
            for name, checksum in checksums.items():
                if _checksum(tree[group].variables[name].values) != checksum:
                    raise damaged(path, f"`{name}` in its group `{group[1:]}` is not as it was saved")
    except (DataError, MemoryError):
        raise
    except Exception as error:  # the readers of HDF5 and netCDF raise every kind of error on a broken file
        raise damaged(path, BROKEN) from error
    idata = xr.DataTree.from_dict({node.path: node.to_dataset() for node in tree.subtree if node.name != OWN_GROUP})
    idata.attrs = {key: value for key, value in tree.attrs.items() if not str(key).startswith("modelspec_")}
    arrays = {str(name): array.values for name, array in own.items() if name != "manifest"}
    return FileContents(idata, arrays, manifest, int(np.squeeze(tree.attrs["modelspec_format"])))


def _check_format(path: FilePath, attrs: Mapping[Any, Any]) -> None:
    if "modelspec_format" not in attrs:
        raise _foreign(path)
    if (found := int(np.squeeze(attrs["modelspec_format"]))) > FORMAT:
        message = f"`{path}` was saved by a newer modelspec: its format is {found}, and this one reads up to {FORMAT}."
        raise DataError(Problem("newer-file", message, fix="Upgrade modelspec."))


def _foreign(path: FilePath) -> DataError:
    fix = "Give a file that `fit.save(...)` or `modelspec fit -o` wrote."
    return DataError(Problem("not-a-fit", f"`{path}` is not a fit that modelspec saved.", fix=fix))


def _path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise DataError(Problem("bad-option", f"A file's name is needed, but this is a {type(path).__name__}."))
    return Path(path).expanduser()


def _plain(name: str, array: NDArray) -> xr.Variable:
    return xr.Variable([f"{name}_dim_{axis}" for axis in range(array.ndim)], array)


def _writable(dataset: xr.Dataset) -> xr.Dataset:
    variables = {name: (one.dims, as_written(one.values), one.attrs) for name, one in dataset.variables.items()}
    coords = {name: variables.pop(name) for name in dataset.coords}
    return xr.Dataset(variables, coords, dict(dataset.attrs))


def _checksum(values: NDArray) -> int:
    if values.dtype.kind in "OUT":
        return crc32("\0".join(values.ravel().tolist()).encode())
    return crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data)
