"""First guesses from the class names, and search by words. These tests download SigLIP 2 once."""

from pathlib import Path

import pytest

from handful.app import queues, screens
from tests.pictures import write_photos


@pytest.fixture
def page(tmp_path, monkeypatch, open_app):
    monkeypatch.chdir(tmp_path)
    for module in (queues, screens):  # or all of so few would be kept for the test, without guesses
        monkeypatch.setattr(module, "HELD_BACK", 0)
    write_photos(Path("pool"))
    classes = ("cat", ""), ("x9", "a rocket on its launch pad")
    return open_app("pool", pretrained=True, effort="best", classes=classes)


def guesses_of(page, truth):
    names = {each["id"]: each["name"] for each in page.settled()["classes"]}
    return {truth(card["name"]): names[card["guess"]] for card in page.screen("unsure")}


def test_names_give_guesses_until_every_class_has_a_label(page, truth):
    assert guesses_of(page, truth).items() >= {("cat", "cat"), ("rocket", "x9")}
    model = page.settled()["model"]
    assert model["byNames"] and model["error"] is None
    page.ask("add", name="coffee")
    assert guesses_of(page, truth) == {"cat": "cat", "coffee": "coffee", "rocket": "x9"}
    assert {(row["low"], row["high"]) for row in page.ask("counts")["rows"][:3]} == {(0, 1)}

    cards = {truth(card["name"]): card for card in page.cards()}
    page.label([cards["cat"]], "cat")
    page.label([cards["coffee"]], "coffee")
    assert guesses_of(page, truth) == {"rocket": "x9"}
    assert page.save("model")["model"]["state"] == "saved"
    page.label([cards["rocket"]], "x9")
    assert not page.settled()["model"]["byNames"]


def test_words_find_images(page, truth):
    assert page.settled()["readsWords"]
    for words, name in (("Espresso", "coffee"), ("un chat", "cat")):
        assert truth(page.screen("words", words=words)[0]["name"]) == name


def test_without_a_backbone_that_reads_there_is_no_search(pool, open_app):
    page = open_app("pool")
    assert not page.settled()["readsWords"] and page.screen("words", words="red") == []


def test_a_class_that_was_renamed_or_removed_does_not_come_back(pool, open_app):
    classes = ("x9", "a rocket"), ("cat", ""), ("dog", "")
    page = open_app("pool", classes=classes)
    page.ask("rename", label=0, name="rocket")
    page.ask("remove", label=1)
    page.close()
    page = open_app("pool", classes=(*classes, ("eel", "")))
    assert sorted(each["name"] for each in page.settled()["classes"]) == ["dog", "eel", "rocket"]
    assert dict(page.workspace.saver._recipe.classes)["rocket"] == "a rocket"
