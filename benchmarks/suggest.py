"""Simulates labelling with `suggest` in rounds of 20, against labelling at random.

    python benchmarks/suggest.py DATA [--sets NAME...] [--runs 10]

Each run's pool is a random nine tenths of the last 40 training images of each class. Every step is the
product's own: `propose`, `train` with the default recipe, and `evaluate` on the set's test images.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from draws import ImageSet, labels_of

from handful.analysis.suggestions import propose
from handful.datasets import collect_images
from handful.features.machine import Machine
from handful.model.recipe import Recipe
from handful.training.evaluation import evaluate
from handful.training.pipeline import train
from handful.trust.fair_error import fair_error

POOL_PER_CLASS = 40
ROUND, ROUNDS = 20, 3
RANDOM_SIZES = (60, 100)


def fitted(files, origins, test, seed):
    """The model and its test error, the stated error, and the one stated if the origins were ignored."""
    collection = collect_images(files, labels_of(files))
    collection.origins = origins
    training = train(collection, Recipe(seed=seed))
    result = evaluate(training.model, test)
    # A class that the labels have not yet met counts as wrong.
    error = np.mean(result.probabilities.argmax(axis=1) != result.truth)
    wrong = training.held_out.argmax(axis=1) != training.labels.classes
    unmarked, _ = fair_error(wrong, training.labels, *np.zeros((2, len(wrong)), bool))
    return training.model, (error, training.model.error, unmarked)


def one_run(spare, test, seed):
    random = np.random.default_rng(seed)
    pool = [spare[place] for place in random.permutation(len(spare))[: len(spare) * 9 // 10]]
    files, origins, model = [], [], None
    for _ in range(ROUNDS):
        for suggestion in propose(pool, model, ROUND, Recipe(seed=seed), Machine()).suggestions:
            files.append(pool[suggestion.index])
            origins.append(suggestion.origin)
        model, outcome = fitted(files, origins, test, seed)
        yield f"{len(files)} suggested", outcome
    for size in RANDOM_SIZES:
        yield f"{size} random", fitted(pool[:size], [None] * size, test, seed)[1]


def intervals(errors, stated):
    pairs = [(error, each) for error, each in zip(errors, stated, strict=True) if each.estimate is not None]
    return (
        f"stated {np.mean([each.estimate for _, each in pairs]):5.1%}"
        f" width {np.mean([each.high - each.low for _, each in pairs]):4.0%}"
        f" held {sum(each.low <= error <= each.high for error, each in pairs):2}/{len(pairs)}"
    )


def report(name, outcomes):
    for labels, runs in outcomes.items():
        errors, stated, unmarked = zip(*runs, strict=True)
        line = f"{name:9} {labels:13} error {np.mean(errors):5.1%} +-{np.std(errors) / len(runs) ** 0.5:.1%}"
        line += f"  {intervals(errors, stated)}"
        print(
            line + (f"  | unmarked: {intervals(errors, unmarked)}" if stated != unmarked else ""), flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=["digits", "eurosat", "plankton", "scenes"])
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()

    together = defaultdict(list)
    for image_set in ImageSet.all_in(arguments.data, arguments.sets):
        spare = [file for files in image_set.classes("train") for file in files[-POOL_PER_CLASS:]]
        test = collect_images(image_set.test(), labels_of(image_set.test()))
        outcomes = defaultdict(list)
        for seed in range(arguments.runs):
            for labels, outcome in one_run(spare, test, seed):
                outcomes[labels].append(outcome)
                together[labels].append(outcome)
        report(image_set.name, outcomes)
    report("all", together)


if __name__ == "__main__":
    main()
