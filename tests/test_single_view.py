import numpy as np
import pytest
from sklearn.datasets import load_digits

from handful.autoencoders.spec import MODEL_SETTINGS, EncoderSpec
from handful.single_view import fit_single_view

X, y = load_digits(return_X_y=True)
TEN_EACH = np.concatenate([np.flatnonzero(y == label)[:10] for label in range(10)])


@pytest.mark.parametrize(
    "spec",
    [
        None,
        *(EncoderSpec(kind, hidden=(48,)) for kind in MODEL_SETTINGS),
        EncoderSpec("dae", "per-class", (64,)),
    ],
    ids=lambda spec: spec and f"{spec.kind}-{spec.columns}",
)
def test_ten_images_per_class_work_untuned(spec):
    head = fit_single_view(X[TEN_EACH] / 16, y[TEN_EACH], None, spec, None, 0, "cpu")
    assert np.mean(head.scores(X[500:] / 16).argmax(axis=1) != y[500:]) < 0.3


def test_unlabelled_rows_reach_the_encoder():
    spec = EncoderSpec("dae", "per-class", (4,), max_steps=10)
    head = fit_single_view(X[:30], y[:30], None, spec, X[30:60], 0, "cpu")
    assert head.logistic.weights.shape == (11 * 4, 10)
