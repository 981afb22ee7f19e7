"""A file that is parsed in batches gives the same table as one that is parsed whole."""

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from choicelang.runtime.data.tables import Wanted, rectangle
from choicelang.runtime.data.tables.formats import read_file
from choicelang.runtime.data.tables.options import Options

WHOLE = st.sampled_from(["", "0", "1", "-128", "127", "40000", "-3000000000", "NA"])
FRACTION = st.sampled_from(["", "0.5", "-1e-3", "7", "NaN"])
TEXT = st.sampled_from(["", "x^", "bus", '"a, b"', '"two\nlines"'])


def read(path):
    table = read_file(path, Wanted(frozenset(["id", "n", "x", "word"])), Options(None))
    labels = {name: (list(table.labels(name).texts), table.labels(name).codes.tolist()) for name in table.names}
    return table.frame(), labels, np.column_stack([table.numbers("n"), table.numbers("x")])


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(WHOLE, FRACTION, TEXT), max_size=12), st.sampled_from(["\n", "\r\n"]), st.integers(0, 2))
def test_batches_change_nothing(tmp_path, rows, line_end, last_ends):
    rows = [("1", "0.25", "car")] * 110 + rows  # past the rows from which types are guessed
    lines = ["id,n,x,word", *(",".join([str(at - 100), *row]) for at, row in enumerate(rows))]
    (path := tmp_path / "data.csv").write_bytes((line_end.join(lines) + line_end * last_ends).encode())
    whole = read(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rectangle, "BATCH", 90)
        batched = read(path)
    assert batched[0].equals(whole[0]) and batched[0].schema == whole[0].schema and batched[1] == whole[1]
    np.testing.assert_array_equal(batched[2], whole[2])


def test_whole_numbers_take_few_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(rectangle, "BATCH", 500)
    pl.DataFrame({"id": range(300), "n": [0, 1] * 150}).write_csv(tmp_path / "data.csv")
    table = read_file(tmp_path / "data.csv", Wanted(frozenset(["id", "n"])), Options(None))
    assert [column.cells.dtype for column in table.columns] == [pl.Int16, pl.Int8]
