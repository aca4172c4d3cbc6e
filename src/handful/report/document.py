"""Puts the reports of `fit` and `evaluate` together. Every list is capped, so a page stays small."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from handful.analysis.checks import Finding, evaluation_findings
from handful.analysis.embedding_map import lay_out
from handful.analysis.learning_curve import Curve, learning_curve
from handful.analysis.results import Results
from handful.analysis.similarity import Similarity
from handful.analysis.tradeoff import THRESHOLDS_CAVEAT, anomaly_thresholds, tradeoffs
from handful.features.machine import Machine
from handful.report.figures import Pictures, drawn_heat_maps
from handful.report.page import write_page
from handful.report.short_names import ShortNames, without_folders
from handful.report.view_shares import described
from handful.runtime import progress
from handful.runtime.threads import single_threaded_libraries
from handful.training.evaluation import Evaluation
from handful.training.fit import Training
from handful.trust.error import beats_guessing, verdict
from handful.trust.related import members_of

FIT_PAGE = "fit.html"
EVALUATION_PAGE = "evaluation.html"

COMPARED_IMAGES = 2500
MAPPED_IMAGES = 400
MOST_MISTAKES = 24
MOST_DOUBTS = 10
NEIGHBOURS = 3
FINDINGS_PER_KIND = 20
PATHS_PER_FINDING = 6
MOST_NOTES = 40
HEAT_MAPS = 3
DETAIL_HEAT_MAPS = 6


class Dot(NamedTuple):
    row: int
    x: float
    y: float


class Kind(NamedTuple):
    """The findings of one kind."""

    name: str
    total: int
    shown: list[Finding]


def write_fit_report(
    path: Path, title: str, training: Training, findings: Sequence[Finding], machine: Machine
) -> None:
    _write(FIT_PAGE, path, title, Results.of_training(training), findings, training.notes, machine)


def write_evaluation_report(path: Path, title: str, evaluation: Evaluation, machine: Machine) -> None:
    results, findings = Results.of_evaluation(evaluation), evaluation_findings(evaluation)
    _write(
        EVALUATION_PAGE,
        path,
        title,
        results,
        findings,
        evaluation.notes,
        machine,
        all_trained_on=bool(evaluation.trained_on[evaluation.counted].all()),
        unfamiliar=np.array([each.status == "unfamiliar" for each in evaluation.answers]) & results.tested,
    )


@single_threaded_libraries()
def _write(
    template_name: str,
    path: Path,
    title: str,
    results: Results,
    findings: Sequence[Finding],
    notes: Sequence[str],
    machine: Machine,
    all_trained_on: bool = False,
    **context: object,
) -> None:
    model, examples = results.model, results.examples
    row_of = {item.name: row for row, item in enumerate(examples.items)}
    names = ShortNames([*row_of, *(name for name, _ in examples.unreadable)])
    doubts = [row_of[each.paths[0]] for each in findings if each.kind == "doubtful-label"]
    mistakes = [row for row in results.mistakes if row not in doubts[:MOST_DOUBTS]][:MOST_MISTAKES]

    anomalies = model.anomalies(examples.extracted.features)
    if model.is_detector and anomalies is not None and template_name == FIT_PAGE:
        telling = np.argsort(-anomalies, kind="stable")[:DETAIL_HEAT_MAPS].tolist()
    else:
        telling = results.telling_rows(DETAIL_HEAT_MAPS if model.extractor.detail else HEAT_MAPS)

    with progress.task("Writing the report", None):
        known = np.flatnonzero(results.truth >= 0)
        compared, mapped = (results.sample(known, most) for most in (COMPARED_IMAGES, MAPPED_IMAGES))
        shown = np.array([*mistakes, *doubts[:MOST_DOUBTS]], int)
        similarity = Similarity.of(model, examples.extracted.features, np.hstack([compared, mapped, shown]))
        points = lay_out(similarity.among(mapped)).tolist() if len(mapped) > 2 else []
        write_page(
            template_name,
            path,
            title=title,
            model=model,
            results=results,
            verdict=verdict(results.error, len(model.classes), measured=template_name == EVALUATION_PAGE),
            beats_guessing=beats_guessing(results.error, len(model.classes)),
            pictures=Pictures(results),
            tradeoffs=tradeoffs(results),
            thresholds=anomaly_thresholds(results),
            thresholds_caveat=THRESHOLDS_CAVEAT,
            anomalies=anomalies,
            file_name=lambda row: names[examples.items[row].name],
            mistakes=mistakes,
            groups=members_of(results.groups),
            doubts=doubts[:MOST_DOUBTS],
            doubt_count=len(doubts),
            nearest=lambda row: similarity.nearest(row, results.groups, NEIGHBOURS),
            compared_count=len(similarity.rows),
            dots=[Dot(int(row), *point) for row, point in zip(mapped, points, strict=False)],
            views=described(model),
            all_trained_on=all_trained_on,
            curve=None if all_trained_on or model.is_detector else _curve(results, similarity, compared),
            heat_maps=drawn_heat_maps(results, telling, machine),
            kinds=_kinds(findings, names),
            notes=[without_folders(note) for note in notes[:MOST_NOTES]],
            note_count=len(notes),
            **context,
        )


def _curve(results: Results, similarity: Similarity, rows: np.ndarray) -> Curve | None:
    rows = rows[results.tested[rows]]
    if not len(rows) or results.model.by_names:
        return None
    size = float(np.mean(results.model.counts))
    return learning_curve(similarity.among(rows), results.labels_of(rows), size, results.error)


def _kinds(findings: Sequence[Finding], names: ShortNames) -> list[Kind]:
    by_kind = defaultdict(list)
    for finding in findings:
        by_kind[finding.kind].append(finding)

    def shortened(finding: Finding) -> Finding:
        paths = [names[path] for path in finding.paths[:PATHS_PER_FINDING]]
        if more := len(finding.paths) - len(paths):
            paths.append(f"and {more:,} more")
        return Finding(finding.kind, paths, without_folders(finding.message))

    return [
        Kind(kind, len(found), [shortened(each) for each in found[:FINDINGS_PER_KIND]])
        for kind, found in by_kind.items()
    ]
