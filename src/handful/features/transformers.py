"""Views as scikit-learn transformers, so that a whole pipeline can start from image files."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from handful.datasets import iter_items
from handful.datasets.in_memory import as_images, flat, is_numeric
from handful.errors import InputError, UnreadableImageError
from handful.features import edges
from handful.features.computing import VIEW_BYTES_PER_PIXEL
from handful.features.extraction import extract_all
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.features.registry import VIEWS, ImageView
from handful.features.scene import scene_descriptor, scene_feature_names
from handful.images import Item, learn_intensity
from handful.images.preparation import learn_preparation
from handful.images.sampling import sample_pictures
from handful.runtime.memory import claim, within_budget
from handful.runtime.progress import track
from handful.runtime.settings import LARGEST_CROP, LARGEST_SIZE, whole_number


class ImageTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer whose X is a folder, or a sequence of paths, arrays or PIL images of any sizes."""

    def fit_transform(self, X: Any, y: object = None) -> NDArray[np.float32]:
        """Fit and transform, going through X only once, so that it may be a generator."""
        items = self._items(X)
        rows: NDArray[np.float32] = self.fit(items, y).transform(items)
        return rows

    def _items(self, X: Any) -> list[Item]:
        return list(iter_items(X))

    def _training_items(self, X: Any) -> list[Item]:
        if items := self._items(X):
            return items
        raise InputError(f"{type(self).__name__} needs at least one image to fit.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags


class SizedView(ClassNamePrefixFeaturesOutMixin, ImageTransformer):  # type: ignore[misc]
    """The values that `handful features` gives for a view that sees each image at one size.

    Parameters
    ----------
    size : int, optional
        The side at which each image is seen. By default the view's own.
    crop : int, optional
        First cut each image to this many of its own pixels about the centre.
    bands : str, optional
        The bands to use, such as "4,3,2".

    Attributes
    ----------
    preparation_ : Preparation
        The intensity mapping and the geometry, which `fit` learns as `handful fit` does.
    """

    view: ClassVar[str]

    def __init__(self, size: int | None = None, *, crop: int | None = None, bands: str | None = None) -> None:
        self.size = size
        self.crop = crop
        self.bands = bands

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the intensity mapping and the geometry from a sample of the images.

        With labels `y`, radar chips stay whole if their classes differ outside the automatic crop.
        """
        size = None if self.size is None else whole_number("size", self.size, 1, LARGEST_SIZE)
        crop = None if self.crop is None else whole_number("crop", self.crop, 1, LARGEST_CROP)
        items = self._training_items(X)
        labels = None if y is None else list(map(str, flat(y)))
        if labels is not None and len(labels) != len(items):
            raise InputError(
                f"There are {len(items)} images but {len(labels)} labels. Give one for each image."
            )
        self.preparation_ = learn_preparation(items, crop, self.bands, size, labels)
        self._extractor = Extractor((self.view,), size)
        view, blank = VIEWS[self.view], np.zeros((1, 1, self.preparation_.intensity.bands), np.uint8)
        assert isinstance(view, ImageView)
        self._n_features_out = view(blank, size).size
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return one row for each image. An unreadable one raises, since a skipped row would shift y."""
        check_is_fitted(self)
        return extract_all(self._items(X), self.preparation_, self._extractor, Machine("cpu"))[self.view]

    def _items(self, X: Any) -> list[Item]:
        if is_numeric(matrix := as_images(X)) and matrix.ndim == 2:
            raise InputError(
                f"An array of shape {matrix.shape} may be one image or a row for each. "
                "Give [image], or reshape the rows to (images, rows, columns)."
            )
        return super()._items(X)


class Pixels(SizedView):
    """The image at `size` x `size` (32), as (row, column, band) values in [0, 1]. See `SizedView`.

    Examples
    --------
    >>> Pixels(size=4).fit_transform([np.zeros((40, 60), np.uint8), np.zeros((9, 9), np.uint8)]).shape
    (2, 16)
    """

    view = "pixels"


class SmoothPixels(SizedView):
    """`Pixels` after a light blur, which quiets speckle and small shifts."""

    view = "smooth-pixels"


class CentredPixels(SizedView):
    """`SmoothPixels`, centred on the object and freed of the sensor's gain; for radar chips."""

    view = "centred-pixels"


class HOG(SizedView):
    """Gradient energy in 12 directions for each 8-pixel cell, at `size` (64); Dalal and Triggs (2005).

    Examples
    --------
    >>> HOG(size=32).fit_transform([np.zeros((40, 60), np.uint8)]).shape
    (1, 192)
    """

    view = "hog"


class SceneDescriptor(ImageTransformer):
    """Colour, edge and texture features of whole images (Potapov, Batishcheva and Peterson).

    X is a sequence of paths, arrays or PIL images, which may differ in size. None is resized.

    Parameters
    ----------
    reduced : bool
        Give the 315 colour and edge values instead of all 540.
    alpha, threshold, band_limits
        The edge detector's settings; see `scene_descriptor`.
    bands : str, optional
        The one or three bands to use from images that have others, such as "4,3,2".
    n_jobs : int, optional
        The number of threads; -1 is one for each core.

    Attributes
    ----------
    intensity_ : Intensity
        How stored values become 8-bit. It is all that `fit` learns, and it leaves 8-bit images as they are.

    Examples
    --------
    >>> images = [np.zeros((40, 60, 3), np.uint8), np.zeros((25, 25), np.uint8)]
    >>> SceneDescriptor(reduced=True).fit_transform(images).shape
    (2, 315)
    """

    def __init__(
        self,
        *,
        reduced: bool = False,
        alpha: float = edges.ALPHA,
        threshold: float = edges.THRESHOLD,
        band_limits: tuple[float, float] = edges.BAND_LIMITS,
        bands: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.reduced = reduced
        self.alpha = alpha
        self.threshold = threshold
        self.band_limits = band_limits
        self.bands = bands
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn the mapping to 8 bits from an evenly spaced sample of the images."""
        edges.check_edge_parameters(self.alpha, self.threshold, self.band_limits)
        intensity = learn_intensity(sample_pictures(self._training_items(X), self.bands))
        if intensity.bands not in (1, 3):
            raise InputError(
                f"The scene descriptor takes 1 or 3 bands, but the images have {intensity.bands}. "
                'Choose some, as in SceneDescriptor(bands="1").'
            )
        self.intensity_ = intensity
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return one row for each image. An unreadable one raises, since a skipped row would shift y."""
        check_is_fitted(self)
        items = self._items(X)
        in_threads = Parallel(self.n_jobs, require="sharedmem", return_as="generator")
        described = in_threads(
            delayed(within_budget)(partial(self._describe, item), item.name) for item in items
        )
        rows = np.empty((len(items), len(self.get_feature_names_out())), np.float32)
        for index, row in enumerate(track(described, "Describing scenes", len(items))):
            rows[index] = row
        return rows

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Name each column, as in `colour_L_0`, `edges_top_45deg` and `texture_V_4_down_entropy`."""
        return np.array(scene_feature_names(reduced=self.reduced), dtype=object)

    def _describe(self, item: Item) -> NDArray[np.float32]:
        try:
            image = self.intensity_.apply(item.read(self.bands))
        except UnreadableImageError as error:
            raise UnreadableImageError(f"{item.name}: {error}") from error
        claim(image.nbytes + VIEW_BYTES_PER_PIXEL * image[..., 0].size)
        return scene_descriptor(
            image,
            reduced=self.reduced,
            alpha=self.alpha,
            threshold=self.threshold,
            band_limits=self.band_limits,
        )
