"""`handful info`."""

from handful.cli import options
from handful.cli.console import print_counts, print_shares


def info(model_file: options.ModelFile) -> None:
    """Describe a model: its classes, its estimated error, and how it sees an image."""
    from handful.model.storage import read_model

    model, version = read_model(model_file)
    recipe = model.recipe.describe(model.is_detector)
    print(f"Recipe: {recipe}; seed {model.recipe.seed}; model format {version}.")
    print(*model.verdicts(), *model.preparation.describe(), *model.extractor.describe(), sep="\n")
    if model.recipe.bands:
        print(f"Bands: {model.recipe.bands}")
    for backbone in model.extractor.backbones.values():
        origin = f"revision {backbone.revision}" if backbone.revision else f"local copy {backbone.sha256}"
        precision = " in reduced precision" * backbone.reduced
        print(f"Backbone: {backbone.name} at {backbone.size} pixels{precision}, {origin}")
    if model.first_look:
        print(f"About {model.first_look.passed_on:.0%} of images get a closer look, after a quick first one.")
    print("Training images in each class:")
    print_counts(dict(zip(model.classes, model.counts, strict=True)))
    print_shares(model.shown_shares)
