"""Runs each page's Python examples in order, and the commands of the README and the tutorial."""

import re
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.pictures import plate

NAMES = {0: "robin", 1: "wren", 7: "swift"}


@pytest.fixture(scope="module")
def example_files(tmp_path_factory, take_digits):
    """What the examples name. The birds are digits in colour."""
    root = tmp_path_factory.mktemp("examples")
    for skip, place in enumerate(("birds/{name}", "test/{name}", "photos/{name}", "new")):
        images, digits = take_digits(dict.fromkeys(NAMES, 6), skip=6 * skip)
        for number, (image, digit) in enumerate(zip(images, digits, strict=True)):
            folder = root / place.format(name=NAMES[digit])
            folder.mkdir(parents=True, exist_ok=True)
            picture = Image.fromarray(np.dstack([image, image // 2, 255 - image])).resize((32, 32))
            picture.save(folder / f"{number}.png")
    picture.save(root / "new.jpg")
    for name in ("good", "today"):
        (root / name).mkdir()
    for number, name in enumerate(["good"] * 3 + ["today"]):
        Image.fromarray(plate(number)[0]).save(root / name / f"{number}.png")
    rows = [f"{path.relative_to(root)},{path.parent.name}\n" for path in sorted(root.glob("birds/*/*"))]
    (root / "first.csv").write_text("".join(["path,label\n", *rows]))
    return root


def run_python(page, block, names):
    """The blank lines make a traceback point to the page's own line."""
    exec(compile("\n" * (block.map[0] + 1) + block.content, page.path, "exec"), names)


def without_figures(line):
    return " ".join(re.sub(r"\d+(\.\d+)?", "N", line).replace("\\", "/").split())


def test_python_examples_run(page_with_python, example_files, here):
    shutil.copytree(example_files, here, dirs_exist_ok=True)
    names = {}
    for block in page_with_python.blocks:
        if block.info == "python":
            run_python(page_with_python, block, names)


def test_the_readmes_commands_run(open_page, example_files, here, command):
    """Not `label`, which runs until it is stopped, and has its own tests."""
    shutil.copytree(example_files, here, dirs_exist_ok=True)
    for block in open_page("README.md").blocks:
        for line in re.findall(r"^handful (?!label)(.*)", block.content, re.MULTILINE):
            code, _, messages = command(*shlex.split(line, comments=True))
            assert code == 0, messages
    assert {"birds.html", "results.csv", "birds.evaluation.html"} <= {path.name for path in here.iterdir()}


def test_the_tutorial_prints_what_it_shows(open_page, here, command):
    """Figures depend on the processor, so only the words are compared."""
    page, names = open_page("docs/tutorial.md"), {}
    for block in page.blocks:
        if block.info == "python":
            run_python(page, block, names)
        for step in block.content.split("$ handful ")[1:]:
            line, *shown = step.splitlines()
            code, *streams = command(*shlex.split(line))
            assert code == 0, streams
            printed = {"...", *map(without_figures, "".join(streams).splitlines())}
            assert [each for each in shown if without_figures(each) not in printed] == [], streams
    assert (names["answer"].label, names["answer"].status) == ("0", "ok")
