import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from handful.autoencoders import (
    RBM,
    Autoencoder,
    ContractiveAutoencoder,
    DenoisingAutoencoder,
    GeneralizedAutoencoder,
    HigherOrderContractiveAutoencoder,
    MultiColumn,
    SparseAutoencoder,
    Stacked,
)
from handful.errors import InputError

MODELS = [
    Autoencoder,
    DenoisingAutoencoder,
    SparseAutoencoder,
    ContractiveAutoencoder,
    HigherOrderContractiveAutoencoder,
    GeneralizedAutoencoder,
    RBM,
]
X, y = load_iris(return_X_y=True)


@parametrize_with_checks([model(4, max_steps=4) for model in MODELS])
def test_single_layers_keep_the_contract(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [
        Stacked(DenoisingAutoencoder(max_steps=4, random_state=0), (5, 3)),
        MultiColumn(RBM(3, max_steps=4, random_state=0)),
        MultiColumn(Stacked(ContractiveAutoencoder(max_steps=4, random_state=0), (4, 3))),
    ]
)
def test_combinations_keep_the_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_makes_columns_of_stacks(model):
    fitted = MultiColumn(Stacked(model(max_steps=30, random_state=0), (6, 5, 2))).fit(X, y, unlabelled=X[::3])
    codes = fitted.transform(X)
    assert codes.shape == (150, 4 * 2)
    assert fitted.inverse_transform(codes).shape == X.shape
    assert fitted.get_feature_names_out()[-1] == "multicolumn7"


def test_stacks_and_columns_nest_in_either_order():
    layer = SparseAutoencoder(max_steps=10, random_state=0)
    one = MultiColumn(Stacked(layer, (4, 3))).fit_transform(X, y)
    other = Stacked(MultiColumn(layer), (4, 3)).fit_transform(X, y)
    np.testing.assert_array_equal(one, other)


def test_reconstructions_come_back_in_the_units_of_the_input():
    rows = X * [1, 1000, 1e-3, 1] + [1e9, -5000, 0, 0]
    fitted = Autoencoder(16, random_state=0).fit(rows)
    errors = np.abs(fitted.inverse_transform(fitted.transform(rows)) - rows).mean(axis=0)
    assert (errors < 0.15 * rows.std(axis=0)).all()
    assert fitted.loss_history_[-1] < fitted.loss_history_[0]


def test_columns_reconstruct_through_the_column_of_the_class():
    fitted = MultiColumn(Autoencoder(8, random_state=0)).fit(X, y)
    assert np.abs(fitted.inverse_transform(fitted.transform(X)) - X).mean() < 0.3 * X.std(axis=0).mean()


def test_outliers_score_lowest():
    fitted = DenoisingAutoencoder(8, random_state=0).fit(X)
    assert fitted.score_samples([X.max(axis=0) * 3])[0] < fitted.score_samples(X).min()


def test_a_grid_of_numpy_values_is_searched_through_a_pipeline():
    pipeline = make_pipeline(
        MultiColumn(ContractiveAutoencoder(max_steps=50, random_state=0)), LogisticRegression()
    )
    grid = {
        "multicolumn__estimator__hidden": np.array([8]),
        "multicolumn__estimator__contraction": np.array([0.001, 0.01]),
    }
    assert GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y).best_score_ > 0.85


def test_a_foreign_estimator_is_refused():
    with pytest.raises(InputError, match="one of handful's"):
        Stacked(LogisticRegression()).fit(X)
