"""The same command goes on where it stopped, and the page starts from labels that were given elsewhere."""

import csv
import os
import shutil
import sys
from pathlib import Path

import httpx2
import numpy as np
import pytest
from PIL import Image

from handful.app.journal import JUNK, NO_LABEL
from handful.app.workspace import Workspace
from handful.datasets import collect
from handful.errors import InputError
from tests.app.tables import rows_of

pytestmark = pytest.mark.usefixtures("without_a_model")


@pytest.fixture
def labelled(pool, open_app):
    page = open_app(pool)
    page.label_truly(page.cards()[:24])
    labels = page.labels()
    page.close()
    return labels


def test_a_kill_loses_nothing_and_no_image_is_changed(pool, run_label, open_app, command):
    before = {file: file.read_bytes() for file in pool.iterdir()}
    process, address = run_label(pool, "--labels", "labels.csv")
    assert address.startswith("http://127.0.0.1:")
    code, _, message = command("label", pool, "--labels", "labels.csv", "--no-browser")
    assert code == 2 and "Another `handful label`" in message

    answers = [{"image": 7, "label": None, "was": -1, "how": "blind"}]
    done = httpx2.post(f"{address}api/label", json={"answers": answers, "name": "a"}, trust_env=False).json()
    process.kill()
    process.wait()
    page = open_app(pool)
    assert page.labels() == {Path(done["cards"][0]["name"]).name: "a"}
    page.close()
    assert [(row["path"], row["label"]) for row in rows_of("labels.csv")] == [(done["cards"][0]["name"], "a")]
    assert {file: file.read_bytes() for file in pool.iterdir()} == before


def test_labels_and_the_sample_follow_a_folder_that_moves(labelled, pool, open_app):
    Path("elsewhere").mkdir()
    page = open_app(pool.rename("elsewhere/renamed"))
    assert page.labels() == labelled
    assert page.ask("state")["sample"] == {"size": 24, "open": 0}
    page.close()
    assert all(Path(row["path"]).is_file() for row in rows_of("labels.csv"))


def test_a_label_follows_its_image_and_not_its_name(labelled, pool, open_app, truth):
    red, green = (next(name for name in labelled if truth(name) == each) for each in ("red", "green"))
    (pool / red).rename(pool / "moved.png")
    (pool / green).rename(pool / red)
    gone = next(name for name in labelled if name not in (red, green))
    (pool / gone).rename(gone)
    page = open_app(pool)
    labels = page.labels()
    assert (labels["moved.png"], labels[red], len(labels)) == ("red", "green", 23)
    assert "come back with them" in page.ask("state")["notes"][0]
    page.close()
    Path(gone).rename(pool / gone)
    assert open_app(pool).labels()[gone] == labelled[gone]


def test_a_label_does_not_pass_to_an_image_with_the_same_blank_background(pool, open_app):
    for name, tone in (("speck.bmp", 0), ("other.bmp", 90)):
        pixels = np.full((600, 600), 255, np.uint8)
        pixels[310:320, 300:310] = tone
        Image.fromarray(pixels).save(pool / name)
    page = open_app(pool)
    page.label([card for card in page.cards() if card["name"].endswith(("speck.bmp", "red-000.png"))], "a")
    page.close()
    (pool / "speck.bmp").unlink()
    assert open_app(pool).labels() == {"red-000.png": "a"}


def test_added_images_get_their_place_in_the_sample(labelled, pool, open_app, write_pool):
    write_pool(pool, {"gold": 60})
    page = open_app(pool)
    assert page.labels() == labelled
    assert {card["origin"] for card in page.cards() if card["label"] >= 0} == {"random"}
    assert page.settled()["sample"]["size"] < 24  # the earlier sample does not stand for the new images
    assert sum("gold" in card["name"] for card in page.screen("random")) > 4


def test_another_pool_with_the_same_names_gets_none_of_the_labels(labelled, open_app, write_pool):
    before = Path("labels.csv").read_bytes()
    with pytest.raises(InputError, match="labels of other images"):
        open_app(write_pool(Path("other"), {"red": 30, "green": 20, "blue": 10}, seed=1))
    assert Path("labels.csv").read_bytes() == before


def test_a_run_on_some_of_the_images_drops_no_row(labelled, pool, open_app):
    open_app(pool / next(iter(labelled))).close()
    assert {Path(row["path"]).name: row["label"] for row in rows_of("labels.csv")} == labelled


