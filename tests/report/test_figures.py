import base64
import io
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from sklearn.manifold import trustworthiness
from sklearn.metrics import confusion_matrix
from sklearn.metrics.pairwise import rbf_kernel

from handful.analysis.embedding_map import lay_out
from handful.analysis.learning_curve import learning_curve
from handful.analysis.results import Results
from handful.datasets import iter_items
from handful.heads.labels import Labels
from handful.images.preparation import learn_preparation
from handful.report.pictures import thumbnail
from handful.report.short_names import ShortNames, without_folders
from handful.trust.error import ErrorEstimate

MIDDLING = ErrorEstimate(0.2, 0.1, 0.3)


def blobs(per_class, noise, dimensions=40):
    random = np.random.default_rng(0)
    classes = np.arange(4 * per_class) % 4
    points = random.normal(size=(4, dimensions))[classes] + random.normal(
        0, noise, (len(classes), dimensions)
    )
    return points, rbf_kernel(points, gamma=0.25 / points.var(axis=0).sum()), classes


def curve_of(kernel, classes, groups=None, size=None, error=MIDDLING):
    labels = Labels.with_folds(classes, np.arange(len(classes)) if groups is None else groups, 0)
    return learning_curve(kernel, labels, size or len(classes) / 4, error)


def test_the_curve_falls_while_labels_are_scarce():
    _, kernel, classes = blobs(20, noise=2.5, dimensions=100)
    curve = curve_of(kernel, classes)
    assert curve.sizes == [2, 4, 9, 14, 18]
    assert curve.errors[0] > curve.errors[2] > curve.errors[-1] and curve.outlook == "falling"
    assert curve_of(kernel, classes, size=500).outlook == "short"
    assert curve_of(kernel, classes, error=ErrorEstimate(0.7, 0.6, 0.8)).outlook == "unclear"


def test_the_curve_levels_off_where_classes_overlap():
    _, kernel, classes = blobs(200, noise=1, dimensions=2)
    assert curve_of(kernel, classes).outlook == "level"


def test_the_curve_never_tests_on_a_copy_of_a_training_image():
    _, kernel, _ = blobs(20, noise=100)
    twice = np.repeat(np.arange(80), 2)
    curve = curve_of(kernel[np.ix_(twice, twice)], twice % 4, groups=twice)
    assert min(curve.errors) > 0.6


def test_the_map_keeps_neighbours_together():
    points, kernel, _ = blobs(40, noise=0.5, dimensions=6)
    places = lay_out(kernel.astype(np.float32))
    assert trustworthiness(points, places) > 0.96
    assert np.allclose([places.min(), places.max()], [0, 1], atol=1e-5)
    assert np.isfinite(lay_out(np.ones((5, 5), np.float32))).all()


@pytest.mark.parametrize("class_count", [4, 30])
def test_the_confusion_matrix_counts_only_tested_images(class_count):
    random = np.random.default_rng(0)
    truth, probabilities = random.integers(0, class_count, 600), random.random((600, class_count))
    tested = random.random(600) < 0.8
    model, examples = SimpleNamespace(classes=range(class_count)), None
    results = Results(
        model, examples, truth, probabilities, probabilities.argmax(axis=1), tested, np.arange(600), MIDDLING
    )
    expected = confusion_matrix(truth[tested], probabilities[tested].argmax(axis=1))
    shown, counts = results.matrix.labels, np.array(results.matrix.counts)
    assert len(shown) == min(class_count, 20)
    assert (counts[:, :-1] == expected[np.ix_(shown, shown)]).all()
    assert (counts.sum(axis=1) == expected[shown].sum(axis=1)).all()
    errors = 1 - expected.diagonal() / expected.sum(axis=1)
    assert [each.error.estimate for each in results.by_class] == pytest.approx(sorted(errors, reverse=True))


@pytest.mark.parametrize(("shape", "size"), [((8, 8), (8, 8)), ((100, 200, 3), (96, 48))])
def test_a_thumbnail_keeps_its_proportions_and_is_never_enlarged(shape, size):
    items = list(iter_items([np.random.default_rng(0).integers(0, 256, shape, np.uint8)]))
    uri = thumbnail(items[0], learn_preparation(items))
    assert Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).size == size


@pytest.mark.parametrize(
    "short",
    [
        {"/home/ann/1.jpg": "1.jpg", "/home/ann/2.jpg": "2.jpg"},
        {"/home/ann/wren/1.jpg": "wren/1.jpg", "/mnt/disk/tit/1.jpg": "tit/1.jpg"},
        {r"C:\Users\ann\wren\day\1.jpg": "wren/day/1.jpg", r"C:\Users\ann\tit\day\1.jpg": "tit/day/1.jpg"},
        {"/data/a.npz[0]": "a.npz[0]", "/data/a.npz[1]": "a.npz[1]"},
    ],
)
def test_file_names_are_short_but_distinct(short):
    names = ShortNames(short)
    assert {name: names[name] for name in short} == short


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Left out /home/ann lee/pool/1.png: it is empty.", "Left out 1.png: it is empty."),
        (r"Used C:\Users\ann\train, not '\\server\ann\test'.", "Used train, not 'test'."),
        ("Both /a/b.csv and /a/c.csv.", "Both b.csv and c.csv."),
        ("The class 'cat/dog' has 1 / 2 of them.", "The class 'cat/dog' has 1 / 2 of them."),
    ],
)
def test_messages_lose_their_absolute_paths(message, shown):
    assert without_folders(message) == shown
