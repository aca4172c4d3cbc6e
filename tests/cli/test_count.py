import csv
import io
import shutil
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import openpyxl
import pytest
from PIL import Image

import handful
from handful.analysis.audit import read_audit
from handful.analysis.audit_matching import Listing, check_draw
from handful.analysis.census import count_images, take_census
from handful.analysis.counts import CountRow, count_classes, folder_names
from handful.datasets import collect, iter_items
from handful.errors import InputError
from handful.features.machine import Machine
from handful.features.registry import ANOMALY
from handful.heads.detector_head import DetectorHead
from handful.model.recipe import Recipe
from handful.model.storage import load_model
from handful.report.counts import write_counts
from handful.training.pipeline import train
from handful.trust.alarm import Alarm
from handful.trust.error import ErrorEstimate
from handful.trust.held_out import HeldOut

NAMES = {0: "zero", 1: "one", 7: "seven", 4: "four"}
TRUTH = {"zero": 60, "one": 24, "seven": 0}


def rows_of(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_text("utf-8-sig"))))


def by_class(path):
    return {
        row["class"]: {key: float(row[key]) for key in ("count", "share", "low", "high")}
        for row in rows_of(path)
    }


def write_audit(path, rows):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "label_origin"), *rows])


def class_of(path):
    return Path(path).stem.split("-")[0]


def drawn(count, origin="random"):
    files = np.random.default_rng(0).permutation(sorted(map(str, Path("archive").glob("*/*"))))
    return [(file, class_of(file), origin) for file in files[:count]]


