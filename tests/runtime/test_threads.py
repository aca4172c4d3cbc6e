import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from handful import ImageClassifier, InputError
from handful.runtime import threads
from handful.runtime.threads import map_in_threads, thread_count, thread_limit, torch_threads


def blas_threads():
    threaded = [pool for pool in threadpool_info() if pool.get("threading_layer") != "disabled"]
    return {pool["num_threads"] for pool in threaded if pool["user_api"] == "blas"}


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "_usable_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("variable", "count"), [("3", 3), ("3,1", 3), ("64", 8), ("", 8), ("0", 8), ("many", 8)]
)
def test_the_environment_can_lower_the_count_and_the_option_beats_it(
    eight_cores, monkeypatch, variable, count
):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    with thread_limit(5):
        assert thread_count() == 5
    assert thread_count() == count


def test_a_containers_quota_is_kept(monkeypatch):
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda *cores: 1)
    assert threads._usable_cores.__wrapped__() == 1


def test_results_come_in_order_and_a_worker_starts_no_pool_of_its_own(eight_cores):
    assert list(map_in_threads(lambda value: (value, thread_count()), range(40))) == [
        (n, 1) for n in range(40)
    ]


def test_overlapping_maps_give_the_libraries_their_threads_back(eight_cores):
    before = cv2.getNumThreads()
    with threadpool_limits(2, "blas"):
        first, second = (
            map_in_threads(lambda _: (blas_threads(), cv2.getNumThreads()), range(40)) for _ in "ab"
        )
        seen = [next(first), next(second), *first, *second]
        assert seen == [({1}, 1)] * 80
        assert (blas_threads(), cv2.getNumThreads()) == ({2}, before)


def test_a_hold_may_end_while_the_same_thread_takes_another():
    """As when the garbage collector closes an abandoned map."""
    pools, seen = threads._NativePools(), []
    abandoned, hold = pools.held(), pools._hold_to_one_thread

    def work():
        with threadpool_limits(2, "blas"):
            abandoned.__enter__()
            pools._hold_to_one_thread = lambda: (hold(), abandoned.__exit__(None, None, None))
            with pools.held():
                seen.append(blas_threads())
            seen.append(blas_threads())

    (worker := threading.Thread(target=work, daemon=True)).start()
    worker.join(60)
    assert seen == [{1}, {2}]


def test_maps_in_several_threads_hold_blas_and_give_it_back():
    first, second, third = (map_in_threads(lambda _: blas_threads(), range(40)) for _ in "abc")
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        seen = [
            next(first),
            other.submit(next, second).result(),
            *first,
            *other.submit(list, second).result(),
        ]
        assert blas_threads() == {2}
        seen += other.submit(list, third).result()
        assert seen == [{1}] * 120 and blas_threads() == {2}


def test_overlapping_trainers_give_pytorch_its_threads_back():
    before, inside, leave, seen = torch.get_num_threads(), threading.Event(), threading.Event(), []

    def train():
        with torch_threads(1):
            inside.set()
            leave.wait()
        seen.append(torch.get_num_threads())

    torch.set_num_threads(3)
    with torch_threads(1):
        (other := threading.Thread(target=train)).start()
        inside.wait()
    leave.set()
    other.join()
    seen.append(torch.get_num_threads())
    torch.set_num_threads(before)
    assert seen == [3, 3]


def test_the_option_reaches_the_work(
    eight_cores, command, digit_model, digit_folders, take_digits, monkeypatch
):
    pools, executor = [], threads.ThreadPoolExecutor
    monkeypatch.setattr(
        threads, "ThreadPoolExecutor", lambda n, **more: pools.append(n) or executor(n, **more)
    )
    assert command("predict", digit_model, digit_folders / "test", "--threads", 3)[0] == 0
    ImageClassifier(pretrained=False, threads=3).fit(*take_digits({0: 6, 1: 6}))
    assert set(pools) == {3} and thread_count() == 8
    assert command("predict", digit_model, digit_folders / "test", "--threads", 0)[0] == 2
    with pytest.raises(InputError, match="threads"):
        ImageClassifier(pretrained=False, threads=-1).fit(*take_digits({0: 6, 1: 6}))


def test_a_small_autoencoder_trains_on_one_thread(eight_cores, monkeypatch):
    from handful.autoencoders import HigherOrderContractiveAutoencoder, trainer

    seen, step = set(), trainer.Adam.step
    monkeypatch.setattr(trainer.Adam, "step", lambda *a: seen.add(torch.get_num_threads()) or step(*a))
    HigherOrderContractiveAutoencoder(max_steps=3).fit(np.random.default_rng(0).random((200, 1024)))
    assert seen == {1}
