import math

import pytest

from modelspec.messages import DataError
from modelspec.tables import as_table


def _cells(column):
    cells = [None if math.isnan(value) else value for value in column.values.ravel().tolist()]
    return cells if column.levels is None else [None if cell is None else column.levels[int(cell)] for cell in cells]


@pytest.fixture
def read():
    """Every column of some data as a flat list of numbers or labels, with None where a value is missing."""

    def read(data, **options):
        table = as_table(data, **options)
        return {name: _cells(table.column(name)) for name in table.names}

    return read


@pytest.fixture
def notes():
    """All that is said about some data."""

    def notes(data, **options):
        table = as_table(data, **options)
        return " ".join([*table.notes, *(note for name in table.names for note in table.column(name).notes)])

    return notes


@pytest.fixture
def refused(read):
    """Checks that reading some data gives the error `code`, with a fix and all of `words`."""

    def refused(data, code, *words, **options):
        with pytest.raises(DataError) as caught:
            read(data, **options)
        (problem,) = caught.value.problems
        assert problem.code == code, str(caught.value)
        assert problem.fix
        for word in words:
            assert word in str(caught.value)

    return refused


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved
