"""Measures the patch views: detectors from good parts, heat maps, other patch scores, large frames, speed.

The sets need a class `good`, and `masks/CLASS/NAME.png` for the heat maps.
"""

import time
from functools import partial

import cv2
import numpy as np
from draws import labels_of
from runs import answers, fit, kept, print_row, run_parts
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

from handful import autoencoders, read_image
from handful.analysis.heat_maps import heat_maps
from handful.datasets import iter_items
from handful.features.backbone.weights import DINOV2, find_backbone
from handful.features.detail import patches
from handful.features.detail.focus import anomaly_of, coreset, flaw_scores
from handful.features.machine import Machine
from handful.images.preparation import learn_preparation
from handful.model.prediction import assess_items
from handful.model.recipe import Recipe
from handful.model.storage import encode_model
from handful.runtime.threads import map_in_threads

DETECTOR = Recipe(normal="good")


def good_images(image_set, count, number):
    files = next(each for each in image_set.classes("train") if each[0].parent.name == "good")
    return [files[(10 * number + step) % len(files)] for step in range(count)]


def detectors(options):
    print_row("Set", "Good images", "AUROC", "False alarms", "Stated", "Missed")
    for image_set in options.sets:
        test = image_set.test()
        faulty = np.array(labels_of(test)) != "good"

        def measure(count, number, image_set=image_set, test=test, faulty=faulty):
            model = fit(good_images(image_set, count, number), ["good"] * count, DETECTOR)
            anomaly = np.array([each.anomaly for each in answers(model, test)])
            rates = (
                (anomaly[~faulty] > 1).mean(),
                model.alarm.false_alarms.estimate,
                (anomaly[faulty] <= 1).mean(),
            )
            return [roc_auc_score(faulty, anomaly), *rates]

        for count in (5, 20):
            runs = [
                kept(
                    options.keep,
                    f"{image_set.name}-detector-{count}-{draw}",
                    lambda c=count, d=draw: measure(c, d),
                )
                for draw in range(options.draws)
            ]
            auroc, *rates = np.nanmean(np.array(runs, float), axis=0)
            print_row(image_set.name, count, f"{auroc:.3f}", *(f"{rate:.1%}" for rate in rates))


def on_the_mask(heat, mask, patch_count):
    reach = np.sqrt(heat.size / patch_count)
    return cv2.distanceTransform(np.uint8(~mask), cv2.DIST_L2, 5).flat[heat.argmax()] <= reach


def maps(options):
    print_row("Set", "Defects caught", "Peak within a patch of the mask")
    for image_set in options.sets:
        defects = [file for file in image_set.test() if file.parent.name != "good"]
        masks = {
            file: read_image(image_set.folder / "masks" / file.parent.name / f"{file.stem}.png")[..., 0] > 127
            for file in defects
        }
        defects = [file for file in defects if masks[file].any()]

        def measure(number, image_set=image_set, defects=defects, masks=masks):
            files = image_set.draw(10, number)[0]
            model = fit(files, labels_of(files))
            caught = [
                file
                for file, each in zip(defects, answers(model, defects), strict=True)
                if each.label != "good"
            ]
            heats = heat_maps(model, iter_items(caught), Machine())
            return [
                bool(on_the_mask(heat, masks[file], patches.PASS_PATCHES))
                for heat, file in zip(heats, caught, strict=True)
            ]

        hits = [
            hit
            for draw in range(options.draws)
            for hit in kept(options.keep, f"{image_set.name}-maps-{draw}", lambda d=draw: measure(d))
        ]
        print_row(image_set.name, len(hits), f"{np.mean(hits):.1%}")


def patch_scorers(good, others):
    """Each gives a distance for every patch token. Only the columns see images of defects."""
    tokens = np.vstack([each.deep for each in good])
    bank = np.vstack([coreset(each.deep, 128) for each in good]).astype(np.float32)
    yield "nearest neighbour", lambda rows: 1 - (rows @ bank.T).max(axis=1)
    pca = PCA(64, random_state=0).fit(tokens)
    yield "PCA", lambda rows: np.square(rows - pca.inverse_transform(pca.transform(rows))).sum(axis=1)
    for name, kind in (
        ("denoising", autoencoders.DenoisingAutoencoder),
        ("contractive", autoencoders.ContractiveAutoencoder),
        ("higher-order contractive", autoencoders.HigherOrderContractiveAutoencoder),
    ):
        fitted = kind(random_state=0).fit(tokens)
        yield name, lambda rows, fitted=fitted: -fitted.score_samples(rows)
    parts = [tokens, *(np.vstack([each.deep for each in images]) for images in others)]
    classes = np.repeat(range(len(parts)), list(map(len, parts)))
    columns = autoencoders.MultiColumn(autoencoders.DenoisingAutoencoder(random_state=0)).fit(
        np.vstack(parts), classes
    )

    def against_the_other_columns(rows):
        errors = columns.encoder_.reconstruction_errors(rows)
        return errors[:, 0] / errors[:, 1:].min(axis=1)

    yield "a denoising column per class", against_the_other_columns


