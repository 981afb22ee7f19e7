"""Data files and frames, read into a table whose every cell knows where it came from."""

from choicelang.runtime.data.tables.assembly import load_table
from choicelang.runtime.data.tables.labels import Labels
from choicelang.runtime.data.tables.table import Table
from choicelang.runtime.data.tables.wanted import Wanted
from choicelang.runtime.data.tables.writer import write_table

__all__ = ["Labels", "Table", "Wanted", "load_table", "write_table"]