def test_the_table_alone_is_enough_to_go_on(labelled, pool, open_app):
    page = open_app(pool, labels=shutil.copy("labels.csv", "copy.csv"))
    assert page.labels() == labelled
    assert page.ask("state")["sample"]["size"] == 24
    page.close()
    assert [file.name for file in Path().glob("*copy*.csv*sha256")] == []  # it was only read


@pytest.mark.filterwarnings("ignore:The earlier")
def test_edits_to_the_table_are_taken_once(labelled, pool, open_app):
    first, second, *_ = rows = rows_of("labels.csv")
    first["label"], second["label"] = "new", ""
    with Path("labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([first.keys(), *(row.values() for row in rows)])
    edited, name = Path("labels.csv").read_bytes(), Path(first["path"]).name
    page = open_app(pool)
    assert page.labels()[name] == "new" and Path(second["path"]).name not in page.labels()
    assert "your edits to labels.csv: 2." in page.ask("state")["notes"][0]

    page.label([card for card in page.cards() if card["name"] == first["path"]], JUNK)
    page.close()
    assert Path("labels.kept.csv").read_bytes() == edited
    Path("labels.csv").write_bytes(edited)  # as after a kill that came before the table was written
    assert open_app(pool).labels()[name] == "junk"


@pytest.mark.filterwarnings("ignore:The earlier")
def test_the_page_says_when_the_table_is_edited_behind_its_back(labelled, pool, open_app):
    page = open_app(pool)
    page.workspace.saver.keep_labels()
    Path("labels.csv").write_text(edited := Path("labels.csv").read_text().replace(",red,", ",pink,"))
    page.label(page.cards()[30:31], "a")
    page.workspace.saver.keep_labels()
    assert "edited while the page was open" in page.ask("state")["notes"][0]
    assert Path("labels.kept.csv").read_text() == edited


def test_an_old_copy_among_the_images_brings_no_label_back_unasked(pool, open_app):
    page = open_app(pool, labels=pool / "labels.csv")
    page.label_truly(page.cards()[:24])
    page.workspace.saver.keep_labels()
    shutil.copy(pool / "labels.csv", pool / "labels backup.csv")
    page.ask("remove", label=0)
    labels = page.labels()
    page.close()
    page = open_app(pool, labels=pool / "labels.csv")
    assert [offer["kind"] for offer in page.settled()["offers"]] == ["labels"]
    assert page.labels() == labels


def test_the_table_of_all_images_brings_its_junk_back(pool, open_app):
    page = open_app(pool)
    page.label(page.cards()[:2], JUNK)
    page.save("table")
    assert open_app("labels-all.csv", labels="new.csv").labels() == page.labels()


def test_a_users_columns_mean_nothing_to_the_page(pool, open_app):
    Path("mine.csv").write_text("path,label,mark,guess\npool/red-000.png,r,,1\npool/red-001.png,,junk,2\n")
    assert len(collect(["mine.csv"], split="train").items) == 2
    page = open_app("mine.csv")
    assert page.labels() == {"red-000.png": "r"}
    page.save("table")
    cells = [(row["mark"], row["your_guess"], row["label_mark"]) for row in rows_of("labels-all.csv")]
    assert cells == [("", "1", ""), ("junk", "2", "")]


def test_folders_become_classes_only_if_the_user_says_so(tmp_path, monkeypatch, open_app, write_pool, truth):
    monkeypatch.chdir(tmp_path)
    for name in ("red", "green"):
        write_pool(Path("sorted", name), {name: 5})
    write_pool(Path("loose"), {"blue": 3})
    page = open_app("sorted", "loose")
    (offer,) = page.settled()["offers"]
    assert (offer["kind"], offer["examples"], page.labels()) == ("folders", ["green", "red"], {})
    page.ask("undo", action=page.ask("offer", offer=offer["id"], accept=False)["action"])
    page.ask("offer", offer=offer["id"], accept=True)
    assert len(labels := page.labels()) == 10 and all(truth(name) == labels[name] for name in labels)
    assert {card["origin"] for card in page.cards()} == {None}
    page.close()
    assert open_app("sorted", "loose").settled()["offers"] == []


def test_a_table_brings_its_labels_groups_and_other_cells(pool, open_app):
    lines = ["file,species,group,depth", "red-000.png,r,g1,5", "green-000.png,g,g2,7", "blue-000.png,,g2,9"]
    Path("mine.csv").write_text("\n".join(lines))
    page = open_app("mine.csv", pool)
    assert (page.ask("state")["total"], page.labels()) == (60, {"red-000.png": "r", "green-000.png": "g"})
    page.label([card for card in page.cards() if "blue-000" in card["name"]], "b")
    page.close()
    cells = [(row["label"], row["group"], row["depth"]) for row in rows_of("labels.csv")]
    assert cells == [("b", "g2", "9"), ("g", "g2", "7"), ("r", "g1", "5")]
    assert Path("mine.csv").read_text() == "\n".join(lines)

    before = rows_of("labels.csv")
    open_app(pool).close()
    assert rows_of("labels.csv") == before


def test_groups_that_are_found_late_reach_the_table_and_the_model(labelled, pool, open_app, monkeypatch):
    (pool / "days.csv").write_text(
        "\n".join(["path,label,group", *(f"{n},{c},day" for n, c in labelled.items())])
    )
    with monkeypatch.context() as patch:
        patch.setattr(Workspace, "_look_in_folders", lambda _: None)
        page = open_app(pool)
        before = page.settled()["revision"]
    page.workspace._look_in_folders()
    assert page.settled()["revision"] > before  # which is what a refit waits for
    page.close()
    assert [row["group"] for row in rows_of("labels.csv")] == ["day"] * 24


@pytest.mark.filterwarnings("ignore:The earlier")
def test_an_edit_to_the_row_of_an_image_outside_the_pool_is_taken(labelled, pool, open_app):
    first, *_, last = rows_of("labels.csv")
    text = Path("labels.csv").read_text()
    Path("labels.csv").write_text(text.replace(f"{last['path']},{last['label']}", f"{last['path']},"))
    page = open_app(first["path"])
    assert "your edits to labels.csv: 1." in page.ask("state")["notes"][0]
    page.close()
    del labelled[Path(last["path"]).name]
    assert open_app(pool).labels() == labelled


def test_each_table_is_taken_once(pool, open_app):
    for number in range(2):
        Path(f"{number}.csv").write_text(f"path,label\npool/red-00{number}.png,r\n")
    page = open_app("0.csv", "1.csv")
    assert page.labels() == {"red-000.png": "r", "red-001.png": "r"}
    page.label(page.cards()[:1], NO_LABEL)
    page.close()
    assert len(open_app("0.csv", "1.csv").labels()) == 1


def test_a_models_results_are_not_taken_for_a_persons_labels(pool, open_app):
    Path("results.csv").write_text("path,label,confidence,status\npool/red-000.png,red,0.9,ok\n")
    page = open_app("results.csv", pool)
    assert (page.labels(), page.settled()["offers"][0]["kind"]) == ({}, "guesses")


def test_an_archives_images_can_be_labelled(tmp_path, monkeypatch, open_app, digit_images):
    monkeypatch.chdir(tmp_path)
    np.savez("digits.npz", images=digit_images[0][:10])
    page = open_app("digits.npz")
    page.label(page.screen("alike")[:2], "a")
    labels = page.labels()
    page.close()
    assert open_app("digits.npz", labels=shutil.copy("labels.csv", "copy.csv")).labels() == labels


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_odd_file_names_keep_their_labels(pool, open_app):
    for number, name in enumerate([os.fsdecode(b"caf\xe9.png"), "=1+1 <b>.png", " two  spaces.png"]):
        (pool / f"red-{number:03}.png").rename(pool / name)
    page = open_app(pool)
    page.label(page.screen("alike", count=60), "a")
    page.close()
    assert len(open_app(pool).labels()) == 60


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["nowhere"], "no such file or folder"),
        (["empty"], "holds no images"),
        (["broken"], "None of the images could be read"),
        (["pool", "--labels", "labels.txt"], "must end in .csv or .xlsx"),
        (["t.csv", "--labels", "t.csv"], "one of the inputs"),
        (["pool", "-o", "t.csv"], "is not a model"),
        (["pool", "--labels", "damaged.csv"], "Move it away"),
    ],
)
def test_bad_input_is_refused_before_any_page(pool, command, words, cause):
    Path("empty").mkdir()
    Path("broken").mkdir()
    Path("broken/a.png").write_text("no image")
    Path("t.csv").write_text("path\npool/red-000.png\n")
    Path(".damaged.csv.handful-labelling").write_text("no database" * 100)
    before = set(Path().iterdir())
    code, output, message = command("label", *words, "--no-browser", "--no-pretrained")
    assert (code, output) == (2, "") and cause in message
    assert set(Path().iterdir()) == before
