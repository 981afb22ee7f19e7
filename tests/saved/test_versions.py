"""Results that each released format version wrote. They are never written again."""

import json
from pathlib import Path

import pytest

import choicelang
from choicelang.runtime.results.saved import VERSION

HERE = Path(__file__).parent


def within(new, old):
    """What `new` has under the keys of `old`: a later version may add keys, but changes no value."""
    if isinstance(old, dict):
        return {key: within(new[key], value) for key, value in old.items()}
    if isinstance(old, list):
        return [within(item, value) for item, value in zip(new, old, strict=True)]
    return new


@pytest.mark.parametrize("version", [1])
def test_an_earlier_result_opens_whole_and_can_be_used(version, monkeypatch):
    monkeypatch.chdir(HERE)
    saved = json.loads(Path(f"version{version}.json").read_text())
    fit = choicelang.load_fit(f"version{version}.json")
    again = json.loads(fit.to_json())
    assert within(again, saved) == saved | {"version": VERSION}
    assert "Willingness to pay" in repr(fit)
    assert fit.people()["loglik"].sum() == pytest.approx(saved["loglik"], abs=0.05)


def test_a_later_version_is_refused(tmp_path):
    later = json.loads((HERE / "version1.json").read_text()) | {"version": VERSION + 1}
    (tmp_path / "later.json").write_text(json.dumps(later))
    with pytest.raises(choicelang.ChoiceError, match="upgrade"):
        choicelang.load_fit(tmp_path / "later.json")
