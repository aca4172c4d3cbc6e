"""Feeds damaged files to handful's own parsers.

    python benchmarks/fuzz.py [TARGET...] [--seconds 120] [--seed 0]

A finding is any exception but InputError, any warning, a result that fails the target's own checks, or
memory out of proportion to the file. The parsers are called directly, below the layer that turns every
decoder's exception into a message. A new target is a pair of functions and one line in TARGETS.
"""

import argparse
import functools
import gzip
import hashlib
import json
import random
import re
import struct
import sys
import tempfile
import time
import traceback
import tracemalloc
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import safetensors.numpy

from handful.autoencoders.spec import EncoderSpec
from handful.datasets import collect_images
from handful.errors import InputError
from handful.images.formats import phoenix
from handful.images.formats.idx import idx_axes, read_idx
from handful.model import storage
from handful.model.recipe import Recipe
from handful.training.pipeline import train
from handful.trust.error import verdict

MEMORY_BYTES = 32 * 2**20  # the seeds are under a megabyte
AWKWARD_TEXT = [
    b"",
    b"0",
    b"-1",
    b"1",
    b"15811",
    b"1e9",
    b"1e-50",
    b"nan",
    b"inf",
    b"\xb2",
    b"9" * 18,
    b"9" * 5000,
]
AWKWARD_WORDS = [0, 1, 255, 2**15, 2**16, 2**31 - 1, 2**31, 2**32 - 1, 0x7F800000, 0x7FC00000, 0x7F800001]


class Target(NamedTuple):
    seeds: Callable[[], list[bytes]]  # valid files
    parse: Callable[[Path], None]  # reads one file and asserts what must hold of the result
    repack: Callable[[bytes], bytes] | None = None  # given half the files: compress, or mend a checksum


def phoenix_seeds() -> list[bytes]:
    values = np.random.default_rng(0).random(2 * 6 * 5)
    chip, clutter = values.astype(">f4").tobytes(), bytes(16) + (values * 65535).astype(">u2").tobytes()
    seeds = []
    for data, native in ((chip, 0), (clutter, 16)):
        for checksum in (hashlib.md5(data).hexdigest(), ""):
            header = (
                f"\n[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= #####\nnative_header_length= {native}\n"
                f"Chip_MD5_CheckSum= {checksum}\nNumberOfColumns= 5\nNumberOfRows= 6\nTargetType= t72_tank\n"
                "SensorCalibrationFactor= 42.9\n[EndofPhoenixHeader]\n"
            )
            seeds.append(header.replace("#####", f"{len(header):05d}").encode() + data)
    return seeds


def parse_phoenix(path: Path) -> None:
    phoenix.target_type(path)
    with path.open("rb") as file:
        pixels = phoenix.decode(file, "Phoenix").pixels
    assert 0 < 4 * pixels.size <= path.stat().st_size
    assert np.isfinite(pixels).all() and pixels.min() >= 0


def mend_phoenix_length(data: bytes) -> bytes:
    length = data.find(b"[EndofPhoenixHeader]") + len(b"[EndofPhoenixHeader]\n")
    return re.sub(rb"(?<=PhoenixHeaderLength= )\d{5}", b"%05d" % length, data)


def idx_seeds() -> list[bytes]:
    layouts = [
        (0x08, "u1", (3, 4, 5)),
        (0x08, "u1", (7,)),
        (0x0B, ">i2", (2, 3, 3, 3)),
        (0x0D, ">f4", (2, 2, 2)),
    ]
    plain = [
        struct.pack(f">2xBB{len(shape)}I", code, len(shape), *shape) + np.ones(shape, dtype).tobytes()
        for code, dtype, shape in layouts
    ]
    return plain + [gzip.compress(seed, mtime=0) for seed in plain]


def parse_idx(path: Path) -> None:
    axes = idx_axes(path)
    values = read_idx(path)
    data = path.read_bytes()
    assert values.ndim == axes and values.size > 0
    assert values.tobytes() == (data if data[0] == 0 else gzip.decompress(data))[4 + 4 * axes :]


def model_seeds() -> list[bytes]:
    images = np.random.default_rng(0).integers(0, 256, (4, 8, 8), np.uint8)
    spec = EncoderSpec("plain", hidden=(2,), max_steps=20)
    seeds = []
    with tempfile.TemporaryDirectory() as folder:
        for recipe in (Recipe(pretrained=False), Recipe(features="pixels", size=2, encoder=spec)):
            storage.save_model(train(collect_images(images, "aabb"), recipe).model, Path(folder, "seed"))
            seeds.append(Path(folder, "seed").read_bytes())
    return seeds


