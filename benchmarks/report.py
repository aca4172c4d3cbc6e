"""Times the report of a fit, first with its heat maps not yet cached and then with them, and weighs it.

python benchmarks/report.py DATA/eurosat/train --per-class 10
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

from handful.analysis.checks import findings_of
from handful.datasets import Collection, collect
from handful.features.cache import FeatureCache
from handful.features.machine import Machine
from handful.report.document import write_fit_report
from handful.training.pipeline import train
from handful.training.recipes import make_recipe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="labelled images, as handful fit takes them")
    parser.add_argument("--per-class", type=int, default=10)
    parser.add_argument("--pretrained", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()

    everything, chosen, seen = collect([options.data], split="train"), Collection(), Counter[str | None]()
    for item, label in zip(everything.items, everything.labels, strict=True):
        seen[label] += 1
        if seen[label] <= options.per_class:
            chosen.add(item, label)
    training = train(chosen, make_recipe(pretrained=options.pretrained))
    findings = findings_of(training, Machine())

    with tempfile.TemporaryDirectory() as folder:
        page, machine = Path(folder, "report.html"), Machine(cache=FeatureCache(Path(folder, "cache")))
        for state in ("first", "again"):
            wall, processor = time.perf_counter(), time.process_time()
            write_fit_report(page, "report", training, findings, machine)
            wall, processor = time.perf_counter() - wall, time.process_time() - processor
            print(f"{state}: {wall:.2f} s ({processor:.2f} s of CPU)")
        print(f"{len(chosen.items):,} images, {page.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
