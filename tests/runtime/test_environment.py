"""Machines with no home, an ASCII locale, or a user who wants nothing sent."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from numba.core.caching import CacheImpl

from handful.features.backbone.weights import DINOV2, find_backbone
from handful.runtime import environment
from handful.runtime.compiled import compiled

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="concerns Linux's folders and locales")
COMMAND = "from handful.cli.main import main; main()"


def in_new_process(script, *arguments, **variables):
    words = [sys.executable, "-c", script, *map(os.fspath, arguments)]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def variables(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "home")})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return os.environ


def test_importing_handful_switches_telemetry_off_before_any_library_loads():
    script = (
        "import os, sys, handful; print({'onnxruntime', 'huggingface_hub'} & set(sys.modules),"
        "os.environ['ORT_DISABLE_TELEMETRY'], os.environ['HF_HUB_DISABLE_TELEMETRY'])"
    )
    assert in_new_process(script, ORT_DISABLE_TELEMETRY="0", HF_HUB_DISABLE_TELEMETRY="0") == "set() 1 1\n"


def test_fit_and_predict_open_no_connection_and_leave_no_device_id(digit_folders, tmp_path):
    from huggingface_hub.constants import HF_HUB_CACHE

    find_backbone(DINOV2, 112)
    script = """if True:
        import sys
        calls = []
        def refuse(event, details):
            if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
                calls.append(event)
                raise OSError("no network")
        sys.addaudithook(refuse)
        from handful.cli.main import run
        images, model = sys.argv[1:]
        print(run(["fit", images + "/train", "-o", model]), run(["predict", model, images + "/test"]), calls)
    """
    (home := tmp_path / "home").mkdir()
    places = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "HANDFUL_CACHE": str(tmp_path / "features")}
    printed = in_new_process(script, digit_folders, tmp_path / "m", HF_HUB_CACHE=HF_HUB_CACHE, **places)
    assert printed.endswith("0 0 []\n")
    assert not list(home.rglob("*onnxruntime*"))  # its uploader is native code, which the hook cannot see


@on_linux
def test_with_no_home_the_caches_share_a_private_folder_that_lasts(variables, tmp_path):
    environment.prepare()
    folder = Path(variables.pop("XDG_CACHE_HOME"))
    assert folder.parent == tmp_path and folder.stat().st_mode & 0o777 == 0o700
    assert Path(variables["MPLCONFIGDIR"]).parent == folder
    environment.prepare()
    assert variables["XDG_CACHE_HOME"] == str(folder)


@on_linux
@pytest.mark.parametrize("planted", ["open to all", "a link"])
def test_a_folder_that_another_user_could_fill_is_not_used(variables, tmp_path, planted):
    usual = tmp_path / f"handful-cache-{os.getuid()}"
    if planted == "a link":
        usual.symlink_to(tmp_path)
    else:
        usual.mkdir()
        usual.chmod(0o777)
    environment.prepare()
    folder = Path(variables["XDG_CACHE_HOME"])
    assert folder != usual and folder.stat().st_mode & 0o777 == 0o700


def test_a_home_keeps_its_caches(variables, tmp_path):
    (tmp_path / "home").mkdir()
    environment.prepare()
    assert not variables.keys() & {"XDG_CACHE_HOME", "MPLCONFIGDIR"}


def test_loops_compile_where_numba_can_write_nothing(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert compiled()(lambda number: number + 1)(1) == 2


@on_linux
def test_accented_names_work_in_an_ascii_locale(digit_folders, tmp_path):
    (tmp_path / "été").mkdir()
    rows = ["path,label"]
    for digit, label in (("zero", "zéro"), ("one", "ün")):
        for image in (digit_folders / "train" / digit).iterdir():
            (tmp_path / "été" / f"ñ{image.name}").write_bytes(image.read_bytes())
            rows.append(f"été/ñ{image.name},{label}")
    (table := tmp_path / "étiquettes.csv").write_text("\n".join(rows), "utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    model, images, out = tmp_path / "modèle", tmp_path / "été", tmp_path / "trié"
    in_new_process(COMMAND, "fit", table, "-o", model, "--no-pretrained", **ascii_only)
    printed = in_new_process(COMMAND, "predict", model, images, "--sort-into", out, **ascii_only)
    assert "été/ñ00.png,zéro," in printed
    assert any("zéro" in copy.parts for copy in out.rglob("ñ00.png"))
