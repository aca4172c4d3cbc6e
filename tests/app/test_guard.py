import io
import socket
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.app.tables import rows_of


@pytest.mark.usefixtures("without_a_model")
def test_only_the_page_itself_is_let_in(pool, open_app):
    page = open_app(pool)
    client, add = page.client, {"json": {"name": "a"}}
    for path in ("/", "/api/add", "/wrong/api/add", "/the-toke/api/add", "/é/api/add"):
        assert client.post(f"http://127.0.0.1:8000{path}", **add).status_code == 403
    for headers in (
        {"host": "example.test:8000"},
        {"host": "127.0.0.1.example.test"},
        {"origin": "http://example.test"},
        {"origin": "http://127.0.0.1:9000"},
        {"origin": "null"},
    ):
        assert client.post("api/add", headers=headers, **add).status_code == 403
    assert client.get("api/add").status_code == 405
    assert page.ask("state")["classes"] == []
    assert client.post("api/add", headers={"origin": "http://127.0.0.1:8000"}, **add).status_code == 200
    assert "default-src 'self'" in client.get("").headers["content-security-policy"]


@pytest.mark.usefixtures("without_a_model")
def test_no_file_is_served_by_its_name(pool, open_app):
    client = open_app(pool).client
    for path in (
        "pool/red-000.png",
        "%2e%2e/routes.py",
        "images/60/small",
        "images/-1/small",
        "images/0/file",
    ):
        assert client.get(path).status_code == 404
    assert client.get("saved/table/0").status_code == 404


def test_a_name_like_a_formula_stays_text_in_every_table(pool, open_app):
    page, names = open_app(pool), ["=1+1", "@<b>x</b>"]
    for card, name in zip(page.cards(), names, strict=False):
        page.label([card], name)
    page.settled()
    page.save("table", "counts")
    page.close()
    for table, column in (
        ("labels.csv", "label"),
        ("labels-all.csv", "guess"),
        ("labels-counts.csv", "class"),
    ):
        assert {row[column] for row in rows_of(table)} - {"", "unfamiliar"} == {f"'{name}" for name in names}
    assert "<b>x" not in Path("labels-counts.html").read_text()
    assert sorted(open_app("labels-all.csv", labels="new.csv").labels().values()) == names


def test_a_port_in_use_is_named(pool, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, message = command("label", pool, "--port", taken.getsockname()[1], "--no-browser")
    assert code == 2 and "cannot be used" in message


def test_deep_images_of_many_bands_are_shown_as_the_model_sees_them(tmp_path, monkeypatch, open_app):
    monkeypatch.chdir(tmp_path)
    Path("pool").mkdir()
    for number in range(3):
        pixels = np.random.default_rng(number).integers(1000, 3000, (40, 90, 6), np.uint16)
        tifffile.imwrite(f"pool/{number}.tif", pixels, photometric="minisblack", planarconfig="contig")
    page = open_app("pool", crop=32)
    page.settled()
    small, large = (
        np.array(Image.open(io.BytesIO(page.client.get(f"images/0/{kind}").content)))
        for kind in ("small", "large")
    )
    preparation = page.workspace.reader.store.preparation
    assert np.array_equal(
        small, preparation.apply(preparation.read(page.workspace.book.pool.items[0]))[..., :3]
    )
    assert small.shape == (32, 32, 3) and large.shape == (40, 90, 3) and np.ptp(large) > 100
