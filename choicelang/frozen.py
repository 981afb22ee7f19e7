"""`@frozen` is `@dataclass(frozen=True)` at a quarter of the cost to import.

`dataclass` compiles six methods for every class, which for the whole package took a fifth of a small fit's time. Here
it compiles only `__init__`, and the rest are shared. `fields`, `replace` and pattern matching work as usual.
"""

from collections.abc import Callable
from dataclasses import FrozenInstanceError, dataclass, field, fields
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

Class = TypeVar("Class", bound=type)


@overload
def frozen(cls: Class, /) -> Class: ...
@overload
def frozen(*, eq: bool) -> Callable[[Class], Class]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: Any = None, /, *, eq: bool = True) -> Any:
    """Make a class an immutable dataclass. With `eq`, instances compare and hash by their fields."""
    if cls is None:
        return partial(_make_frozen, eq=eq)
    return _make_frozen(cls, eq)


def _make_frozen(cls: Any, eq: bool) -> Any:
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` writes one from the signature, slowly
    dataclass(cls, eq=False, repr=False)
    methods: dict[str, object] = {"__setattr__": _set_once, "__delattr__": _refuse_deletion, "__repr__": _show}
    if eq:
        methods |= _comparisons(cls)
    for name, method in methods.items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


def _set_once(self: Any, name: str, value: object) -> None:
    values = self.__dict__
    if name in values or name not in self.__dataclass_fields__:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")
    values[name] = value


def _refuse_deletion(self: Any, name: str) -> None:
    raise FrozenInstanceError(f"cannot delete field {name!r}")


def _show(self: Any) -> str:
    shown = (f"{item.name}={getattr(self, item.name)!r}" for item in fields(self) if item.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _comparisons(cls: Any) -> dict[str, object]:
    key = attrgetter("__class__", *(item.name for item in fields(cls) if item.compare))

    def equal(self: object, other: object) -> object:
        return key(self) == key(other) if type(other) is type(self) else NotImplemented

    return {"__eq__": equal, "__hash__": lambda self: hash(key(self))}
