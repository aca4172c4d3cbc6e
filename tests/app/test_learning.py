"""What the page offers once there is a model, and what it saves."""

import io
from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest
from PIL import Image

from handful.app import live_fit, screens
from handful.app.journal import JUNK, NO_LABEL, SKIPPED
from handful.app.store import Store
from handful.datasets import collect
from handful.errors import HandfulError
from handful.model.storage import load_model
from tests.app.tables import rows_of


@pytest.fixture(autouse=True)
def few_augmentations(monkeypatch):
    """They are most of a refit's work, and colours need none."""
    monkeypatch.setattr(live_fit, "AUGMENTED_ROWS", 48)


@pytest.fixture
def taught(pool, open_app):
    page = open_app(pool)
    page.label_truly(page.screen("random"))
    page.settled()
    return page


def test_look_alikes_are_side_by_side_before_and_after_the_features(pool, open_app, truth, monkeypatch):
    for name in ("HEAD_START_SECONDS", "QUIET_SECONDS", "GLANCE_SECONDS"):
        monkeypatch.setattr(f"handful.app.pictures.{name}", 600)
    page = open_app(pool)
    first = page.ask("screen", view="alike", count=60)
    monkeypatch.setattr("handful.app.pictures.QUIET_SECONDS", 0)
    page.workspace.pictures.note_shown()
    page.settled()
    later = page.ask("screen", view="alike", count=60)
    assert (first["rough"], later["rough"]) == (True, False)
    for screen in (first, later):
        assert len(screen["cards"]) == 60
        assert len(list(groupby(truth(card["name"]) for card in screen["cards"]))) == 3


def test_only_whole_rounds_of_blind_answers_test_the_model(pool, open_app):
    page = open_app(pool)
    cards = page.cards()
    page.label_truly(cards[1:30])  # the first is left out, as if it were too hard
    state = page.settled()
    assert (state["sample"], state["model"]["error"]) == ({"size": 0, "open": 1}, None)
    assert all(card["guess"] is None for card in page.screen("worth") if card["drawn"])
    assert 0 not in [card["id"] for card in page.screen("review", count=60)]

    page.label_truly(cards[30:], how="guess")
    last = page.label(cards[:1], SKIPPED)["action"]
    state = page.settled()
    assert (state["sample"]["size"], state["model"]["tested"]) == (24, 23)
    assert state["model"]["error"]["estimate"] == 0 < state["model"]["error"]["high"]
    assert Counter(card["origin"] for card in page.cards()) == {"random": 24, "chosen": 6, "guess": 30}

    # A confirmed guess that the lot falls on is asked for again.
    again = page.screen("random", count=10)
    assert sorted(card["id"] for card in again) == list(range(30, 40))
    assert all(card["drawn"] and card["guess"] is None for card in again)
    page.label_truly(again)
    assert page.settled()["model"]["tested"] == 39
    page.ask("undo", action=last)
    assert page.ask("state")["sample"]["size"] == 0


def test_taking_a_hard_images_label_off_does_not_better_the_error(taught):
    def tested():
        return taught.settled()["model"]["tested"]

    cleared = taught.label(taught.cards()[18:19], NO_LABEL)
    assert (cleared["text"], tested()) == ("Cleared 1 image", 16)
    taught.ask("undo", action=cleared["action"])
    assert [card["origin"] for card in taught.cards()[:24]] == ["random"] * 24
    taught.label_truly(taught.cards()[18:19], how="guess")
    assert [card["origin"] for card in taught.cards()[15:20]] == [
        "random",
        "chosen",
        "chosen",
        "guess",
        "chosen",
    ]
    taught.label_truly(taught.screen("random", count=1))
    assert tested() == 24


def test_random_images_lie_apart_from_look_alikes_that_show_a_guess(taught):
    cards = taught.screen("worth")
    assert [(card["drawn"], card["guess"] is None) for card in cards] == [(False, False)] * 16 + [
        (True, True)
    ] * 8


