"""Times a fit on features in memory, estimate included: 100 images at default effort.

python benchmarks/refit.py DATA
"""

import statistics
import timeit

from draws import labels_of
from runs import print_row, run_parts

from handful.datasets import collect_images
from handful.features.machine import Machine
from handful.model.recipe import Recipe
from handful.training.fit import fit
from handful.training.pipeline import extract_training_data

IMAGES = 100


def refit(options):
    print_row("Set", "Images", "Seconds")
    print_row(*["---"] * 3)
    for each in options.sets:
        files = each.draw(-(-IMAGES // len(each.classes("train"))), 0)[0][:IMAGES]
        collection = collect_images(each.images(files), labels_of(files))
        data = extract_training_data(collection, Recipe(), [], Machine())
        seconds = timeit.repeat(lambda data=data: fit(data), number=1, repeat=5)
        print_row(each.name, len(files), f"{statistics.median(seconds):.2f}")


if __name__ == "__main__":
    run_parts(__doc__, refit)
