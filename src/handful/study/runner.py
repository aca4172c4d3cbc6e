"""Runs a plan: does the jobs that are not yet in the ledger, and writes the results."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from handful.autoencoders.fitting import without_weights
from handful.cluster import run_jobs
from handful.errors import InputError
from handful.images.names import some
from handful.progress import track
from handful.study.data import DataSet, load_data, locate
from handful.study.jobs import Job, Shared, run_job
from handful.study.page import write_page
from handful.study.plan import Candidate, Experiment, Plan
from handful.study.results import PAGE, Ledger, Outcome, Run
from handful.study.spreadsheets import write_spreadsheets
from handful.study.summary import Cell, summarise
from handful.study.views import Views


@dataclass
class Study:
    """One run of a plan. `notes` gathers what the user should know, such as what was left out."""

    plan: Plan
    folder: Path
    seed: int = 0
    device: str = "cpu"
    scheduler: str | None = None
    notes: list[str] = field(default_factory=list)

    def run(self, data: Path) -> list[tuple[Outcome, list[Cell]]]:
        """Write runs.csv, summary.csv and index.html to the folder, which also keeps each finished job."""
        located = locate(self.plan, data, self.notes)
        sources = dict.fromkeys(source for _, source, _ in located)
        data_sets = {source: load_data(source, self.notes) for source in sources}
        sizes = {each.name: self._feasible_sizes(each, data_sets[source]) for each, source, _ in located}
        if not any(sizes.values()):
            raise InputError(" ".join(["No experiment can be run.", *self.notes]))
        ledger = Ledger.open(self.folder)

        summaries = []
        views = None
        for experiment, source, is_published_set in located:
            if sizes[experiment.name]:
                if views is None or views.data is not data_sets[source]:
                    views = Views(data_sets[source])
                runs, shapes = self._run_experiment(experiment, sizes[experiment.name], views, ledger)
                classes, test_y = views.data.classes, views.data.test.y
                outcome = Outcome(experiment, source, is_published_set, classes, test_y, shapes, runs)
                summaries.append((outcome, summarise(outcome)))
        self.notes = list(dict.fromkeys(self.notes))
        write_spreadsheets(self.folder, summaries)
        write_page(self.folder / PAGE, self.plan.title, summaries, self.notes)
        return summaries

    def _feasible_sizes(self, experiment: Experiment, data: DataSet) -> list[int]:
        asked = sorted(experiment.sizes or [count * len(data.classes) for count in experiment.per_class])
        feasible = [size for size in asked if data.can_draw(size)]
        fewest = np.bincount(data.train.y).min()
        if left_out := [f"{size:,}" for size in asked if size not in feasible]:
            self.notes.append(
                f"{experiment.name}: draws of {some(left_out)} images are left out, as there are "
                f"{len(data.classes)} classes and the smallest has {fewest} to train on."
            )
        return feasible

    def _run_experiment(
        self, experiment: Experiment, sizes: list[int], views: Views, ledger: Ledger
    ) -> tuple[list[Run], dict[str, tuple[int, ...]]]:
        seeds = range(self.seed, self.seed + experiment.seeds)
        draws = {(size, seed): views.data.draw(size, seed) for size in sizes for seed in seeds}
        used = np.unique(np.concatenate(list(draws.values())))
        data = DataSet(views.data.classes, views.data.train.take(used), views.data.test)
        matrices = {
            method.view: views.matrices(experiment, method.view, used) for method in experiment.methods
        }
        shared = Shared(data, matrices, experiment.crop, self.device)

        portrayed = (sizes[-1], self.seed) if experiment.diagnostics else None
        jobs = [
            Job(method, together, np.searchsorted(used, rows), seed, (size, seed) == portrayed)
            for method in experiment.methods
            for (size, seed), rows in draws.items()
            for together in _batches(method.candidates())
        ]
        keys = list(_keys(jobs, shared))
        found = {key: ledger.read(key) for key in keys}
        missing = {key: job for key, job in zip(keys, jobs, strict=True) if found[key] is None}
        results = run_jobs(run_job, missing.values(), shared, self.scheduler) if missing else iter(())
        for key, runs in track(zip(missing, results, strict=True), experiment.name, len(missing)):
            ledger.write(key, runs)
            found[key] = runs
        shapes = {method.name: matrices[method.view].shape for method in experiment.methods}
        runs = [run for key in keys for run in found[key] or []]
        return runs, {name: shape for name, shape in shapes.items() if shape}


def _batches(candidates: list[Candidate]) -> list[list[Candidate]]:
    batches: dict[object, list[Candidate]] = {}
    for candidate in candidates:
        batches.setdefault(candidate.spec and without_weights(candidate.spec), []).append(candidate)
    return list(batches.values())


def _keys(jobs: list[Job], shared: Shared) -> Iterator[str]:
    """Digests of each job's settings and images, so that neither can change and meet a stale result."""
    train, test = shared.data.train, shared.data.test
    tests = {view: _digest(matrices.test, test.y) for view, matrices in shared.views.items()}
    draws: dict[object, str] = {}
    for job in jobs:
        view, rows = job.method.view, job.rows
        draw = (view, len(rows), job.seed)
        if draw not in draws:
            groups = np.unique(train.groups[rows], return_inverse=True)[1]
            draws[draw] = _digest(shared.views[view].train[rows], train.y[rows], groups)
        settings = [job.method.name, view, job.candidates, job.seed, job.portray, shared.crop, shared.device]
        if view.features is None:
            settings.append(job.method.recipe(shared.crop, job.seed))
        described = msgspec.json.encode([version("handful"), *settings, draws[draw], tests[view]])
        yield hashlib.sha256(described).hexdigest()[:32]


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