def test_review_goes_by_guessed_class(taught, truth):
    names = {each["id"]: each["name"] for each in taught.ask("state")["classes"]}
    passed = []
    while cards := taught.screen("review", count=10, passed=passed):
        assert len({card["guess"] for card in cards}) == 1
        assert all(names[card["guess"]] == truth(card["name"]) for card in cards)
        passed += [card["id"] for card in cards]
    assert sorted(passed) == list(range(24, 60))


def test_a_class_without_a_label_is_offered_and_then_hunted(pool, open_app, write_pool, truth, monkeypatch):
    monkeypatch.setattr(screens, "CANDIDATES", 40)  # as in a pool that is too large to compare in full
    write_pool(pool, {"red": 40, "green": 40}, seed=1, start=100)
    page = open_app(write_pool(pool, {"gold": 6}))
    page.label_truly([card for card in page.cards()[:40] if "gold" not in card["name"]])
    page.settled()
    assert "gold" in [truth(card["name"]) for card in page.screen("worth", count=8)]
    found = next(card for card in page.screen("unfamiliar", count=3) if "gold" in card["name"])
    page.label([found], "gold")
    alike = page.screen("like", anchors=[found["id"]], count=8)
    assert [truth(card["name"]) for card in alike].count("gold") == 5


def test_a_slip_is_doubted_until_it_has_had_a_second_look(taught, truth, monkeypatch):
    monkeypatch.setattr(live_fit, "MOST_IMAGES", 40)  # as with thousands of labels
    monkeypatch.setattr(live_fit, "MOST_TEST_IMAGES", 20)
    slip, *others = taught.cards()[24:]
    taught.label_truly(others, how="guess")
    taught.label([slip], "red" if truth(slip["name"]) != "red" else "green", how="guess")
    taught.settled()
    assert len(taught.workspace.learner.guesses.fit.rows) == 40
    (doubted,) = taught.screen("doubtful")
    assert doubted["id"] == slip["id"] and doubted["guess"] not in (None, doubted["label"])
    taught.label([doubted], doubted["label"], how="guess")
    assert taught.settled()["waiting"]["doubtful"] == 0


def test_what_is_saved_keeps_labels_apart_from_guesses(taught, command, truth):
    cards = taught.cards()
    taught.label_truly(cards[30:34], how="guess")
    taught.label(cards[40:41], SKIPPED)
    taught.label(cards[41:42], JUNK)
    saved = taught.save("table", "counts", "model")
    assert {each["state"] for each in saved.values()} == {"saved"}

    rows = rows_of("labels-all.csv")
    assert Counter(
        (bool(row["label"]), row["label_origin"], row["label_mark"], bool(row["guess"])) for row in rows
    ) == {
        (True, "random", "", False): 24,
        (True, "guess", "", False): 4,
        (False, "", "skipped", True): 1,
        (False, "", "junk", False): 1,
        (False, "", "", True): 30,
    }
    assert all(
        row["label"] + row["guess"] == truth(row["path"]) for row in rows if row["label_mark"] != "junk"
    )
    counts = {row["class"]: row for row in rows_of("labels-counts.csv")}
    assert sum(int(row["count"]) for row in counts.values()) == 60 and counts["(junk)"]["count"] == "1"
    assert float(counts["red"]["low"]) <= 0.5 <= float(counts["red"]["high"])

    assert command("fit", "labels.csv", "-o", "again.handful", "--no-pretrained")[0] == 0
    ours, again = load_model(Path("labels.handful")), load_model(Path("again.handful"))
    assert (ours.error, ours.shares, sum(ours.counts)) == (again.error, again.shares, 28)
    assert command("fit", "labels-all.csv", "-o", "all.handful", "--no-pretrained")[0] == 0
    assert load_model(Path("all.handful")).counts == ours.counts
    learned_from = [item.path.name for item in collect(["labels-all.csv", "pool"], split="train").items]
    assert len(learned_from) == 59 and Path(cards[41]["name"]).name not in learned_from
    assert taught.client.get("saved/model/1").content == Path("labels.html").read_bytes()