def parse_model(path: Path) -> None:
    model = storage.load_model(path)
    assert len(model.classes) == len(model.values) == len(model.counts)
    assert (
        model.recipe.describe() and model.preparation.describe() and verdict(model.error, len(model.classes))
    )


def damage_description(data: bytes) -> bytes:
    """Random damage seldom passes the checksum, so damage a sound file's description and sign that."""
    rng = random.Random(data)
    description, arrays = rng.choice(sound_models())
    try:
        return storage.pack(mutate(description, rng), arrays)
    except UnicodeDecodeError:
        return data


@functools.cache
def sound_models() -> list[tuple[bytes, dict[str, np.ndarray]]]:
    models = []
    for seed in model_seeds():
        header = json.loads(seed[8 : 8 + int.from_bytes(seed[:8], "little")])
        envelope = msgspec.json.decode(header["__metadata__"][storage.KEY], type=storage.Envelope)
        models.append((bytes(envelope.model), safetensors.numpy.load(seed)))
    return models


TARGETS = {
    "model": Target(model_seeds, parse_model, damage_description),
    "phoenix": Target(phoenix_seeds, parse_phoenix, mend_phoenix_length),
    "idx": Target(idx_seeds, parse_idx, lambda data: gzip.compress(data, mtime=0)),
}


def mutate(data: bytes, rng: random.Random) -> bytes:
    """Make one random change, as often in the first 32 bytes as anywhere else."""
    at = rng.randint(0, rng.choice([min(32, len(data)), len(data)]))
    span = rng.choice([1, 1, 2, 4, 16, 64])
    numbers = list(re.finditer(rb"\d+(\.\d+)?", data))
    match rng.randrange(8):
        case 0:
            return data[:at]
        case 1:
            return data[:at] + data[at + span :]
        case 2:
            return data[:at] + rng.randbytes(span) + data[at:]
        case 3:
            return data[:at] + data[at : at + span] * rng.choice([2, 100]) + data[at + span :]
        case 4:
            at -= at % 4
            return data[:at] + struct.pack(">I", rng.choice(AWKWARD_WORDS)) + data[at + 4 :]
        case 5 | 6 if numbers:
            number = rng.choice(numbers)
            return data[: number.start()] + rng.choice(AWKWARD_TEXT) + data[number.end() :]
        case _:
            return data[:at] + rng.randbytes(span) + data[at + span :]


def outcome(target: Target, path: Path) -> str:
    """Return "read", "refused", or a description of the finding."""
    tracemalloc.reset_peak()
    try:
        with warnings.catch_warnings(action="error"):
            target.parse(path)
        result = "read"
    except InputError:
        result = "refused"
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        result = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
    return "too much memory" if tracemalloc.get_traced_memory()[1] > MEMORY_BYTES else result


def fuzz(name: str, seconds: float, rng: random.Random, folder: Path) -> int:
    """Run one target for `seconds` of processor time; return the number of distinct findings."""
    target, path = TARGETS[name], folder / "input"
    seeds = target.seeds()
    tracemalloc.start()
    for seed in seeds:
        path.write_bytes(seed)
        assert outcome(target, path) == "read", f"a seed of {name} is not a valid file"
    outcomes: Counter[str] = Counter()
    end = time.process_time() + seconds
    while time.process_time() < end:
        data = rng.choice(seeds)
        for _ in range(rng.choice([1, 1, 2, 4])):
            data = mutate(data, rng)
        path.write_bytes(target.repack(data) if target.repack and rng.random() < 0.5 else data)
        result = outcome(target, path)
        if result not in ("read", "refused", *outcomes):
            print(f"{name}: {result}; kept as {path.rename(folder / f'{name}-{outcomes.total()}')}")
        outcomes[result] += 1
    tracemalloc.stop()
    print(f"{name}: {outcomes.total():,} files, {dict(outcomes)}")
    return len(outcomes.keys() - {"read", "refused"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=120, help="processor time for each target")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="handful-fuzz-"))
    findings = [fuzz(name, options.seconds, random.Random(options.seed), folder) for name in options.targets]
    sys.exit(any(findings))


if __name__ == "__main__":
    main()
