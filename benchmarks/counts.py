"""Simulates `handful count` on skewed archives of 1,000 images, with and without an audit.

    python benchmarks/counts.py DATA [--sets NAME...] [--parts by_set conditions blurred] [--keep DIR]

A model learns from 10 images per class, and its answers for the set's test images are kept. An archive is
drawn from those with replacement, in shares from a Dirichlet(0.5), so that some classes are rare or absent.
"""

from collections import defaultdict

import msgspec
import numpy as np
import runs
from draws import labels_of
from PIL import Image

from handful.analysis.counts import count_classes
from handful.model.storage import load_model
from handful.outputs.models import save_model
from handful.trust.class_shares import class_shares
from handful.trust.error import wilson

PER_CLASS = 10
IMAGES = 1000
AUDITED = 100
ARCHIVES = 20  # for each set and draw
RARE = 0.02


def out_of_focus(image):
    image = image if isinstance(image, Image.Image) else Image.open(image)
    small = [min(24, side // 4) for side in image.size]
    return image.resize(small, Image.Resampling.BOX).resize(image.size, Image.Resampling.BICUBIC)


def answered(options, image_set, number, change=""):
    """The model, and the test images' probabilities, unfamiliarity and classes."""
    name = f"counts-{image_set.name}-{number}{change}"
    test = image_set.test()

    def measure():
        files = image_set.draw(PER_CLASS, number)[0]
        if change == "-untaught":
            files = [file for file in files if file.parent != files[-1].parent]
        model = runs.fit(image_set.images(files), labels_of(files))
        save_model(model, options.keep / f"{name}.handful")
        images = image_set.images(test)
        given = runs.answers(model, list(map(out_of_focus, images)) if change == "-blurred" else images)
        return [each.probabilities.tolist() for each in given], [each.status for each in given]

    probabilities, statuses = runs.kept(options.keep, name, measure)
    model = load_model(options.keep / f"{name}.handful")
    return model, np.array(probabilities), np.array(statuses) == "unfamiliar", np.array(labels_of(test))


def skewed(labels, images, random):
    names = np.unique(labels)
    counts = random.multinomial(images, random.dirichlet(np.full(len(names), 0.5)))
    return np.concatenate(
        [random.choice(np.flatnonzero(labels == name), n) for name, n in zip(names, counts, strict=True)]
    )


def wilson_width(share, labels):
    """Of the interval from the labels alone, which gains from the archive being finite as the other does."""
    low, high = wilson(share, labels * (IMAGES - 1) / (IMAGES - labels))
    return high - low


def trial(model, probabilities, unfamiliar, labels, audited, folders, burst, random):
    """The figures of each row that the count of one archive gives for a class."""
    scenes = [skewed(labels, IMAGES // folders // burst, random) for _ in range(folders)]
    rows = np.repeat(np.concatenate(scenes), burst)
    probabilities, truth = probabilities[rows], labels[rows]
    samples = np.repeat(np.arange(folders), IMAGES // folders).astype(str)
    drawn = random.permutation(IMAGES)[:audited]
    audit = {int(row): str(truth[row]) for row in drawn}
    guesses = np.array(model.classes)[probabilities.argmax(axis=1)]
    by_em = dict(zip(model.classes, class_shares(probabilities)[1].mean(axis=0), strict=True))
    for row in count_classes(model, probabilities, unfamiliar[rows], samples.tolist(), audit):
        if row.class_name == "unfamiliar":
            continue
        share = np.mean(truth[samples == row.sample] == row.class_name)
        alone = np.mean(truth[drawn] == row.class_name) if audited else np.nan
        yield {
            "share": share,
            "error": abs(row.share - share),
            "held": row.low <= share <= row.high,
            "width": row.high - row.low,
            "raw": abs(np.mean(guesses == row.class_name) - share),
            "em": abs(by_em.get(row.class_name, 0) - share),
            "alone": abs(alone - share),
            "width alone": wilson_width(alone, audited) if audited else np.nan,
        }


def simulate(options, image_set, audited, folders=1, burst=1, change="", keeps_held_out=True):
    random, figures = np.random.default_rng(0), defaultdict(list)
    for number in range(options.draws):
        model, *answers = answered(options, image_set, number, change)
        model = model if keeps_held_out else msgspec.structs.replace(model, held_out=None)
        for _ in range(max(4, ARCHIVES // folders)):
            for row in trial(model, *answers, audited, folders, burst, random):
                for key, value in row.items():
                    figures[key].append(value)
    return {key: np.array(values) for key, values in figures.items()}


def mean(sets, key):
    """Each set counts equally, however many classes it has."""
    return np.mean([each[key].mean() for each in sets])


def points(sets, key):
    return f"{100 * mean(sets, key):.2f}"


def held(sets):
    """For all classes, and then over the rare and the absent ones of all sets."""
    share, holds = (np.concatenate([each[key] for each in sets]) for key in ("share", "held"))
    parts = (holds[(share > 0) & (share <= RARE)], holds[share == 0])
    return f"{mean(sets, 'held'):.1%}", *(f"{part.mean():.1%}" if len(part) else "" for part in parts)


def by_set(options):
    """Mean absolute errors in points, how often the intervals held, and their widths."""
    runs.print_row(
        *("set", "raw", "EM", "count", "held", "rare", "absent", "width"),
        *("labels alone", "audited", "held", "rare", "absent", "width", "of labels alone"),
    )
    results = {each.name: [simulate(options, each, n) for n in (0, AUDITED)] for each in options.sets}
    for name, pairs in (*((name, [pair]) for name, pair in results.items()), ("mean", results.values())):
        plain, audited = zip(*pairs, strict=True)
        runs.print_row(
            name,
            *(points(plain, key) for key in ("raw", "em", "error")),
            *held(plain),
            points(plain, "width"),
            *(points(audited, key) for key in ("alone", "error")),
            *held(audited),
            points(audited, "width"),
            f"{mean(audited, 'width') / mean(audited, 'width alone'):.2f}",
        )


def compare(options, cases):
    runs.print_row("case", "error", "held", "rare", "absent", "width")
    for name, settings in cases.items():
        sets = [simulate(options, each, **settings) for each in options.sets]
        runs.print_row(name, points(sets, "error"), *held(sets), points(sets, "width"))


def conditions(options):
    compare(
        options,
        {f"audit of {n}": {"audited": n} for n in (10, 30, 400)}
        | {
            "no held-out answers": {"audited": 0, "keeps_held_out": False},
            "10 folders": {"audited": 0, "folders": 10},
            "10 folders, audit": {"audited": AUDITED, "folders": 10},
            "2 folders, audit": {"audited": AUDITED, "folders": 2},
            "bursts of 25": {"audited": 0, "burst": 25},
            "bursts of 25, audit": {"audited": AUDITED, "burst": 25},
            "a class untaught": {"audited": 0, "change": "-untaught"},
            "a class untaught, audit": {"audited": AUDITED, "change": "-untaught"},
        },
    )


def blurred(options):
    compare(
        options,
        {
            "blurred": {"audited": 0, "change": "-blurred"},
            "blurred, audit": {"audited": AUDITED, "change": "-blurred"},
            "blurred, 10 folders, audit": {"audited": AUDITED, "folders": 10, "change": "-blurred"},
        },
    )


if __name__ == "__main__":
    runs.run_parts(__doc__, by_set, conditions, blurred)
