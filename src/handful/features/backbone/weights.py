"""Finds a backbone's weights, in a folder or on the Hugging Face Hub, and pins them by content."""

import hashlib
import json
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from handful.errors import InputError
from handful.features.backbone import hub

DINOV2 = "timm/vit_small_patch14_dinov2.lvd142m"
SIGLIP = "google/siglip2-base-patch16-224"
FIRST_SIGLIP = "google/siglip-base-patch16-224"  # in models of format 1
RESNET = "timm/resnet18.a1_in1k"  # likewise
PINNED_REVISIONS = {
    DINOV2: "4610ca143709d58a633b6397a74412c2c3842454",
    SIGLIP: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    FIRST_SIGLIP: "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    RESNET: "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}
PINNED_DIGESTS = {
    DINOV2: "d4ee13e5c3b18178cf3d816a1db8e1e2b31be9e2622d432b27977226748f1e5b",
    SIGLIP: "251cb2bff25d28381dff9c9b042ded9552042536eba9a33b4a8677a4316d2bf2",
    FIRST_SIGLIP: "0f787aa38a9adcdea63d749cf02196a42373df35df3e64639ca3822873828eda",
    RESNET: "0ebf2e3bffb04f48961707027cde6f997b999fb7c7fdaf5cc19b7064493b0819",
}
HUB_PREFIX = "hf-hub:"
FILES = ("config.json", "model.safetensors")


class Backbone(msgspec.Struct, frozen=True):
    name: str  # its repository on the hub, perhaps after "hf-hub:"; for a local copy, its architecture
    revision: str | None  # the repository's commit; None for a local copy
    sha256: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]  # of its two files
    size: int  # the side of its input, in pixels
    reduced: bool = False  # it runs in int8 on a processor, and in float16 on a GPU

    @property
    def short_name(self) -> str:
        return self.name.rpartition("/")[2]

    def is_copy_of(self, name: str) -> bool:
        return self.sha256 == PINNED_DIGESTS[name]

    @property
    def patch_side(self) -> int | None:
        """In pixels, if it is one of timm's plain vision transformers, which take images of any shape."""
        match = re.match(r"vit_[a-z0-9]+_patch(\d+)_", self.short_name)
        return int(match[1]) if match else None


def find_backbone(name_or_folder: str, size: int) -> Backbone:
    """Identify a timm model's name or a local copy, downloading it if need be."""
    folder = Path(name_or_folder).expanduser()
    if folder.is_dir():
        digest = _digest(folder)
        return Backbone(_architecture(folder), None, digest, size)
    name, revision = _hub_name(name_or_folder)
    folder, digest = _sound_download(name, revision or PINNED_REVISIONS.get(name))
    if name not in PINNED_REVISIONS:
        _architecture(folder)
    return Backbone(name, folder.name, digest, size)


def check_copy(folder: Path, backbones: Iterable[Backbone]) -> None:
    """Refuse a folder that holds none of a model's `backbones`."""
    names = {backbone.sha256: backbone.name for backbone in backbones}
    if not names:
        raise InputError("--backbone does not apply: this model uses none.")
    if _digest(folder) not in names:
        raise InputError(
            f"The files in {folder} differ from the model's backbone, {', '.join(names.values())}."
        )


def folder_of(backbone: Backbone, local_copy: Path | None) -> Path:
    """Find exactly the weights that a model was fitted with."""
    if local_copy is not None and _digest(local_copy) == backbone.sha256:
        return local_copy
    if backbone.revision is None:
        raise InputError(
            f"The model was fitted with a local copy of {backbone.name}; give that copy with --backbone DIR."
        )
    folder, digest = _sound_download(backbone.name, backbone.revision, backbone.sha256)
    if digest != backbone.sha256:
        raise InputError(
            f"The model was fitted with a damaged or altered copy of {backbone.name}, "
            "which differs from the published one. Fit it again."
        )
    return folder


def _architecture(folder: Path) -> str:
    try:
        return str(json.loads((folder / "config.json").read_bytes())["architecture"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / 'config.json'} does not describe a timm model.") from error


def _hub_name(given: str) -> tuple[str, str | None]:
    """A name that finds the same repository when it is given again, and any revision after an @."""
    if match := re.fullmatch(r"hf[-_]hub:([^@]*)(?:@(.+))?", given):
        repository, revision = match.groups()
        return repository if repository in PINNED_REVISIONS else HUB_PREFIX + repository, revision
    return given if given in PINNED_REVISIONS else _repository(given), None


def _repository(name: str) -> str:
    if f"timm/{name}" in PINNED_REVISIONS:
        return f"timm/{name}"
    import timm

    name = name.removeprefix("timm/")
    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None or not config.hf_hub_id:
        raise InputError(
            f"--backbone {name} is neither a folder nor the name of a pretrained timm model. "
            f"For another model on the Hugging Face Hub, write {HUB_PREFIX}OWNER/NAME."
        )
    return str(config.hf_hub_id)


def _sound_download(name: str, revision: str | None, wanted: str | None = None) -> tuple[Path, str]:
    """The folder of a hub model and its digest. Unless that is the `wanted` one, damage is repaired."""
    folder = _fetch(name, revision, "is not on this machine")
    if digest := _digest_if_sound(name, folder, wanted):
        return folder, digest
    _fetch(name, folder.name, "is damaged on this machine", again=True)
    if digest := _digest_if_sound(name, folder, wanted):
        warnings.warn(f"The weights of {name} were damaged, and have been downloaded again.", stacklevel=1)
        return folder, digest
    raise InputError(
        f"The backbone {name} is still damaged after a new download. Delete the whole of {folder.parents[1]} "
        "and try again. If that fails, the disk or a mirror of the hub alters it: give a sound copy with "
        "--backbone DIR."
    )


def _digest_if_sound(name: str, folder: Path, wanted: str | None) -> str | None:
    checksums = _checksums(folder)
    digest = _joined(checksums)
    if folder.name == PINNED_REVISIONS.get(name):
        published = digest == PINNED_DIGESTS[name]
    elif wanted is None or (folder / FILES[1]).is_symlink():
        published = all(hub.is_intact(folder / file, checksum) for file, checksum in checksums.items())
    else:  # a cache without links, as on Windows, records no checksums
        published = False
    return digest if published or digest == wanted else None


def _fetch(name: str, revision: str | None, state: str, *, again: bool = False) -> Path:
    try:
        return hub.fetch(name.removeprefix(HUB_PREFIX), FILES, revision, again=again)
    except hub.DownloadError as error:
        raise InputError(
            f"The backbone {name} {state} and could not be downloaded: {error}. "
            "You can also give a local copy with --backbone DIR, or fit with --no-pretrained."
        ) from error


def _digest(folder: Path) -> str:
    return _joined(_checksums(folder))


def _joined(checksums: dict[str, str]) -> str:
    return hashlib.sha256(bytes.fromhex("".join(checksums.values()))).hexdigest()


def _checksums(folder: Path) -> dict[str, str]:
    checksums = {}
    for name in FILES:
        try:
            with (folder / name).open("rb") as file:
                checksums[name] = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(
                f"{folder / name}: {error.strerror}. A backbone's folder must hold {' and '.join(FILES)}."
            ) from error
    return checksums
