"""The labels of a category's levels in wide layout, from the cards to the table of WTP."""

import pytest

import choicelang

MODEL = """
levels tax_{alt} = [5, 15, 30]
levels trees_{alt} = ["conifer", "native"]
param b_tax = -0.05
param b_trees per trees_{alt} base conifer
param b_trees[native] = 0.6
choice picked {
  alternatives a, b
  utility = b_tax * tax_{alt} + b_trees
}
price tax_{alt}
label COLUMN[native] = "Oak and ash"
label trees_{alt} = "Trees"
label b_trees = "Trees"
"""


@pytest.fixture(params=["trees", "trees_{alt}"])
def model(request):
    return choicelang.Model(MODEL.replace("COLUMN", request.param))


def test_a_card_shows_the_level_alone(model, tmp_path):
    model.design(3).save_cards(tmp_path / "cards.html")
    assert ">Oak and ash</td>" in (tmp_path / "cards.html").read_text(encoding="utf-8")


def test_a_table_names_the_attribute_and_the_level(model):
    fit = model.fit(model.simulate(people=300))
    for show, label in {"estimates": "Trees: Oak and ash", "wtp": "Trees: Oak and ash against conifer"}.items():
        (table,) = fit.table(show=show).items
        assert label in [row.label for row in table.panels[0].rows]
