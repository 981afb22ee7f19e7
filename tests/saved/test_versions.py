"""Results that each released format version wrote, for the simulated data in `specs`. They are never written again."""

import json
from pathlib import Path

import numpy as np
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


@pytest.mark.parametrize("name", sorted(path.name for path in HERE.glob("version*.json")))
def test_an_earlier_result_opens_whole_and_can_be_used(name, monkeypatch):
    monkeypatch.chdir(HERE)
    saved = json.loads(Path(name).read_text(encoding="utf-8"))
    fit = choicelang.load_fit(name)
    assert within(json.loads(fit.to_json()), saved) == saved | {"version": VERSION}
    assert ("Willingness to pay" in repr(fit)) >= ("wtp" in saved)
    assert np.sqrt(np.diag(fit.covariance)) == pytest.approx([p["error"] or 0 for p in saved["parameters"].values()])
    weights = fit.fitted.problem.likelihood.importance
    assert weights @ fit.people()["loglik"].to_numpy() == pytest.approx(saved["loglik"], abs=0.3)
    assert fit.krinsky_robb(50)["parameters"].height == 50


def test_an_earlier_result_keeps_the_errors_that_it_was_saved_with():
    panel, weighted = (choicelang.load_fit(HERE / f"{name}.json") for name in ("version1", "version1_weighted"))
    assert (panel.errors, weighted.errors) == ("hessian", "robust")
    assert "from the Hessian" in repr(panel)


def test_a_result_is_the_same_after_saving(tmp_path):
    fit = choicelang.load_fit(HERE / "version1.json")
    fit.save(tmp_path / "again.json")
    assert choicelang.load_fit(tmp_path / "again.json").to_json() == fit.to_json()


@pytest.mark.parametrize("change", [{"loglik": "high"}, {"search": []}, {"parameters": {}}, {"version": 0}])
def test_a_damaged_result_is_refused(change, tmp_path):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads((HERE / "version1.json").read_text()) | change))
    with pytest.raises(choicelang.ChoiceError, match="unreadable-result"):
        choicelang.load_fit(tmp_path / "bad.json")


def test_a_later_version_is_refused(tmp_path):
    later = json.loads((HERE / "version1.json").read_text()) | {"version": VERSION + 1}
    (tmp_path / "later.json").write_text(json.dumps(later))
    with pytest.raises(choicelang.ChoiceError, match="upgrade"):
        choicelang.load_fit(tmp_path / "later.json")
