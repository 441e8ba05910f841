"""A script that reads the structure of the HDF5 file on its standard input, and fails if HDF5 can't.

On a damaged file HDF5 can crash, or loop for ever where nothing can interrupt it. Here that costs only this process.
"""

import faulthandler
import io
import sys

import h5py

# A sound object takes milliseconds, and a few million labels a second. These leave room for a busy machine.
SECONDS_PER_OBJECT = 3
SECONDS_PER_LABEL = 2e-5


def _allow(seconds: float) -> None:
    """End the process unless this is called again in time."""
    faulthandler.dump_traceback_later(seconds, exit=True)


def _read_object(_: str, item: h5py.HLObject) -> None:
    _allow(SECONDS_PER_OBJECT)
    dict(item.attrs)
    if isinstance(item, h5py.Dataset) and item.dtype.hasobject:  # numbers are copied, but text is looked up
        _allow(SECONDS_PER_OBJECT + SECONDS_PER_LABEL * item.size)
        item[()]


def main() -> None:
    image = io.BytesIO(sys.stdin.buffer.read())
    _allow(SECONDS_PER_OBJECT)
    with h5py.File(image) as file:
        if "modelspec_format" in file.attrs:  # a foreign file is refused with no more read
            _read_object("/", file)
            file.visititems(_read_object)
    faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
