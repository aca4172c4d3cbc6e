"""The real client against a stand-in for the hub on loopback."""

import errno
import hashlib
import os
import shutil
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants, hf_hub_url

from handful import InputError
from handful.features.backbone import weights
from handful.features.backbone.weights import DINOV2, FILES, PINNED_REVISIONS, find_backbone, folder_of

CONTENTS = dict(zip(FILES, (b'{"architecture": "test_resnet"}', b"weights" * 100), strict=True))
CHECKSUMS = {
    FILES[0]: hashlib.sha1(b"blob 31\0" + CONTENTS[FILES[0]]).hexdigest(),
    FILES[1]: hashlib.sha256(CONTENTS[FILES[1]]).hexdigest(),
}
OTHER = "hf-hub:lab/net"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, name = self.server, self.path.rpartition("/")[2]
        hub.requests.append((self.path, self.headers))
        welcome = self.headers["Authorization"] == "Bearer hf_member"
        status, headers = (200, {}) if welcome else hub.refusal or (200, {})
        body = hub.contents.get(name, b"") if status == 200 else b""
        self.send_response(status)
        usual = {"X-Repo-Commit": PINNED_REVISIONS[DINOV2], "ETag": CHECKSUMS.get(name, "")}
        for header, value in ((usual if status == 200 else headers) | {"Content-Length": len(body)}).items():
            self.send_header(header, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        """Say nothing."""


def point_at(port, monkeypatch):
    address = f"http://127.0.0.1:{port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)
    assert hf_hub_url("a/b", "c").startswith(address)  # or the tests would ask the real hub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.requests, server.refusal, server.contents = [], None, dict(CONTENTS)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    point_at(server.server_port, monkeypatch)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda seconds: None)
    monkeypatch.setattr("urllib.request.getproxies", dict)
    monkeypatch.setenv("HF_TOKEN", "hf_stranger")
    digest = hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in CONTENTS.values()))
    monkeypatch.setitem(weights.PINNED_DIGESTS, DINOV2, digest.hexdigest())
    yield server
    server.shutdown()
    server.server_close()


def damage(tmp_path, name=FILES[1]):
    (file,) = tmp_path.glob(f"hub/*/snapshots/*/{name}")
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    return file


def test_a_download_names_only_its_files_and_happens_once(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)  # as if imported before handful
    backbone = find_backbone(DINOV2, 112)
    assert {path for path, _ in hub.requests} == {
        f"/{DINOV2}/resolve/{PINNED_REVISIONS[DINOV2]}/{name}" for name in FILES
    }
    for _, headers in hub.requests:
        assert "Authorization" not in headers and "torch" not in headers["User-Agent"]
    hub.requests.clear()
    assert find_backbone(f"hf-hub:{DINOV2}", 112) == backbone and folder_of(backbone, None)
    assert not hub.requests


@pytest.mark.parametrize(("given", "asked"), [(OTHER, "main"), ("hf_hub:lab/net@v2", "v2")])
def test_timms_hub_names_are_accepted_and_the_recorded_name_is_too(hub, given, asked):
    backbone = find_backbone(given, 112)
    assert hub.requests[0][0] == f"/lab/net/resolve/{asked}/config.json"
    assert backbone.short_name == "net" and find_backbone(backbone.name, 112) == backbone


def test_a_mistyped_folder_is_not_sent_to_the_hub(hub):
    with pytest.raises(InputError, match="hf-hub:OWNER/NAME"):
        find_backbone("patients/net", 112)
    assert not hub.requests


@pytest.mark.parametrize("name", [DINOV2, OTHER])
@pytest.mark.parametrize("file", FILES)
def test_damaged_weights_are_repaired_for_a_new_fit_and_for_a_model(hub, tmp_path, name, file):
    backbone = find_backbone(name, 112)
    for use in (lambda: find_backbone(name, 112), lambda: folder_of(backbone, None)):
        damaged = damage(tmp_path, file)
        with pytest.warns(UserWarning, match="downloaded again"):
            use()
        assert damaged.read_bytes() == CONTENTS[file]


