"""Where features are computed and kept. None of this is part of a model."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from handful.features.cache import FeatureCache
from handful.runtime.devices import has_gpu_driver, resolve_device
from handful.runtime.threads import physical_threads

GPU_START_SECONDS = 13  # to load PyTorch, CUDA and a backbone, on the slowest machine measured


@dataclass(frozen=True)
class Machine:
    device: str = "auto"
    backbone: str | None = None  # a timm name or a folder, as the user gave it
    cache: FeatureCache | None = field(default_factory=FeatureCache)
    keeps_features: bool = True  # or else the cache is only read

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
    def chosen_device(self) -> str:
        """Until `for_work` finds that a GPU pays, "auto" is the processor."""
        return "cpu" if self.device == "auto" else resolve_device(self.device)

    @property
    def may_choose_gpu(self) -> bool:
        return self.device == "auto" and has_gpu_driver()

    def for_work(self, core_seconds: float) -> "Machine":
        """Settles "auto": a GPU only if the processor would need longer than the GPU takes to start."""
        if self.device != "auto":
            return self
        pays = has_gpu_driver() and core_seconds / physical_threads() >= GPU_START_SECONDS
        return replace(self, device=resolve_device("auto") if pays else "cpu")

    @property
    def batch_size(self) -> int:
        return 8 if self.chosen_device == "cpu" else 32

    def absolute(self) -> "Machine":
        """The same for a worker, which has a working folder of its own."""
        return replace(self, backbone=str(self.local_copy.absolute())) if self.local_copy else self
