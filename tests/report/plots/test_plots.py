"""What each plot draws, read back from its figure."""

import matplotlib
import numpy as np
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from paper_fits import FRAME, MODELS, ODD_LABEL, fitted, three_fits

import choicelang
from choicelang.cli import choice
from choicelang.report.plots.intervals import interval_plot
from choicelang.runtime.results.result import Estimate


def dots(axes):
    """Each series' values, from the top."""
    drawn = (one for one in axes.collections if isinstance(one, PathCollection))
    return {one.get_label(): one.get_offsets()[:, 0].compressed().tolist() for one in drawn}


def test_means_stand_apart_from_spreads_and_a_lognormal_price_is_negative():
    fit = fitted("mixed")
    figure = choicelang.plot(fit, names=["m"])
    means, spreads = figure.axes
    assert isinstance(figure, Figure)
    assert [text.get_text() for text in means.get_yticklabels()] == [ODD_LABEL, "Price"]
    assert dots(means)["m"] == pytest.approx([taste.mean for taste in fit.tastes.values()], rel=1e-3)
    assert dots(spreads)["m"] == pytest.approx([taste.sd for taste in fit.tastes.values()], rel=1e-3)
    assert dots(means)["m"][1] < 0


def test_wtp_has_each_models_interval():
    (axes,) = choicelang.plot(*three_fits(), kind="wtp", names=list(MODELS)).axes
    found = [fit.wtp["x_a"] for fit in three_fits()]
    assert dots(axes) == {name: [one.estimate] for name, one in zip(MODELS, found, strict=True)}
    ends = [one.get_segments()[0][:, 0].tolist() for one in axes.collections if isinstance(one, LineCollection)]
    assert ends == [[one.low, one.high] for one in found]


def test_importance_and_uptake_are_the_fits_own():
    text = """
        person id
        param bx, by
        choice picked {
          alternatives a, b, c
          utility a, b = bx * x_{alt} + by * y_{alt}
          utility c = 0
        }
        price y_{alt}
    """
    fit = choicelang.Model(text).fit(FRAME.head(300))
    bars = fit.plot("importance").axes[0].containers[0]
    assert [bar.get_width() / 100 for bar in bars] == pytest.approx(
        sorted(one.estimate for one in fit.importance().values())[::-1]
    )
    line = fit.plot("uptake", prices=[2, 1, 3]).axes[0].lines[0]
    expected = [(one.price, 100 * one.uptake.estimate) for one in fit.uptake(prices=[1, 2, 3]).curve]
    assert line.get_xydata() == pytest.approx(np.array(expected))


def test_a_users_style_is_followed_and_left_alone():
    before = dict(matplotlib.rcParams)
    with matplotlib.rc_context({"font.size": 14, "axes.prop_cycle": "cycler(color=['red'])"}):
        (axes,) = fitted("logit").plot().axes
    assert axes.xaxis.label.get_size() == 14
    assert axes.collections[0].get_color().tolist() == [[1, 0, 0, 1]]
    assert dict(matplotlib.rcParams) == before


def test_the_command_keeps_labels_as_text_and_embeds_true_type(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted("classes").save("fit.json")
    for arguments in (["-o", "p.svg"], ["--kind", "classes"]):
        assert CliRunner().invoke(choice, ["plot", "fit.json", *arguments]).exit_code == 0
    picture = BeautifulSoup((tmp_path / "p.svg").read_text(encoding="utf-8"), "xml")
    assert {ODD_LABEL, "Class 2"} <= {one.text for one in picture("text")}
    assert b"/FontFile2" in (tmp_path / "fit-classes.pdf").read_bytes()
    assert "[unknown-format]" in CliRunner().invoke(choice, ["plot", "fit.json", "-o", "p.docx"]).output


@pytest.mark.parametrize(
    ("count", "options", "phrase"),
    [
        (1, {"kind": "tastes"}, "needs a `random`"),
        (1, {"kind": "wpt"}, "did you mean `wtp`"),
        (2, {"kind": "classes"}, "one model at a time"),
        (1, {"prices": [1]}, "takes no product"),
        (1, {"drop": "bx,by"}, "not dropped"),
    ],
)
def test_mistakes_are_named(count, options, phrase):
    with pytest.raises(choicelang.ChoiceError, match=phrase):
        choicelang.plot(*[fitted("logit")] * count, **options)


def test_a_lognormal_that_the_utility_subtracts_is_drawn_as_negative():
    mixed = fitted("param bx\nrandom size ~ lognormal\nlet by = -size\ndraws 100 halton\nstarts 1")
    logit = fitted("param bx, size\nlet by = -size")
    figure = choicelang.plot(logit, mixed, names=["logit", "mixed"])
    assert dots(figure.axes[0])["mixed"][1] == pytest.approx(-mixed.tastes["size"].mean, rel=1e-3)
    assert dots(figure.axes[0])["logit"][1] == -logit.parameters["size"].estimate
    assert dots(figure.axes[1])["mixed"][0] > 0
    assert "subtracts size" in figure.caption
    assert all(axes.lines[0].get_xdata().max() < 0 for axes in mixed.plot("tastes").axes)
    assert "The utility subtracts size." in mixed.table().items[0].notes


def test_a_marker_follows_the_test_where_an_interval_cannot_hold_zero():
    found = [Estimate(1.0, p=0.2, low=0.1, high=9.0), Estimate(1.0, low=0.1, high=9.0)]
    (axes,) = interval_plot("", "", ["tested", "untested"], {"": {"": found}}).axes
    (markers,) = (one for one in axes.collections if isinstance(one, PathCollection))
    assert [colour == [1, 1, 1, 1] for colour in markers.get_facecolors().tolist()] == [True, False]
