"""Threads neither fail unseen nor outlast the page, and a write that is cut short leaves nothing."""

import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from pathlib import Path

import pytest

from handful.app.reader import Reader
from tests.app.tables import rows_of

pytestmark = pytest.mark.usefixtures("without_a_model")
KILLED_WHILE_WRITING = """
import os, pathlib
from handful.runtime.tables import write_table
os.fsync = lambda _: os._exit(9)
write_table(pathlib.Path("labels.csv"), ["path"], [["a"]])
"""


def test_the_table_stays_in_its_folder_when_the_working_folder_changes(pool, open_app, monkeypatch):
    page, home = open_app(pool.absolute()), Path.cwd()
    Path("other").mkdir()
    monkeypatch.chdir("other")
    name = page.label(page.cards()[:1], "a")["cards"][0]["name"]
    page.close()
    assert list(Path().iterdir()) == []
    assert [row["path"] for row in rows_of(home / "labels.csv")] == [name]


def test_the_next_run_clears_away_a_write_that_was_killed(pool, open_app):
    subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING], check=False)
    assert len(list(Path().glob(".handful-*.part*"))) == 2
    open_app(pool).close()
    assert list(Path().iterdir()) == [pool]


@pytest.mark.parametrize("error", [SystemExit, CancelledError])
def test_a_thread_outlives_any_failure_and_ends_with_the_page(pool, open_app, monkeypatch, error):
    def fail_once(_):
        if failures:
            raise failures.pop()

    failures = [error]
    monkeypatch.setattr(Reader, "_read_all", fail_once)
    before = set(threading.enumerate())
    page = open_app(pool)
    started = set(threading.enumerate()) - before
    assert error.__name__ in page.settled()["problems"][0]
    page.ask("retry")
    assert page.settled()["problems"] == []
    page.close()
    assert started and not any(thread.is_alive() for thread in started)
