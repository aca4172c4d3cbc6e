"""Where features are computed and kept. None of this is part of a model."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from handful.features.cache import FeatureCache
from handful.runtime.devices import resolve_device


@dataclass(frozen=True)
class Machine:
    device: str = "auto"
    backbone: str | None = None  # a timm name or a folder, as the user gave it
    cache: FeatureCache | None = field(default_factory=FeatureCache)

    @classmethod
    def of(cls, device: str, backbone: str | os.PathLike[str] | None, cache: bool) -> "Machine":
        """From the user's options."""
        return cls(
            device, None if backbone is None else os.fspath(backbone), FeatureCache() if cache else None
        )

    @property
    def local_copy(self) -> Path | None:
        folder = Path(self.backbone).expanduser() if self.backbone else None
        return folder if folder and folder.is_dir() else None

    @property
    def batch_size(self) -> int:
        return 8 if resolve_device(self.device) == "cpu" else 32

    def absolute(self) -> "Machine":
        """The same for a worker, which has a working folder of its own."""
        return replace(self, backbone=str(self.local_copy.absolute())) if self.local_copy else self
