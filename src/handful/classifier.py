"""The scikit-learn estimator around the whole pipeline."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from handful.autoencoders.spec import MODEL_SETTINGS, TRAINING_SETTINGS
from handful.errors import InputError, UnreadableImageError
from handful.examples import LabelValue
from handful.extraction import Machine
from handful.features.backbone.weights import check_copy
from handful.images import Collection, collect, collect_images, iter_items
from handful.model import Model
from handful.output import check_output
from handful.pool import unlabelled_items
from handful.prediction import Assessment, assess_items
from handful.preparation import Preparation
from handful.recipes import make_recipe
from handful.report.document import write_fit_report
from handful.storage import check_model_output, load_model, save_model
from handful.training import train
from handful.trust.checks import findings_of
from handful.trust.error import beats_guessing, verdict

PathLike = str | os.PathLike[str]


class ImageClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An image classifier from a handful of labelled images, which knows how far to trust it.

    Each parameter is the `handful fit` option of the same name.

    Parameters
    ----------
    effort : {"fast", "normal", "best"}, optional
    pretrained : bool
        False uses no backbone, and downloads nothing.
    backbone : str or path, optional
        A timm model's name, or a folder that holds a copy of one.
    features : str, optional
        One view and a logistic head, in place of the fusion of many.
    encoder, columns, hidden, settings : optional
        An autoencoder between that view and the head.
    crop, size, bands : optional
    random_state : int
    device : str

    Attributes
    ----------
    classes_ : ndarray
    error_ : ErrorEstimate
        `estimate`, `low` and `high`: the mean of the classes' error rates, and a 95% interval.
    view_weights_ : dict
        How much each view counted.
    notes_ : list of str
        What `fit` decided by itself.
    findings_ : list of Finding
        What `handful check` reports, most serious first. A loaded model has no notes or findings.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> images = (digits.images * 15).astype("uint8")
    >>> model = ImageClassifier(pretrained=False).fit(images[:100], digits.target[:100])
    >>> model.predict(images[[126, 131]])
    array([0, 1])
    """

    def __init__(
        self,
        *,
        effort: str | None = None,
        pretrained: bool = True,
        backbone: PathLike | None = None,
        features: str | None = None,
        encoder: str | None = None,
        columns: str | None = None,
        hidden: Sequence[int] | None = None,
        settings: Mapping[str, str | float | bool] | None = None,
        crop: int | None = None,
        size: int | None = None,
        bands: str | None = None,
        random_state: int = 0,
        device: str = "auto",
    ) -> None:
        self.effort = effort
        self.pretrained = pretrained
        self.backbone = backbone
        self.features = features
        self.encoder = encoder
        self.columns = columns
        self.hidden = hidden
        self.settings = settings
        self.crop = crop
        self.size = size
        self.bands = bands
        self.random_state = random_state
        self.device = device

    def fit(
        self,
        X: Any,
        y: Iterable[Any] | None = None,
        groups: Iterable[Any] | None = None,
        unlabelled: Any = None,
    ) -> Self:
        """Learn from folders, tables or archives, or from paths, arrays or PIL images with labels `y`.

        Images that share one of `groups` (a patient, a video) are left out together in the error estimate.
        """
        options = self.get_params()
        seed, _ = options.pop("random_state"), options.pop("device")
        recipe = make_recipe(
            **options, seed=0 if seed is None else seed, has_unlabelled=unlabelled is not None
        )
        collection, values = _collection(X, y, groups)
        pool = [] if unlabelled is None else unlabelled_items(unlabelled)
        training = train(collection, recipe, pool, self._machine(), values)
        self._adopt(training.model)
        self._training = training
        self.notes_, self.findings_ = training.notes, findings_of(training, self._machine())

        for name, cause in training.unreadable:
            warnings.warn(f"Left out {name}: {cause}.", stacklevel=2)
        if not beats_guessing(self.error_, len(self.classes_)):
            warnings.warn(verdict(self.error_, len(self.classes_)), stacklevel=2)
        return self

    def assess(self, X: Any) -> list[Assessment]:
        """Each image's `path`, `label`, `confidence`, `status` and `note`, as the command gives them."""
        check_is_fitted(self)
        return list(
            assess_items(self._model, iter_items(_split(X, self._model.preparation)), self._machine())
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, (images, classes). An unreadable image is an error; see `assess`."""
        answers = self.assess(X)
        for each in answers:
            if each.status == "unreadable":
                raise UnreadableImageError(f"{each.path}: {each.note}.")
        return np.array([each.probabilities for each in answers]).reshape(-1, len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each image."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def save(self, path: PathLike) -> None:
        """Write one file that `load` and the `handful` command read."""
        check_is_fitted(self)
        check_model_output(Path(path))
        save_model(self._model, Path(path))

    def save_report(self, path: PathLike) -> None:
        """Write the page that `handful fit` writes. It shows training images, so it must follow `fit`."""
        check_is_fitted(self)
        if not hasattr(self, "_training"):
            raise InputError(
                "A model that was loaded or copied has no training images to report on. "
                "Call save_report after fit, or use handful evaluate."
            )
        page = Path(path)
        check_output(page, inputs=(), suffixes=(".html", ".htm"))
        write_fit_report(page, page.stem, self._training, self.findings_, self._machine())

    def __getstate__(self) -> dict[str, Any]:
        """A pickled model may be passed on, so the training images stay behind."""
        return {name: value for name, value in super().__getstate__().items() if name != "_training"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        images = replace(tags.input_tags, two_d_array=False, three_d_array=True, string=True)
        return replace(tags, input_tags=images)

    def _machine(self) -> Machine:
        return Machine(self.device, None if self.backbone is None else os.fspath(self.backbone))

    def _adopt(self, model: Model) -> Self:
        self._model = model
        self.classes_ = np.array(model.values)
        self.error_ = model.error
        self.view_weights_ = dict(model.shares)
        return self


def load(path: PathLike, *, backbone: PathLike | None = None, device: str = "auto") -> ImageClassifier:
    """Read a saved model. `backbone` is a folder with a copy of its backbone, for use offline."""
    model = load_model(Path(path))
    if backbone is not None:
        check_copy(Path(backbone).expanduser(), model.extractor.backbones.values())
    recipe, spec = model.recipe, model.recipe.encoder
    classifier = ImageClassifier(
        effort=None if recipe.features else recipe.effort,
        pretrained=recipe.pretrained,
        backbone=backbone or model.extractor.chosen_backbone,
        features=recipe.features,
        crop=recipe.crop,
        size=recipe.size,
        bands=recipe.bands,
        random_state=recipe.seed,
        device=device,
    )
    if spec is not None:
        settings = {name: getattr(spec, name) for name in MODEL_SETTINGS[spec.kind] + TRAINING_SETTINGS}
        classifier.set_params(encoder=spec.kind, columns=spec.columns, hidden=spec.hidden, settings=settings)
    return classifier._adopt(model)


def _collection(
    X: Any, y: Iterable[Any] | None, groups: Iterable[Any] | None
) -> tuple[Collection, dict[str, LabelValue] | None]:
    """The images with their labels as text and the caller's own value behind each text."""
    one_path = isinstance(X, str | os.PathLike)
    if y is None:
        sources = [X] if one_path else list(X)
        if groups is not None or not all(isinstance(source, str | os.PathLike) for source in sources):
            raise InputError(
                "Give labels: fit(images, labels). Only folders, tables and archives bring their own."
            )
        return collect(sources, split="train"), None
    if one_path:
        raise InputError("With labels, give a list of images. A folder or table brings its own: fit(path).")
    given = [_plain(label) for label in y]
    if any(np.ndim(label) for label in given):
        raise InputError("Give one label for each image, in a flat list.")
    collection = collect_images(X, given, None if groups is None else map(_plain, groups))
    values = {text: value for text, value in zip(collection.labels, given, strict=True) if text is not None}
    values |= {text: text for text in values.keys() & set(given)}  # of several spellings, the class's own
    of_one_kind = any(all(isinstance(each, kind) for each in values.values()) for kind in (str, int | float))
    return collection, values if of_one_kind else None


def _plain(value: Any) -> Any:
    """A NumPy or PyTorch scalar as Python's own."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _split(X: Any, preparation: Preparation) -> Any:
    """Decide from the model's bands whether a bare array is one image or many."""
    if not (isinstance(X, np.ndarray) and X.dtype.kind in "biufc" and X.ndim in (2, 3)):
        return X
    bands = preparation.intensity.bands
    flattened = X.ndim == 2 and X.shape[1] > 16 * X.shape[0]
    if flattened or (X.ndim == 3 and len(X) == bands == 3 and X.shape[2] > 4):
        raise InputError(f"An array of shape {X.shape} may be one image or several. Give a list of images.")
    one_image = X.ndim == 2 or X.shape[2] <= 4 or bands not in (1, 3) or preparation.bands is not None
    return [X] if one_image else list(X)
