import copy
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from handful.features import cache as cache_module
from handful.features.cache import FILE_NAME, FeatureCache


def entry(number, size=500):
    return {"view": np.arange(size, dtype=np.float32) + number}


def holds(cache, number, size=500):
    """Whether the entry is there. A wrong answer fails the test."""
    found = cache.get(str(number))
    if found is not None:
        assert np.array_equal(found["view"], entry(number, size)["view"])
    return found is not None


def filled(folder, count):
    cache = FeatureCache(folder)
    for number in range(count):
        cache.put(str(number), entry(number))
    cache.close()
    return folder / FILE_NAME


def test_arrays_return_as_given_in_a_later_run(tmp_path):
    arrays = {
        "transposed": np.arange(6.0).reshape(2, 3).T,
        "scalar": np.array(7, np.uint8),
        "empty": np.empty((0, 4), np.float16),
        "big-endian": np.array([1, 2], ">i4"),
    }
    FeatureCache(tmp_path).put("key", arrays)
    found = FeatureCache(tmp_path).get("key")
    assert list(found) == list(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(found[name], array, strict=True)
        assert found[name].flags.writeable
    assert FeatureCache(tmp_path).get("other") is None


def test_a_second_put_replaces_the_first(tmp_path):
    cache = FeatureCache(tmp_path)
    cache.put("2", entry(1))
    cache.put("2", entry(2))
    assert holds(cache, 2)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_neither_kept_nor_served(tmp_path, monkeypatch, value):
    cache, poisoned = FeatureCache(tmp_path), {"sound": np.ones(3), "view": np.float16([1, value])}
    cache.put("0", entry(0))
    cache.put("0", poisoned)
    assert holds(cache, 0)
    with monkeypatch.context() as as_in_the_first_release:
        as_in_the_first_release.setattr(cache_module, "all_finite", lambda arrays: True)
        cache.put("0", poisoned)
        assert "sound" in cache.get("0")
    assert cache.get("0") is None


def test_objects_are_refused(tmp_path):
    with pytest.raises(TypeError, match="numeric"):
        FeatureCache(tmp_path).put("key", {"view": np.array([{}])})


def test_the_folder_comes_from_the_environment_or_the_platform(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setenv("HANDFUL_CACHE", str(tmp_path / "chosen"))
    cache = FeatureCache()
    assert cache.folder == tmp_path / "chosen"
    monkeypatch.setenv("HANDFUL_CACHE", "")
    assert FeatureCache().folder == copy.copy(cache).folder == tmp_path / "handful" / "features"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_other_users_cannot_read_it(tmp_path):
    cache = FeatureCache(tmp_path)
    cache.put("0", entry(0))
    assert {path.stat().st_mode & 0o077 for path in tmp_path.iterdir()} == {0}


def test_the_cap_drops_the_oldest_entries(tmp_path):
    cache = FeatureCache(tmp_path, max_bytes=500_000)
    for number in range(100):
        cache.put(str(number), entry(number, 5000))
    cache.put("too large", entry(0, 200_000))
    kept = [number for number in range(100) if holds(cache, number, 5000)]
    assert kept == list(range(kept[0], 100))
    assert 18 <= len(kept) <= 25
    cache.close()
    assert (tmp_path / FILE_NAME).stat().st_size < 550_000


def test_threads_share_it(tmp_path):
    cache = FeatureCache(tmp_path)

    def use(number):
        cache.put(str(number), entry(number))
        return holds(cache, number)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(use, range(200)))


def test_two_runs_share_it(tmp_path):
    script = """if True:
        import sys, numpy as np
        from handful.features.cache import FeatureCache
        cache = FeatureCache(sys.argv[1])
        for number in range(int(sys.argv[2]), 600, 2):
            cache.put(str(number), {"view": np.arange(500, dtype=np.float32) + number})
    """
    runs = [subprocess.Popen([sys.executable, "-c", script, tmp_path, start]) for start in "01"]
    assert [run.wait() for run in runs] == [0, 0]
    cache = FeatureCache(tmp_path)
    assert all(holds(cache, number) for number in range(600))


def test_a_suspended_run_is_waited_for_only_once(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_module, "LOCK_WAIT_SECONDS", 0.01)
    cache = FeatureCache(tmp_path)
    with closing(sqlite3.connect(filled(tmp_path, 1), isolation_level=None)) as other_run:
        other_run.execute("BEGIN IMMEDIATE")
        cache.put("1", entry(1))
        with monkeypatch.context() as patch:
            patch.setattr(cache_module.time, "sleep", lambda _: pytest.fail("waited again"))
            patch.setattr(cache_module, "LOCK_WAIT_SECONDS", 60)
            cache.put("1", entry(1))
        assert holds(cache, 0)
        assert not holds(cache, 1)
    cache.put("1", entry(1))
    assert holds(cache, 1)


def test_a_flipped_value_is_a_miss_and_spares_the_rest(tmp_path):
    path = filled(tmp_path, 1)
    FeatureCache(tmp_path).put("9000", entry(9000))
    content = bytearray(path.read_bytes())
    content[content.index(entry(0)["view"].tobytes()) + 100] ^= 1
    path.write_bytes(content)
    cache = FeatureCache(tmp_path)
    assert not holds(cache, 0)
    assert holds(cache, 9000)


def damaged_copies(content):
    yield from (b"", b"not a database" * 100, content[:100], content[: len(content) // 2])
    page_heads = [start + offset for start in range(8192, len(content), 8192) for offset in range(16)]
    schema, index = range(8192 - 180, 8192, 3), range(3 * 8192 - 40, 3 * 8192)
    for position in [*range(112), *page_heads, *schema, *index]:
        for mask in (0x01, 0xFF):
            yield content[:position] + bytes([content[position] ^ mask]) + content[position + 1 :]


def test_any_damage_is_a_miss_and_heals_and_other_files_stay(tmp_path):
    path = filled(tmp_path, 6)
    others = {name: name.encode() for name in ("cache.db", "features.sqlite", FILE_NAME + ".bak", "a.npy")}
    for name, content in others.items():
        (tmp_path / name).write_bytes(content)
    for number, damaged in enumerate(damaged_copies(path.read_bytes())):
        path.write_bytes(damaged)
        with closing(FeatureCache(tmp_path)) as cache:
            for _ in range(3):  # A rebuild part of the way through drops the entries before it.
                for key in range(7):
                    if not holds(cache, key):
                        cache.put(str(key), entry(key))
            assert all(holds(cache, key) for key in range(7)), number
    assert {other.name: other.read_bytes() for other in tmp_path.iterdir() if other != path} == others


def test_a_folder_that_cannot_be_made_gives_misses(tmp_path):
    (tmp_path / "file").write_text("mine")
    cache = FeatureCache(tmp_path / "file")
    cache.put("0", entry(0))
    assert not holds(cache, 0)
    assert (tmp_path / "file").read_text() == "mine"


def test_a_read_only_folder_is_left_as_it_is(tmp_path):
    path = filled(tmp_path, 1)
    before = path.read_bytes()
    path.chmod(0o400)
    tmp_path.chmod(0o500)
    try:
        if os.access(path, os.W_OK):
            pytest.skip("permissions do not bind this user")
        cache = FeatureCache(tmp_path)
        cache.put("1", entry(1))
        assert not holds(cache, 1)
        assert path.read_bytes() == before
    finally:
        tmp_path.chmod(0o700)


def test_a_full_disk_keeps_what_is_there(tmp_path, monkeypatch):
    filled(tmp_path, 1)
    monkeypatch.setattr(cache_module, "_SETUP", cache_module._SETUP + "PRAGMA max_page_count = 4;")
    cache = FeatureCache(tmp_path)
    cache.put("1", entry(1, 50_000))
    assert not holds(cache, 1)
    assert holds(cache, 0)


def test_the_last_of_the_disk_is_left_for_the_output(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**11, free=10**8))
    cache = FeatureCache(tmp_path)
    cache.put("0", entry(0))
    assert not holds(cache, 0)


def test_a_lack_of_memory_keeps_what_is_there(tmp_path, monkeypatch):
    def short_of_memory(connection):
        raise MemoryError

    filled(tmp_path, 1)
    cache = FeatureCache(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(cache_module, "_used_bytes", short_of_memory)
        cache.put("1", entry(1))
    assert holds(cache, 0) and not holds(cache, 1)
