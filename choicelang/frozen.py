"""`@frozen` is `@dataclass(frozen=True)` at a tenth of the cost to import.

`dataclass` compiles six methods for every class, which for the whole package took a fifth of a small fit's time. Here
it compiles none, since they are shared. `fields`, `replace` and pattern matching work as usual.
"""

from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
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
    dataclass(cls, init=False, eq=False, repr=False)
    methods: dict[str, object] = {"__setattr__": _refuse_change, "__delattr__": _refuse_change, "__repr__": _show}
    methods["__init__"] = _initialiser(cls)
    if eq:
        methods |= _comparisons(cls)
    for name, method in methods.items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


def _initialiser(cls: Any) -> Callable[..., None]:
    items = fields(cls)
    names = [item.name for item in items if item.init]
    every = set(names)  # as `replace` gives them
    required = [item.name for item in items if item.default is item.default_factory is MISSING]
    defaults = {item.name: item.default for item in items}  # of all, so that `vars` has the order of the fields
    factories = [(item.name, item.default_factory) for item in items if item.default_factory is not MISSING]
    afterwards = getattr(cls, "__post_init__", None)

    def initialise(self: Any, /, *given: object, **named: object) -> None:
        count = len(given)
        is_plain = (not count and named.keys() == every) if named else len(required) <= count <= len(names)
        if not is_plain and (count > len(names) or not set(required[count:]) <= named.keys() <= set(names[count:])):
            raise TypeError(f"{cls.__name__} takes {names}, but was given {count} of them and {list(named)}")
        values = self.__dict__
        values.update(defaults)
        values.update(zip(names, given, strict=False))
        values.update(named)
        for name, factory in factories:
            if values[name] is MISSING:
                values[name] = factory()
        if afterwards:
            afterwards(self)

    return initialise


def _refuse_change(self: Any, name: str, value: object = None) -> None:
    raise FrozenInstanceError(f"cannot change field {name!r}")


def _show(self: Any) -> str:
    shown = (f"{item.name}={getattr(self, item.name)!r}" for item in fields(self) if item.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _comparisons(cls: Any) -> dict[str, object]:
    key = attrgetter("__class__", *(item.name for item in fields(cls) if item.compare))

    def equal(self: object, other: object) -> object:
        return key(self) == key(other) if type(other) is type(self) else NotImplemented

    return {"__eq__": equal, "__hash__": lambda self: hash(key(self))}
