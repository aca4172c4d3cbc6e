import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from starlette.testclient import TestClient

from handful.app.files import Files
from handful.app.reader import Reader
from handful.app.server import application
from handful.app.workspace import open_workspace
from handful.datasets.columns import ColumnNames
from handful.features.machine import Machine
from handful.model.recipe import Recipe

COLOURS = {"red": (190, 60, 50), "green": (60, 170, 70), "blue": (50, 80, 200), "gold": (230, 200, 40)}
TOKEN = "the-token"
PATIENCE_SECONDS = 120  # only a hang takes that long


def _write_pool(folder, counts, seed=0, start=0):
    """Noisy patches of colour. A file's name starts with its class."""
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    for name, count in counts.items():
        for number in range(start, start + count):
            pixels = random.normal(COLOURS[name], 25, (24, 32, 3)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"{name}-{number:03}.png")
    return folder


def _truth(name):
    return Path(name).name.partition("-")[0]


def _wait_for(*jobs):
    """In order: one may wake those after it."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while any(job.busy for job in jobs):
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Page:
    """Makes the requests that the page makes, to a server in this process."""

    def __init__(self, stack, sources, labels, recipe):
        files = Files.beside(Path(labels), None)
        self.workspace = stack.enter_context(
            open_workspace([str(each) for each in sources], files, ColumnNames(), recipe, Machine("cpu"))
        )
        self.workspace.pictures.note_shown()  # no first screen is coming, so nothing need wait for one
        self.client = TestClient(
            application(self.workspace, TOKEN), base_url=f"http://127.0.0.1:8000/{TOKEN}/"
        )
        self.close = stack.close

    def ask(self, request, /, expect=200, **body):
        response = self.client.post(f"api/{request}", json=body)
        assert response.status_code == expect, response.text
        return response.json()

    def settled(self):
        workspace = self.workspace
        _wait_for(workspace.reader.job, workspace.learner.job, workspace.scout)
        state = self.ask("state")
        assert not state["busy"]
        return state

    def screen(self, view, **details):
        return self.ask("screen", view=view, **details)["cards"]

    def cards(self):
        return self.ask("cards", images=list(range(len(self.workspace.book.pool))))

    def labels(self):
        """Each answered file's class, by the file's name."""
        names = {each["id"]: each["name"] for each in self.ask("state")["classes"]} | {-2: "skip", -3: "junk"}
        return {Path(card["name"]).name: names[card["label"]] for card in self.cards() if card["label"] != -1}

    def label(self, cards, to, how="blind", expect=200):
        """`to` is a class's name, or a label's number."""
        name, label = (to, None) if isinstance(to, str) else (None, to)
        answers = [{"image": card["id"], "label": label, "was": card["label"], "how": how} for card in cards]
        return self.ask("label", expect, answers=answers, name=name)

    def label_truly(self, cards, how="blind"):
        for name in sorted({_truth(card["name"]) for card in cards}):
            self.label([card for card in cards if _truth(card["name"]) == name], name, how)

    def save(self, *products):
        self.ask("save", products=products)
        _wait_for(self.workspace.saver.job)
        return self.ask("state")["saved"]


@pytest.fixture(scope="session")
def write_pool():
    return _write_pool


@pytest.fixture(scope="session")
def truth():
    return _truth


@pytest.fixture
def pool(tmp_path, monkeypatch):
    """Also makes its parent the working folder."""
    monkeypatch.chdir(tmp_path)
    return _write_pool(Path("pool"), {"red": 30, "green": 20, "blue": 10})


@pytest.fixture
def without_a_model(monkeypatch):
    """No image's features are read, so nothing is fitted: for tests of what does not need that."""
    monkeypatch.setattr(Reader, "_read_all", lambda _: None)


@pytest.fixture
def open_app(monkeypatch):
    """Asks for `monkeypatch`, so that every page is closed before the working folder changes back."""
    with ExitStack() as stack:

        def open_page(*sources, labels="labels.csv", **settings):
            recipe = Recipe(**{"pretrained": False} | settings)
            return Page(stack.enter_context(ExitStack()), sources, labels, recipe)

        yield open_page


@pytest.fixture
def run_label(request):
    """Starts the real command, and returns its process and its address."""
    processes, prelude = [], ""
    if "without_a_model" in request.fixturenames:
        prelude = "from handful.app.reader import Reader; Reader._read_all = lambda _: None; "

    def start(*words):
        program = [sys.executable, "-c", f"from handful.cli.main import main; {prelude}main()"]
        command = [*program, "label", *map(str, words), "--no-pretrained", "--no-browser"]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return processes[-1], processes[-1].stdout.readline().strip()

    yield start
    for process in processes:
        process.send_signal(signal.SIGTERM)
        process.communicate()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("these tests drive Chromium, and there is no `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
