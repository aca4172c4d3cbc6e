"""`handful fit`."""

from pathlib import Path
from typing import Annotated

import typer

from handful.cli import options
from handful.cli.console import print_counts, print_findings, print_json, print_shares, tell, tell_unreadable
from handful.cli.recipe_options import takes_recipe
from handful.cli.reporting import try_report
from handful.model.recipe import Recipe
from handful.outputs.guard import check_output
from handful.training.recipes import check_takes_pool


@takes_recipe
def fit(
    data: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    recipe: Recipe,
    unlabelled: Annotated[
        list[str] | None, typer.Option(metavar="DATA", help="Images without labels, to learn from too.")
    ] = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    backbone: options.Backbone = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    cache: options.Cache = True,
    json: options.Json = False,
) -> None:
    """Learn a classifier from labelled images, and write a report on it beside the model."""
    if unlabelled:
        check_takes_pool(recipe)

    from handful.analysis.checks import findings_of
    from handful.analysis.training_files import remember_files
    from handful.datasets import collect, unlabelled_items
    from handful.features.machine import Machine
    from handful.outputs.models import check_model_output, save_model
    from handful.report.document import FIT_PAGE, write_fit_report
    from handful.report.page import page_beside
    from handful.training.pipeline import train

    collection = collect(data, split="train", label_column=label_column, group_column=group_column)
    collection.raise_obstacles()
    check_model_output(output)
    report = page_beside(FIT_PAGE, output)
    check_output(report, inputs=collection.files)
    machine = Machine.of(device, backbone, cache)
    training = train(collection, recipe, unlabelled_items(unlabelled or [], collection.held_out), machine)
    model = training.model
    save_model(model, output)
    remember_files(training, machine)
    findings = findings_of(training, machine)
    reported = try_report(report, lambda: write_fit_report(report, output.name, training, findings, machine))

    tell_unreadable(training.unreadable)
    for note in training.notes:
        tell(note)
    print_findings(findings)
    sentence = "\n".join(model.verdicts())
    counts = dict(zip(model.classes, model.counts, strict=True))
    if json:
        print_json(
            {
                "model": str(output),
                "report": str(report) if reported else None,
                "classes": counts,
                "counts": counts,
                "columns": [
                    {"table": each.table, "path": each.path, "label": each.label, "group": each.group}
                    for each in collection.tables
                ],
                "error": model.error,
                "verdict": sentence,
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
                "notes": training.notes,
                "findings": findings,
            }
        )
    else:
        for table in collection.tables:
            print(table.describe())
        if model.is_detector:
            print(f"Learned what is {model.classes[0]!r} from {sum(model.counts):,} images.\n{sentence}")
        else:
            print(f"Learned {len(model.classes)} classes from {sum(model.counts):,} images.")
            print_counts(counts)
            print(sentence)
            print_shares(model.shown_shares)
        print(f"Wrote {output}{f', and its report {report}' if reported else ''}.")
    if not reported:
        raise typer.Exit(1)
