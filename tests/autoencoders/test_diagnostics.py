import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.optimize import approx_fprime
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_info, threadpool_limits

from handful import InputError, load
from handful.autoencoders import ContractiveAutoencoder, MultiColumn, Stacked, diagnostics, plots

X, y = load_digits(n_class=3, return_X_y=True)
X, y = X[:90] / 16, y[:90]
ROW = X[0].clip(0.01, 0.99)


def fitted(**settings):
    return ContractiveAutoencoder(6, max_steps=80, random_state=0, **settings).fit(X)


def test_the_spectrum_is_that_of_the_numerical_jacobian():
    model = MultiColumn(Stacked(ContractiveAutoencoder(max_steps=40, random_state=0), (6, 4))).fit(X, y)
    numerical = approx_fprime(ROW, lambda row: model.transform([row])[0])
    np.testing.assert_allclose(diagnostics.jacobian(model, ROW), numerical, atol=1e-6)
    expected = np.linalg.svd(numerical, compute_uv=False)
    np.testing.assert_allclose(diagnostics.jacobian_spectrum(model, [ROW]), expected, atol=1e-6)


@pytest.mark.parametrize("tied", [True, False])
def test_the_energy_condition_is_the_divergence_of_the_reconstruction(tied):
    model = fitted(tied=tied)
    layer = model.encoder_.columns[0].layers[0]
    decoders = [lambda x: layer.encode(x) @ layer.decoder - x, lambda x: layer.decode(layer.encode(x)) - x]
    for found, field in zip(diagnostics.energy_condition(model, [ROW]), decoders, strict=True):
        assert found[0, 0] == pytest.approx(np.trace(approx_fprime(ROW, field)), abs=1e-4)


def test_the_contraction_ratio_starts_at_the_jacobian_norm_and_falls():
    model = fitted()
    near, far = diagnostics.contraction_ratios(model, [ROW], [1e-4, 1e3], directions=2000)
    root_mean_square = np.linalg.norm(diagnostics.jacobian(model, ROW)) / np.sqrt(len(ROW))
    assert 0.85 * root_mean_square < near <= 1.02 * root_mean_square
    assert far <= np.sqrt(6) / 1e3


def test_a_stronger_penalty_contracts_more():
    weak, strong = (diagnostics.jacobian_spectrum(fitted(contraction=weight), X) for weight in (0, 1))
    assert np.square(strong).sum() < 0.7 * np.square(weak).sum()


def test_plots_draw_any_label_as_text():
    model, label = fitted(), r"$\oops$"
    figures = [
        plots.plot_spectra({label: diagnostics.jacobian_spectrum(model, X[:3])}),
        plots.plot_contraction({label: diagnostics.contraction_ratios(model, X[:3], [1, 2])}),
        plots.plot_energy({label: diagnostics.energy_condition(model, X)}),
        plots.plot_filters({label: diagnostics.filters(model)}, (8, 8)),
        plots.plot_reconstructions({label: diagnostics.reconstructions(model, X[:4])}, originals=X[:4]),
    ]
    for figure in figures:
        svg = io.StringIO()
        figure.savefig(svg, format="svg")
        assert label in svg.getvalue()


def test_the_contraction_plot_has_the_radii_that_were_measured():
    ratios = diagnostics.contraction_ratios(fitted(), X[:3], [0.5, 3])
    (line,) = plots.plot_contraction({"CAE": ratios}).axes[0].lines
    np.testing.assert_array_equal(line.get_xydata(), [[0.5, ratios[0]], [3, ratios[1]]])


def test_a_model_that_the_command_saved_takes_its_images_or_their_rows(command, digit_folders, tmp_path):
    recipe = ["--features", "pixels", "--size", 8, "--encoder", "cae", "--hidden", 6, "--set", "max_steps=40"]
    assert command("fit", digit_folders / "train", "-o", tmp_path / "m", *recipe)[0] == 0
    model, paths = load(tmp_path / "m"), sorted(digit_folders.glob("test/*/*"))
    rows = np.array([np.ravel(Image.open(path)) for path in paths], np.float32) / 255
    frames = pd.DataFrame(rows), pd.DataFrame({"path": paths}), pd.DataFrame({"path": paths, "label": "a"})
    for diagnose in (
        diagnostics.jacobian_spectrum,
        diagnostics.energy_condition,
        diagnostics.reconstructions,
    ):
        expected = diagnose(model.encoder_, rows)
        for images in (paths, digit_folders / "test", str(digit_folders / "test"), rows, *frames):
            np.testing.assert_allclose(diagnose(model, images), expected, atol=1e-5)
    assert diagnostics.filters(model).shape == (6, 64)
    with pytest.raises(InputError, match="64 values, or a list of images"):
        diagnostics.jacobian_spectrum(model, rows[:, :49])


def test_what_has_no_encoder_is_refused(digit_model):
    for model in (load(digit_model), digit_model, ContractiveAutoencoder()):
        with pytest.raises(InputError, match="need a trained encoder"):
            diagnostics.filters(model)
    with pytest.raises(InputError, match="64 values"):
        diagnostics.reconstructions(fitted(), X[:, :9])


def test_ratios_can_be_averaged_and_then_plotted():
    ratios = diagnostics.contraction_ratios(fitted(), X[:3], [0.5, 3])
    assert type(ratios.mean()) is np.float64
    mean = (ratios + ratios) / 2
    (line,) = plots.plot_contraction({"CAE": mean}, radii=[0.5, 3]).axes[0].lines
    np.testing.assert_array_equal(line.get_xydata(), [[0.5, ratios[0]], [3, ratios[1]]])
    with pytest.raises(InputError, match="radii="):
        plots.plot_contraction({"CAE": mean})


def test_bad_input_gets_a_clear_error():
    model = fitted()
    for call, cause in (
        (lambda: diagnostics.jacobian_spectrum(model, []), "one or more rows"),
        (lambda: diagnostics.energy_condition(model, X * np.nan), "NaN"),
        (lambda: diagnostics.contraction_ratios(model, X, [0, 1]), "above 0"),
        (lambda: plots.plot_reconstructions({"CAE": X}, originals=["a.png"]), "model.extract"),
    ):
        with pytest.raises(InputError, match=cause):
            call()


def test_the_spectrum_keeps_blas_to_one_thread(monkeypatch):
    model, seen, svd = fitted(), set(), np.linalg.svd

    def watched(*matrix, **options):
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return svd(*matrix, **options)

    monkeypatch.setattr(np.linalg, "svd", watched)
    with threadpool_limits(2, "blas"):
        diagnostics.jacobian_spectrum(model, X[:1])
    assert seen == {1}
