"""R's `.rds` and `.rda` files, through the optional `rdata` package, which runs no code of theirs."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from choicelang.dsl.diagnostics import error
from choicelang.runtime.data.tables.frames import read_frame
from choicelang.runtime.data.tables.options import Options
from choicelang.runtime.data.tables.sheets import chosen_sheet
from choicelang.runtime.data.tables.table import Table
from choicelang.runtime.data.tables.unreadable import reading
from choicelang.runtime.data.tables.value_labels import usable_value_labels
from choicelang.runtime.data.tables.wanted import Wanted

Frame = dict[str, Any]  # each column's array, or its `Labelled`


class Labelled:
    """A column that R's haven package read from Stata or SPSS."""

    def __init__(self, codes: Any, attributes: Mapping[str, Any]) -> None:
        self.codes = codes
        if np.asarray(codes).dtype.kind in "if":  # SPSS's own missing codes, which haven may have kept
            low, high = attributes.get("na_range", (np.inf, -np.inf))
            missing = np.isin(codes, attributes.get("na_values", [])) | ((low <= codes) & (codes <= high))
            self.codes = np.ma.masked_where(missing, codes)
        labels: Any = attributes.get("labels")
        names = labels.coords[labels.dims[0]].values.tolist() if hasattr(labels, "coords") else []
        self.value_labels = dict(zip(labels.values.tolist(), names, strict=True)) if names else {}


def read_r(raw: bytes, name: str, suffix: str, wanted: Wanted, options: Options) -> Table:
    """The file's data frame, or the one with most of the model's columns. A factor gives its labels."""
    frames = _frames(raw, name, suffix, options)
    if not frames:
        fix = "save one in R with `saveRDS(as.data.frame(x), FILE)`"
        raise error("unreadable-file", options.span, f"{name} holds no data frame", fix)
    sheet = chosen_sheet(list(frames), lambda key: sum(map(wanted.matches, frames[key])), name, options)
    labelled = {header: column for header, column in frames[sheet].items() if isinstance(column, Labelled)}
    arrays = frames[sheet] | {header: column.codes for header, column in labelled.items()}
    table = read_frame(arrays, wanted, options, f"{name}, `{sheet}`" if len(frames) > 1 else name, first_row=1)
    names = {header: usable_value_labels(column.value_labels) for header, column in labelled.items()}
    columns = [replace(column, value_labels=names.get(column.header, column.value_labels)) for column in table.columns]
    return replace(table, columns=columns)


def _factor(codes: Any, attributes: Mapping[str, Any]) -> np.ndarray:
    """Each cell's level. Codes count from 1."""
    levels = np.array([None, *np.asarray(attributes["levels"]).tolist()], dtype=object)
    return levels[np.ma.filled(codes, 0).clip(0)]


def _frames(raw: bytes, name: str, suffix: str, options: Options) -> dict[str, Frame]:
    try:
        import rdata
    except ImportError:
        message = f"reading {name} needs the package `rdata`, which is not installed"
        raise error("missing-extra", options.span, message, "run `pip install rdata`") from None
    frames: list[Frame] = []

    def frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> Frame:
        frames.append({})
        for header, column in columns.items():  # A column may be a frame, as the index of mlogit's data is.
            frames[-1] |= column if isinstance(column, dict) else {str(header): column}
        return frames[-1]

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": frame,
        "factor": _factor,
        "ordered": _factor,
        "haven_labelled": Labelled,
    }
    # It warns of each class that it reads as its parent, such as a tibble, and fails on a broken file in many ways.
    with reading(name, options, Exception), warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(raw, extension=".rds" if suffix == ".rds" else ".rda")
        _keep_only_lists(parsed.object)
        content = rdata.conversion.convert(parsed, classes, default_encoding=options.encoding or "utf-8")
    named = content if isinstance(content, dict) and not any(content is found for found in frames) else {name: content}
    return {str(key): value for key, value in named.items() if any(value is found for found in frames)}


def _keep_only_lists(workspace: Any) -> None:
    """Blank whatever in a saved workspace cannot be a data frame, since the library fails on some functions."""
    entries = []
    while workspace.info.type.name == "LIST":  # a linked list of objects, which ends in NULL
        entries.append(workspace)
        workspace = workspace.value[1]
    for entry in entries:
        if entry.value[0].info.type.name != "VEC":
            entry.value = (workspace, entry.value[1])
