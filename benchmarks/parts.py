"""What each part of the default recipe adds: the error ratio with it left out, or with an autoencoder added.

python benchmarks/parts.py DATA
"""

import functools

import numpy as np
from accuracy import ratio
from draws import labels_of
from runs import kept, mean, parsed, parser, print_row, runs

from handful.autoencoders.fitting import fit_encoder
from handful.autoencoders.spec import EncoderSpec
from handful.datasets import iter_items
from handful.features.extraction import extract
from handful.features.extractor import view_values
from handful.features.machine import Machine
from handful.heads.families import Family, fit_family
from handful.heads.labels import Labels
from handful.heads.stacking import learn_stack
from handful.images.preparation import learn_preparation
from handful.model.recipe import Recipe
from handful.training import fusion_recipe

SHAPE_VIEWS = ("central detail", "mirrored shape", "upright shape", "aligned shape")
AUTOENCODER = "a denoising autoencoder on the backbone's features"


def scored_members(family, labels, values_of):
    """(augmentations, held-out scores, test scores) for each member of a family."""
    for member in fit_family(family, labels, 0, "cpu"):
        scores = 0
        for name, weight in member.mix.items():
            kernel, centres = member.kernels[name], member.centres[name][: len(member.dual_coef)]
            gram = kernel(kernel.directions(values_of(name)), centres.astype(np.float32))
            scores = scores + weight * gram @ member.dual_coef
        yield member.augmentations, member.held_out, scores


def errors(image_set, number):
    parts, recipe, machine = (image_set.draw(10, number)[0], image_set.test()), Recipe(), Machine()
    items, test_items = (list(iter_items(image_set.images(part))) for part in parts)
    classes, truth = (np.unique(labels_of(part), return_inverse=True)[1] for part in parts)
    labels = Labels.with_folds(classes, np.arange(len(classes)), recipe.seed)
    preparation = learn_preparation(items)
    extractor = fusion_recipe.choose_extractor(recipe, preparation, machine)
    train, test = (extract(each, preparation, extractor, machine).features for each in (items, test_items))
    augmented = fusion_recipe.extract_augmented(items, train, recipe, preparation, extractor, machine)

    test_values = functools.cache(lambda name: view_values(name, test))
    families = fusion_recipe.families(train, augmented, {}, recipe, extractor)
    members = {
        name: list(scored_members(family, labels, test_values))
        for name, family in zip(("the backbone", "the scene views", *SHAPE_VIEWS), families, strict=True)
    }
    encoder = fit_encoder(EncoderSpec("dae", max_steps=600), view_values("backbone", train))
    codes, test_codes = (encoder.transform(view_values("backbone", each)) for each in (train, test))
    learned = list(scored_members(Family({"codes": codes[:, None]}), labels, lambda name: test_codes))

    def without(*names):
        return [member for name, family in members.items() if name not in names for member in family]

    variants = {"the default": without()} | {f"without {name}": without(name) for name in members}
    variants["without all four shape views"] = without(*SHAPE_VIEWS)
    unaugmented = [member for member in members["the backbone"] if member[0] == 1]
    variants["without the backbone's augmentations"] = unaugmented + without("the backbone")
    variants[f"with {AUTOENCODER}"] = without() + learned

    def error(chosen):
        _, held_out, scores = map(np.stack, zip(*chosen, strict=True))
        return np.mean(np.tensordot(learn_stack(held_out, labels), scores, 1).argmax(axis=1) != truth)

    return {name: error(chosen) for name, chosen in variants.items()}


def main():
    options = parsed(parser(__doc__))
    baseline = [mean(runs(options, each, "baseline", 10), "error") for each in options.sets]
    results = [
        [
            kept(options.keep, f"{each.name}-parts-{n}", lambda a=(each, n): errors(*a))
            for n in range(options.draws)
        ]
        for each in options.sets
    ]
    print_row("Recipe", "Ratio")
    print_row("---", "---")
    for name in results[0][0]:
        print_row(name, f"{ratio([mean(draws, name) for draws in results], baseline):.3f}")


if __name__ == "__main__":
    main()
