import pytest

from loantree_service.store import cache
from tests.service.lending import APPROVED, DECLINED, decide, product_model, small_model

PAGES = ("", "/try", "/queue", "/decisions", "/models", "/monitoring")


@pytest.fixture
def live_model():
    return product_model("auto")


@pytest.fixture
def card(services, monkeypatch):
    monkeypatch.setattr(cache, "MAX_AGE", 0)
    services.registry.adopt(model := product_model("card", tenure="months"), "ann")
    return model


def test_every_page_opens_and_a_chosen_product_stays_chosen(services, look, card, live_model):
    decide(services, DECLINED, product="auto")
    assert [look(f"/console{path}").status for path in PAGES] == [200] * len(PAGES)
    assert "latest 1 recorded applicant" in look("/console").text
    tree = look("/console").follow("card")
    assert f"{card.version}, live" in tree.text
    assert "once decisions are recorded" in tree.text
    assert "input.months" in tree.follow("Try an applicant").forms[1][1]
    models = tree.follow("Monitoring").follow("7 days").follow("Models")
    assert (card.version in models.text, live_model.version in models.text) == (True, False)
    assert look("/console?product=boat").status == 422


def test_the_one_queue_names_each_cases_product_and_a_search_keeps_to_one(services, look, card):
    decide(services, DECLINED, product="auto", reference="A-1")
    decide(services, {"income": 1, "months": 4}, product="card", reference="C-1")
    queue = look("/console/queue")
    assert ("A-1 auto" in queue.text, "C-1 card" in queue.text) == (True, True)
    assert "C-1 card" in queue.follow("C-1").text
    found = look("/console/decisions?product=card")
    assert ("A-1" in found.text, "C-1" in found.text) == (False, True)
    assert found.forms[1][1]["product"] == "card"
    assert look("/console/decisions?product=boat").status == 422


def test_a_version_is_compared_promoted_and_rolled_back_within_its_product(
    services, look, card, live_model
):
    registry, stricter = services.registry, product_model("card", 6, "months")
    decide(services, APPROVED, product="auto")
    decide(services, {"income": 5.1, "months": 4}, product="card")
    registry.register(stricter, "ann")
    page = look(f"/console/models/{stricter.version}")
    assert "the latest 1 application that" in page.text
    registry.adopt(other := product_model("auto", 7), "bob")  # which makes the page no staler
    back = page.submit().follow("Compare and roll back")
    assert registry.lineup().versions == {"auto": other.version, "card": stricter.version}
    back.submit()
    assert registry.lineup().versions == {"auto": other.version, "card": card.version}


def test_a_retired_product_is_shown_as_such_and_can_be_brought_back(services, look, card):
    services.registry.retire(card.version, "ann")
    assert "card" not in look("/console").links
    models = look("/console/models").follow("card (not live)")
    assert f"Retired {card.version}" in models.text
    models.follow("Compare and roll back").submit()
    assert services.registry.live_version("card") == card.version


@pytest.mark.parametrize("live_model", [small_model()])
def test_a_lender_with_one_model_never_sees_the_word(services, look, live_model):
    case = decide(services, DECLINED)
    for path in (*PAGES, f"/decisions/{case}", f"/models/{live_model.version}"):
        assert "product" not in look(f"/console{path}").response.text.lower()


def test_an_admin_retires_a_product_unless_it_is_the_last(look, services, live_model, card):
    retired = look(f"/console/models/{card.version}").submit({"retire": "1", "note": "Ended"})
    assert "Retired." in retired.text
    assert list(services.registry.lineup().versions.values()) == [live_model.version]
    assert len(look(f"/console/models/{live_model.version}").forms) == 1
