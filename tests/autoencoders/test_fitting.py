import subprocess
import sys

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from sklearn.datasets import load_digits

from handful.autoencoders.encoder import Encoder
from handful.autoencoders.fitting import fit_encoder, fit_grid
from handful.autoencoders.scaling import fit_scaling
from handful.autoencoders.spec import MODEL_SETTINGS, EncoderSpec, parse_encoder
from handful.errors import InputError, TrainingError

X, y = load_digits(return_X_y=True)


def history(encoder):
    return encoder.columns[0].layers[0].history


@pytest.mark.parametrize("rows", [10, 1500])
@pytest.mark.parametrize("kind", MODEL_SETTINGS)
def test_defaults_learn_and_stop_on_a_plateau(kind, rows):
    spec = EncoderSpec(kind, hidden=(32,))
    encoder = fit_encoder(spec, X[:rows])
    mean_row_error = encoder.scaling.apply(X[:rows]).var(axis=0).mean()
    assert encoder.reconstruction_errors(X[:rows]).mean() < 0.6 * mean_row_error
    assert history(encoder).steps[-1] < spec.max_steps


def test_a_default_rate_that_is_too_high_is_lowered(monkeypatch):
    with pytest.raises(TrainingError):
        fit_encoder(EncoderSpec("dae", learning_rate=0.5), X[:10])
    monkeypatch.setattr("handful.autoencoders.models.plain.Plain.learning_rate", 0.5)
    lowered = fit_encoder(EncoderSpec("dae"), X[:10])
    assert history(lowered).reconstruction[-1] < 0.8 * history(lowered).reconstruction[0]
    at_set_rates = (
        fit_grid([EncoderSpec("dae", learning_rate=0.5 * share)], X[:10])[0] for share in (1 / 4, 1 / 16)
    )
    assert any(
        np.array_equal(lowered.transform(X), each.transform(X))
        for each in at_set_rates
        if isinstance(each, Encoder)
    )


@pytest.mark.parametrize("columns", ["one", "per-class"])
def test_a_grid_point_that_overshoots_starts_again_alone(columns, monkeypatch):
    calm, wild = (
        EncoderSpec("cae", columns, (8,), max_steps=40, tolerance=0, contraction=w) for w in (0.01, 1)
    )

    def at_rate(spec, rate):
        return fit_encoder(replace(spec, learning_rate=rate), X[:40], y[:40] % 3).transform(X)

    # At the default rate of 0.02, only the wild point counts as having overshot.
    def overshot(layer):
        return any(
            np.allclose(layer.weights, each.layers[0].weights, atol=1e-3) for each in first_try.columns
        )

    first_try = fit_encoder(replace(wild, learning_rate=0.02), X[:40], y[:40] % 3)
    monkeypatch.setattr("handful.autoencoders.trainer._has_overshot", overshot)
    together = fit_grid([calm, wild], X[:40], y[:40] % 3)
    np.testing.assert_allclose(together[0].transform(X), at_rate(calm, 0.02), atol=1e-3)
    np.testing.assert_allclose(together[1].transform(X), at_rate(wild, 0.005), atol=1e-3)
    assert np.abs(at_rate(calm, 0.02) - at_rate(calm, 0.005)).max() > 0.05


def test_steps_do_not_grow_with_the_rows():
    encoder = fit_encoder(EncoderSpec("dae", hidden=(16,)), np.tile(X, (34, 1)))
    assert history(encoder).steps[-1] < 3000


def test_each_column_knows_its_own_class_best():
    kept = np.concatenate([np.flatnonzero(y == label)[:count] for label, count in enumerate([100, 30, 5])])
    encoder = fit_encoder(EncoderSpec("dae", "per-class", (8,)), X[kept], y[kept], unlabelled=X[y == 3])
    for label in range(4):
        assert encoder.reconstruction_errors(X[y == label]).mean(axis=0).argmin() == label


@pytest.mark.parametrize("kind", MODEL_SETTINGS)
def test_a_class_of_one_row_trains(kind):
    encoder = fit_encoder(EncoderSpec(kind, "per-class", (8,)), X[:11], [0] * 10 + [1])
    assert np.isfinite(encoder.transform(X)).all()


def test_unlabelled_rows_are_learnt():
    spec = EncoderSpec("plain", hidden=(16,))
    alone, helped = fit_encoder(spec, X[:10]), fit_encoder(spec, X[:10], unlabelled=X[10:500])
    assert helped.reconstruction_errors(X[500:]).mean() < 0.5 * alone.reconstruction_errors(X[500:]).mean()


@pytest.mark.parametrize("hidden", [(8,), (8, 4)])
@pytest.mark.parametrize("columns", ["one", "per-class"])
def test_a_grid_point_trains_as_it_would_alone(columns, hidden):
    specs = [
        EncoderSpec("gae", columns, hidden, max_steps=30, batch_size=8, contraction=w) for w in (0.01, 1)
    ]
    together = fit_grid(specs, X[:40], y[:40] % 3)
    for spec, encoder in zip(specs, together, strict=True):
        alone = fit_encoder(spec, X[:40], y[:40] % 3)
        np.testing.assert_allclose(encoder.transform(X), alone.transform(X), atol=1e-3)
    assert np.abs(together[0].transform(X) - together[1].transform(X)).max() > 0.05


