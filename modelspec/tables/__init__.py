"""Files, data frames and mappings as checked columns."""

from modelspec.tables.column import Column, Label
from modelspec.tables.sources import as_table
from modelspec.tables.table import Table

__all__ = ["Column", "Label", "Table", "as_table"]
