"""`handful evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from handful.cli import options
from handful.cli.console import print_json, tell, tell_unreadable
from handful.cli.predict import open_model
from handful.cli.reporting import try_report
from handful.errors import InputError
from handful.outputs.guard import check_output


def evaluate(
    model_file: options.ModelFile,
    data: options.Data,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Default: NAME.evaluation.html, beside the model."),
    ] = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    backbone: options.BackboneCopy = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    cache: options.Cache = True,
    json: options.Json = False,
) -> None:
    """Measure a model's error on labelled images, and write a report."""
    from handful.analysis.results import Results
    from handful.analysis.tradeoff import THRESHOLDS_CAVEAT, anomaly_thresholds, tradeoffs
    from handful.datasets import collect
    from handful.report.document import write_evaluation_report
    from handful.training import evaluation
    from handful.training.goals import with_normal_labels
    from handful.trust.error import verdict

    model, machine = open_model(model_file, backbone, device, cache)
    collection = collect(
        data, split="test", label_column=label_column, group_column=group_column, classes=model.classes
    )
    collection = with_normal_labels(collection, model.recipe.normal, lone_folder=False)
    if report is not None:
        check_output(report, inputs=[model_file, *collection.files], suffixes=(".html", ".htm"))
    page = report or _default_report(model_file)
    result = evaluation.evaluate(model, collection, machine)
    reported = page is not None and try_report(
        page, lambda: write_evaluation_report(page, model_file.name, result, machine)
    )

    tell_unreadable(result.examples.unreadable)
    for note in (*(table.describe() for table in collection.tables), *result.notes):
        tell(note)
    classes = result.class_errors()
    sentence = verdict(result.error, len(model.classes), measured=True)
    results = Results.of_evaluation(result)
    trades, thresholds = tradeoffs(results), anomaly_thresholds(results)
    if json:
        print_json(
            {
                "images": int(result.counted.sum()),
                "trained_on": int(result.trained_on.sum()),
                "unreadable": [name for name, _ in result.examples.unreadable],
                "error": result.error,
                "verdict": sentence,
                "classes": {
                    name: {"images": count, "error": rate} for name, (count, rate) in classes.items()
                },
                "catch": [
                    {
                        "classes": [model.classes[at] for at in each.target.classes],
                        "misses": each.rates.misses,
                        "false_alarms": each.rates.false_alarms,
                    }
                    for each in trades
                ],
                "thresholds": [point._asdict() for point in thresholds],
                "notes": result.notes,
                "report": str(page) if reported else None,
            }
        )
    else:
        print(sentence)
        print("   error  images  class")
        for name, (count, rate) in classes.items():
            print(f"  {rate:6.1%}  {count:6,}  {name}")
        for each in trades:
            print(each.rates.describe(each.target))
        if thresholds:
            print("  anomaly from  misses  false alarms")
            for point in thresholds:
                print(f"  {point.threshold:12.3f}  {point.misses:6.1%}  {point.false_alarms:12.1%}")
            print(THRESHOLDS_CAVEAT)
        if reported:
            print(f"Wrote the report {page}.")
    if page is not None and not reported:
        raise typer.Exit(1)


def _default_report(model_file: Path) -> Path | None:
    """None where it cannot be written, since a model in a read-only folder can still be evaluated."""
    from handful.report.document import EVALUATION_PAGE
    from handful.report.page import page_beside

    page = page_beside(EVALUATION_PAGE, model_file, ".evaluation")
    try:
        check_output(page, inputs=[model_file])
    except InputError:
        tell(f"No report is written, since {page} cannot be. Give another place with --report FILE.html.")
        return None
    return page
