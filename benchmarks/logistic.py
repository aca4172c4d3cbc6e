"""Times the logistic layer's solver beside scikit-learn's, on the same search for the penalty.

    python benchmarks/logistic.py DATA     (DATA holds mnist/)

Both get the same scaled rows, folds and penalties, start each fit from the last, and stop when the held-out
loss does. Times are processor time on one thread.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from handful.autoencoders.fitting import fit_encoder
from handful.autoencoders.spec import EncoderSpec
from handful.datasets import collect
from handful.heads import logistic
from handful.heads.labels import class_weights
from handful.runtime.threads import single_threaded_libraries

TEST_ROWS = 2000


def with_scikit_learn(X, y):
    centre = X.mean(axis=0)
    unit = np.sqrt(X.var(axis=0).sum())
    rows, folds = (X - centre) / unit, logistic.validation_folds(y, None, 0).T
    solvers = [LogisticRegression(class_weight="balanced", warm_start=True, max_iter=300) for _ in folds]
    least_loss, chosen = np.inf, None
    for penalty in logistic.penalties_for(len(y)):
        loss = 0
        for solver, held in zip(solvers, folds, strict=True):
            solver.set_params(C=1 / (penalty * np.sum(~held))).fit(rows[~held], y[~held])
            loss += log_loss(y[held], solver.predict_proba(rows[held]), sample_weight=class_weights(y[held]))
        if loss / len(folds) > least_loss - 1e-4:
            break
        least_loss, chosen = loss / len(folds), penalty
    solver = solvers[0].set_params(C=1 / (chosen * len(y))).fit(rows, y)
    return lambda new: solver.decision_function((new - centre) / unit)


def with_handful(X, y):
    return logistic.fit_logistic(X, y).scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000, 10_000])
    options = parser.parse_args()
    mnist = collect([options.data / "mnist"], split="train").take(range(max(options.sizes) + TEST_ROWS))
    pixels = np.stack([item.read().pixels.ravel() for item in mnist.items]) / np.float32(255)
    y = np.array(mnist.labels, int)
    codes = fit_encoder(EncoderSpec("cae"), pixels[:1000]).transform(pixels)

    print("| Rows | Of | scikit-learn: time, error | handful | Ratio |\n|---|---|---|---|---|")
    for solve in (with_scikit_learn, with_handful):  # so that no import is timed
        solve(codes[:100], y[:100])
    for name, X in (("784 pixels", pixels), ("256 codes", codes)):
        for size in options.sizes:
            seconds, cells = [], []
            for solve in (with_scikit_learn, with_handful):
                start = time.process_time()
                scores = solve(X[:size], y[:size])
                seconds.append(time.process_time() - start)
                error = np.mean(scores(X[-TEST_ROWS:]).argmax(axis=1) != y[-TEST_ROWS:])
                cells.append(f"{seconds[-1]:.2f} s, {error:.1%}")
            print(f"| {size:,} | {name} | {' | '.join(cells)} | {seconds[0] / seconds[1]:.1f} |", flush=True)


if __name__ == "__main__":
    with single_threaded_libraries(), warnings.catch_warnings(action="ignore"):
        main()
