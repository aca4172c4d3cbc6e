"""Settings that other libraries read as they load. Every process, a worker too, imports handful first."""

import atexit
import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def prepare() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # hf-xet obeys it too
    if sys.platform == "linux" and not os.environ.get("XDG_CACHE_HOME") and not _has_cache_home():
        with suppress(OSError):  # with no temporary folder either, nothing is cached
            folder = _private_folder()
            os.environ["XDG_CACHE_HOME"] = str(folder)  # for Numba, Hugging Face and handful
            os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))


def _has_cache_home() -> bool:
    """Whether ~/.cache can be made or is there. One that is only readable may hold weights."""
    home = os.path.expanduser("~")  # noqa: PTH111 (Path's can raise)
    return home != "~" and (os.access(home, os.W_OK) or os.access(Path(home, ".cache"), os.R_OK))


def _private_folder() -> Path:
    """A temporary folder that lasts between runs. Numba runs what it finds there, so it must be our own."""
    folder = Path(tempfile.gettempdir(), f"handful-cache-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    found = folder.lstat()
    if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077:
        return folder
    folder = Path(tempfile.mkdtemp(prefix="handful-cache-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