def scorers(options):
    """The AUROC from 5 images of each class, on training images that the draw left over."""
    reader, table = patches.PatchReader(find_backbone(DINOV2, 224), Machine()), {}
    for image_set in options.sets:

        def measure(number, image_set=image_set):
            known, spare = (
                image_set.draw(5, number)[0],
                [file for files in image_set.classes("train") for file in files[:25]],
            )
            spare = [file for file in spare if file not in known]
            items = list(iter_items(known + spare))
            preparation, count = learn_preparation(items[: len(known)]), patches.PASS_PATCHES
            frames = (preparation.toned(preparation.read(item, patches.least_side(count))) for item in items)
            read = partial(reader.patches, geometry=preparation.geometry, count=count, keep=True)
            seen = dict(
                zip(
                    known + spare,
                    map_in_threads(read, frames),
                    strict=True,
                )
            )
            by_class = {
                name: [seen[file] for file in known if file.parent.name == name] for name in labels_of(known)
            }
            faulty = np.array(labels_of(spare)) != "good"
            return {
                name: roc_auc_score(
                    faulty, [anomaly_of(flaw_scores(score(seen[file].deep), seen[file])) for file in spare]
                )
                for name, score in patch_scorers(by_class.pop("good"), by_class.values())
            }

        runs = [
            kept(options.keep, f"{image_set.name}-scorers-{draw}", lambda d=draw: measure(d))
            for draw in range(options.draws)
        ]
        for name in runs[0]:
            table.setdefault(name, []).append(np.mean([run[name] for run in runs]))
    print_row("Patch score", *(each.name for each in options.sets), "Mean")
    for name, values in table.items():
        print_row(name, *(f"{value:.3f}" for value in (*values, np.mean(values))))


def large_frames(options):
    """Mosaics of 2 x 4 images, of which at most one has a defect, seen in tiles and in one pass."""
    print_row("Set", "Pixels", "Patches", "AUROC")
    for image_set in options.sets:
        random, test = np.random.default_rng(0), image_set.test()
        size = read_image(test[0]).shape[1::-1]

        def mosaic(good, defect=None, size=size, random=random):
            files = [*random.choice(good, 8 - bool(defect)), *filter(None, [defect])]
            parts = [cv2.resize(read_image(file), size) for file in random.permutation(files)]
            return np.vstack([np.hstack(parts[:4]), np.hstack(parts[4:])])

        good, defects = (
            [file for file in test if (file.parent.name == "good") == kind] for kind in (True, False)
        )
        training = [mosaic(good_images(image_set, 20, 0)) for _ in range(3)]
        frames = [mosaic(good) for _ in range(10)] + [
            mosaic(good, file) for file in random.choice(defects, 10, False)
        ]
        most = patches.MOST_PASSES
        for patches.MOST_PASSES in (1, most):
            model = fit(training, ["good"] * 3, DETECTOR)
            auroc = roc_auc_score(np.arange(20) >= 10, [each.anomaly for each in answers(model, frames)])
            print_row(
                image_set.name,
                f"{size[0] * 4} x {size[1] * 2}",
                model.extractor.detail.patches,
                f"{auroc:.2f}",
            )


def frame_time(options):
    """One frame at a time, from a process that is running, with no cache."""
    print_row("Set", "Model", "Median ms", "File, MB")
    for image_set in options.sets:
        files = image_set.draw(10, 0)[0]
        models = {"classifier": fit(files, labels_of(files))}
        if "good" in labels_of(files):
            models["detector"] = fit(good_images(image_set, 20, 0), ["good"] * 20, DETECTOR)
        for name, model in models.items():
            times = []
            for item in iter_items(image_set.test()[:30]):
                start = time.perf_counter()
                list(assess_items(model, [item], Machine(cache=None)))
                times.append(time.perf_counter() - start)
            print_row(
                image_set.name,
                name,
                f"{1000 * np.median(times):.0f}",
                f"{len(encode_model(model)) / 1e6:.1f}",
            )


if __name__ == "__main__":
    run_parts(__doc__, detectors, maps, scorers, large_frames, frame_time)
