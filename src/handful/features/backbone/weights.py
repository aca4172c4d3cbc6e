"""Finds a backbone's weights, in a folder or on the Hugging Face Hub, and pins them by content."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from handful.errors import InputError

DINOV2 = "timm/vit_small_patch14_dinov2.lvd142m"
SIGLIP = "google/siglip-base-patch16-224"
RESNET = "timm/resnet18.a1_in1k"
PINNED_REVISIONS = {
    DINOV2: "4610ca143709d58a633b6397a74412c2c3842454",
    SIGLIP: "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    RESNET: "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}
FILES = ("config.json", "model.safetensors")


class Backbone(msgspec.Struct, frozen=True):
    name: str  # its repository on the hub or, for a local copy, its architecture
    revision: str | None  # the repository's commit; None for a local copy
    sha256: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]  # of its two files
    size: int  # the side of its input, in pixels

    @property
    def short_name(self) -> str:
        return self.name.rpartition("/")[2]


def find_backbone(name_or_folder: str, size: int) -> Backbone:
    """Identify a timm model's name or a local copy, downloading it if need be."""
    folder = Path(name_or_folder).expanduser()
    if folder.is_dir():
        digest = _digest(folder)
        try:
            name = str(json.loads((folder / "config.json").read_bytes())["architecture"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder / 'config.json'} does not describe a timm model.") from error
        return Backbone(name, None, digest, size)
    repository = name_or_folder if name_or_folder in PINNED_REVISIONS else _repository(name_or_folder)
    folder = _download(repository, PINNED_REVISIONS.get(repository))
    return Backbone(repository, folder.name, _digest(folder), size)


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
    folder = _download(backbone.name, backbone.revision)
    if _digest(folder) != backbone.sha256:
        raise InputError(f"The copy of {backbone.name} in {folder} is damaged. Delete it and try again.")
    return folder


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
        raise InputError(f"--backbone {name} is neither a folder nor the name of a pretrained timm model.")
    return str(config.hf_hub_id)


def _download(repository: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in FILES:
        path = try_to_load_from_cache(repository, name, revision=revision)
        if not isinstance(path, str):
            try:
                path = hf_hub_download(repository, name, revision=revision)
            except Exception as error:  # the hub's client raises its HTTP library's errors too
                raise InputError(
                    f"The backbone {repository} is not on this machine and could not be downloaded "
                    f"({type(error).__name__}). Connect to the internet once, give a local copy with "
                    "--backbone DIR, or fit with --no-pretrained."
                ) from error
        revision = Path(path).parent.name
    return Path(str(path)).parent


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for name in FILES:
        try:
            with (folder / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise InputError(
                f"{folder / name}: {error.strerror}. A backbone's folder must hold {' and '.join(FILES)}."
            ) from error
    return digest.hexdigest()
