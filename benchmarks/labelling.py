"""Drives `handful label` in Chromium, and measures how quick it is and how much work it takes.

    python benchmarks/labelling.py DATA                            # everything
    python benchmarks/labelling.py DATA --parts start responses    # the timings alone

The labeller knows the truth, but sees and does only what a person could, in a window of 1366 x 768.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from itertools import compress, groupby
from pathlib import Path

import numpy as np
from draws import ImageSet
from playwright.sync_api import sync_playwright
from runs import print_row, run_parts

HANDFUL = [sys.executable, "-c", "from handful.cli.main import main; main()"]
DIGITS = "1234567890"
CARDS = """cards => cards.map((card) => ({
    file: card.dataset.name.split("/").pop(),
    open: !card.classList.contains("done"),
    guess: card.querySelector(".guess")?.textContent.slice(0, -1),
}))"""
READY = """() => document.querySelector("#grid").ariaBusy === "false"
    && !document.querySelector(".card.pending, #empty:not([hidden]) .spinner")
    && [...document.querySelectorAll(".card img")].every((image) => image.complete)"""
# From a key's event to the frame in which no card waits for the server any more.
TIME_KEYS = """() => {
    window.waits = [];
    addEventListener("keydown", ({ timeStamp }) => {
        const look = () => document.querySelector(".card.pending")
            ? requestAnimationFrame(look) : waits.push((performance.now() - timeStamp) / 1000);
        requestAnimationFrame(look);
    });
}"""


class Labeller:
    """Counts each click, drag and key. Moving the pointer to an image for a key is counted apart."""

    def __init__(self, page, truth):
        self.page, self.truth = page, truth
        self.work, self.classes = Counter(), []

    @property
    def actions(self):
        return self.work.total() - self.work["pointings"]

    def state(self):
        return self.page.request.post(f"{self.page.url}api/state").json()

    def wait_for_model(self):
        while self.state()["busy"]:
            time.sleep(0.2)

    def cards(self):
        self.page.wait_for_function(f"({READY})", polling=20)
        return self.page.eval_on_selector_all(".card", CARDS)

    def press(self, key):
        self.work["keys"] += 1
        self.page.keyboard.press(key)

    def open(self, view):
        self.work["clicks"] += 1
        self.page.click(f"[data-view={view}]")

    def point(self, place):
        self.page.locator(".card .picture").nth(place).hover()

    def label(self, places, name):
        """`places` follow one another. One drag selects several."""
        self.point(places[0])
        if len(places) > 1:
            self.page.mouse.down()
            self.point(places[-1])
            self.page.mouse.up()
        self.work["clicks" if len(places) > 1 else "pointings"] += 1
        self.give(name)

    def give(self, name):
        if name in self.classes:
            return self.press(DIGITS[self.classes.index(name)])
        self.page.keyboard.type(name)
        if self.page.locator("#finder li").count() > 1:  # the new class comes after those that match
            self.press("ArrowUp")
        self.page.keyboard.press("Enter")
        self.work["keys for names"] += len(name) + 1
        self.classes.append(name)
        return self.page.locator("#classes li").nth(len(self.classes) - 1).wait_for()

    def answer(self, cards):
        """Label the open `cards` whose guess is wrong or absent, and confirm the others."""
        names = [self.truth[card["file"]] for card in cards]
        is_due = [card["open"] and card["guess"] != name for card, name in zip(cards, names, strict=True)]
        if any(card["guess"] for card in cards):
            for name, run in groupby(range(len(cards)), names.__getitem__):
                if due := [place for place in run if is_due[place]]:
                    self.label(range(due[0], due[-1] + 1), name)
        else:  # the outline goes on by itself
            for name in compress(names, is_due):
                self.give(name)
        self.page.wait_for_function("() => !document.querySelector('.card.pending')")
        if self.page.locator(".card .guess").count():
            self.page.wait_for_selector("#go.primary")
            self.press("Enter")
        self.page.wait_for_selector(f".card[data-name$='/{cards[0]['file']}']", state="detached")


@contextmanager
def labelling(files, seed=0, copies=1, own_cache=False):
    """Yields a labeller on a folder of `files` under names that tell nothing, the process, and its start."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        pool, truth = Path(folder, "pool"), {}
        pool.mkdir()
        for number, at in enumerate(np.random.default_rng(seed).permutation(len(files))):
            names = [f"{copy:03}{number:04}{files[at].suffix}" for copy in range(copies)]
            shutil.copy(files[at], pool / names[0])
            for name in names[1:]:
                (pool / name).hardlink_to(pool / names[0])
            truth |= dict.fromkeys(names, files[at].parent.name)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(120_000)
        start = time.perf_counter()
        process = subprocess.Popen(
            [*HANDFUL, "label", "pool", "--no-browser"],
            cwd=folder,
            env=os.environ | ({"HANDFUL_CACHE": f"{folder}/cache"} if own_cache else {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        try:
            page.goto(process.stdout.readline())
            yield Labeller(page, truth), process, start
        finally:
            browser.close()
            process.send_signal(signal.SIGINT)
            process.wait()


def classes_of(options, name):
    return ImageSet(options.data / name).classes("train")


def thousand(options):
    return [file for files in classes_of(options, "eurosat") for file in files[:100]]


def answer_screens(labeller, view, until):
    """A person looks at a screen for longer than a refit takes, so the labeller waits for that."""
    labeller.open(view)
    while not until(labeller.state()) and (cards := labeller.cards()):
        labeller.wait_for_model()
        labeller.answer(cards)


def start(options):
    print_row("Files", "Seconds from the command to a screen of thumbnails, with no features cached")
    for copies in (1, 100):
        seconds = []
        for _ in range(options.draws):
            with labelling(thousand(options), copies=copies, own_cache=True) as (labeller, _, began):
                labeller.page.wait_for_selector(".card")
                labeller.cards()
                seconds.append(time.perf_counter() - began)
        print_row(f"{1000 * copies:,}", ", ".join(f"{each:.1f}" for each in sorted(seconds)))


def responses(options):
    with labelling(thousand(options)) as (labeller, _, _):
        page = labeller.page
        labeller.wait_for_model()
        answer_screens(labeller, "worth", until=lambda state: state["total"] - state["open"] >= 96)
        page.evaluate(TIME_KEYS)
        refits = []
        for place, card in enumerate(labeller.cards()[:8]):
            labeller.wait_for_model()
            before = labeller.state()["model"]["revision"]
            labeller.label([place], labeller.truth[card["file"]])
            began = time.perf_counter()
            while labeller.state()["model"]["revision"] == before:
                time.sleep(0.05)
            refits.append(time.perf_counter() - began)
        for place, card in list(enumerate(labeller.cards()))[8:-1]:  # these meet a refit at work
            labeller.label([place], labeller.truth[card["file"]])
            labeller.cards()
        print_row("Seconds", "Median", "Longest")
        for name, seconds in (("an action shown as done", page.evaluate("waits")), ("fresh guesses", refits)):
            print_row(name, f"{np.median(seconds):.3f}", f"{max(seconds):.3f}")


def memory(options):
    """A thousand images a hundred times over, so that the feature cache spares an hour of the backbone."""
    with labelling(thousand(options), copies=100, own_cache=True) as (labeller, process, _):
        answer_screens(labeller, "random", until=lambda state: not state["sample"]["open"])
        answer_screens(labeller, "review", until=lambda state: state["total"] - state["open"] >= 100)
        labeller.wait_for_model()
        labeller.open("worth")
        labeller.cards()
        labeller.press("+")
        labeller.cards()
        labeller.page.click("#open-save")
        labeller.page.click("#save-all")
        labeller.page.wait_for_selector("#products a[href='saved/model/0']", timeout=900_000)
        assert {each["state"] for each in labeller.state()["saved"].values()} == {"saved"}
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
        print_row("100,000 images read, guessed, counted and saved", f"{peak / 1e9:.2f} GB at most")


def effort(options):
    kinds = "keys for names", "keys", "clicks", "pointings"
    print_row("Draw", "All of these until 99% have their right label", *kinds, "Stated error")
    for seed in range(options.draws):
        with labelling(thousand(options), seed) as (labeller, _, _):
            labeller.wait_for_model()
            answer_screens(labeller, "random", until=lambda state: not state["sample"]["open"])
            labeller.wait_for_model()
            answer_screens(labeller, "review", until=lambda state: state["open"] <= state["total"] / 100)
            labeller.wait_for_model()
            state = labeller.state()
            assert _right_labels(labeller, state) >= 0.99 * state["total"]
            error = "{estimate:.0%} ({low:.0%} to {high:.0%})".format(**state["model"]["error"])
            print_row(seed, labeller.work.total(), *(labeller.work[kind] for kind in kinds), error)


def _right_labels(labeller, state):
    names = {each["id"]: each["name"] for each in state["classes"]}
    asked = {"images": list(range(state["total"]))}
    cards = labeller.page.request.post(f"{labeller.page.url}api/cards", data=asked).json()
    return sum(names.get(card["label"]) == labeller.truth[Path(card["name"]).name] for card in cards)


def rare(options):
    """Each class in turn is the rare one."""
    print_row("Rare class", "Draw", "Labels until the first", "Actions until six")
    classes = [files[:56] for files in classes_of(options, "plankton")]
    for seed in range(options.draws):
        for number, files in enumerate(classes):
            random, name = np.random.default_rng([seed, number]), files[0].parent.name
            others = [file for each in classes if each is not files for file in each]
            pool = [*random.choice(files, 8, replace=False), *random.choice(others, 492, replace=False)]
            with labelling(pool, seed) as (labeller, _, _):
                labeller.wait_for_model()
                print_row(name, seed, _find_first(labeller, name), _find_six(labeller, name))


def _find_first(labeller, name):
    """Labels what is worth labelling in the order shown, and leaves the pointer on the find."""
    labeller.open("worth")
    labels = 0
    while True:
        cards = labeller.cards()
        names = [labeller.truth[card["file"]] for card in cards]
        labeller.wait_for_model()
        if name in names:
            for place in range(names.index(name) + 1):
                labeller.label([place], names[place])
            return labels + names.index(name) + 1
        labeller.answer(cards)
        labels += len(cards)


def _find_six(labeller, name):
    before, found = labeller.actions, 1
    labeller.cards()
    assert labeller.page.text_content(".cursor .given") == name
    labeller.press("+")
    while True:
        labeller.page.wait_for_selector("#about:text('closest look-alikes')")
        for place, card in enumerate(labeller.cards()):
            if labeller.truth[card["file"]] == name:
                labeller.label([place], name)
                if (found := found + 1) == 6:
                    return labeller.actions - before
        labeller.cards()
        labeller.press("Enter")


if __name__ == "__main__":
    run_parts(__doc__, start, responses, memory, effort, rare)
