import base64
import io
import json
import os
import pickle
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from handful import ImageClassifier, load
from handful.cli.main import run
from handful.errors import InputError

MARKUP = "<img src=x onerror=alert(1)>"
LONG = "{{ 7 * 7 }} \"&amp;' " + "long" * 20
SECTIONS = {"verdict", "classes", "confusion", "mistakes", "map", "curve", "evidence", "views", "findings"}


@pytest.fixture(scope="module")
def home(tmp_path_factory, write_classes):
    """A fitted and evaluated model, from photos with EXIF, a wrong label, a copy and a broken file."""
    home = tmp_path_factory.mktemp("private folder")
    exif = Image.Exif()
    exif[0x010F] = "SecretCamera"
    for part, seed in (("train", 0), ("new", 1)):
        data = write_classes(home / part, {"level": 10, MARKUP: 10, LONG: 10}, seed, exif=exif)
        (data / MARKUP / "0.jpg").rename(data / "level" / "<b>misfiled.jpg")
        (data / "level" / "broken.jpg").write_bytes(b"\xff\xd8\xff no more")
    shutil.copy(home / "train/level/1.jpg", home / "train/level/again.jpg")
    shutil.copy(home / "train/level/2.jpg", home / "new/level/seen.jpg")
    assert run(["fit", str(home / "train"), "-o", str(home / "m.handful"), "--no-pretrained"]) == 0
    assert run(["evaluate", str(home / "m.handful"), str(home / "new")]) == 0
    return home


@pytest.fixture(params=["m.html", "m.evaluation.html"])
def report(request, home):
    return home / request.param


def test_a_report_has_every_part_and_the_verdict_first(report, read_page):
    page = read_page(report)
    assert page.sections[0] == "verdict" and set(page.sections) >= SECTIONS
    assert sum(where == "map" and tag == "title" for where, tag, _ in page.elements) == 31
    assert len(page.images("evidence")) == 6
    assert "simpler classifier" in page.text("curve")
    assert "level/broken.jpg" in page.text("findings")


