"""The baseline: frozen DINOv2-S at 224 pixels after timm's resize and centre crop, then logistic regression.

The network runs from handful's float32 graph and feature cache, which gives timm's values sooner.
"""

import numpy as np
from PIL import Image
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from handful.features.backbone.weights import DINOV2, find_backbone
from handful.features.computing import ImageFeatures
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.runtime.threads import batched, map_in_threads

SIDE = 224


def _framed(source):
    image = (source if isinstance(source, Image.Image) else Image.open(source)).convert("RGB")
    size = [int(SIDE * length / min(image.size)) for length in image.size]
    left, top = (round((length - SIDE) / 2) for length in size)
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC))[top : top + SIDE, left : left + SIDE]


def embed(images):
    extractor, machine = Extractor(backbones={"peer": find_backbone(DINOV2, SIDE)}), Machine()

    def tokens(batch):
        return ImageFeatures([_framed(image) for image in batch], extractor, machine)["peer:token"]

    return np.concatenate(list(map_in_threads(tokens, batched(images, 8)))).astype(np.float32)


def _logits(scores):
    """Of two classes, scikit-learn gives only the second one's lead."""
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores]) / 2


def probabilities(train, labels, test):
    """The baseline's probabilities, at the temperature that suits its five-fold predictions."""
    head = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    held_out = _logits(cross_val_predict(head, train, labels, cv=5, method="decision_function"))
    truth = np.unique(labels, return_inverse=True)[1]

    def loss(log_factor):
        return -log_softmax(np.exp(log_factor) * held_out, axis=1)[np.arange(len(truth)), truth].mean()

    factor = np.exp(minimize_scalar(loss, bounds=(-3, 2), method="bounded").x)
    return softmax(factor * _logits(head.fit(train, labels).decision_function(test)), axis=1)
