"""What a job finds, and the folder that keeps it so that an interrupted study can resume."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from handful.errors import InputError
from handful.runtime.files import replacing
from handful.study.plan import Experiment

OUTPUTS = PAGE, RUNS, SUMMARY = "index.html", "runs.csv", "summary.csv"


class Portrait(msgspec.Struct, frozen=True):
    """The diagnostics of one encoder, on a few of its training images."""

    shape: tuple[int, int, int] | None  # of an image, if the encoder's inputs are its pixels
    spectrum: list[float]
    contraction: list[float]
    energy: tuple[list[float], list[float]]
    filters: list[list[float]]
    originals: list[list[float]]
    reconstructions: list[list[float]]
    steps: list[int]
    losses: list[float]


class Run(msgspec.Struct, frozen=True):
    """One grid point of one method on one draw. `mistakes` has a bit for each test image."""

    method: str
    size: int
    seed: int
    setting: str
    hidden: tuple[int, ...] = ()
    failure: str | None = None
    error: float | None = None
    mistakes: bytes = b""
    unread: int = 0  # test images that count as mistakes because they could not be read
    held_out_loss: float | None = None
    steps: int | None = None
    steps_to_converge: float | None = None
    reconstruction_loss: float | None = None
    portrait: Portrait | None = None


@dataclass(frozen=True)
class Outcome:
    """An experiment's runs."""

    experiment: Experiment
    source: Path
    is_published_set: bool
    classes: list[str]
    test_y: np.ndarray
    runs: list[Run]

    @property
    def size_unit(self) -> str:
        return "images per class" if self.experiment.per_class else "training images"

    def size_as_planned(self, size: int) -> int:
        """A draw's total, or its images per class if that is how the experiment counts."""
        return size // len(self.classes) if self.experiment.per_class else size


class Ledger:
    """One small file per finished job, named by a digest of all that the job depends on."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def open(cls, results: Path) -> "Ledger":
        """Refuses a folder whose files of the same names are not an earlier study's."""
        folder = results / "finished-jobs"
        if not folder.is_dir() and (theirs := [name for name in OUTPUTS if (results / name).exists()]):
            raise InputError(f"{results / theirs[0]} exists and is not from a study; choose another folder.")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{results} cannot be used as a folder for results: {error.strerror}."
            ) from error
        return cls(folder)

    def read(self, key: str) -> list[Run] | None:
        try:
            return msgspec.json.decode((self.folder / f"{key}.json").read_bytes(), type=list[Run])
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def write(self, key: str, runs: list[Run]) -> None:
        with replacing(self.folder / f"{key}.json") as scratch:
            scratch.write_bytes(msgspec.json.encode(runs))