def test_a_failed_grid_point_spares_the_others():
    good, bad = fit_grid([EncoderSpec("gae", hidden=(32,), mu=mu) for mu in (1, 1e4)], X[:200])
    assert isinstance(bad, TrainingError)
    assert history(good).reconstruction[-1] < history(good).reconstruction[0]


def test_only_penalty_weights_may_differ_in_a_grid():
    with pytest.raises(InputError, match="may differ only"):
        fit_grid([EncoderSpec("dae", noise=0.1), EncoderSpec("dae", noise=0.2)], X)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (EncoderSpec("gae", hidden=(32,), mu=1e4), r"(diverged|collapsed).*mu \(now 10000\)"),
        (EncoderSpec("plain", hidden=(32,), learning_rate=1e6), "diverged.*learning_rate"),
        (EncoderSpec("cae", hidden=(32,), contraction=1e5), "collapsed.*contraction"),
        (EncoderSpec("sparse", hidden=(32,), sparsity=1e4), "collapsed.*sparsity"),
    ],
)
def test_failed_training_names_its_cause(spec, message):
    with pytest.raises(TrainingError, match=message):
        fit_encoder(spec, X[:200])


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (np.full((3, 2), np.nan), {}, "NaN"),
        (np.zeros((0, 2)), {}, "at least one row"),
        (X, {"unlabelled": X[:, :5]}, "unlabelled rows have shape"),
        (X, {}, "a label for each row"),
    ],
)
def test_bad_rows_are_refused(rows, options, message):
    with pytest.raises(InputError, match=message):
        fit_encoder(EncoderSpec("dae", "per-class"), rows, **options)


def test_the_seed_alone_decides_the_result():
    spec, state = EncoderSpec("dae", hidden=(8,), max_steps=20), torch.get_rng_state()
    first, again, other = (fit_encoder(spec, X[:300], seed=seed).transform(X) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_bfloat16_products_reach_the_loss_of_float32(monkeypatch):
    monkeypatch.setattr("handful.autoencoders.trainer.has_fast_bfloat16", lambda device: True)
    specs = [EncoderSpec("cae-h", max_steps=60, precision=precision) for precision in ("auto", "float32")]
    narrow, full = (history(fit_encoder(spec, X[:32])).objective[-1] for spec in specs)
    assert narrow != full
    assert narrow == pytest.approx(full, rel=0.005)


def test_pixels_share_a_scale_and_mixed_units_do_not():
    assert np.ptp(fit_scaling(X / 16).span) == 0
    mixed = np.random.default_rng(0).random((50, 3)) * [1, 0.01, 0.001]
    np.testing.assert_allclose(np.ptp(fit_scaling(mixed).apply(mixed), axis=0), 1)


def test_options_are_parsed_from_text():
    spec = parse_encoder("gae", "per-class", [4, 3], {"lambda": "0.5", "mu": "-2", "tied": "false"})
    assert spec == EncoderSpec("gae", "per-class", (4, 3), contraction=0.5, mu=-2, tied=False)
    assert parse_encoder("none", None, None, {}) is None


def test_numpys_numbers_are_options_too():
    spec = parse_encoder("cae", None, np.array([4, 3]), {"lambda": np.float64(0.5), "tied": np.False_})
    assert spec == EncoderSpec("cae", hidden=(4, 3), contraction=0.5, tied=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((None, "one", None, {}), "--columns applies only"),
        (("none", None, [3], {}), "--hidden applies only"),
        ((None, None, None, {"noise": 0.1}), "--set applies only"),
        (("vae", None, None, {}), "no encoder 'vae'"),
        (("dae", "two", None, {}), "choose from one, per-class"),
        (("dae", None, [0], {}), "hidden cannot be"),
        (("dae", None, [], {}), "hidden cannot be"),
        (("cae", None, None, {"noise": 0.1}), "no setting 'noise'"),
        (("rbm", None, None, {"tied": False}), "no setting 'tied'"),
        (("dae", None, None, {"noise": 1}), "below 1"),
        (("cae", None, None, {"lambda": "nan"}), "contraction cannot be"),
        (("cae", None, None, {"lambda": 1, "contraction": 2}), "twice"),
    ],
)
def test_options_that_do_not_apply_are_errors(options, message):
    with pytest.raises(InputError, match=message):
        parse_encoder(*options)


def test_parsing_and_applying_import_nothing_heavy():
    code = (
        "import sys, handful.autoencoders.spec; assert 'numpy' not in sys.modules;"
        "import handful.heads.single_view; assert not {'torch', 'sklearn', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
