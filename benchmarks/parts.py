"""What each part of the default's first look adds: the error ratio without it, or with an autoencoder added.

python benchmarks/parts.py DATA
"""

from dataclasses import replace

import numpy as np
from accuracy import ratio
from draws import labels_of
from runs import kept, mean, parsed, parser, print_row, runs

from handful.autoencoders.fitting import fit_encoder
from handful.autoencoders.spec import EncoderSpec
from handful.datasets import collect_images, iter_items
from handful.features.extraction import extract
from handful.features.extractor import view_values
from handful.features.machine import Machine
from handful.heads.families import Family, Stage, fit_family
from handful.heads.labels import Labels
from handful.heads.priors import priors_of
from handful.heads.stacking import learn_stack
from handful.model.recipe import Recipe
from handful.training.fusion_recipe import families, reliance_on_backbones
from handful.training.pipeline import extract_training_data

SHAPE_VIEWS = ("central detail", "mirrored shape", "upright shape", "aligned shape")
BACKBONE, AUTOENCODER = "the backbone", "a denoising autoencoder on the backbone's features"


def scores_of(member, values):
    scores = 0
    for name, weight in member.mix.items():
        kernel, centres = member.kernels[name], member.centres[name][: len(member.dual_coef)]
        scores += weight * kernel(kernel.directions(values[name]), centres.astype(np.float32))
    return scores @ member.dual_coef


def errors(image_set, number):
    files, test_files, machine = image_set.draw(10, number)[0], image_set.test(), Machine()
    data = extract_training_data(
        collect_images(image_set.images(files), labels_of(files)), Recipe(), [], machine
    )
    test = extract(list(iter_items(image_set.images(test_files))), data.preparation, data.extractor, machine)
    labels = Labels.with_folds(data.examples.classes, np.arange(len(files)), 0)
    truth = np.unique(labels_of(test_files), return_inverse=True)[1]

    values = {key: view_values(key, test.features) for keys in data.extractor.families() for key in keys}
    seen, unseen = (view_values("backbone", each.features) for each in (data.examples.extracted, test))
    encoder = fit_encoder(EncoderSpec("dae", max_steps=600), seen)
    values["codes"] = encoder.transform(unseen)
    backbone, *others = (each for each in families(data) if each.stage == Stage.FIRST)
    named = {BACKBONE: backbone} | {next(iter(each.views)): each for each in others}
    named["codes"] = Family({"codes": encoder.transform(seen)[:, None]})
    named["plain"] = replace(backbone, augmentation_counts=(1,))
    fitted = {name: (each.pretrained, fit_family(each, labels, 0, "cpu")) for name, each in named.items()}
    learned, plain = fitted.pop("codes"), fitted.pop("plain")

    def without(*names):
        return [family for name, family in fitted.items() if name not in names]

    variants = {"the default": without()} | {
        f"without {name}": without(name) for name in (BACKBONE, *SHAPE_VIEWS)
    }
    variants["without all four shape views"] = without(*SHAPE_VIEWS)
    variants["without the backbone's augmentations"] = [plain, *without(BACKBONE)]
    variants["without the prior for the backbone"] = [(False, members) for _, members in without()]
    variants[f"with {AUTOENCODER}"] = [*without(), learned]
    scores = {
        id(each): scores_of(each, values) for _, members in (*without(), learned, plain) for each in members
    }

    def error(chosen):
        members = [member for _, members in chosen for member in members]
        weights = learn_stack(
            np.stack([each.held_out for each in members]),
            labels,
            priors_of(chosen, reliance_on_backbones(data)),
        )
        return np.mean(
            np.tensordot(weights, [scores[id(each)] for each in members], 1).argmax(axis=1) != truth
        )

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
