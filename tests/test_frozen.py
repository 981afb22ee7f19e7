"""`frozen` against the standard library's frozen dataclasses."""

import pickle
from dataclasses import FrozenInstanceError, dataclass, field, replace

import pytest

from choicelang.frozen import frozen


@frozen
class Ours:
    size: int
    labels: tuple = field(default_factory=tuple, repr=False)
    note: str = field(default="", compare=False)


@dataclass(frozen=True)
class Standard:
    size: int
    labels: tuple = field(default_factory=tuple, repr=False)
    note: str = field(default="", compare=False)


@pytest.mark.parametrize("kind", [Ours, Standard])
def test_fields_decide_equality_and_the_printed_form(kind):
    one = kind(1, note="a")
    assert one == kind(1) == pickle.loads(pickle.dumps(one))
    assert len({one, kind(1), replace(one, size=2), kind(1, ("x",))}) == 3
    assert one != (1, ())
    assert list(vars(kind(note="a", size=1))) == ["size", "labels", "note"]
    assert repr(one) == f"{kind.__name__}(size=1, note='a')"


@pytest.mark.parametrize("kind", [Ours, Standard])
@pytest.mark.parametrize("name", ["size", "note", "other"])
def test_nothing_can_be_set_or_deleted(kind, name):
    with pytest.raises(FrozenInstanceError):
        setattr(kind(1), name, 2)
    with pytest.raises(FrozenInstanceError):
        delattr(kind(1), name)


@pytest.mark.parametrize("kind", [Ours, Standard])
@pytest.mark.parametrize(
    ("given", "named"), [((), {}), ((), {"sise": 1}), ((1,), {"size": 1}), ((1,), {"other": 1}), ((1, (), "", 2), {})]
)
def test_each_field_is_given_at_most_once(kind, given, named):
    with pytest.raises(TypeError):
        kind(*given, **named)


def test_without_eq_an_instance_equals_only_itself():
    @frozen(eq=False)
    class Token:
        text: str

    assert len({Token("a"), Token("a")}) == 2