def test_skipping_in_the_sample_widens_the_intervals_and_junk_does_not(taught):
    def width_and_worst_error(mark):
        taught.label(taught.cards()[:6], mark)
        error = taught.settled()["model"]["error"]
        red = next(row for row in taught.ask("counts")["rows"] if row["class_name"] == "red")
        return red["high"] - red["low"], error["high"]

    (narrow, hopeful), (wide, worst) = map(width_and_worst_error, (JUNK, SKIPPED))
    assert wide > narrow + 0.1
    assert worst == pytest.approx(hopeful * 18 / 24 + 6 / 24)
    taught.save("table")
    gaps = [row["label_origin"] for row in rows_of("labels-all.csv") if row["label_mark"]]
    assert gaps == ["random"] * 6


def test_counts_by_folder_are_exact_once_all_is_labelled(tmp_path, monkeypatch, open_app, write_pool):
    monkeypatch.chdir(tmp_path)
    write_pool(Path("pool/north"), {"red": 9, "green": 3})
    write_pool(Path("pool/south"), {"red": 2, "green": 8}, seed=1)
    Path("pool/south/broken.png").write_text("no image")
    page = open_app("pool")
    page.settled()
    (broken,) = page.screen("unreadable")
    assert "broken" in broken["name"] and broken["unreadable"]
    page.label_truly(page.screen("random"))
    assert page.save("counts")["counts"]["state"] == "saved"
    rows = [row for row in rows_of("labels-counts-by-folder.csv") if row["count"] != "0"]
    assert {(row["sample"], row["class"]): row["count"] for row in rows} == {
        ("north", "red"): "9",
        ("north", "green"): "3",
        ("south", "red"): "2",
        ("south", "green"): "8",
    }
    assert all(row["low"] == row["share"] == row["high"] for row in rows)


def test_labelling_goes_on_after_a_failure_in_the_background(pool, open_app, monkeypatch):
    def fail(*_):
        raise HandfulError("The backbone cannot be fetched.")

    with monkeypatch.context() as patch:
        patch.setattr(Store, "__init__", fail)
        page = open_app(pool)
        assert page.settled()["problems"] == ["The backbone cannot be fetched."]
        page.label_truly(page.screen("random"))
        saved = page.save("table", "counts")
        assert (saved["table"]["state"], saved["counts"]["state"]) == ("saved", "failed")
    page.ask("retry")
    state = page.settled()
    assert state["problems"] == [] and state["waiting"]["review"] == 36


def test_a_fit_that_fails_is_named_and_holds_up_no_saving(taught, monkeypatch):
    def fail(*_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(live_fit, "fit", fail)
        taught.label_truly(taught.cards()[30:31])
        state = taught.settled()
        assert "not enough memory" in state["problems"][0] and not state["learning"]
        saved = taught.save("table", "counts")
        assert (saved["table"]["state"], saved["counts"]["state"]) == ("saved", "failed")
        assert sum(bool(row["label"]) for row in rows_of("labels-all.csv")) == 25
    taught.ask("retry")
    assert taught.settled()["model"]["revision"] == state["revision"]


def test_a_recipe_of_one_view_guesses_too(pool, open_app):
    page = open_app(pool, features="pixels")
    page.label_truly(page.screen("random"))
    state = page.settled()
    assert state["problems"] == [] and state["model"]["error"]["estimate"] == 0
    assert len(page.screen("worth")) == 24
    assert Image.open(io.BytesIO(page.client.get("images/30/heat").content)).size == (512, 384)


def test_a_goal_for_a_class_without_labels_holds_up_only_the_saved_model(pool, open_app):
    page = open_app(pool, catch=(("crack", 0.9),))
    page.label_truly(page.screen("random"))
    assert page.settled()["waiting"]["review"] == 36
    outcome = page.save("model")["model"]
    assert outcome["state"] == "failed" and "crack" in outcome["notes"][0]
