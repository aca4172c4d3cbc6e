"""How often a default model's answers change: in float32, in its exported file, and on large JPEGs.

python benchmarks/agreement.py DATA [--images 200]
"""

import tempfile
from pathlib import Path

import numpy as np
from draws import labels_of, spread
from msgspec.structs import replace
from PIL import Image
from runs import answers, fit, kept, parsed, parser, print_row

from handful.features.machine import Machine
from handful.graphs.running import open_session
from handful.model.export import exported
from handful.model.status import STATUSES
from handful.runtime.threads import map_in_threads

ENLARGED_IMAGES = 50


def in_float32(model):
    backbones = {role: replace(each, reduced=False) for role, each in model.extractor.backbones.items()}
    return replace(model, extractor=replace(model.extractor, backbones=backbones))


def decided(model, images):
    return [(answer.class_name, answer.status) for answer in answers(model, images)]


def decided_by_file(model, session, images):
    def run(image):
        picture = image if isinstance(image, Image.Image) else Image.open(image)
        outputs = session.run(["probabilities", "status"], {"image": np.asarray(picture.convert("RGB"))})
        return model.classes[outputs[0].argmax()], STATUSES[outputs[1]]

    return list(map_in_threads(run, images))


def shares(first, second):
    return np.mean(np.array(first) == np.array(second), axis=0).tolist()


def measure(image_set, count):
    files, test = image_set.draw(10, 0)[0], image_set.test()
    model, images = (
        fit(image_set.images(files), labels_of(files)),
        image_set.images(spread(test, min(count, len(test)))),
    )
    graph, own = exported(model, Machine()).SerializeToString(), decided(model, images)
    session = open_session(graph)
    found = {
        "images": len(images),
        "megabytes": len(graph) / 1e6,
        "float32": shares(own, decided(in_float32(model), images)),
        "file": shares(own, decided_by_file(model, session, images)),
    }
    if model.preparation.geometry.mode == "crop" or model.extractor.detail:
        return found
    with tempfile.TemporaryDirectory() as folder:  # `predict` decodes these at a reduced scale
        large = [Path(folder, f"{number}.jpg") for number in range(ENLARGED_IMAGES)]
        for path, file in zip(large, spread(test, len(large)), strict=True):
            picture = Image.open(file).convert("RGB")
            picture.resize([length * 1200 // min(picture.size) for length in picture.size]).save(path)
        return found | {"large": shares(decided(model, large), decided_by_file(model, session, large))}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--images", type=int, default=200)
    options = parsed(arguments)
    print_row("Set", "Images", "MB", "float32: labels, statuses", "The file", "The file on large JPEGs")
    print_row(*["---"] * 6)
    for each in options.sets:
        found = kept(options.keep, f"{each.name}-agreement", lambda each=each: measure(each, options.images))
        cells = (
            ", ".join(f"{100 * share:.1f}" for share in found.get(key, ()))
            for key in ("float32", "file", "large")
        )
        print_row(each.name, found["images"], f"{found['megabytes']:.0f}", *cells)


if __name__ == "__main__":
    main()
