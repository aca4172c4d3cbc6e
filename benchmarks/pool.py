"""What unlabelled images do to the test error when they are skewed or strangers, and to their own answers.

python benchmarks/pool.py DATA --sets eurosat mstar scenes
"""

import numpy as np
from draws import labels_of
from runs import answers, error_of, fit, kept, mean, print_row, run_parts

POOL = 150


def _changes(image_set, class_count, number):
    """The first of some classes dominates the pool, or the next class, which has no label, fills it."""
    names = np.roll(sorted(set(labels_of(image_set.test()))), -number * class_count)[: class_count + 1]
    files = [file for file in image_set.draw(10, number)[0] if file.parent.name in names[:-1]]
    test = [file for file in image_set.test() if file.parent.name in names[:-1]]
    spare = {each[0].parent.name: [f for f in each if f not in files] for each in image_set.classes("train")}
    common = spare[names[0]][:POOL]
    rare = [
        file for name in names[1:-1] for file in spare[name][: round(len(common) / 19 / (class_count - 1))]
    ]
    pools = {"none": [], "skewed": common + rare, "strangers": spare[names[-1]][:POOL]}
    return {
        name: error_of(
            fit(image_set.images(files), labels_of(files), pool=image_set.images(pool)),
            image_set.images(test),
            labels_of(test),
        )
        for name, pool in pools.items()
    }


def harm(options):
    print_row("Set", "Classes", "No pool", "95% one class", "A class with no label")
    print_row(*["---"] * 5)
    for each in options.sets:
        for count in (2, 3):
            results = [
                kept(options.keep, f"{each.name}-pool-{count}-{n}", lambda a=(each, count, n): _changes(*a))
                for n in range(options.draws)
            ]
            print_row(each.name, count, *(f"{100 * mean(results, key):.1f}" for key in results[0]))


def _own_answers(image_set, number):
    files, pool = image_set.draw(10, number)
    model = fit(image_set.images(files), labels_of(files), pool=image_set.images(pool))
    figures = []
    for part in (pool, image_set.test()):
        given = answers(model, image_set.images(part))
        wrong = np.array([answer.label for answer in given]) != labels_of(part)
        marked = np.array([answer.status != "ok" for answer in given])
        figures += [wrong.mean(), marked.mean(), (wrong & marked).mean()]
    return figures


def own_pool(options):
    print_row("Set", "Pool: wrong", "Marked", "Mistakes caught", "Test: wrong", "Marked", "Mistakes caught")
    print_row(*["---"] * 7)
    for each in options.sets:
        results = [
            kept(options.keep, f"{each.name}-own-pool-{n}", lambda a=(each, n): _own_answers(*a))
            for n in range(options.draws)
        ]
        parts = np.mean(results, axis=0).reshape(2, 3)
        cells = [(wrong, marked, caught / wrong) for wrong, marked, caught in parts]
        print_row(each.name, *(f"{100 * value:.1f}" for value in np.ravel(cells)))


if __name__ == "__main__":
    run_parts(__doc__, harm, own_pool)
