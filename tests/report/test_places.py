import errno
import json

import pytest

from handful import load
from handful.cli.main import run
from handful.report import document
from handful.report.page import page_beside, write_page


@pytest.fixture(scope="module")
def data(tmp_path_factory, write_classes):
    return str(write_classes(tmp_path_factory.mktemp("data"), {"a": 4, "b": 4}))


def fit(data, model, *options):
    return run(["fit", data, "-o", str(model), "--features", "hog", *options])


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize(
    ("model", "page"),
    [
        ("m.handful", "m.html"),
        ("m", "m.html"),
        ("m.v2", "m.v2.html"),
        ("m.html", "m-2.html"),
        ("m.HTML", "m-2.html"),
    ],
)
def test_the_page_is_named_after_its_file(tmp_path, model, page):
    assert page_beside("fit.html", tmp_path / model) == tmp_path / page


def test_only_a_page_of_the_same_kind_is_replaced(tmp_path):
    write_page("base.html", tmp_path / "m.html")
    assert page_beside("base.html", tmp_path / "m.csv").name == "m.html"
    (tmp_path / "m-2.html").mkdir()
    assert page_beside("fit.html", tmp_path / "m.handful").name == "m-3.html"


def test_the_users_own_pages_are_kept_and_a_refit_reuses_its_name(data, tmp_path):
    theirs = [tmp_path / "m.html", tmp_path / "m.evaluation.html"]
    for page in theirs:
        page.write_text("<p>My notes on handful</p>")
    for _ in range(2):
        assert fit(data, tmp_path / "m.handful") == 0
        assert run(["evaluate", str(tmp_path / "m.handful"), data]) == 0
    assert [page.read_text() for page in theirs] == ["<p>My notes on handful</p>"] * 2
    assert names_in(tmp_path) == [
        "m-2.html",
        "m.evaluation-2.html",
        "m.evaluation.html",
        "m.handful",
        "m.html",
    ]


def test_a_page_that_was_edited_is_passed_by(tmp_path):
    page = tmp_path / "m.html"
    write_page("base.html", page)
    page.write_bytes(page.read_bytes().replace(b"<body>", b"<body>My notes"))
    assert page_beside("base.html", tmp_path / "m.csv").name == "m-2.html"


def test_a_model_named_like_a_page_survives(data, tmp_path):
    model = tmp_path / "m.html"
    assert fit(data, model) == 0
    assert run(["evaluate", str(model), data, "--report", str(model)]) == 2
    assert list(load(model).classes_) == ["a", "b"]
    assert names_in(tmp_path) == ["m-2.html", "m.html"]


def test_a_bad_place_is_refused_before_the_work(data, tmp_path, monkeypatch):
    assert fit(data, tmp_path / "m.handful") == 0
    (tmp_path / "m.html").chmod(0o444)
    monkeypatch.setattr("handful.training.pipeline.train", None)
    monkeypatch.setattr("handful.training.evaluation.evaluate", None)
    assert fit(data, tmp_path / "m.handful") == 2
    for place in ("absent/r.html", "r.csv"):
        assert run(["evaluate", str(tmp_path / "m.handful"), data, "--report", str(tmp_path / place)]) == 2


def test_a_model_in_a_read_only_folder_can_be_evaluated(data, tmp_path, monkeypatch, capsys):
    assert fit(data, tmp_path / "m.handful") == 0
    capsys.readouterr()

    def refuse(*arguments, **options):  # permissions would not stop root
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("pathlib.Path.touch", refuse)
    assert run(["evaluate", str(tmp_path / "m.handful"), data, "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["report"] is None and "--report" in printed.err
    assert names_in(tmp_path) == ["m.handful", "m.html"]


def test_trouble_with_the_report_loses_neither_model_nor_results(data, tmp_path, monkeypatch, capsys):
    def fail(*arguments, **context):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(document, "write_page", fail)
    assert fit(data, tmp_path / "m.handful", "--json") == 1
    printed = capsys.readouterr()
    assert "No space left" in printed.err
    assert json.loads(printed.out)["error"]["estimate"] == load(tmp_path / "m.handful").error_.estimate
    assert run(["evaluate", str(tmp_path / "m.handful"), data]) == 1
    assert "The error on these images" in capsys.readouterr().out
