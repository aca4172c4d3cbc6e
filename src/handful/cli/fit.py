"""`handful fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from handful.cli import options
from handful.cli.console import print_counts, print_findings, print_json, print_shares, tell, tell_unreadable
from handful.cli.recipe_options import takes_recipe
from handful.cli.reporting import try_report
from handful.errors import InputError
from handful.model.recipe import Recipe
from handful.outputs.guard import check_output
from handful.training.recipes import check_takes_pool, with_teacher

if TYPE_CHECKING:
    from handful.analysis.checks import Finding
    from handful.datasets.collection import ColumnsUsed
    from handful.model import Model


@takes_recipe
def fit(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    recipe: Recipe,
    data: Annotated[list[str] | None, options.DATA] = None,
    unlabelled: Annotated[
        list[str] | None, typer.Option(metavar="DATA", help="Images without labels, to learn from too.")
    ] = None,
    teacher: Annotated[
        bool,
        typer.Option("--teacher", help="Label those at best effort, and predict at the default's speed."),
    ] = False,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    backbone: options.Backbone = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    cache: options.Cache = True,
    json: options.Json = False,
) -> None:
    """Learn a classifier from labelled images, and write a report on it beside the model."""
    if teacher:
        recipe = with_teacher(recipe)
    if unlabelled:
        check_takes_pool(recipe)
    if not (data or recipe.classes):
        raise InputError("Give DATA, the labelled images. Without any, name each class with --class.")

    from handful.analysis.checks import findings_of
    from handful.analysis.training_files import remember_files
    from handful.datasets import collect, unlabelled_items
    from handful.features.machine import Machine
    from handful.outputs.models import check_model_output, save_model
    from handful.report.document import FIT_PAGE, write_fit_report
    from handful.report.page import page_beside, withdraw_page
    from handful.training.class_words import fit_names, has_only_names
    from handful.training.pipeline import train

    collection = collect(data or [], split="train", label_column=label_column, group_column=group_column)
    collection.raise_obstacles()
    check_model_output(output)
    report = page_beside(FIT_PAGE, output)
    check_output(report, inputs=collection.files)
    machine, pool = (
        Machine.of(device, backbone, cache),
        unlabelled_items(unlabelled or [], collection.held_out),
    )
    show = _print_json if json else _print_text
    if has_only_names(collection, recipe):
        save_model(model := fit_names(recipe, [*collection.items, *pool], machine), output)
        withdraw_page(FIT_PAGE, report)  # it tells of the model that was there before
        for note in (notes := [*collection.notes, *model.preparation.describe()]):
            tell(note)
        return show(_Fitted(model, output, None, collection.tables, notes, []))

    training = train(collection, recipe, pool, machine)
    save_model(training.model, output)
    remember_files(training, machine)
    findings = findings_of(training, machine)
    reported = try_report(report, lambda: write_fit_report(report, output.name, training, findings, machine))

    tell_unreadable(training.unreadable)
    for note in training.notes:
        tell(note)
    print_findings(findings)
    show(
        _Fitted(
            training.model, output, report if reported else None, collection.tables, training.notes, findings
        )
    )
    if not reported:
        raise typer.Exit(1)


class _Fitted(NamedTuple):
    model: "Model"
    file: Path
    report: Path | None
    tables: list["ColumnsUsed"]
    notes: list[str]
    findings: list["Finding"]


def _print_json(fitted: _Fitted) -> None:
    model = fitted.model
    counts = dict(zip(model.classes, model.counts, strict=True))
    print_json(
        {
            "model": str(fitted.file),
            "report": fitted.report and str(fitted.report),
            "classes": counts,
            "counts": counts,
            "columns": [
                {"table": each.table, "path": each.path, "label": each.label, "group": each.group}
                for each in fitted.tables
            ],
            "error": model.error,
            "verdict": "\n".join(model.verdicts()),
            "normal": None if model.normal is None else model.classes[model.normal],
            "false_alarms": model.alarm and model.alarm.false_alarms,
            "catch": [
                {
                    "share": each.goal.share,
                    "examples": each.examples,
                    "misses": each.after.misses,
                    "false_alarms": each.after.false_alarms,
                }
                for each in (model.catch.outcomes if model.catch else ())
            ],
            "views": model.shown_shares,
            "notes": fitted.notes,
            "findings": fitted.findings,
        }
    )


def _print_text(fitted: _Fitted) -> None:
    model, sentences = fitted.model, "\n".join(fitted.model.verdicts())
    for table in fitted.tables:
        print(table.describe())
    if model.is_detector:
        print(f"Learned what is {model.classes[0]!r} from {sum(model.counts):,} images.\n{sentences}")
    elif model.by_names:
        print(f"Made a model of {len(model.classes)} classes.\n{sentences}")
    else:
        print(f"Learned {len(model.classes)} classes from {sum(model.counts):,} images.")
        print_counts(dict(zip(model.classes, model.counts, strict=True)))
        print(sentences)
        print_shares(model.shown_shares)
    print(f"Wrote {fitted.file}{f', and its report {fitted.report}' if fitted.report else ''}.")
