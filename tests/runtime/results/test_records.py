import json
import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typing_extensions import TypeAliasType

from choicelang.runtime.results.records import Record, optional, plain, typed


class Amount(Record):
    estimate: float
    class_: str | None = None
    note: str | None = optional()

    computed = ("twice",)

    @property
    def twice(self):
        return 2 * self.estimate


class Group(Record):
    amounts: dict[str, Amount]
    ends: tuple[float, float]
    either: list[Amount | str]


def test_a_record_reads_by_attribute_and_by_the_keys_of_its_json():
    amount = Amount(1.5, "first")
    assert amount.estimate == amount["estimate"] == 1.5
    assert amount == {"estimate": 1.5, "class": "first", "twice": 3.0}
    assert "note" not in amount and replace(amount, note="why")["note"] == "why"
    assert pickle.loads(pickle.dumps(amount)) == amount
    with pytest.raises(KeyError):
        amount["keys"]
    with pytest.raises(FrozenInstanceError):
        amount.estimate = 2


amounts = st.builds(Amount, st.floats(-1e6, 1e6), st.none() | st.text(), st.none() | st.text())


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.dictionaries(st.text(), amounts, max_size=3), st.lists(amounts | st.text(), max_size=3))
def test_a_record_survives_its_json(named, either):
    group = Group(named, (0.0, 1.0), either)
    again = typed(Group, json.loads(json.dumps(plain(group))))
    assert again == group
    assert all(isinstance(amount, Amount) for amount in again.amounts.values())


def test_json_has_no_arrays_and_no_infinities():
    assert plain({"a": np.array([1.0, np.inf]), "b": np.float64("nan")}) == {"a": [1.0, None], "b": None}


@pytest.mark.parametrize("entry", [{}, {"estimate": "one"}, {"estimate": 1, "other": 2}, [1]])
def test_json_of_another_shape_is_refused(entry):
    with pytest.raises(TypeError):
        typed(Amount, entry)


def test_an_alias_is_read_as_the_type_that_it_names():
    assert typed(TypeAliasType("Matrix", np.ndarray), [[1, 2]]).shape == (1, 2)
