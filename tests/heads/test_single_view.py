import numpy as np
import pytest
from sklearn.datasets import load_digits

from handful.autoencoders.fitting import fit_encoder
from handful.autoencoders.spec import MODEL_SETTINGS, EncoderSpec
from handful.heads.single_view import SingleViewHead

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
    rows, labels = X[TEN_EACH] / 16, y[TEN_EACH]
    head = SingleViewHead.fit("pixels", spec and fit_encoder(spec, rows, labels), rows, labels, None, 0)
    assert np.mean(head.logits(X[500:] / 16).argmax(axis=1) != y[500:]) < 0.3
