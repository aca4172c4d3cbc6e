"""`handful check`."""

from handful.cli import options
from handful.cli.console import finding_lines, print_json, tell
from handful.training.recipes import make_recipe


def check(
    data: options.Data,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    pretrained: options.Pretrained = True,
    backbone: options.Backbone = None,
    crop: options.Crop = None,
    bands: options.Bands = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    cache: options.Cache = True,
    json: options.Json = False,
) -> None:
    """Look for unreadable files, duplicates, shortcuts, tiny classes and doubtful labels."""
    recipe = make_recipe(pretrained=pretrained, backbone=backbone, crop=crop, bands=bands)

    from handful.analysis import checks
    from handful.datasets import collect
    from handful.features.machine import Machine

    collection = collect(data, split="train", label_column=label_column, group_column=group_column)
    collection.raise_obstacles()
    findings, notes = checks.check(collection, recipe, Machine.of(device, backbone, cache))
    for note in (*(table.describe() for table in collection.tables), *notes):
        tell(note)
    if json:
        print_json({"findings": findings})
        return
    for finding in findings:
        print(finding_lines(finding))
    print(f"Images checked: {len(collection.items):,}. Findings: {len(findings) or 'none'}.")
