"""Test error beside frozen DINOv2-S with logistic regression, as a table and as learning curves.

python benchmarks/accuracy.py DATA [--methods normal fast ...] [--per-class 5 10 20] [--plot FILE.png]
"""

import math
import statistics
from pathlib import Path

from runs import RECIPES, mean, parsed, parser, print_row, runs


def ratio(ours, theirs):
    """One point is added to both errors, so that a nearly solved set cannot swing the mean."""
    return statistics.geometric_mean((a + 0.01) / (b + 0.01) for a, b in zip(ours, theirs, strict=True))


def plot(errors, options):
    import matplotlib.pyplot as plt

    rows = math.ceil(len(options.sets) / 3)
    figure, panels = plt.subplots(rows, 3, figsize=(9, 2.2 * rows), layout="constrained", squeeze=False)
    for index, (image_set, panel) in enumerate(zip(options.sets, panels.flat, strict=False)):
        for method in ("baseline", *options.methods):
            curve = [100 * errors[method, size][index] for size in options.per_class]
            style = {"color": "grey", "linestyle": "--"} if method == "baseline" else {}
            panel.plot(options.per_class, curve, marker="o", label=method, **style)
        panel.set(title=image_set.name, xscale="log", ylim=(0, 1.1 * panel.get_ylim()[1]))
        panel.set_xticks(options.per_class, map(str, options.per_class))
        panel.minorticks_off()
    figure.supxlabel("labelled images per class")
    figure.supylabel("test error, %")
    figure.legend(*panels.flat[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.savefig(options.plot, dpi=100)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--methods", nargs="+", choices=RECIPES, default=["normal"])
    arguments.add_argument("--per-class", type=int, nargs="+", default=[5, 10, 20])
    arguments.add_argument("--plot", type=Path)
    options = parsed(arguments)

    print_row("Per class", "Method", *(each.name for each in options.sets), "Ratio")
    print_row(*["---"] * (len(options.sets) + 3))
    errors = {}
    for size in options.per_class:
        for method in ("baseline", *options.methods):
            row = errors[method, size] = [
                mean(runs(options, each, method, size), "error") for each in options.sets
            ]
            print_row(
                size,
                method,
                *(f"{100 * error:.1f}" for error in row),
                f"{ratio(row, errors['baseline', size]):.3f}",
            )
    if options.plot:
        plot(errors, options)


if __name__ == "__main__":
    main()
