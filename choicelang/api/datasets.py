"""Real teaching data by name."""

from typing import Any

from choicelang.runtime.data.tables.datasets import PREFIX, read_dataset


def dataset(name: str) -> Any:
    """One of R's data sets, such as `"Ecdat/Heating"`, as a pandas frame. It needs the `teaching` extra."""
    return read_dataset(name.removeprefix(PREFIX))
