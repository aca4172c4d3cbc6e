"""Runs a plan: does the jobs that are not yet in the ledger, and writes the results."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from handful import __version__
from handful.autoencoders.fitting import without_weights
from handful.errors import InputError
from handful.features.machine import Machine
from handful.runtime.cluster import run_jobs
from handful.runtime.progress import track
from handful.runtime.text import listed
from handful.study.data import DataSet, load_data, locate
from handful.study.jobs import Job, Shared, run_job
from handful.study.page import write_page
from handful.study.plan import Candidate, Experiment, Plan
from handful.study.results import PAGE, Ledger, Outcome, Run
from handful.study.spreadsheets import write_spreadsheets
from handful.study.summary import Cell, summarise


@dataclass
class Study:
    """One run of a plan. `notes` gathers what the user should know, such as what was left out."""

    plan: Plan
    folder: Path
    seed: int = 0
    machine: Machine = field(default_factory=lambda: Machine("cpu"))
    scheduler: str | None = None
    notes: list[str] = field(default_factory=list)

    def run(self, data: Path) -> list[tuple[Outcome, list[Cell]]]:
        """Write runs.csv, summary.csv and index.html to the folder, which also keeps each finished job."""
        located = locate(self.plan, data, self.notes)
        sources = dict.fromkeys(source for _, source, _ in located)
        data_sets = {source: load_data(source, self.machine, self.notes) for source in sources}
        sizes = {each.name: self._feasible_sizes(each, data_sets[source]) for each, source, _ in located}
        if not any(sizes.values()):
            raise InputError(" ".join(["No experiment can be run.", *self.notes]))
        ledger = Ledger.open(self.folder)

        summaries = []
        for experiment, source, is_published_set in located:
            if sizes[experiment.name]:
                images = data_sets[source]
                runs = self._run_experiment(experiment, sizes[experiment.name], images, ledger)
                outcome = Outcome(experiment, source, is_published_set, images.classes, images.test.y, runs)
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
                f"{experiment.name}: draws of {listed(left_out)} images are left out, as there are "
                f"{len(data.classes)} classes and the smallest has {fewest} to train on."
            )
        return feasible

    def _run_experiment(
        self, experiment: Experiment, sizes: list[int], data: DataSet, ledger: Ledger
    ) -> list[Run]:
        if self.scheduler is not None:
            data = DataSet(data.classes, data.train.absolute(), data.test.absolute())
        shared = Shared(experiment, data, self.machine)
        seeds = range(self.seed, self.seed + experiment.seeds)
        draws = {(size, seed): data.draw(size, seed) for size in sizes for seed in seeds}
        portrayed = (sizes[-1], self.seed) if experiment.diagnostics else None
        jobs = [
            Job(method, together, rows, seed, (size, seed) == portrayed)
            for (size, seed), rows in draws.items()
            for method in experiment.methods
            for together in _batches(method.candidates())
        ]
        keys = [_key(job, shared) for job in jobs]
        found = {key: ledger.read(key) for key in keys}
        missing = {key: job for key, job in zip(keys, jobs, strict=True) if found[key] is None}
        results = run_jobs(run_job, missing.values(), shared, self.scheduler) if missing else iter(())
        for key, runs in track(zip(missing, results, strict=True), experiment.name, len(missing)):
            ledger.write(key, runs)
            found[key] = runs

        order = [method.name for method in experiment.methods]
        runs = sorted(
            (run for key in keys for run in found[key] or []), key=lambda run: order.index(run.method)
        )
        if unread := max(run.unread for run in runs):
            self.notes.append(
                f"{experiment.name}: under some draws, up to {unread:,} test images cannot be read as the "
                "training images are. They count as mistakes."
            )
        return runs


def _batches(candidates: list[Candidate]) -> list[list[Candidate]]:
    batches: dict[object, list[Candidate]] = {}
    for candidate in candidates:
        batches.setdefault(candidate.spec and without_weights(candidate.spec), []).append(candidate)
    return list(batches.values())


def _key(job: Job, shared: Shared) -> str:
    """A digest of a job's settings and images, so that neither can change and meet a stale result."""
    experiment, train, test, rows = shared.experiment, shared.data.train, shared.data.test, job.rows
    recipe = job.method.recipe(experiment.crop, job.seed)
    settings = [
        job.method.name,
        recipe,
        job.candidates,
        job.portray,
        experiment.mask_centre,
        shared.machine.device,
    ]
    digest = hashlib.sha256(msgspec.json.encode([__version__, *settings]))
    groups = np.unique(train.groups[rows], return_inverse=True)[1]
    for array in (train.digests[rows], train.y[rows], groups, test.digests, test.y):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]
