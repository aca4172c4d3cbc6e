"""Fits one configuration on one draw and measures it, keeping each result so that a benchmark can resume."""

import argparse
import json
import tempfile
from pathlib import Path

import msgspec
import numpy as np
import peer
from draws import ImageSet, labels_of

from handful.autoencoders.spec import EncoderSpec
from handful.datasets import collect_images, iter_items
from handful.model.prediction import assess_items
from handful.model.recipe import Recipe
from handful.model.shift_watch import ShiftWatch
from handful.training.advice import best_would_help
from handful.training.pipeline import train
from handful.trust.error import balanced_mean

RECIPES = {
    "normal": Recipe(),
    "fast": Recipe(effort="fast"),
    "best": Recipe(effort="best"),
    "no-pretrained": Recipe(pretrained=False),
    "unlabelled": Recipe(),
    "teacher": Recipe(effort="best", teacher=True),
    "rbm": Recipe(features="pixels", encoder=EncoderSpec(kind="rbm")),
}


def parser(description):
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("data", type=Path, help="a folder of sets, each with train/ and test/")
    options.add_argument("--sets", nargs="+", help="default: all")
    options.add_argument("--draws", type=int, default=3)
    options.add_argument(
        "--keep", type=Path, help="a folder for finished runs; empty it when the code changes"
    )
    return options


def parsed(options):
    values = options.parse_args()
    values.keep = values.keep or Path(tempfile.mkdtemp(prefix="handful-runs-"))
    values.sets = ImageSet.all_in(values.data, values.sets)
    return values


def run_parts(description, *parts):
    by_name, options = {part.__name__: part for part in parts}, parser(description)
    options.add_argument("--parts", nargs="+", choices=by_name, default=list(by_name))
    values = parsed(options)
    for name in values.parts:
        by_name[name](values)
        print()


def kept(folder, name, measure):
    file = folder / f"{name}.json"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(measure()))
    return json.loads(file.read_text())


def fit(images, labels, recipe=RECIPES["normal"], pool=()):
    return train(collect_images(images, labels), recipe, list(iter_items(list(pool)))).model


def answers(model, images):
    return list(assess_items(model, iter_items(images)))


def says_shift(model, given):
    watch = ShiftWatch(model)
    for answer in given:
        watch.add(answer)
    return watch.message() is not None


def error_of(model, images, labels):
    """The mean of the classes' error rates."""
    wrong = np.array([answer.label for answer in answers(model, images)]) != np.array(labels)
    return balanced_mean(wrong, np.unique(labels, return_inverse=True)[1])


def _scores(probabilities, truth):
    wrong = probabilities.argmax(axis=1) != truth
    return {
        "error": wrong.mean(),
        "balanced error": balanced_mean(wrong, truth),
        "confidence": probabilities.max(axis=1).mean(),
        "brier": np.square(probabilities - np.eye(probabilities.shape[1])[truth]).sum(axis=1).mean(),
    }


def _measure(image_set, method, per_class, number):
    (files, pool), test = image_set.draw(per_class, number), image_set.test()
    images, test_images = image_set.images(files), image_set.images(test)
    truth = np.unique(labels_of(test), return_inverse=True)[1]
    if method == "baseline":
        return _scores(
            peer.probabilities(peer.embed(images), labels_of(files), peer.embed(test_images)), truth
        )

    pool = image_set.images(pool) if method in ("unlabelled", "teacher") else []
    model = fit(images, labels_of(files), RECIPES[method], pool)
    given = answers(model, test_images)
    probabilities = np.array([answer.probabilities for answer in given])
    statuses = np.array([answer.status for answer in given])
    wrong = probabilities.argmax(axis=1) != truth
    return _scores(probabilities, truth) | {
        "stated": msgspec.to_builtins(model.error),
        "shift": says_shift(model, given),
        "images": len(files),
        "unfamiliar": np.mean(statuses == "unfamiliar"),
        "unsure": np.mean(statuses == "unsure"),
        "unsure and wrong": np.mean((statuses == "unsure") & wrong),
        "unfamiliar and wrong": np.mean((statuses == "unfamiliar") & wrong),
        "shares": model.shown_shares,
        "advice": best_would_help(model),
        "passed on": model.first_look.passed_on if model.first_look else None,
        "detail": model.extractor.detail is not None,
    }


def runs(options, image_set, method, per_class):
    """The figures of each draw."""
    return [
        kept(
            options.keep,
            f"{image_set.name}-{method}-{per_class}-{number}",
            lambda number=number: _measure(image_set, method, per_class, number),
        )
        for number in range(options.draws)
    ]


def mean(results, key):
    return float(np.mean([result[key] for result in results]))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
