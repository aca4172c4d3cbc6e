"""Downloads files from the Hugging Face Hub. Apart from a cluster, this is the only use of the network."""

import errno
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_REFUSALS = (401, 403, 404, 429)  # what a token may change
_LOG_IN = "set HF_TOKEN to a token from huggingface.co/settings/tokens"


class DownloadError(Exception):
    """The message is a cause, in lower case, and then its remedy."""


def fetch(repository: str, names: Iterable[str], revision: str | None, *, again: bool = False) -> Path:
    """The folder, named by its commit, that holds these files. Those at hand need no connection."""
    from huggingface_hub import try_to_load_from_cache

    for name in names:
        try:
            path = None if again else try_to_load_from_cache(repository, name, revision=revision)
            if not isinstance(path, str):
                path = _download(repository, name, revision, again)
        except Exception as error:  # the hub's client raises its HTTP library's errors too
            raise DownloadError(_explained(error, repository, name)) from error
        folder = Path(path).parent
        revision = folder.name
    return folder


def is_intact(file: Path, sha256: str) -> bool:
    """Check a download, where the cache keeps it as a link to a file that is named by its checksum."""
    recorded = file.readlink().name if file.is_symlink() else ""
    if len(recorded) == 40:  # a small file goes by its Git object's name
        contents = file.read_bytes()
        return recorded == hashlib.sha1(b"blob %d\0" % len(contents) + contents).hexdigest()
    return len(recorded) != len(sha256) or recorded == sha256


def _download(repository: str, name: str, revision: str | None, again: bool) -> str:
    """Ask without the user's token, which would say who they are, unless the hub refuses that."""
    from huggingface_hub import constants, get_token, hf_hub_download

    constants.HF_HUB_DISABLE_TELEMETRY = True  # a program may have imported it before handful
    try:
        return hf_hub_download(repository, name, revision=revision, force_download=again, token=False)
    except Exception as error:
        if _status(error) not in _REFUSALS or get_token() is None:
            raise
    return hf_hub_download(repository, name, revision=revision, force_download=again)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _status(error: Exception) -> int | None:
    """The HTTP status behind an error."""
    responses = (getattr(cause, "response", None) for cause in _causes(error))
    return next((int(response.status_code) for response in responses if response is not None), None)


def _explained(error: Exception, repository: str, name: str) -> str:
    from urllib.request import getproxies

    from huggingface_hub import constants, errors

    causes, status = list(_causes(error)), _status(error)
    # hf-xet passes on only the system's words, and each HTTP library has its own class for a proxy.
    words = " ".join(f"{type(cause).__name__}: {cause}" for cause in causes)

    def caused_by(*kinds: type[Exception]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    def system_says(*codes: int) -> bool:
        return any(os.strerror(code) in words for code in codes)

    cache = constants.HF_HUB_CACHE
    unwritable = any(isinstance(cause, OSError) and cause.filename for cause in causes)
    for applies, explanation in (
        (caused_by(errors.OfflineModeIsEnabled), "HF_HUB_OFFLINE is set. Unset it for one run"),
        (caused_by(errors.HFValidationError), "that is no repository's name. Write hf-hub:OWNER/NAME"),
        (
            caused_by(errors.GatedRepoError),
            f"it is gated. Accept its terms at huggingface.co/{repository}, and {_LOG_IN}",
        ),
        (
            caused_by(errors.RepositoryNotFoundError),
            f"the hub shows no such model. Check the name or, if it is private, {_LOG_IN}",
        ),
        (caused_by(errors.RevisionNotFoundError), "the hub has no such revision of it. Check the name"),
        (status == 404, f"the hub has no {name} for it. Choose a timm model that has one"),
        (status == 429, f"the hub is limiting requests from this address. Wait some minutes, or {_LOG_IN}"),
        (
            system_says(errno.ENOSPC, errno.EDQUOT),
            f"the disk that holds {cache} is full. Free some space, or set HF_HUB_CACHE to another disk",
        ),
        (unwritable, f"{cache} cannot be written. Set HF_HUB_CACHE to a folder that can"),
        (
            "SSLCertVerificationError" in words or "CERTIFICATE_VERIFY_FAILED" in words,
            "the server's certificate is not trusted, as happens where a firewall inspects traffic. "
            "Set SSL_CERT_FILE and REQUESTS_CA_BUNDLE to a file of your organisation's certificates",
        ),
        (
            status == 407 or "ProxyError" in words,
            "the proxy refused the request. Check its address and password in HTTPS_PROXY",
        ),
        (status == 401, f"the hub wants a valid token. Log in again, or {_LOG_IN}"),
        (status and status >= 500, f"the hub is out of order (HTTP {status}). Try again later"),
        (
            status or caused_by(errors.FileMetadataError),
            f"something other than the file came back (HTTP {status or 200}), perhaps from a firewall or a "
            "network's login page. Check that a browser can open huggingface.co",
        ),
        (
            getproxies().keys() & {"https", "all"},
            "nothing came through the proxy. Check its address in HTTPS_PROXY or the system's settings",
        ),
    ):
        if applies:
            return explanation
    return f"the hub cannot be reached ({type(causes[-1]).__name__}). Connect to the internet for one run"