def test_the_verdict_is_the_one_that_the_command_gives(home, read_page, capsys):
    assert f"is {load(home / 'm.handful').error_.estimate:.1%} (95%" in read_page(home / "m.html").text(
        "verdict"
    )
    assert run(["evaluate", str(home / "m.handful"), str(home / "new"), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["report"] == str(home / "m.evaluation.html")
    assert printed["verdict"] in read_page(home / "m.evaluation.html").text("verdict")


def test_a_wrong_label_is_shown_beside_the_images_it_resembles(home, read_page):
    subject, *neighbours = [image["alt"] for image in read_page(home / "m.html").images("doubts")[:4]]
    assert subject == "level/<b>misfiled.jpg"
    assert [name.rpartition("/")[0] for name in neighbours] == [MARKUP] * 3


def test_evaluate_shows_its_mistakes_and_leaves_out_what_was_trained_on(home, read_page):
    page = read_page(home / "m.evaluation.html")
    assert page.images("mistakes")[0]["alt"] == "level/<b>misfiled.jpg"
    assert " in 30 images" in page.text("mistakes")
    assert "level/seen.jpg" in page.text("findings")


def test_evaluating_on_the_training_images_promises_nothing(home, tmp_path, read_page):
    path = tmp_path / "again.html"
    assert run(["evaluate", str(home / "m.handful"), str(home / "train"), "--report", str(path)]) == 0
    assert "says nothing about new images" in read_page(path).text("verdict")
    assert "labels would" not in read_page(path).text("verdict")


def test_names_stay_text(report, read_page):
    page = read_page(report)
    assert MARKUP in page.text("classes") and LONG in page.text("classes")
    assert not [found for _, tag, found in page.elements if tag == "script" or "onerror" in found]


def test_a_report_stands_alone_and_keeps_paths_and_exif_private(report, home, read_page):
    page = read_page(report)
    assert home.name not in page.source and str(home.parent) not in page.source
    links = [found[key] for _, _, found in page.elements for key in ("src", "href") if key in found]
    assert all(link.startswith("data:") or link[1:] in page.sections for link in links)
    assert not re.search(r"url\((?!['\"]?data:)", page.source) and "@import" not in page.source
    for image in page.images():
        content = base64.b64decode(image["src"].partition(",")[2])
        assert b"SecretCamera" not in content and not Image.open(io.BytesIO(content)).getexif()


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_in_a_browser_pictures_load_and_nothing_overflows(home, tmp_path):
    frames = [(name, width) for name in ("m.html", "m.evaluation.html") for width in (360, 1280)]
    (home / "frames.html").write_text(
        "".join(f'<iframe src="{name}" width="{width}" height="800"></iframe>' for name, width in frames)
        + """<script>onload = () => document.body.textContent = JSON.stringify(
            [...document.querySelectorAll("iframe")].map(({contentDocument: page, contentWindow: view}) => {
                page.querySelectorAll("details").forEach(fold => fold.open = true);
                return {
                    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
                    loaded: [...page.images].map(image => image.naturalWidth > 0),
                    requests: view.performance.getEntriesByType("resource").length,
                    styled: view.getComputedStyle(page.querySelector(".case, .card")).display,
                };
            }))</script>"""
    )
    options = [
        "--headless",
        "--disable-background-networking",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]
    options += [f"--user-data-dir={tmp_path}", "--enable-logging=stderr"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--no-sandbox")
    command = ["chromium", *options, (home / "frames.html").as_uri()]
    browser = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    seen = json.loads(re.search(r"<body>(.*)</body>", browser.stdout, re.DOTALL)[1])
    assert [(page["overflow"], page["requests"], page["styled"]) for page in seen] == [(0, 0, "grid")] * 4
    assert all(len(page["loaded"]) >= 10 and all(page["loaded"]) for page in seen)
    assert "CONSOLE" not in browser.stderr


@pytest.mark.parametrize("recipe", [["--no-pretrained"], ["--features", "pixels"]])
@pytest.mark.parametrize("counts", [(1, 1), (2, 1, 1), (2, 2)])
def test_with_too_few_images_no_error_is_shown(tmp_path, write_classes, read_page, recipe, counts):
    data = write_classes(tmp_path / "data", dict(zip("abc", counts, strict=False)))
    assert run(["fit", str(data), "-o", str(tmp_path / "m.handful"), *recipe]) == 0
    page = read_page(tmp_path / "m.html")
    assert "too few" in page.text("verdict") and "too few" in page.text("curve")
    assert "%" not in page.text("verdict") + page.text("classes")
    assert not {"confusion", "mistakes"} & set(page.sections)

    one_image = write_classes(tmp_path / "new", {"a": 1, "unknown": 1}, seed=1)
    assert run(["evaluate", str(tmp_path / "m.handful"), str(one_image)]) == 0
    assert "not tested" in read_page(tmp_path / "m.evaluation.html").text("classes")


def test_one_view_with_a_class_too_small_to_test(tmp_path, write_classes, read_page):
    data = write_classes(tmp_path / "data", {"a": 8, "b": 8, "rare": 1})
    assert run(["fit", str(data), "-o", str(tmp_path / "m.handful"), "--features", "hog"]) == 0
    page = read_page(tmp_path / "m.html")
    assert set(page.sections) >= SECTIONS
    assert "rare not tested (1 image)" in page.text("classes")
    assert re.search(r"hog ?100%", page.text("views"))


def test_a_hundred_classes_of_noise_stay_small_and_claim_nothing(tmp_path, read_page):
    images = np.random.default_rng(0).integers(0, 256, (300, 112, 112, 3), np.uint8)
    with pytest.warns(UserWarning, match="guessing"):
        model = ImageClassifier(features="pixels", size=4).fit(images, np.arange(300) % 100)
    model.save_report(tmp_path / "noise.html")
    page = read_page(tmp_path / "noise.html")
    assert (tmp_path / "noise.html").stat().st_size < 3_000_000
    assert "no better than guessing" in page.text("verdict") and "cannot tell" in page.text("curve")
    assert "Of 100 classes, the 20 most confused" in page.text("confusion")


def test_save_report_needs_the_training_images_which_a_pickle_leaves_behind(
    tmp_path, write_classes, read_page
):
    model = ImageClassifier(features="hog").fit(write_classes(tmp_path / "data", {"a": 6, "b": 6}))
    pickled = pickle.dumps(model)
    assert b"0.jpg" not in pickled
    with pytest.raises(InputError, match="after fit"):
        pickle.loads(pickled).save_report(tmp_path / "r.html")
    with pytest.raises(InputError, match="must end in"):
        model.save_report(tmp_path / "data/a/0.jpg")

    shutil.rmtree(tmp_path / "data")
    model.save_report(tmp_path / "r.html")
    assert f"{model.error_.estimate:.1%}" in read_page(tmp_path / "r.html").text("verdict")
