import numpy as np
import pytest
from PIL import Image
from skimage import data
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from handful.errors import InputError, UnreadableImageError
from handful.features import SceneDescriptor, scene_descriptor


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("size", [(1, 1), (1, 2), (2, 1), (3, 3), (20, 2000), (2000, 20)])
@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("flat", [False, True])
def test_any_shape_gives_540_finite_values(size, bands, flat):
    values = scene_descriptor(noise(*size, bands) * (not flat))
    assert (values.shape, values.dtype) == ((540,), np.float32)
    assert np.isfinite(values).all()


def test_the_reduced_descriptor_is_the_first_315_values():
    image = noise(30, 40, 3)
    np.testing.assert_array_equal(scene_descriptor(image, reduced=True), scene_descriptor(image)[:315])


def test_grey_equals_its_colour_copy():
    grey = noise(30, 40, 1)
    np.testing.assert_array_equal(scene_descriptor(grey), scene_descriptor(grey.repeat(3, axis=2)))


@pytest.mark.parametrize("bands", [1, 3])
def test_memory_layout_does_not_matter(bands):
    view = noise(40, 60, 3)[::-1, ::2, ::-1].swapaxes(0, 1)[..., :bands]
    view.flags.writeable = False
    np.testing.assert_array_equal(scene_descriptor(view), scene_descriptor(view.copy()))


@pytest.mark.parametrize("image", [noise(4, 4), noise(4, 4, 4), noise(0, 4, 3), noise(4, 4, 3) / 255])
def test_other_arrays_are_refused(image):
    with pytest.raises(InputError, match="uint8 array of shape"):
        scene_descriptor(image)


def test_names_match_values():
    image = np.zeros((30, 30, 3), np.uint8)
    image[25:] = 255
    descriptor = SceneDescriptor()
    named = dict(zip(descriptor.get_feature_names_out(), descriptor.fit_transform([image])[0], strict=True))
    assert len(named) == 540
    assert named["colour_L_31"] == pytest.approx(1 / 6)
    assert named["edges_bottom_90deg"] == named["edges_top_none"] == 1
    assert named["texture_V_1_down_contrast"] == pytest.approx(255**2 / 29)
    assert named["texture_V_1_right_contrast"] == 0


def test_paths_arrays_and_pil_images_agree_with_the_function(tmp_path):
    image = data.astronaut()[::8, ::8]
    Image.fromarray(image).save(tmp_path / "a.png")
    settings = {"reduced": True, "alpha": 0.5, "threshold": 5, "band_limits": (0.2, 0.5)}
    sources = [tmp_path / "a.png", str(tmp_path / "a.png"), image, Image.fromarray(image)]
    rows = SceneDescriptor(**settings, n_jobs=2).fit_transform(iter(sources))
    np.testing.assert_array_equal(rows, [scene_descriptor(image, **settings)] * 4)


def test_deep_images_share_the_training_scale():
    bright = noise(20, 20).astype(np.uint16) * 10 + noise(20, 20).T % 7
    descriptor = SceneDescriptor().fit([bright, bright // 2])
    together = descriptor.transform([bright, bright // 2])
    lightness = together[:, :32] @ np.arange(32)
    assert lightness[0] > 1.5 * lightness[1] > 0
    np.testing.assert_array_equal(descriptor.transform([bright // 2])[0], together[1])


def test_it_works_in_pipelines_and_searches():
    stripes = [np.tile(np.arange(24) // width % 2 * 30, (24, 1)).astype(np.uint8) for width in range(4, 10)]
    images, labels = stripes + [image.T for image in stripes], [0] * 6 + [1] * 6
    pipeline = make_pipeline(SceneDescriptor(reduced=True), KNeighborsClassifier(1))
    assert cross_val_score(clone(pipeline), np.stack(images), labels, cv=2).tolist() == [1, 1]
    search = GridSearchCV(pipeline, {"scenedescriptor__threshold": [100, 10]}, cv=2).fit(images, labels)
    assert search.cv_results_["mean_test_score"].tolist() == [0.5, 1]


def test_misuse_is_named(tmp_path):
    with pytest.raises(NotFittedError):
        SceneDescriptor().transform([noise(9, 9)])
    with pytest.raises(InputError, match="at least one image"):
        SceneDescriptor().fit([])
    with pytest.raises(InputError, match="alpha"):
        SceneDescriptor(alpha=-1).fit([noise(9, 9)])
    with pytest.raises(InputError, match="1 or 3 bands"):
        SceneDescriptor(bands="1,2").fit([noise(9, 9, 3)])
    with pytest.raises(UnreadableImageError, match=r"missing\.png"):
        SceneDescriptor().fit([noise(9, 9)]).transform([tmp_path / "missing.png"])
