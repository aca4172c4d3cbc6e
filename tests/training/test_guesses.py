import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

DIGITS = (1, 3, 8, 9)


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def fit(here, command, take_digits):
    for part, count, skip in (("train", 5, 0), ("new", 30, 5)):
        for number, (image, digit) in enumerate(
            zip(*take_digits(dict.fromkeys(DIGITS, count), skip), strict=True)
        ):
            path = here / part / (str(digit) if part == "train" else "") / f"{digit}-{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(path)
    return lambda *data: json.loads(
        command("fit", *data, "-o", "m.handful", "--no-pretrained", "--effort", "fast", "--json")[1]
    )


@pytest.mark.parametrize("guesses", ["guesses.csv", "without-notes.csv", "sorted"])
def test_guesses_teach_but_are_no_test(here, command, fit, guesses):
    before = fit("train")["error"]
    assert command("predict", "m.handful", "new", "-o", "guesses.csv", "--sort-into", "sorted")[0] == 0
    rows = [{name: cell for name, cell in row.items() if name != "note"} for row in rows_of("guesses.csv")]
    write(here / "without-notes.csv", rows)
    code, _, messages = command("evaluate", "m.handful", guesses)
    assert code == 2 and "no test" in messages

    after = fit("train", guesses)
    assert sum(after["counts"].values()) > 60
    assert after["error"]["high"] >= before["high"] - 0.01
    assert fit(guesses)["error"]["estimate"] is None


def test_a_fitted_guess_does_not_vouch_for_itself_and_a_correction_stands(here, command, fit):
    fit("train")
    command("predict", "m.handful", "new", "-o", "guesses.csv")
    rows = rows_of("guesses.csv")
    corrected = max(rows, key=lambda row: float(row["confidence"]))
    corrected["label"] = "3" if corrected["label"] == "1" else "1"
    write(here / "corrected.csv", rows)
    fit("train", "corrected.csv")
    command("predict", "m.handful", "new", "-o", "again.csv")
    again = rows_of("again.csv")
    assert [row["label"] for row in again] == [row["label"] for row in rows]
    assert again[rows.index(corrected)]["status"] != "ok"
    assert np.mean([row["status"] == "unsure" for row in again]) > 0.04
