"""Open Matrix (OMX) files, through the optional `h5py` package."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from choicelang.dsl.diagnostics import ChoiceError, did_you_mean, error, listed
from choicelang.frozen import frozen
from choicelang.runtime.data.tables.cells import clean
from choicelang.runtime.data.tables.column import Column
from choicelang.runtime.data.tables.options import Options
from choicelang.runtime.data.tables.places import InFile, InRow
from choicelang.runtime.data.tables.table import Table
from choicelang.runtime.data.tables.unreadable import reading
from choicelang.runtime.data.tables.wanted import Wanted

KEYS = ("origin", "destination")
MOST_CELLS = 500_000_000  # in one matrix
SINGLE_DIGITS = 7  # that a number of single precision is good for
PIECE = 2**16


@frozen(eq=False)
class InMatrix:
    """Where a cell is, for messages."""

    name: str
    origins: pl.Series
    destinations: pl.Series

    def __call__(self, row: int) -> str:
        origin, destination = divmod(row, len(self.destinations))
        return f"{self.name}, origin {self.origins[origin]}, destination {self.destinations[destination]}"


def read_omx(path: Path, wanted: Wanted, options: Options) -> Table:
    """A table with a row for each pair of zones, and a column for each wanted matrix. Its keys are its `margins`."""
    try:
        import h5py
    except ImportError:
        fix = 'install it with `pip install "choicelang[omx]"`'
        raise error("unreadable-file", options.span, f"reading {path.name} needs the package h5py", fix) from None
    with reading(path.name, options, OSError, KeyError, RuntimeError), h5py.File(path, "r") as file:
        matrices = _arrays(file, "data", 2)
        if len(shapes := {matrix.shape for matrix in matrices.values()}) != 1:
            problem = "its matrices differ in shape" if shapes else "it has no matrices under `/data`"
            raise _not_omx(path.name, options, problem)
        (shape,) = shapes
        if shape[0] * shape[1] > MOST_CELLS:
            message = f"the matrices of {path.name} have {shape[0] * shape[1]:,} cells, and the limit is {MOST_CELLS:,}"
            raise error("too-many-cells", options.span, message, "merge some zones")
        origins, destinations = _margins(path.name, _arrays(file, "lookup", 1), shape, options)
        locate = InMatrix(path.name, origins.cells, destinations.cells)
        columns = [
            Column(name, _cells(matrix, f"`{name}`", path.name, options), InRow(locate, f"matrix `{name}`"))
            for name, matrix in matrices.items()
            if wanted.matches(name)
        ]
    return Table(path.name, shape[0] * shape[1], list(matrices), columns, locate, margins=(origins, destinations))


def with_keys(table: Table) -> Table:
    """The table with its `margins` written out in every row, as ordinary columns."""
    if not table.margins:
        return table
    places = np.divmod(np.arange(table.height), len(table.margins[1].cells))
    keys = [replace(key.take(at), place=table.locate) for key, at in zip(table.margins, places, strict=True)]
    return replace(table, margins=None).beside(keys)


def _arrays(file: Any, group: str, dimensions: int) -> dict[str, Any]:
    """The arrays in a group. HDF5 can point into other files, and nothing is read from those."""
    import h5py

    def members(parent: Any) -> dict[str, Any]:
        return {name: parent[name] for name in parent if isinstance(parent.get(name, getlink=True), h5py.HardLink)}

    found = members(file).get(group)
    return {
        name: item
        for name, item in (members(found) if isinstance(found, h5py.Group) else {}).items()
        if isinstance(item, h5py.Dataset) and item.ndim == dimensions and not (item.external or item.is_virtual)
    }


def _margins(name: str, lookups: dict[str, Any], shape: tuple[int, int], options: Options) -> tuple[Column, Column]:
    """The zones of the rows and of the columns. Without any lookup they are numbered from 1."""
    chosen = options.zones or next(iter(lookups), None)
    if options.zones and chosen not in lookups:
        others = f"its lookups are {listed(lookups)}" if lookups else "leave this out to number the zones from 1"
        message = f"{name} has no lookup `{chosen}`"
        raise error("bad-option", options.span, message, did_you_mean(options.zones, lookups, others))
    if not options.zones and len(lookups) > 1:
        message = f"{name} has the lookups {listed(lookups)}, and the model does not say which names its zones"
        raise error("bad-option", options.span, message, 'write `(zones = "NAME")` after the file\'s name')
    columns = []
    for key, size in zip(KEYS, shape, strict=True):
        zones = _zones(lookups[chosen], size, name, options) if chosen else pl.Series(np.arange(1, size + 1))
        columns.append(Column(key, zones, InRow(InFile(name, range(1, size + 1)), f"lookup `{chosen}`")))
        if len(columns[-1].labels.texts) < size:
            message = f"the lookup `{chosen}` of {name} does not give each zone a label of its own"
            raise error("repeated-key", options.span, message, "name another with `zones`, or correct the file")
    return columns[0], columns[1]


def _zones(lookup: Any, size: int, name: str, options: Options) -> pl.Series:
    import h5py

    if len(lookup) != size:
        raise _not_omx(name, options, f"its lookup has {len(lookup):,} zones for a side of {size:,}")
    if h5py.check_string_dtype(lookup.dtype):
        return clean(pl.Series(lookup.asstr("utf-8", "replace")[:].tolist(), dtype=pl.String))[0]
    if lookup.dtype.kind in "iu":
        return pl.Series(lookup[:].astype(np.int64))
    return _cells(lookup, "its lookup", name, options)


def _cells(matrix: Any, what: str, name: str, options: Options) -> pl.Series:
    """An array's numbers, row by row. Its attribute `NA` is the one that stands for a missing value."""
    if matrix.dtype.kind not in "biuf":
        raise _not_omx(name, options, f"{what} does not hold numbers")
    numbers = matrix.astype(np.float64)[:].reshape(-1) if matrix.dtype.kind != "b" else matrix[:].ravel() * 1.0
    code = np.asarray(matrix.attrs.get("NA", ""))
    if code.dtype.kind in "iuf" and code.size == 1:
        numbers[numbers == (code.astype(matrix.dtype) if matrix.dtype.kind == "f" else code).item()] = np.nan
    if matrix.dtype.kind == "f" and matrix.dtype.itemsize == 4:
        for first in range(0, len(numbers), PIECE):
            _as_written(numbers[first : first + PIECE])
    return clean(pl.Series(numbers))[0]


@np.errstate(all="ignore")
def _as_written(numbers: np.ndarray) -> None:
    """Make a single-precision 0.1 the 0.1 that a model compares it with."""
    scale = 10.0 ** (SINGLE_DIGITS - 1 - np.floor(np.log10(np.abs(numbers)))).clip(0)
    short = np.rint(numbers * scale) / scale
    np.copyto(numbers, short, where=short.astype(np.float32) == numbers)


def _not_omx(name: str, options: Options, problem: str) -> ChoiceError:
    return error("unreadable-file", options.span, f"cannot read {name}: {problem}", "check that it is an OMX file")
