"""Matrices in OMX files, as tables and in joins."""

import h5py
import numpy as np
import polars as pl
import pytest
from zones import write_omx

import choicelang
from choicelang.runtime.data.selection import read_table

TIMES = np.array([[0.1, 2, 3], [4, 5, 6], [7, 8, 9]])
TRIPS = pl.DataFrame({"home": [30, 10, 20], "work": [10, 30, 20], "y": [0, 1, 0]})
OUTCOME = "\nparam b\noutcome y ~ logit(b * time)"


def joined(folder, line='join "s.omx" by home = origin, work = destination', trips=TRIPS):
    (folder / "m.choice").write_text(line + OUTCOME)
    return read_table(choicelang.load(folder / "m.choice").checked, trips)


def test_zones_are_found_by_their_lookup_in_any_order(tmp_path):
    write_omx(tmp_path / "s.omx", {"time": TIMES.astype(np.float32)}, {"taz": [30, 10, 20]})
    assert joined(tmp_path).numbers("time").tolist() == [2, 4, 9]
    assert joined(tmp_path, 'join "s.omx" by home = destination, work = origin').numbers("time").tolist() == [4, 2, 9]
    assert joined(tmp_path, trips=TRIPS.with_columns(work="home")).numbers("time")[0] == 0.1


def test_without_a_lookup_zones_count_from_one(tmp_path):
    write_omx(tmp_path / "s.omx", {"time": TIMES}, {})
    table = joined(tmp_path, 'data "s.omx"\nkeep origin > destination', None)
    assert table.frame().select("origin", "destination", "time").row(5) == (2, 3, 6)


def test_text_zones_and_a_code_for_missing(tmp_path):
    write_omx(tmp_path / "s.omx", {"time": TIMES}, {"name": np.array([b"c", b"a", b"b"])})
    with h5py.File(tmp_path / "s.omx", "a") as file:
        file["data/time"].attrs["NA"] = 9
    trips = TRIPS.with_columns(home=pl.Series(["c", "a", "b"]), work=pl.Series(["a", "c", "b"]))
    np.testing.assert_array_equal(joined(tmp_path, trips=trips).numbers("time"), [2, 4, np.nan])


@pytest.mark.parametrize(
    ("lookups", "option", "message"),
    [
        ({"a": [10, 20, 30], "b": [1, 2, 3]}, "", "does not say which names its zones"),
        ({"taz": [10, 20, 30]}, '(zones = "tax")', "has no lookup `tax`"),
        ({"taz": [10, 20, 20]}, "", "a label of its own"),
        ({"taz": [10, 20]}, "", "2 zones for a side of 3"),
        ({"taz": [10, 20, 40]}, "", "`home` = 30 and `work` = 10, but no row of s.omx does"),
    ],
)
def test_bad_lookups(tmp_path, lookups, option, message):
    write_omx(tmp_path / "s.omx", {"time": TIMES}, lookups)
    with pytest.raises(choicelang.ChoiceError, match=message):
        joined(tmp_path, f'join "s.omx" {option} by home = origin, work = destination').numbers("time")


def test_other_files_are_refused(tmp_path):
    (tmp_path / "s.omx").write_bytes(b"origin,destination\n")
    with pytest.raises(choicelang.ChoiceError, match="cannot read s.omx"):
        joined(tmp_path)
    write_omx(tmp_path / "s.h5", {"time": TIMES}, {})
    with pytest.raises(choicelang.ChoiceError, match="s.h5"):
        joined(tmp_path, 'join "s.h5" by home = origin, work = destination')
    with h5py.File(tmp_path / "s.omx", "w") as file:
        file["data"] = h5py.ExternalLink(str(tmp_path / "s.h5"), "data")
    with pytest.raises(choicelang.ChoiceError, match="no matrices"):
        joined(tmp_path)