@pytest.fixture
def add_digits(tmp_path, take_digits, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def add(counts):
        for number, (image, digit) in enumerate(zip(*take_digits(counts, skip=20), strict=True)):
            folder = Path("archive", ("north", "south")[number % 2])
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{NAMES[digit]}-{number}.png")

    return add


@pytest.fixture
def count(add_digits, command, digit_model):
    add_digits({0: 60, 1: 24})
    return lambda *words: command("count", digit_model, "archive", "-o", "c.csv", *words)


def test_the_rows_add_up_hold_the_truth_and_leave_out_what_is_unreadable_or_repeated(count):
    Path("archive/north/cut.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    code, output, messages = count("archive/south")
    rows = by_class("c.csv")
    assert code == 0 and "cut.png" in messages and "left out: 42" in messages and "c.html" in output
    assert list(rows_of("c.csv")[0]) == ["sample", "class", "count", "share", "low", "high"]
    assert list(rows) == ["one", "seven", "zero", "unfamiliar"]
    assert sum(row["count"] for row in rows.values()) == 84
    assert sum(row["share"] for row in rows.values()) == pytest.approx(1, abs=1e-5)
    assert all(rows[name]["low"] <= images / 84 <= rows[name]["high"] for name, images in TRUTH.items())
    assert rows["zero"]["low"] > 0.3


def test_each_folder_is_a_sample_in_a_workbook(count):
    assert count("--by", "folder", "-o", "c.xlsx")[0] == 0
    totals = Counter()
    for sample, _, images, *_ in list(openpyxl.load_workbook("c.xlsx").active.values)[1:]:
        totals[sample] += images
    assert totals == {"north": 42, "south": 42}


def test_folders_of_one_name_stay_apart():
    paths = ["data/2023/north/a.png", "data/2024/north/a.png", "data/2024/b.png"]
    assert folder_names(iter_items(paths)) == ["2023/north", "2024/north", "2024"]
    assert folder_names(iter_items(["data/a.png", "data/data/a.png"])) == ["data", "data/data"]


def test_a_random_suggestion_is_an_audit_that_finds_a_class_unknown_to_the_model(count, command, add_digits):
    add_digits({4: 30})
    assert command("suggest", "archive", "--random", "-n", 60, "-o", "drawn.csv")[0] == 0
    table = rows_of("drawn.csv")
    labelled = [(row["path"], class_of(row["path"]).title(), row["label_origin"]) for row in table]
    write_audit("audit.csv", [*labelled[:50], *((path, "", origin) for path, _, origin in labelled[50:])])
    code, output, messages = count("--audit", "audit.csv")
    rows = by_class("c.csv")
    assert code == 0 and "labelled: 50" in output and "'Four'" in messages and "skipped" not in messages
    assert list(rows) == ["one", "seven", "zero", "Four", "unfamiliar"]
    for name, images in (TRUTH | {"Four": 30}).items():
        assert rows[name]["low"] <= images / 114 <= rows[name]["high"] < rows[name]["low"] + 0.25


def test_only_random_rows_of_these_images_are_the_sample(count, digit_folders):
    rows = drawn(84)
    write_audit("plain.csv", rows[:30])
    count("--audit", "plain.csv")
    plain = by_class("c.csv")
    guesses = [(path, "seven", "guess") for path, *_ in rows[30:50]]
    elsewhere = [(path, "seven", "random") for path in digit_folders.glob("test/seven/*")]
    write_audit("mixed.csv", [*rows[:30], *guesses, *elsewhere])
    messages = count("--audit", "mixed.csv")[2]
    assert by_class("c.csv") == plain and "guesses: 20" in messages and "counted: 8" in messages

    write_audit("chosen.csv", [(path, label, "chosen") for path, label, _ in rows[30:] if label == "one"])
    assert "labelled: 30" in count("--audit", "plain.csv", "--audit", "chosen.csv")[1]
    assert by_class("c.csv")["one"]["count"] == pytest.approx(24, abs=1)
    code, _, messages = count("--audit", "chosen.csv")
    assert code == 2 and "suggest --random" in messages


@pytest.mark.parametrize("mark", ["", "?", "N/A"])
def test_images_that_the_labeller_skipped_could_be_of_any_class(count, add_digits, mark):
    add_digits({4: 30})
    write_audit(
        "audit.csv", [(path, label.replace("four", mark), origin) for path, label, origin in drawn(80)]
    )
    assert "skipped" in count("--audit", "audit.csv")[2]
    assert by_class("c.csv")["seven"]["high"] > 0.25 and "skipped" in Path("c.html").read_text("utf-8")


def test_an_audit_of_one_folder_does_not_stand_for_two(count):
    write_audit("audit.csv", [row for row in drawn(84) if "north" in row[0]])
    code, _, messages = count("--audit", "audit.csv")
    assert code == 2 and "--by folder" in messages and not Path("c.csv").exists()
    assert count("--audit", "audit.csv", "--by", "folder")[0] == 0
    exact = {row["sample"] for row in rows_of("c.csv") if float(row["high"]) - float(row["low"]) < 1e-5}
    assert exact == {"north"}


def test_a_folder_whose_images_were_skipped_is_widened_by_its_own_share(count):
    rows = sorted(drawn(84), reverse=True)
    write_audit(
        "audit.csv",
        [(path, "" if at < 30 else label, origin) for at, (path, label, origin) in enumerate(rows)],
    )
    output = count("--audit", "audit.csv", "--by", "folder")[1]
    highs = {row["sample"]: float(row["high"]) for row in rows_of("c.csv") if row["class"] == "seven"}
    assert highs["north"] < 0.4 and highs["south"] > 0.69
    assert "such folders: 1." in output


def test_an_audit_of_one_year_does_not_stand_for_two_years_of_small_folders():
    paths = [
        f"{year}/day{day}/{number}.png" for year in (2023, 2024) for day in range(100) for number in range(4)
    ]
    audit = read_audit(dict.fromkeys(range(0, 400, 4), "a"))
    listing = Listing(audit)
    assert len(list(listing.follow(iter_items(paths)))) == 800
    with pytest.raises(InputError, match=r"202./ holds 50%"):
        check_draw(audit, listing, listing.folders.names())


def test_to_a_detector_every_defect_of_the_audit_is_anomalous(digit_model):
    names, alarm = ("good", "anomalous"), Alarm(1, ErrorEstimate(0, 0, 0.1), 20)
    head, shares = DetectorHead(ANOMALY.name, 1, 1), {ANOMALY.name: 1.0}
    model = msgspec.structs.replace(
        load_model(digit_model),
        classes=names,
        values=names,
        counts=(8, 0),
        head=head,
        shares=shares,
        alarm=alarm,
    )
    answers = np.repeat([[0.8, 0.2], [0.3, 0.7]], 20, axis=0), np.zeros(40, bool), ["all"] * 40
    rows = count_classes(model, *answers, dict(enumerate(["Good"] * 18 + ["crack", "pit"] * 11)))
    assert [(row.class_name, row.count) for row in rows] == [
        ("good", 18),
        ("anomalous", 22),
        ("unfamiliar", 0),
    ]
    anomalous = count_classes(model, *answers, {})[1]
    assert 0.2 < anomalous.low < anomalous.share == 0.5


def test_a_model_is_not_audited_by_what_it_learned_by_heart(add_digits):
    """Half of the audit's labels are arbitrary, so only a model that trained on them seems to know them."""
    add_digits({0: 80})
    rows = [(path, "ab"[number % 2], origin) for number, (path, _, origin) in enumerate(drawn(30))]
    write_audit("audit.csv", rows)
    training = train(collect(["audit.csv"], split="train"), Recipe(pretrained=False))

    def census(digests):
        held_out = HeldOut.of(training.held_out, training.labels, training.tested, digests)
        model = msgspec.structs.replace(training.model, held_out=held_out)
        return take_census(model, lambda: iter_items("archive"), read_audit("audit.csv"), Machine())

    answered = census(training.examples.extracted.digests)
    assert "labelled: 30" in answered.basis and answered.rows[0].high - answered.rows[0].low > 0.27
    assert any("trained on them: 30" in note for note in census(None).notes)


def test_images_in_memory_are_audited_by_their_places(digit_model, take_digits):
    images, digits = take_digits({0: 6, 1: 3}, skip=20)
    audit = {place: NAMES[digit] for place, digit in enumerate(digits)}
    audit[0] = audit[0].upper()
    with pytest.warns(UserWarning, match="Left out gone.png"), pytest.warns(UserWarning, match="one class"):
        rows = count_images(load_model(digit_model), iter_items([*images, "gone.png"]), audit, Machine())
    assert rows[0] == CountRow("all", "one", 3, 1 / 3, 1 / 3, 1 / 3) and len(rows) == 4


def test_a_shift_is_told(count):
    for file in Path("archive").glob("*/*"):
        Image.fromarray(255 - np.asarray(Image.open(file))).save(file)
    assert any(line.startswith("shift:") for line in count()[2].splitlines())
    rows = by_class("c.csv")
    assert rows["unfamiliar"]["share"] > 0.9 and rows["zero"]["high"] > 0.9


def test_no_file_of_the_users_is_lost(count):
    write_audit("c.csv", drawn(10))
    Path("c.html").write_text("mine")
    assert count("--audit", "c.csv")[0] == 2 and len(rows_of("c.csv")) == 10
    assert count()[0] == 0 and len(rows_of("c.kept.csv")) == 10
    assert Path("c.html").read_text() == "mine" and "Counts of 84 images" in Path("c-2.html").read_text(
        "utf-8"
    )


def test_models_that_know_less_of_their_confusions_claim_less(digit_model):
    model = msgspec.structs.replace(load_model(digit_model), classes=("Unfamiliar", "b", "c"), held_out=None)
    answers = np.eye(3)[[0] * 70 + [1] * 30] * 0.97 + 0.01, np.zeros(100, bool), ["all"] * 100, {}
    first, *_, last = count_classes(model, *answers)
    assert 0.3 < first.low < 0.7 < first.high and last.class_name == "(unfamiliar)"
    first = count_classes(msgspec.structs.replace(model, error=ErrorEstimate(None, None, None)), *answers)[0]
    assert (first.low, first.high) == (0, 1)


def test_names_stay_text_and_a_large_chart_says_what_it_leaves_out(tmp_path):
    rows = [CountRow(f"<b>{n}", f"=c{k}", 1, 0.1, 0, 1 / 3) for n in range(400) for k in range(10)]
    page = write_counts(rows, tmp_path / "c.csv").read_text("utf-8")
    assert "&lt;b&gt;0" in page and "<b>0" not in page and "1,000 more rows" in page
    assert rows_of(tmp_path / "c.csv")[0]["class"] == "'=c0"
    assert rows_of(tmp_path / "c.csv")[0]["high"] == "0.333334"


def test_samples_side_by_side_share_one_scale(tmp_path):
    highs = {"north": 0.35, "south": 0.75}
    rows = [CountRow(sample, name, 1, 1 / 3, 0, high) for sample, high in highs.items() for name in "abc"]
    assert write_counts(rows, tmp_path / "c.csv").read_text("utf-8").count("<span>80%</span>") == 2


def test_predict_gives_probabilities_and_totals_also_when_resumed(
    add_digits, command, digit_model, monkeypatch
):
    add_digits({0: 40, 1: 4})
    Path("archive/south/zz.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    words = "predict", digit_model, "archive"
    _, output, messages = command(*words, "--probabilities")
    *rows, broken = csv.DictReader(io.StringIO(output))
    assert list(broken)[5:] == ["p(one)", "p(seven)", "p(zero)"] and broken["p(one)"] == ""
    expected = handful.load(digit_model).predict_proba([row["path"] for row in rows])
    assert np.array([list(row.values())[5:] for row in rows], float) == pytest.approx(expected, abs=1e-5)
    assert f"zero: {sum(row['label'] == 'zero' for row in rows)}, " in messages

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("handful.outputs.results.write_table", full_disk)
        assert command(*words, "-o", "r.csv")[0] != 0
    messages = command(*words, "-o", "r.csv", "--resume", "--probabilities")[2]
    assert rows_of("r.csv") == [*rows, broken] and "earlier run: 0" not in messages


def test_a_random_draw_skips_nothing_but_the_unreadable_and_a_larger_one_extends_it(
    tmp_path, digit_folders, digit_model, monkeypatch
):
    shutil.copytree(digit_folders / "train", tmp_path / "pool")
    shutil.copytree(digit_folders / "train", tmp_path / "pool" / "copies")
    (tmp_path / "pool" / "cut.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    monkeypatch.setattr("handful.features.batch.ImageFeatures", None)
    with pytest.warns(UserWarning, match="cut.png"):
        everything = handful.suggest(tmp_path / "pool", digit_model, n=100, random=True)
    assert len({each.path for each in everything}) == 48
    assert {(each.origin, each.guess) for each in everything} == {("random", None)}
    (tmp_path / "pool" / "cut.png").unlink()
    few, more = (handful.suggest(tmp_path / "pool", n=n, random=True) for n in (5, 20))
    assert few == more[:5] != handful.suggest(tmp_path / "pool", n=5, random=True, random_state=1)


def test_suggest_looks_through_the_recipes_view(add_digits, command, digit_model):
    add_digits({0: 20, 1: 20, 7: 20})
    for view in ("hog", "pixels"):
        assert command("suggest", "archive", "--features", view, "-n", 8, "-o", f"{view}.csv")[0] == 0
    assert rows_of("hog.csv") != rows_of("pixels.csv")
    assert [each.path for each in handful.suggest("archive", n=8, features="hog")] == [
        row["path"] for row in rows_of("hog.csv")
    ]
    assert command("suggest", "archive", "--model", digit_model, "--no-pretrained")[0] == 0
    assert command("suggest", "archive", "--model", digit_model, "--features", "hog")[0] == 2


def test_a_skip_that_the_page_marked_counts_though_it_is_the_last_row(count):
    rows = [(*row, "") for row in drawn(60)] + [
        (path, "", "random", "skipped") for path, *_ in drawn(80)[60:]
    ]
    with Path("audit.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "label_origin", "label_mark"), *rows])
    assert "skipped" in count("--audit", "audit.csv")[2]
