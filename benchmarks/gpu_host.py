"""The host's share of a run on a GPU, which needs no GPU: milliseconds of one core for each 500 x 375 JPEG.

python benchmarks/gpu_host.py DATA
"""

import os
import tempfile
import timeit
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"

import timm
import torch
from draws import labels_of
from PIL import Image
from runs import fit, parsed, parser

from handful.datasets import iter_items
from handful.features import feeding
from handful.features.batch import Batch
from handful.features.machine import Machine
from handful.features.streaming import GPU_BATCH
from handful.runtime.processes import _stored


def main():
    (image_set,) = (each for each in parsed(parser(__doc__)).sets if each.name == "trash")
    files = image_set.draw(3, 0)[0]
    model = fit(files, labels_of(files))
    config = timm.get_pretrained_cfg("vit_small_patch14_dinov2.lvd142m").to_dict()
    transform = timm.data.create_transform(
        **timm.data.resolve_data_config(pretrained_cfg=config) | {"input_size": (3, 224, 224)}
    )
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.jpg") for number in range(GPU_BATCH)]
        for path, file in zip(paths, image_set.test(), strict=False):
            Image.open(file).resize((500, 375)).save(path, quality=90)
        batch = Batch(
            model.preparation, model.extractor, Machine(), list(iter_items(paths)), needs_digests=False
        )
        for name, work in (
            ("a reader", lambda: _stored(feeding._read, feeding._for_a_reader(batch), Path(folder, "batch"))),
            (
                "timm's loader",
                lambda: torch.stack([transform(Image.open(path).convert("RGB")) for path in paths]),
            ),
        ):
            print(f"{name}: {1000 * min(timeit.repeat(work, number=1, repeat=5)) / len(paths):.2f} ms")


if __name__ == "__main__":
    main()
