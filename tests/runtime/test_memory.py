import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest

from handful.errors import InputError, UnreadableImageError
from handful.runtime import memory
from handful.runtime.memory import NotEnoughMemoryError, budget_bytes, claim, within_budget
from handful.runtime.threads import map_in_threads, thread_limit

MB = 10**6


@pytest.fixture(autouse=True)
def budget_of_100_mb(monkeypatch):
    monkeypatch.setenv("HANDFUL_MEMORY", "100")


def run_all(work, values):
    with thread_limit(8):
        return list(map_in_threads(lambda value: within_budget(lambda: work(value), "it"), values))


def test_as_many_work_together_as_fit_and_no_more():
    three, inside, seen = threading.Barrier(3, timeout=60), set(), []

    def work(number):
        claim(30 * MB)
        inside.add(number)
        three.wait()
        seen.append(len(inside))
        three.wait()
        inside.remove(number)
        return number

    assert run_all(work, range(12)) == list(range(12))
    assert set(seen) == {3}


def test_work_that_outgrows_the_budget_under_a_lock_still_ends():
    lock = threading.Lock()

    def work(number):
        claim(40 * MB)
        with lock:
            claim(500 * MB)
        return number

    assert run_all(work, range(40)) == list(range(40))


def test_work_that_runs_out_of_memory_is_tried_again_alone():
    four, tried, inside, company = threading.Barrier(4, timeout=60), set(), set(), []

    def work(number):
        if number not in tried:
            tried.add(number)
            four.wait()
            raise MemoryError
        inside.add(number)
        np.sort(np.arange(100_000)[::-1])  # it lets the other threads run
        company.append(len(inside))
        inside.remove(number)

    run_all(work, range(4))
    assert company == [1] * 4


@pytest.mark.parametrize(
    ("cause", "claimed", "raised", "attempts"),
    [
        (MemoryError(), MB, NotEnoughMemoryError, 2),
        (OSError("broken data stream"), 2**60, NotEnoughMemoryError, 2),
        (OSError("broken data stream"), MB, UnreadableImageError, 2),
        (FileNotFoundError(2, "No such file"), MB, UnreadableImageError, 1),
        (None, 2**60, UnreadableImageError, 1),
    ],
)
def test_a_lack_of_memory_is_told_from_a_bad_file(cause, claimed, raised, attempts):
    tries = []

    def work():
        claim(claimed)
        tries.append(1)
        raise UnreadableImageError("a.png is bad") from cause

    with pytest.raises(raised, match=r"a\.png"):
        within_budget(work, "a.png")
    assert len(tries) == attempts


def test_workers_stop_once_their_results_are_not_wanted():
    started, ends = threading.Event(), []

    def work(number):
        if number == 0:
            return started.wait(60)
        started.set()
        memory.abandoned.get().wait(60)
        try:
            return within_budget(lambda: ends.append("worked"), "it")
        except CancelledError:
            return ends.append("stopped")

    with thread_limit(2):
        results = map_in_threads(work, range(2))
        next(results)
        results.close()
    assert ends == ["stopped"]


@pytest.mark.parametrize(("result_bytes", "ahead"), [(1000, 16), (20 * MB, 2)])
def test_few_large_results_wait_in_the_queue(result_bytes, ahead):
    values, result = iter(range(100)), [{"view": np.empty(result_bytes, np.uint8)}]
    with thread_limit(8):
        results = map_in_threads(lambda _: result, values)
        for _ in range(20):
            next(results)
        results.close()
    assert next(values) == 20 + ahead


@pytest.mark.parametrize(
    ("cap", "budget"), [("max", 1400 * MB), ("8000000000", 1400 * MB), ("1000000000", 450 * MB)]
)
def test_a_containers_cap_lowers_the_budget(tmp_path, monkeypatch, cap, budget):
    (tmp_path / "memory.max").write_text(cap + "\n")
    monkeypatch.setattr(memory, "_CONTAINER_CAPS", [tmp_path / "memory.max", tmp_path / "absent"])
    monkeypatch.setattr(memory, "_container_cap", memory._container_cap.__wrapped__)
    assert budget_bytes() == 100 * MB
    monkeypatch.delenv("HANDFUL_MEMORY")
    assert budget_bytes() == budget


def test_a_budget_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("HANDFUL_MEMORY", "4GB")
    with pytest.raises(InputError, match="megabytes"):
        budget_bytes()
