"""The scene descriptor as a scikit-learn transformer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from handful.errors import InputError, UnreadableImageError
from handful.features import edges
from handful.features.scene import scene_descriptor, scene_feature_names
from handful.images import Item, iter_items, learn_intensity
from handful.progress import track

_INTENSITY_SAMPLE = 64
_INTENSITY_SIDE = 128


class SceneDescriptor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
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
        items = list(iter_items(X))
        if not items:
            raise InputError("SceneDescriptor needs at least one image to fit.")
        pictures = []
        for index in np.linspace(0, len(items) - 1, min(len(items), _INTENSITY_SAMPLE), dtype=int):
            with _naming(items[index]):
                pictures.append(items[index].read(self.bands, at_least=_INTENSITY_SIDE))
        intensity = learn_intensity(pictures)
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
        items = list(iter_items(X))
        in_threads = Parallel(self.n_jobs, require="sharedmem", return_as="generator")
        described = in_threads(delayed(self._describe)(item) for item in items)
        rows = np.empty((len(items), len(self.get_feature_names_out())), np.float32)
        for index, row in enumerate(track(described, "Describing scenes", len(items))):
            rows[index] = row
        return rows

    def fit_transform(self, X: Any, y: object = None) -> NDArray[np.float32]:
        """Fit and transform, going through X only once, so that it may be a generator."""
        items = list(iter_items(X))
        return self.fit(items).transform(items)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Name each column, as in `colour_L_0`, `edges_top_45deg` and `texture_V_4_down_entropy`."""
        return np.array(scene_feature_names(reduced=self.reduced), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _describe(self, item: Item) -> NDArray[np.float32]:
        with _naming(item):
            image = self.intensity_.apply(item.read(self.bands))
        return scene_descriptor(
            image,
            reduced=self.reduced,
            alpha=self.alpha,
            threshold=self.threshold,
            band_limits=self.band_limits,
        )


@contextmanager
def _naming(item: Item) -> Iterator[None]:
    try:
        yield
    except UnreadableImageError as error:
        raise UnreadableImageError(f"{item.name}: {error}") from error
