import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from openpyxl import load_workbook
from PIL import Image
from sklearn.datasets import load_digits

import handful
from handful.analysis.selection import choose, doubt_of
from handful.cli.main import run
from handful.datasets import iter_items


@pytest.fixture(scope="module")
def digits():
    data = load_digits(n_class=4)
    return (data.images[:60] * 15).astype(np.uint8), data.target[:60]


@pytest.fixture
def pool(digits, tmp_path, monkeypatch):
    """A folder of files such as 12-3.png, which shows a 3."""
    monkeypatch.chdir(tmp_path)
    Path("pool").mkdir()
    for number, (image, label) in enumerate(zip(*digits, strict=True)):
        Image.fromarray(image).save(f"pool/{number}-{label}.png")
    return Path("pool")


def rows_of(table):
    with Path(table).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill_in(table, count):
    rows = rows_of(table)
    for row in rows[:count]:
        row["label"] = Path(row["path"]).stem[-1]
    with Path(table).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return {Path(row["path"]).name for row in rows[:count]}


def test_the_loop_of_suggesting_labelling_and_fitting(pool, capsys):
    Path("tables").mkdir()
    assert run(["suggest", "pool", "-o", "tables/first.csv", "--no-pretrained"]) == 0
    rows = rows_of("tables/first.csv")
    assert list(rows[0]) == ["path", "label", "guess", "reason", "label_origin"]
    assert [row["label_origin"] for row in rows] == ["chosen", "chosen", "random", "chosen"] * 5
    assert all(Path("tables", row["path"]).is_file() and not row["label"] + row["guess"] for row in rows)
    page = Path("tables/first.html").read_text()
    assert page.count("<img") == 20
    assert Path(rows[-1]["path"]).name in page.partition("Row 21")[2]

    first = fill_in("tables/first.csv", 18)
    assert run(["fit", "tables/first.csv", "-o", "m.handful", "--no-pretrained"]) == 0
    shutil.copy(pool / min(first), pool / "copy.png")
    assert run(["suggest", "pool", "--model", "m.handful", "-n", "100"]) == 0
    rows = rows_of("suggestions.csv")
    assert len(rows) == 42
    assert not {Path(row["path"]).name for row in rows} & {*first, "copy.png"}
    assert {row["guess"] for row in rows} == set("0123")

    labelled = first | fill_in("suggestions.csv", 12)
    # An image that both tables list keeps the origin with which it was first suggested.
    origins = {Path(row["path"]).name: row["label_origin"] for row in rows + rows_of("tables/first.csv")}
    fair = sum(origins[name] == "random" for name in labelled)
    capsys.readouterr()
    assert (
        run(["fit", "tables/first.csv", "suggestions.csv", "-o", "m.handful", "--no-pretrained", "--json"])
        == 0
    )
    summary = json.loads(capsys.readouterr().out)
    assert sum(summary["classes"].values()) == 30
    assert any(note.startswith(f"Only {fair} of the 30 images are a fair test") for note in summary["notes"])


def test_a_table_is_never_replaced(pool, capsys):
    Path("suggestions.csv").write_text("path,label,guess,reason\n")
    Path("suggestions-2.html").write_text("mine")
    assert run(["suggest", "pool", "-o", "suggestions.csv", "--no-pretrained"]) == 2
    assert "never replaced" in capsys.readouterr().err
    assert run(["suggest", "pool", "-n", "3", "--no-pretrained"]) == 0
    assert Path("suggestions.csv").read_text() == "path,label,guess,reason\n"
    assert Path("suggestions-2.html").read_text() == "mine"
    assert len(rows_of("suggestions-2.csv")) == 3


def test_labelled_rows_copies_and_broken_files_are_skipped_without_a_model(pool, capsys):
    Path("done.csv").write_text("path,label\npool/0-0.png,0\npool/1-1.png,\n")
    shutil.copy(pool / "0-0.png", pool / "labelled twin.png")
    shutil.copy(pool / "2-2.png", pool / "twin.png")
    (pool / "broken.png").touch()
    assert run(["suggest", "pool", "done.csv", "-n", "100", "--no-pretrained"]) == 0
    names = [Path(row["path"]).name for row in rows_of("suggestions.csv")]
    assert sorted(int(name.partition("-")[0]) for name in names) == list(range(1, 60))
    assert "broken.png" in capsys.readouterr().err


def test_names_stay_text_in_the_workbook_and_the_page(pool, monkeypatch):
    name = "=1+<b>1.png"
    monkeypatch.chdir(pool)
    Path("0-0.png").rename(name)
    assert run(["suggest", name, "-o", "next.xlsx", "--no-pretrained"]) == 0
    cell = load_workbook("next.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == (name, "s")
    assert "=1+&lt;b&gt;1.png" in Path("next.html").read_text()


def test_an_image_in_an_archive_can_be_labelled(digits, tmp_path):
    np.savez(tmp_path / "pool.npz", images=digits[0])
    (tmp_path / "out").mkdir()
    table = tmp_path / "out/next.csv"
    chosen = handful.suggest(tmp_path / "pool.npz", n=4, output=table, pretrained=False)
    listed = [item.read().pixels[..., 0] for item in iter_items(table)]
    np.testing.assert_array_equal(listed, digits[0][[each.index for each in chosen]])


@pytest.mark.parametrize("words", [["-n", "0"], ["-o", "table.txt"], ["--model", "absent.handful"]])
def test_bad_usage_writes_nothing(pool, words):
    assert run(["suggest", "pool", *words]) == 2
    assert [path.name for path in Path().iterdir()] == ["pool"]


@pytest.mark.parametrize("features", [None, "pixels"])
def test_python_takes_arrays_and_a_classifier(digits, tmp_path, features):
    images, labels = digits
    model = handful.ImageClassifier(pretrained=False, features=features).fit(images[:20], labels[:20])
    chosen = handful.suggest(images, model, n=8)
    assert len({each.index for each in chosen} - set(range(20))) == 8
    with pytest.raises(handful.InputError, match="labelled already"):
        handful.suggest(images[:20], model)
    with pytest.raises(handful.InputError, match="own settings"):
        handful.suggest(images, model, crop=4)
    with pytest.raises(handful.InputError, match="--backbone"):
        handful.suggest(images, model, backbone="resnet18")
    with pytest.raises(handful.InputError, match="only files"):
        handful.suggest(images, model, output=tmp_path / "next.csv")
    assert not list(tmp_path.iterdir())


def test_choices_spread_over_clusters_and_follow_doubt():
    clusters = np.repeat([0, 1, 2, 3], [20, 10, 5, 1])
    kernel, rows = (clusters[:, None] == clusters).astype(np.float32), np.arange(36)

    def picked(doubt, **options):
        return [clusters[choice.row] for choice in choose(kernel, doubt, rows, 2, **options)]

    assert picked(np.ones(36)) == [0, 1]
    assert picked(np.ones(36), covered=[0]) == [1, 2]
    assert picked(np.where(clusters == 0, 0.05, 1)) == [1, 2]


def test_ties_and_strangers_are_doubted():
    probabilities = np.array([[0.5, 0.5, 0], [0.8, 0.1, 0.1], [1, 0, 0]])
    np.testing.assert_allclose(doubt_of(probabilities, np.array([0, 0, 2])), [1, 0.3, 0.5])
