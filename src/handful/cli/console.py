"""What the commands print: results to standard output, and everything else to standard error."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

import msgspec

from handful.runtime.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress

    from handful.analysis.checks import Finding

LEAST_SHOWN_SHARE = 0.005
SHOWN_OF_A_KIND = 3
SHOWN_PATHS = 2


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def tell_unreadable(unreadable: Iterable[tuple[str, str]]) -> None:
    count = 0
    for name, cause in unreadable:
        tell(f"Could not read {name}: {cause}.")
        count += 1
    if count:
        tell(f"Unreadable images left out: {count}.")


def finding_lines(finding: "Finding", most_paths: int | None = None) -> str:
    paths = finding.paths[:most_paths]
    more = [f"and {len(finding.paths) - len(paths):,} more"] if paths != finding.paths else []
    return "\n    ".join([f"{finding.kind}: {finding.message}", *paths, *more])


def print_findings(findings: Sequence["Finding"]) -> None:
    """The first few of each kind, on standard error. Unreadable images are for `tell_unreadable`."""
    counts: Counter[str] = Counter()
    for finding in findings:
        if finding.kind != "unreadable":
            counts[finding.kind] += 1
            if counts[finding.kind] <= SHOWN_OF_A_KIND:
                tell(finding_lines(finding, SHOWN_PATHS))
    if hidden := sum(max(0, count - SHOWN_OF_A_KIND) for count in counts.values()):
        tell(f"Findings not shown here: {hidden:,}. --json lists them all, and so does `handful check`.")


def print_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=2))


def print_counts(counts: Mapping[str, int]) -> None:
    for name, count in counts.items():
        print(f"  {count:6,}  {name}")


def print_shares(shares: Mapping[str, float]) -> None:
    print("How much each view counted:")
    for name, share in shares.items():
        if share >= LEAST_SHOWN_SHARE:
            print(f"  {share:4.0%}  {name}")


@cache
def _bars() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Advance]:
    if not sys.stderr.isatty():
        yield lambda steps: None
        return
    bars = _bars()
    bars.start()
    task = bars.add_task(description, total=total)
    try:
        yield lambda steps: bars.advance(task, steps)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()
