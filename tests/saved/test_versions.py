"""Results that each released format version wrote. They are never written again."""

import json
from pathlib import Path

import pytest

import choicelang
from choicelang.runtime.results.saved import VERSION

HERE = Path(__file__).parent


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_an_earlier_result_opens_whole_and_can_be_used(version, monkeypatch):
    monkeypatch.chdir(HERE)
    saved = json.loads(Path(f"version{version}.json").read_text())
    fit = choicelang.load_fit(f"version{version}.json")
    again = json.loads(fit.to_json())
    assert {key: again[key] for key in saved if key != "version"} == {k: v for k, v in saved.items() if k != "version"}
    assert "Willingness to pay" in repr(fit)
    assert fit.people()["loglik"].sum() == pytest.approx(saved["loglik"], abs=0.05)


def test_a_later_version_is_refused(tmp_path):
    later = json.loads((HERE / "version1.json").read_text()) | {"version": VERSION + 1}
    (tmp_path / "later.json").write_text(json.dumps(later))
    with pytest.raises(choicelang.ChoiceError, match="upgrade"):
        choicelang.load_fit(tmp_path / "later.json")
