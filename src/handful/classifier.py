"""The scikit-learn estimator around the pipeline, and loading one from its file."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from handful.analysis.census import count_images
from handful.analysis.checks import findings_of
from handful.analysis.counts import CountRow
from handful.analysis.heat_maps import heat_maps
from handful.analysis.training_files import remember_files
from handful.autoencoders.spec import MODEL_SETTINGS, TRAINING_SETTINGS
from handful.datasets import iter_items, passed_over_note, unlabelled_items
from handful.datasets.columns import ColumnNames
from handful.datasets.fit_inputs import caller_values, collect_for_fit
from handful.datasets.in_memory import flat, split_by_bands
from handful.errors import InputError, UnreadableImageError
from handful.features.backbone.weights import check_copy
from handful.features.extraction import extract_all
from handful.features.extractor import view_values
from handful.features.machine import Machine
from handful.heads.single_view import SingleViewHead
from handful.images import Item
from handful.model import Model
from handful.model.fitted import LabelValue
from handful.model.prediction import Assessment, assess_items
from handful.model.recipe import Recipe
from handful.model.shift_watch import ShiftWatch
from handful.model.storage import load_model
from handful.outputs.guard import check_output
from handful.outputs.models import check_model_output, save_model
from handful.report.document import write_fit_report
from handful.runtime.threads import thread_limit
from handful.training.class_words import fit_names, has_only_names
from handful.training.pipeline import train
from handful.training.recipes import check_takes_pool, make_recipe
from handful.trust.error import beats_guessing, verdict

if TYPE_CHECKING:
    from handful.analysis.agreement import Agreement

PathLike = str | os.PathLike[str]
RandomState = int | np.random.RandomState | np.random.Generator | None
_NOT_IN_RECIPE = ("label_column", "group_column", "random_state", "device", "threads", "cache")


class ImageClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An image classifier from a handful of labelled images, which knows how far to trust it.

    Each parameter is the `handful fit` option of the same name.

    Parameters
    ----------
    effort : {"fast", "normal", "best"}, default=None
        How much work the default recipe does. None is "normal".
    pretrained : bool, default=True
        False uses no backbone, and downloads nothing.
    backbone : str or path, default=None
        A timm model's name, or a folder that holds a copy of one. None is DINOv2-S.
    features : str, default=None
        One view and a logistic head, in place of the fusion of many.
    encoder : {"plain", "dae", "sparse", "cae", "cae-h", "gae", "rbm"}, default=None
        An autoencoder between that view and the head.
    columns : {"one", "per-class"}, default=None
        One encoder for all images, as with None, or one for each class.
    hidden : int or sequence of int, default=None
        The size of each of the encoder's layers. None is one of 256.
    settings : dict, default=None
        The encoder's other settings, as for `--set`.
    crop : int, default=None
        Cut each image to this many of its own pixels about the centre.
    size : int, default=None
        The side at which the backbone, or a view that has a size, sees each image.
    bands : str, default=None
        The bands to use, such as "4,3,2".
    normal : label, default=None
        The class without defects. If it is the only one, the model is a detector of anything else.
    catch : dict, default=None
        The share of a class that must be caught, as in {"crack": 0.95}. "anomalous" is all but `normal`.
    classes : list of labels or dict, default=None
        Words for some classes, as in {"T72": "a tank"}; it implies "best". With these, `fit` needs no image.
    teacher : bool, default=False
        True labels the unlabelled images at best effort, for a model that predicts at the default's speed.
    float32 : bool, default=False
        True runs the backbones in full precision: slower, but every machine gives the same probabilities.
    label_column : str, default=None
        The column of a table or data frame that holds the labels. None finds it by its name.
    group_column : str, default=None
        The column whose equal values mark related images. None is the column "group", if there is one.
    random_state : int, RandomState or Generator, default=0
        The seed of the folds and of an encoder. None is 0.
    device : str, default="auto"
        "cpu", "cuda" or another PyTorch device.
    threads : int, default=None
        None is one for each usable core, up to `OMP_NUM_THREADS`.
    cache : bool, default=True
        False neither reads nor writes the feature cache.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted.
    error_ : ErrorEstimate
        `estimate`, `low` and `high`: the mean of the classes' error rates, and a 95% interval.
    false_alarms_ : ErrorEstimate or None
        With `normal`, the share of normal images whose anomaly is above 1.
    verdict_ : str
        What `handful fit` says of the error, of false alarms and of `catch`.
    view_weights_ : dict
        How much each view counted.
    encoder_ : Encoder or None
        The trained autoencoder, for `handful.autoencoders.diagnostics`.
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
        hidden: int | Sequence[int] | None = None,
        settings: Mapping[str, str | float | bool] | None = None,
        crop: int | None = None,
        size: int | None = None,
        bands: str | None = None,
        normal: LabelValue | None = None,
        catch: Mapping[Any, float] | None = None,
        classes: Sequence[LabelValue] | Mapping[Any, str | None] | None = None,
        teacher: bool = False,
        float32: bool = False,
        label_column: str | None = None,
        group_column: str | None = None,
        random_state: RandomState = 0,
        device: str = "auto",
        threads: int | None = None,
        cache: bool = True,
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
        self.normal = normal
        self.catch = catch
        self.classes = classes
        self.teacher = teacher
        self.float32 = float32
        self.label_column = label_column
        self.group_column = group_column
        self.random_state = random_state
        self.device = device
        self.threads = threads
        self.cache = cache

    def fit(
        self,
        X: Any = None,
        y: Iterable[Any] | None = None,
        groups: Iterable[Any] | None = None,
        unlabelled: Any = None,
    ) -> Self:
        """Learn from folders, tables, data frames or archives, or from images with labels `y`.

        An image is a path, an array, a tensor or a PIL image.
        Images that share one of `groups` (a patient, a video) are left out together in the error estimate.
        """
        options = {name: value for name, value in self.get_params().items() if name not in _NOT_IN_RECIPE}
        recipe = make_recipe(**options, seed=seed_of(self.random_state))
        if unlabelled is not None:
            check_takes_pool(recipe)
        columns = ColumnNames(self.label_column, self.group_column)
        collection, values = collect_for_fit(X, y, groups, columns, recipe.normal)
        pool = [] if unlabelled is None else unlabelled_items(unlabelled, collection.held_out)
        if has_only_names(collection, recipe):
            return self._fit_names(recipe, [*collection.items, *pool])
        with thread_limit(self.threads):
            training = train(collection, recipe, pool, self._machine(), values)
            self.findings_ = findings_of(training, self._machine())
        remember_files(training, self._machine())
        self.notes_ = [*(table.describe() for table in collection.tables), *training.notes]
        self._adopt(training.model)
        self._training = training

        warn_of_unreadable(training.unreadable)
        if not training.model.is_detector and not beats_guessing(self.error_, len(self.classes_)):
            warnings.warn(verdict(self.error_, len(self.classes_)), stacklevel=2)
        return self

    def assess(self, X: Any) -> list[Assessment]:
        """Each image's `path`, `label`, `confidence`, `status` and `note`, as the command gives them."""
        check_is_fitted(self)
        with thread_limit(self.threads):
            answers = list(assess_items(self._model, self._items(X), self._machine()))
        watch = ShiftWatch(self._model)
        for each in answers:
            watch.add(each)
        if message := watch.message():
            warnings.warn(message, stacklevel=2)
        return answers

    def explain(self, images: Any) -> list[np.ndarray]:
        """Where the model looked: for each image a float (rows, columns) map from 0 to 1, at its own size."""
        check_is_fitted(self)
        with thread_limit(self.threads):
            return heat_maps(self._model, self._items(images), self._machine())

    def count(self, images: Any, audit: Any = None) -> list[CountRow]:
        """The rows of `handful count`: `sample`, `class_name`, `count`, `share`, `low` and `high`.

        `audit` labels some of `images`, drawn at random: tables, a data frame, or a dict from place to label.
        """
        check_is_fitted(self)
        with thread_limit(self.threads):
            return count_images(self._model, self._items(images), audit, self._machine(), images)

    def extract(self, X: Any) -> np.ndarray:
        """For a model with `features`, that view as (images, values): what its encoder takes."""
        check_is_fitted(self)
        model, items = self._model, list(self._items(X))
        if model.recipe.features is None:
            raise InputError(
                "The default recipe has many views. extract needs a model fitted with features=."
            )
        with thread_limit(self.threads):
            features = extract_all(items, model.preparation, model.extractor, self._machine())
        return view_values(model.recipe.features, features)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, (images, classes). An unreadable image is an error; see `assess`."""
        answers = self.assess(X)
        for each in answers:
            if each.status == "unreadable":
                raise UnreadableImageError(f"{each.path}: {each.note}.")
        return np.array([each.probabilities for each in answers]).reshape(-1, len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """The class of each image: the likeliest, unless `catch` moves the decision."""
        probabilities = self.predict_proba(X)
        return np.asarray(self.classes_[self._model.decide(probabilities)])

    def save(self, path: PathLike) -> None:
        """Write one file that `load` and the `handful` command read."""
        check_is_fitted(self)
        check_model_output(Path(path))
        save_model(self._model, Path(path))

    def export(self, path: PathLike, check: Any = None) -> "Agreement":
        """Write the whole model as one ONNX file, if that answers as `predict` does.

        It is checked on the images of `check`, or else on some training images that are files.
        """
        from handful.exporting import export_model  # the onnx package is slow to import

        check_is_fitted(self)
        images = None if check is None else list(self._items(check))
        with thread_limit(self.threads):
            return export_model(self._model, Path(path), self._machine(), images)

    def save_report(self, path: PathLike) -> None:
        """Write the page that `handful fit` writes. It shows training images, so it must follow `fit`."""
        check_is_fitted(self)
        if not hasattr(self, "_training"):
            raise InputError(
                "A model that was loaded, copied or fitted from names has no training images to report on. "
                "Call save_report after fit, or use handful evaluate."
            )
        page = Path(path)
        check_output(page, inputs=(), suffixes=(".html", ".htm"))
        with thread_limit(self.threads):
            write_fit_report(page, page.stem, self._training, self.findings_, self._machine())

    def __getstate__(self) -> dict[str, Any]:
        """A pickled model may be passed on, so the training images stay behind."""
        return {name: value for name, value in super().__getstate__().items() if name != "_training"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        images = replace(tags.input_tags, two_d_array=False, three_d_array=True, string=True)
        return replace(tags, input_tags=images)

    def _fit_names(self, recipe: Recipe, images: list[Item]) -> Self:
        given = [] if self.classes is None else flat(self.classes)
        values = caller_values([name for name, _ in recipe.classes], given)
        with thread_limit(self.threads):
            self._adopt(fit_names(recipe, images, self._machine(), values))
        self.notes_, self.findings_ = self._model.preparation.describe(), []
        if hasattr(self, "_training"):
            del self._training
        return self

    def _machine(self) -> Machine:
        return Machine.of(self.device, self.backbone, self.cache)

    def _items(self, X: Any) -> Iterator[Item]:
        preparation = self._model.preparation
        plain = preparation.intensity.bands in (1, 3) and preparation.bands is None
        passed_over: list[str] = []
        yield from iter_items(split_by_bands(X, grey_or_colour=plain), passed_over)
        if passed_over:
            warnings.warn(passed_over_note(passed_over), stacklevel=2)

    def _adopt(self, model: Model) -> Self:
        self._model = model
        mixed = model.is_detector and not isinstance(model.values[0], str)  # 0 must not become "0"
        self.classes_ = np.array(model.values, object if mixed else None)
        self.error_ = model.error
        self.false_alarms_ = model.alarm.false_alarms if model.alarm else None
        self.verdict_ = "\n".join(model.verdicts())
        self.view_weights_ = model.shown_shares
        self.encoder_ = model.head.encoder if isinstance(model.head, SingleViewHead) else None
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
        backbone=backbone or (None if model.by_names else model.extractor.chosen_backbone),
        features=recipe.features,
        crop=recipe.crop,
        size=recipe.size,
        bands=recipe.bands,
        normal=recipe.normal,
        catch=dict(recipe.catch) or None,
        classes=dict(recipe.classes) or None,
        teacher=recipe.teacher,
        float32=recipe.float32,
        random_state=recipe.seed,
        device=device,
    )
    if spec is not None:
        settings = {name: getattr(spec, name) for name in MODEL_SETTINGS[spec.kind] + TRAINING_SETTINGS}
        classifier.set_params(encoder=spec.kind, columns=spec.columns, hidden=spec.hidden, settings=settings)
    return classifier._adopt(model)


def seed_of(random_state: RandomState) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return 0 if random_state is None else random_state


def warn_of_unreadable(unreadable: Iterable[tuple[str, str]]) -> None:
    for name, cause in unreadable:
        warnings.warn(f"Left out {name}: {cause}.", stacklevel=3)
