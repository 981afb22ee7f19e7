"""Typed records that read like their JSON: `wtp.low` and `wtp["low"]` are the same number."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, ClassVar, TypeVar, Union, dataclass_transform, get_args, get_origin, get_type_hints

import numpy as np

from choicelang.frozen import frozen

Kind = TypeVar("Kind")
Json = dict[str, Any]  # a JSON object, on its way to or from a record


def optional() -> Any:
    """Declare a field that is None by default, and whose key is left out while it is."""
    return field(default=None, metadata={"optional": True})


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Record(Mapping[str, Any]):
    """A subclass is a frozen dataclass, and a read-only mapping from the keys of its JSON.

    A field's key is its name without a trailing underscore, so `class_` is saved as `class`. The properties named in
    `computed` are keys too: they are written for readers of the JSON, and ignored when it is read back.
    """

    computed: ClassVar[tuple[str, ...]] = ()
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        frozen(eq=False)(cls)

    def __iter__(self) -> Iterator[str]:
        for item in fields(self):
            if not item.metadata.get("optional") or getattr(self, item.name) is not None:
                yield _key(item.name)
        yield from self.computed

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, key: str) -> Any:
        if key not in iter(self):
            raise KeyError(key)
        return getattr(self, key if hasattr(self, key) else f"{key}_")


def plain(value: object) -> Any:
    """Convert to what JSON has: dictionaries for records, lists for arrays, and None for what is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return {_key(item.name): plain(getattr(value, item.name)) for item in fields(value)}
    return value


def typed(kind: type[Kind], value: object) -> Kind:
    """Build a `kind` from what `plain` gave. A value of another shape raises TypeError or ValueError.

    A union takes the first member that fits. None may stand for any float, since it is how NaN is saved.
    """
    found: Kind = _typed(kind, value)
    return found


def _typed(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if hasattr(origin, "__value__"):  # an alias made by a `type` statement, as NDArray is from NumPy 2.5
        return _typed(origin.__value__, value)
    if origin in (UnionType, Union):
        return _first_that_fits(arguments, value)
    if is_dataclass(origin):
        return _dataclass(origin, _checked(value, dict))
    if origin is np.ndarray:
        return np.array(_checked(value, list), float)
    if origin in (dict, Mapping) and arguments:
        return {key: _typed(arguments[1], item) for key, item in _checked(value, dict).items()}
    if origin is tuple and arguments and arguments[-1] is not ...:
        return tuple(_typed(member, item) for member, item in zip(arguments, _checked(value, list), strict=True))
    if origin in (list, tuple) and arguments:
        return origin(_typed(arguments[0], item) for item in _checked(value, list))
    if origin is float:
        return _checked(value, int | float | None)
    return _checked(value, origin) if origin in (int, str, bool, NoneType) else value


def _first_that_fits(members: tuple[Any, ...], value: Any) -> Any:
    for member in members:
        try:
            return _typed(member, value)
        except (TypeError, ValueError):
            continue
    raise TypeError(f"a {type(value).__name__} is none of {members}")


def _dataclass(kind: Any, entries: dict[str, Any]) -> Any:
    known = _fields_by_key(kind)
    if unknown := entries.keys() - known.keys() - set(getattr(kind, "computed", ())):
        raise TypeError(f"{kind.__name__} has no {sorted(unknown)}")
    return kind(**{name: _typed(hint, entries[key]) for key, (name, hint) in known.items() if key in entries})


@cache
def _fields_by_key(kind: Any) -> dict[str, tuple[str, Any]]:
    hints = get_type_hints(kind)
    return {_key(item.name): (item.name, hints[item.name]) for item in fields(kind)}


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind}, found {type(value).__name__}")
    return value


def _key(name: str) -> str:
    return name.removesuffix("_")
