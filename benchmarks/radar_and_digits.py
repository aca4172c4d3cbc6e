"""The default model on the two sets of Yang and Sun's paper, with the checks that MSTAR results need.

python benchmarks/radar_and_digits.py DATA     (DATA holds mstar/ and mnist/)
"""

import numpy as np
from draws import ImageSet, centre_crop, labels_of
from runs import error_of, fit, kept, parsed, parser, print_row

from handful.datasets import collect

MASK_SIDE = 64  # covers the vehicles and nearly all of their shadows


def masked(image):
    pixels = np.array(image)
    top, left = ((length - MASK_SIDE) // 2 for length in pixels.shape)
    pixels[top : top + MASK_SIDE, left : left + MASK_SIDE] = 0
    return pixels


def mstar_masked(mstar, per_class, number):
    parts = mstar.draw(per_class, number)[0], mstar.test()
    (train, train_labels), test = (
        ([masked(x) for x in mstar.images(part)], labels_of(part)) for part in parts
    )
    return error_of(fit(train, train_labels), *test)


def mstar_as_it_is(mstar):
    train, test = ([file for files in mstar.classes(part) for file in files] for part in ("train", "test"))
    model = fit(train, labels_of(train))
    return {
        "chips as they are": error_of(model, test, labels_of(test)),
        "test chips cut to 128 x 128": error_of(
            model, [centre_crop(file, 128) for file in test], labels_of(test)
        ),
        "stated by fit": model.error.estimate,
    }


def mnist(folder, per_class, number):
    train, test = (collect([folder], split=split) for split in ("train", "test"))
    labels, random = np.array(train.labels), np.random.default_rng(number)
    rows = np.concatenate(
        [random.permutation(np.flatnonzero(labels == x))[:per_class] for x in np.unique(labels)]
    )
    return error_of(fit([train.items[row] for row in rows], labels[rows]), test.items, test.labels)


def main():
    options = parsed(parser(__doc__))
    mstar = ImageSet(options.data / "mstar")
    print_row("Task", "Error, %", "Each draw")
    print_row(*["---"] * 3)
    for name, measure, source, sizes in (
        ("MSTAR with the target masked", mstar_masked, mstar, (5, 10, 20)),
        ("MNIST", mnist, options.data / "mnist", (5, 10, 100)),
    ):
        for size in sizes:
            errors = [
                100 * kept(options.keep, f"{name}-{size}-{n}", lambda f=measure, a=(source, size, n): f(*a))
                for n in range(options.draws)
            ]
            print_row(
                f"{name}, {size} per class", f"{np.mean(errors):.1f}", ", ".join(f"{e:.1f}" for e in errors)
            )
    for name, error in kept(options.keep, "mstar-whole", lambda: mstar_as_it_is(mstar)).items():
        print_row(f"MSTAR, all training chips: {name}", f"{100 * error:.1f}", "")


if __name__ == "__main__":
    main()
