"""How honest the default model is: its stated error, its confidence, and the images it calls unfamiliar.

python benchmarks/trust.py DATA
"""

import numpy as np
import peer
from draws import labels_of
from runs import answers, fit, kept, mean, parsed, parser, print_row, runs
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from handful.datasets import iter_items
from handful.features.extraction import extract
from handful.features.machine import Machine
from handful.trust.error import beats_guessing, wilson

SIZES = (5, 10, 20)
FOREIGN_PER_SET = 20


def stated_error(options):
    print_row("Per class", "Stated minus test error", "Test error inside", "Width over Wilson's, at most")
    print_row(*["---"] * 4)
    for size in SIZES:
        results = [result for each in options.sets for result in runs(options, each, "normal", size)]
        stated, real = [result["stated"] for result in results], [result["error"] for result in results]
        gap = np.mean([said["estimate"] for said in stated]) - np.mean(real)
        inside = sum(said["low"] <= error <= said["high"] for said, error in zip(stated, real, strict=True))
        widths = [
            (said["high"] - said["low"]) / np.ptp(wilson(said["estimate"], result["images"]))
            for said, result in zip(stated, results, strict=True)
        ]
        print_row(size, f"{100 * gap:+.1f} points", f"{inside} of {len(real)}", f"{max(widths):.2f}")


def confidence(options):
    print_row("Set", "Accuracy", "Confidence", "Brier", "Baseline's", "Unsure", "Allowed", "Mistakes caught")
    print_row(*["---"] * 8)
    briers = []
    for each in options.sets:
        ours, theirs = (runs(options, each, method, 10) for method in ("normal", "baseline"))
        error, caught = mean(ours, "error"), mean(ours, "unsure and wrong")
        briers.append((mean(ours, "brier"), mean(theirs, "brier")))
        print_row(
            each.name,
            *(f"{100 * value:.1f}" for value in (1 - error, mean(ours, "confidence"))),
            *(f"{brier:.3f}" for brier in briers[-1]),
            *(f"{100 * value:.1f}" for value in (mean(ours, "unsure"), 2 * error + 0.05)),
            f"{100 * caught / error:.0f} ({100 * (caught + mean(ours, 'unfamiliar and wrong')) / error:.0f})",
        )
    print_row("mean", "", "", *(f"{brier:.3f}" for brier in np.mean(briers, axis=0)), "", "", "")


def _marked(model, images):
    return float(np.mean([answer.status == "unfamiliar" for answer in answers(model, images)]))


def _unfamiliar(image_set, others, number):
    files, test = image_set.draw(10, number)[0], image_set.test()
    foreign = [
        image
        for each in others
        for image in each.images(each.test()[:: len(each.test()) // FOREIGN_PER_SET][:FOREIGN_PER_SET])
    ]
    names = sorted(set(labels_of(files)))

    def among(classes, given):
        return [file for file in given if file.parent.name in classes]

    def fitted(given):
        return fit(image_set.images(given), labels_of(given))

    pair = names[number : number + 2]
    two = fitted(among(pair, files))

    known = among(set(names) - {names[number]}, files)
    model = fitted(known)
    is_new = np.array(labels_of(test)) == names[number]
    seen = extract(list(iter_items(image_set.images(test))), model.preparation, model.extractor, Machine())
    train_features, test_features = (peer.embed(image_set.images(part)) for part in (known, test))
    softmax = peer.probabilities(train_features, labels_of(known), test_features).max(axis=1)
    nearest = (normalize(test_features) @ normalize(train_features).T).max(axis=1)
    return {
        "foreign": _marked(fitted(files), foreign),
        "own, two": _marked(two, image_set.images(among(pair, test))),
        "foreign, two": _marked(two, foreign),
        "ours": roc_auc_score(is_new, model.scores(seen.features).novelty),
        "softmax": roc_auc_score(is_new, -softmax),
        "nearest": roc_auc_score(is_new, -nearest),
    }


def unfamiliar(options):
    print_row(
        "Set", "Own", "Other sets", "Own, 2 classes", "Other, 2 classes", "AUROC", "Softmax", "Neighbour"
    )
    print_row(*["---"] * 8)
    table = {}
    for each in options.sets:
        others = [other for other in options.sets if other != each]
        results = [
            kept(options.keep, f"{each.name}-unfamiliar-{n}", lambda a=(each, others, n): _unfamiliar(*a))
            for n in range(options.draws)
        ]
        own = mean(runs(options, each, "normal", 10), "unfamiliar")
        table[each.name] = [own, *(mean(results, key) for key in results[0])]
    for name, row in (table | {"mean": np.mean(list(table.values()), axis=0)}).items():
        print_row(name, *(f"{100 * share:.1f}" for share in row[:4]), *(f"{area:.2f}" for area in row[4:]))


def _shuffled(image_set, class_count, per_class, number):
    files = image_set.draw(per_class, number)[0][: class_count * per_class]
    model = fit(image_set.images(files), np.random.default_rng(number).permutation(labels_of(files)))
    return {"estimate": model.error.estimate, "warned": not beats_guessing(model.error, class_count)}


def shuffled(options):
    print_row("Shuffled labels", "Chance", "Mean estimate", "Said to be no better than guessing")
    print_row(*["---"] * 4)
    for shape in ((2, 5), (5, 10)):
        results = [
            kept(options.keep, f"{each.name}-shuffled-{shape}-{n}", lambda a=(each, *shape, n): _shuffled(*a))
            for each in options.sets
            for n in range(options.draws)
        ]
        warned = f"{sum(result['warned'] for result in results)} of {len(results)}"
        print_row(
            "{} classes of {}".format(*shape),
            f"{1 - 1 / shape[0]:.0%}",
            f"{mean(results, 'estimate'):.1%}",
            warned,
        )


if __name__ == "__main__":
    options = parsed(parser(__doc__))
    for section in (stated_error, confidence, unfamiliar, shuffled):
        section(options)
        print()
