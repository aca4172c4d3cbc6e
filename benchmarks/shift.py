"""How often a batch is said to have shifted: ordinary ones, and blurred or darkened copies.

python benchmarks/shift.py DATA
"""

import numpy as np
from draws import labels_of, spread
from PIL import Image, ImageEnhance, ImageFilter
from runs import answers, fit, kept, print_row, run_parts, says_shift

BATCH = 40
EDITS = {
    "blurred by 1% of the side, or a pixel": lambda image: image.filter(
        ImageFilter.GaussianBlur(max(1, min(image.size) / 100))
    ),
    "darkened to 60%": lambda image: ImageEnhance.Brightness(image).enhance(0.6),
}


def _opened(image):
    return (image if isinstance(image, Image.Image) else Image.open(image)).convert("RGB")


def _alarms(image_set, number):
    files, test = image_set.draw(10, number)[0], image_set.test()
    model = fit(image_set.images(files), labels_of(files))
    given, labels = np.array(answers(model, image_set.images(test))), np.array(labels_of(test))
    batches = {
        "all test images": [given],
        f"{BATCH} of them": [np.random.default_rng(seed).permutation(given)[:BATCH] for seed in range(5)],
        "the test images of one class": [given[labels == name] for name in np.unique(labels)],
    }
    images = [_opened(image) for image in image_set.images(spread(test, BATCH))]
    batches |= {f"{BATCH}, {name}": [answers(model, list(map(edit, images)))] for name, edit in EDITS.items()}
    return {name: np.mean([says_shift(model, batch) for batch in each]) for name, each in batches.items()}


def alarms(options):
    results = {
        each.name: [
            kept(options.keep, f"{each.name}-shift-{n}", lambda a=(each, n): _alarms(*a))
            for n in range(options.draws)
        ]
        for each in options.sets
    }
    print_row("Batch", "Said `shift:`", "By set")
    print_row(*["---"] * 3)
    for batch in next(iter(results.values()))[0]:
        shares = {name: np.mean([draw[batch] for draw in draws]) for name, draws in results.items()}
        by_set = ", ".join(f"{name} {share:.0%}" for name, share in shares.items() if share)
        print_row(batch, f"{np.mean(list(shares.values())):.0%}", by_set)


if __name__ == "__main__":
    run_parts(__doc__, alarms)
