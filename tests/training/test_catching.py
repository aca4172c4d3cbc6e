import csv
import json

import numpy as np
from PIL import Image

import handful
from handful import ImageClassifier


def blurred_classes(count, seed):
    """Two classes that overlap, since the mark that tells them apart is faint."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    images = random.normal(128, 25, (count, 8, 8))
    images[labels == 1, 2:4, 2:4] += 25
    return images.clip(0, 255).astype(np.uint8), labels


def test_catch_moves_the_decision_but_not_the_probabilities(tmp_path):
    (images, labels), (new, truth) = blurred_classes(160, 0), blurred_classes(600, 1)
    plain = ImageClassifier(features="pixels", size=8).fit(images, labels)
    ImageClassifier(features="pixels", size=8, catch={1: 0.95}).fit(images, labels).save(tmp_path / "m")
    keen = handful.load(tmp_path / "m")
    assert plain.predict(new[truth == 1]).mean() < 0.88 and keen.predict(new[truth == 1]).mean() > 0.92
    np.testing.assert_allclose(keen.predict_proba(new), plain.predict_proba(new))
    assert keen.error_.low < np.mean(keen.predict(new) != truth) < keen.error_.high
    moved = [each for each in keen.assess(new) if each.label != each.probabilities.argmax()]
    assert moved and all(each.confidence < 0.5 and each.status != "ok" for each in moved)
    assert keen.catch == {"1": 0.95} and "false alarms" in keen.verdict_


def test_every_command_follows_the_moved_decision(command, tmp_path):
    for part, seed in (("train", 0), ("test", 1)):
        for number, (image, label) in enumerate(zip(*blurred_classes(30, seed), strict=True)):
            (folder := tmp_path / part / ("sound", "a=b")[label]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{number}.png")
    model = tmp_path / "m.handful"
    output = command("fit", tmp_path / "train", "-o", model, "--features", "pixels", "--catch", "a=b=95%")[1]
    assert "too few examples to promise 95%" in output and "19 would do" in output
    assert "Misses against false alarms" in (tmp_path / "m.html").read_text()
    command(
        "predict", model, tmp_path / "test", "-o", tmp_path / "out.csv", "--sort-into", tmp_path / "sorted"
    )
    rows = list(csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig")))
    flagged = np.mean([row["label"] == "a=b" for row in rows if "sound" in row["path"]])
    (rates,) = json.loads(command("evaluate", model, tmp_path / "test", "--json")[1])["catch"]
    assert flagged > 0.5 and np.isclose(rates["false_alarms"]["estimate"], flagged)
    assert len(list(tmp_path.glob("sorted/**/a=b/*.png"))) == sum(row["label"] == "a=b" for row in rows)
