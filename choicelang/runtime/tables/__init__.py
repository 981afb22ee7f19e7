"""Data files and frames, read into a table whose every cell knows where it came from."""

from choicelang.runtime.tables.assembly import load_table
from choicelang.runtime.tables.labels import Labels
from choicelang.runtime.tables.table import Table
from choicelang.runtime.tables.wanted import Wanted
from choicelang.runtime.tables.writer import write_table

__all__ = ["Labels", "Table", "Wanted", "load_table", "write_table"]
