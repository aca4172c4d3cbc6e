"""How honest the default model is: its stated error, its confidence, and the images it calls unfamiliar.

python benchmarks/trust.py DATA [--parts stated_error confidence foreign left_out_class shuffled]
"""

import numpy as np
import peer
from draws import labels_of, spread
from runs import answers, fit, kept, mean, print_row, run_parts, runs
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from handful.datasets import iter_items
from handful.features.extraction import extract
from handful.features.machine import Machine
from handful.trust.error import beats_guessing

SIZES = (5, 10)
FOREIGN_PER_SET = 20


def print_coverage(name, results):
    stated = [(result["stated"], result) for result in results if result["stated"]["estimate"] is not None]
    missed = [
        (said, result)
        for said, result in stated
        if not said["low"] <= result["balanced error"] <= said["high"]
    ]
    silent = [result["balanced error"] > said["high"] for said, result in missed if not result["shift"]]
    print_row(
        name,
        f"{len(stated)} of {len(results)}",
        len(stated) - len(missed),
        len(missed) - len(silent),
        sum(silent),
        len(silent) - sum(silent),
        f"{100 * np.median([said['estimate'] - result['balanced error'] for said, result in stated]):+.1f}",
        f"{100 * np.mean([said['high'] - said['low'] for said, _ in stated]):.1f}",
    )


def stated_error(options):
    print_row(
        "Runs", "With an estimate", "Held", "Missed, said `shift:`", "Above", "Below", "Median gap", "Width"
    )
    print_row(*["---"] * 8)
    for size in SIZES:
        results = [result for each in options.sets for result in runs(options, each, "normal", size)]
        print_coverage(f"{size} per class", results)
    for each in options.sets:
        if each.name in ("digits", "mstar"):
            print_coverage(f"pixels and an RBM, {each.name}, 20 per class", runs(options, each, "rbm", 20))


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


def _foreign(image_set, others, number):
    files = image_set.draw(10, number)[0]
    model = fit(image_set.images(files), labels_of(files))
    return {each.name: _marked(model, each.images(spread(each.test(), FOREIGN_PER_SET))) for each in others}


def _left_out_class(image_set, number):
    """The AUROC of our score, and of two from the baseline's features."""
    files, test = image_set.draw(10, number)[0], image_set.test()
    left_out = sorted(set(labels_of(files)))[number]
    known = [file for file in files if file.parent.name != left_out]
    model = fit(image_set.images(known), labels_of(known))
    is_new = np.array(labels_of(test)) == left_out
    seen = extract(list(iter_items(image_set.images(test))), model.preparation, model.extractor, Machine())
    novelty = model.scores(seen.features).novelty
    train_features, test_features = (peer.embed(image_set.images(part)) for part in (known, test))
    softmax = peer.probabilities(train_features, labels_of(known), test_features).max(axis=1)
    nearest = (normalize(test_features) @ normalize(train_features).T).max(axis=1)
    areas = [roc_auc_score(is_new, scores) for scores in (novelty, -softmax, -nearest)]
    return [float(np.mean(novelty[is_new] > 1)), *areas]


def foreign(options):
    print_row("Model", "Own", "Other sets", "Other sets under 95")
    print_row(*["---"] * 4)
    for each in options.sets:
        others = [other for other in options.sets if other != each]
        results = [
            kept(options.keep, f"{each.name}-foreign-{n}", lambda a=(each, others, n): _foreign(*a))
            for n in range(options.draws)
        ]
        marked = {other.name: 100 * mean(results, other.name) for other in others}
        own = 100 * mean(runs(options, each, "normal", 10), "unfamiliar")
        low = ", ".join(f"{name} {share:.0f}" for name, share in marked.items() if round(share) < 95)
        print_row(each.name, f"{own:.1f}", f"{np.mean(list(marked.values())):.1f}", low)


def left_out_class(options):
    print_row("Set", "Marked", "AUROC", "Softmax", "Neighbour")
    print_row(*["---"] * 5)
    table = {
        each.name: np.mean(
            [
                kept(options.keep, f"{each.name}-left-out-{n}", lambda a=(each, n): _left_out_class(*a))
                for n in range(options.draws)
            ],
            axis=0,
        )
        for each in options.sets
        if len(each.classes("train")) > options.draws
    }
    for name, (marked, *areas) in (table | {"mean": np.mean(list(table.values()), axis=0)}).items():
        print_row(name, f"{100 * marked:.0f}", *(f"{area:.3f}" for area in areas))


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
    run_parts(__doc__, stated_error, confidence, foreign, left_out_class, shuffled)
