"""All that the page shows beside the images, as plain data."""

from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from handful.app.guesses import Guesses
from handful.app.journal import JUNK, SKIPPED
from handful.app.queues import Queues
from handful.app.sample import HELD_BACK, sample_size
from handful.app.workspace import Workspace
from handful.datasets.names import tidy
from handful.trust.error import beats_guessing

SHOWN_CLASSES = 3


def status_of(workspace: Workspace) -> dict[str, Any]:
    book, reader, learner = workspace.book, workspace.reader, workspace.learner
    busy = any(job.busy for job in (reader.job, learner.job, workspace.scout))  # before what they produce
    queues = Queues(book, learner.guesses)
    now, guesses = queues.now, queues.guesses
    counts = _tally(now.labels)
    waiting = _tally(guesses.best[queues.guessed]) if guesses else Counter()
    return {
        "revision": now.revision,
        "title": ", ".join(map(_short, book.pool.sources[:3])),
        "look": workspace.pictures.look,
        "total": len(book.pool),
        "read": reader.read,
        "reading": None if reader.read else reader.job.activity,
        "readsWords": bool(reader.search and reader.search.available),
        "open": len(queues.open),
        "junk": counts[JUNK],
        "skipped": counts[SKIPPED],
        "unreadable": len(book.unreadable),
        "classes": [
            {"id": label, "name": name, "count": counts[label], "waiting": waiting[label]}
            for label, name in now.classes.items()
        ],
        "sample": {
            "size": sample_size(queues.answered),
            "open": int(np.count_nonzero(~queues.answered[:HELD_BACK])),
        },
        "waiting": {
            "review": len(queues.guessed),
            "unsure": len(queues.unsure),
            "unfamiliar": len(queues.unfamiliar),
            "doubtful": len(queues.doubtful),
        },
        "model": _model(guesses) if guesses else None,
        "learning": learner.revision != now.revision and not (learner.job.problem or reader.job.problem),
        "busy": busy,
        "problems": list(dict.fromkeys(job.problem for job in workspace.jobs if job.problem)),
        "notes": [*workspace.notes, *workspace.saver.notes],
        "offers": _offers(workspace),
        "labelsFile": str(workspace.files.labels),
        "saving": workspace.saver.job.activity,
        "saved": {
            product: msgspec.structs.asdict(outcome) | {"files": [*map(str, outcome.files)]}
            for product, outcome in list(workspace.saver.outcomes.items())
        },
    }


def _short(source: str) -> str:
    return tidy(Path(source).resolve().name or source)


def _tally(labels: np.ndarray) -> Counter[int]:
    values, counts = np.unique(labels, return_counts=True)
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))


def _model(guesses: Guesses) -> dict[str, Any]:
    fit = guesses.fit
    return {
        "revision": fit.now.revision,
        "scored": int(guesses.scored.sum()),
        "error": None if fit.error.estimate is None else fit.error,
        "tested": len(fit.tested),
        "brought": fit.brought,
        "skipped": fit.now.skipped_in_sample,
        "beatsGuessing": beats_guessing(fit.error, len(fit.classes)),
        "mostlyGuesses": fit.is_mostly_guesses,
        "byNames": fit.training is None,
        "advice": fit.advice,
        "outlook": guesses.outlook,
    }


def _offers(workspace: Workspace) -> list[dict[str, Any]]:
    return [
        {
            "id": number,
            "source": _short(offer.source),
            "kind": offer.kind,
            "classes": len(offer.classes),
            "examples": offer.classes[:SHOWN_CLASSES],
        }
        for number, offer in enumerate(workspace.offers)
        if not workspace.book.settled.get(offer.key)
    ]
