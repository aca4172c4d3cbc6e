import sqlite3

import pytest

from handful.app.journal import JUNK, NO_LABEL, SKIPPED

pytestmark = pytest.mark.usefixtures("without_a_model")


def classes(page):
    return {each["name"]: each["count"] for each in page.ask("state")["classes"]}


def test_every_action_can_be_undone_and_done_again(pool, open_app):
    page = open_app(pool)
    cards, seen, numbers = page.cards(), [], []
    for act in (
        lambda: page.label(cards[:3], "a"),
        lambda: page.label(cards[3:5], "b"),
        lambda: page.ask("add", name="c"),
        lambda: page.label(cards[5:6], SKIPPED),
        lambda: page.label(cards[6:7], JUNK),
        lambda: page.label(page.cards()[:1], NO_LABEL),
        lambda: page.ask("rename", label=0, name="A"),
        lambda: page.ask("merge", label=0, into=1),
        lambda: page.ask("remove", label=1),
    ):
        seen.append((page.labels(), classes(page)))
        numbers.append(act()["action"])
    end = page.labels(), classes(page)
    assert [each[1] for each in seen[-2:]] == [{"A": 2, "b": 2, "c": 0}, {"b": 4, "c": 0}]
    assert (sorted(end[0].values()), end[1]) == (["junk", "skip"], {"c": 0})

    page.close()
    page = open_app(pool)
    assert [number for number, _ in page.ask("history")] == numbers
    undos = []
    for number in reversed(numbers):
        undos.append(page.ask("undo", action=number)["action"])
        assert (page.labels(), classes(page)) == seen.pop()
    assert page.ask("history") == []
    for number in reversed(undos):
        page.ask("undo", action=number)
    assert (page.labels(), classes(page)) == end


def test_a_second_tab_overwrites_nothing_that_it_has_not_seen(pool, open_app):
    page = open_app(pool)
    stale = page.cards()
    first = page.label(stale[:2], "a")["action"]
    assert "another tab" in page.label(stale[1:4], "b", expect=409)["error"]
    assert classes(page) == {"a": 2}

    page.label(page.cards()[:1], "b")
    assert "later action" in page.ask("undo", 409, action=first)["error"]
    page.ask("remove", label=1)
    page.ask("add", name="c")
    page.label(stale[5:6], 1, expect=409)  # b's number has not passed to c
    assert classes(page) == {"a": 1, "c": 0}


def test_a_class_that_was_used_since_is_not_undone_away(pool, open_app):
    page = open_app(pool)
    added = page.ask("add", name="a")["action"]
    page.label(page.cards()[:1], 0)
    page.ask("undo", 409, action=added)
    assert classes(page) == {"a": 1}


def test_spellings_of_one_name_are_one_class(pool, open_app):
    page = open_app(pool)
    cards = page.cards()
    for card, name in zip(cards, ["Sea lake", " sea\tLAKE ", "river"], strict=False):
        page.label([card], name)
    assert classes(page) == {"Sea lake": 2, "river": 1}
    assert "merge" in page.ask("rename", 400, label=1, name="SEA LAKE")["error"]


def test_what_makes_no_sense_is_refused_and_changes_nothing(pool, open_app):
    page = open_app(pool)
    page.ask("add", name="a")
    for name in ("", " \n", "x" * 201, "NaN", "#N/A", "['a', 'b']", "A"):
        page.ask("add", 400, name=name)
    page.label([{"id": 60, "label": -1}], 0, expect=400)
    page.label([{"id": -1, "label": -1}], 0, expect=400)
    page.label(page.cards()[:1], -4, expect=400)
    page.ask("merge", 400, label=0, into=0)
    page.ask("screen", 400, view="like", anchors=[60])
    assert page.screen("like") == []
    assert page.client.post("api/label", content=b"\xff{").status_code == 400
    assert page.ask("state")["revision"] == 1


@pytest.mark.parametrize("fault", ["PRAGMA query_only = ON", "PRAGMA max_page_count = 1"])
def test_an_action_that_the_disk_refuses_is_not_shown_as_done(pool, open_app, monkeypatch, fault):
    connections, connect = [], sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda *a, **k: connections.append(connect(*a, **k)) or connections[-1]
    )
    page = open_app(pool)
    connections[0].execute(fault)
    assert "not kept" in page.label(page.cards(), "a", expect=500)["error"]
    assert (page.labels(), classes(page)) == ({}, {})