def test_damage_that_cannot_be_repaired_is_never_used_and_the_advice_works(hub, tmp_path, monkeypatch):
    hub.contents[FILES[1]] = b"altered" * 100
    with pytest.raises(InputError, match="still damaged") as caught:
        find_backbone(DINOV2, 112)
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(InputError, match=r"is damaged on this machine.*HF_HUB_OFFLINE"):
            find_backbone(DINOV2, 112)
    hub.contents = CONTENTS
    shutil.rmtree(str(caught.value).partition("the whole of ")[2].partition(" and try")[0])
    assert find_backbone(DINOV2, 112).sha256 == weights.PINNED_DIGESTS[DINOV2]


def test_a_model_fitted_on_damaged_weights_runs_on_those_or_not_at_all(hub, tmp_path):
    sound = find_backbone(DINOV2, 112)
    folder = damage(tmp_path).parent
    backbone = weights.Backbone(DINOV2, sound.revision, find_backbone(str(folder), 112).sha256, 112)
    assert folder_of(backbone, None) == folder
    with pytest.warns(UserWarning, match="downloaded again"):
        find_backbone(DINOV2, 112)
    with pytest.raises(InputError, match="Fit it again"):
        folder_of(backbone, None)


@pytest.mark.parametrize(
    ("status", "code", "said"),
    [
        (401, "GatedRepo", "Accept its terms at huggingface.co/lab/net"),
        (401, "RepoNotFound", "no such model"),
        (404, "RevisionNotFound", "no such revision"),
        (404, "EntryNotFound", "no config.json"),
        (429, "", "limiting requests"),
        (407, "", "proxy refused"),
        (403, "", "firewall"),
        (503, "", "Try again later"),
    ],
)
def test_each_refusal_has_its_own_advice(hub, status, code, said):
    hub.refusal = status, {"X-Error-Code": code}
    with pytest.raises(InputError, match=said) as caught:
        find_backbone(OTHER, 112)
    assert "internet" not in str(caught.value)


def test_a_token_opens_a_gated_model(hub, monkeypatch):
    hub.refusal = 401, {"X-Error-Code": "GatedRepo"}
    monkeypatch.setenv("HF_TOKEN", "hf_member")
    assert find_backbone(OTHER, 112).name == OTHER


@pytest.mark.parametrize(("proxies", "said"), [({}, "Connect to the internet"), ({"https": "set"}, "proxy")])
def test_no_answer_is_put_down_to_the_proxy_if_there_is_one(hub, monkeypatch, proxies, said):
    monkeypatch.setattr("urllib.request.getproxies", lambda: proxies)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        point_at(silent.getsockname()[1], monkeypatch)
        with pytest.raises(InputError, match=said):
            find_backbone(OTHER, 112)


def test_a_cache_that_cannot_be_written_is_named(hub, tmp_path):
    (tmp_path / "hub").touch()
    with pytest.raises(InputError, match=r"cannot be written\. Set HF_HUB_CACHE"):
        find_backbone(OTHER, 112)


@pytest.mark.parametrize(
    ("cause", "said"),
    [
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), "is full"),
        (RuntimeError(f"I/O error: {os.strerror(errno.ENOSPC)} (os error 28)"), "is full"),
        (ssl.SSLCertVerificationError("self-signed certificate"), "SSL_CERT_FILE"),
        (type("ProxyError", (Exception,), {})("Tunnel connection failed"), "proxy refused"),
    ],
)
def test_a_cause_is_found_inside_the_clients_error(hub, monkeypatch, cause, said):
    def fail(*arguments, **options):
        raise ValueError("Force download failed.") from cause

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    with pytest.raises(InputError, match=said):
        find_backbone(OTHER, 112)
