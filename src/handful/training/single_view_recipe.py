"""The papers' recipes: one view, an optional encoder and logistic regression, with held-out scores."""

import numpy as np

from handful.autoencoders.encoder import Encoder
from handful.features.extractor import Features, view_values
from handful.heads.labels import Labels
from handful.heads.single_view import SingleViewHead
from handful.model.recipe import Recipe
from handful.runtime import progress
from handful.runtime.threads import map_in_threads

MEMORISED_ROWS = 5000
SIDE_BY_SIDE_BYTES = 2**25


def fit_single_view(
    recipe: Recipe, features: Features, pool: Features, labels: Labels, device: str
) -> tuple[SingleViewHead, np.ndarray]:
    """The head, and each image's logits from a head that never saw its label."""
    view, spec = recipe.features, recipe.encoder
    assert view is not None
    X, unlabelled = view_values(view, features), view_values(view, pool) if pool else None

    def encoder_for(rows: np.ndarray, classes: np.ndarray) -> Encoder | None:
        if spec is None:
            return None
        from handful.autoencoders.fitting import fit_encoder

        return fit_encoder(spec, rows, classes, unlabelled, recipe.seed, device)

    encoder = encoder_for(X, labels.classes)
    head = SingleViewHead.fit(view, encoder, X, labels.classes, labels.groups, recipe.seed)

    # Even without labels, an encoder of few rows knows them by heart, and gives new rows poorer codes.
    trains_again = len(X) <= MEMORISED_ROWS or (spec is not None and spec.columns == "per-class")

    def held_out(fold: np.ndarray) -> np.ndarray:
        rest = np.setdiff1d(np.arange(len(labels)), fold)
        present, classes = np.unique(labels.classes[rest], return_inverse=True)
        if len(present) < 2:
            return np.zeros((len(fold), labels.class_count))
        own = encoder_for(X[rest], classes) if trains_again else encoder
        scores = SingleViewHead.fit(view, own, X[rest], classes, labels.groups[rest], recipe.seed).logits(
            X[fold]
        )
        logits = np.repeat(scores.min(axis=1, keepdims=True) - 1, labels.class_count, axis=1)
        logits[:, present] = scores
        return logits

    logits = np.zeros(labels.one_hot.shape)
    folds = progress.track(labels.fold_rows, "Estimating the error", len(labels.fold_rows))
    # Each fold holds the matrix several times over, so only small ones are fitted side by side.
    spread = map_in_threads if X.nbytes <= SIDE_BY_SIDE_BYTES else map
    for fold, scores in zip(folds, spread(held_out, labels.fold_rows), strict=True):
        logits[fold] = scores
    return head, logits
