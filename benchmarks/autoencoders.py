"""Times the encoders against plain PyTorch loops and scikit-learn's RBM, to the same held-out loss.

    python benchmarks/autoencoders.py DATA        DATA holds mnist/

The baseline trains for a fixed number of steps, at the better of two learning rates. handful then gets the
fewest steps on a ladder that match the baseline's held-out loss, which the baseline's own code measures.
Both run on one thread, and times are CPU seconds of the whole fit.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits
from torch.nn.functional import binary_cross_entropy_with_logits

from handful.autoencoders.fitting import fit_grid
from handful.autoencoders.models.generalized import DELTA
from handful.autoencoders.spec import EncoderSpec
from handful.datasets import collect

TRAINING_ROWS, HELD_OUT_ROWS = 10_000, 1_000
BASELINE_STEPS = 600
BASELINE_RATES = (0.003, 0.01)
LADDER = (100, 150, 200, 300, 400, 600, 900, 1400, 2000, 3000)


def objective(spec, weights, hidden_bias, visible_bias, rows):
    inputs = rows * (torch.rand_like(rows) >= spec.noise) / (1 - spec.noise) if spec.kind == "dae" else rows
    codes = torch.sigmoid(inputs @ weights.T + hidden_bias)
    loss = binary_cross_entropy_with_logits(codes @ weights + visible_bias, rows, reduction="sum")
    if spec.kind == "sparse":
        loss = loss + spec.sparsity * codes.sum()
    if spec.kind in ("cae", "cae-h", "gae"):
        slopes, norms = codes * (1 - codes), weights.square().sum(dim=1)
        loss = loss + spec.contraction * (slopes.square() @ norms).sum()
    if spec.kind in ("cae-h", "gae"):
        noisy = rows + spec.sigma * torch.randn(spec.draws, *rows.shape)
        moved = torch.sigmoid(noisy @ weights.T + hidden_bias)
        change = (slopes - moved * (1 - moved)).square() @ norms
        if spec.kind == "cae-h":
            loss = loss + spec.gamma * change.mean(dim=0).sum()
        else:
            loss = loss - spec.mu * (change.sqrt().mean(dim=0) / (codes.norm(dim=1) + DELTA)).sum()
    return loss / len(rows)


def plain_loop(spec, rows, rate):
    torch.manual_seed(0)
    weights = torch.nn.init.xavier_uniform_(torch.empty(spec.hidden[0], rows.shape[1]))
    parameters = [weights, torch.zeros(len(weights)), rows.mean(dim=0).logit(eps=1e-3)]
    optimiser = torch.optim.Adam([parameter.requires_grad_() for parameter in parameters], lr=rate)
    for _ in range(BASELINE_STEPS):
        optimiser.zero_grad()
        objective(spec, *parameters, rows[torch.randint(len(rows), (spec.batch_size,))]).backward()
        optimiser.step()
    return parameters


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def layers_of(encoders):
    layers = [column.layers[0] for encoder in encoders for column in encoder.columns]
    return [(layer.weights, layer.hidden_bias, layer.visible_bias) for layer in layers]


def race(name, baseline_seconds, target, specs, X, y, held_out_loss):
    cells = []
    for precision in ("auto", "float32"):
        for steps in LADDER:
            limited = [replace(spec, max_steps=steps, tolerance=0, precision=precision) for spec in specs]
            seconds, encoders = timed(fit_grid, limited, X, y)
            if (loss := held_out_loss(layers_of(encoders))) <= target:
                cells.append(
                    f"{seconds:.2f} s, {steps} steps, {loss:.1f} | {baseline_seconds / seconds:.1f}x"
                )
                break
        else:
            cells.append(f"not reached: {loss:.1f} |")
    print(f"| {name} | {baseline_seconds:.2f} s, {target:.1f} | {' | '.join(cells)} |", flush=True)


def compare_autoencoders(name, specs, train, held_out):
    def shares(X, y):
        parts = [X[y == label] for label in np.unique(y)] if specs[0].columns == "per-class" else [X]
        return [(spec, torch.from_numpy(part)) for spec in specs for part in parts]

    @torch.no_grad()
    def held_out_loss(layers):
        torch.manual_seed(1)
        pairs = zip(shares(*held_out), layers, strict=True)
        return np.mean([objective(spec, *map(torch.as_tensor, layer), rows) for (spec, rows), layer in pairs])

    def loops(rate):
        return [plain_loop(spec, rows, rate) for spec, rows in shares(*train)]

    tries = [timed(loops, rate) for rate in BASELINE_RATES]
    target = min(held_out_loss(layers) for _, layers in tries)
    race(name, min(seconds for seconds, _ in tries), target, specs, *train, held_out_loss)


def compare_rbms(train, held_out, batch_size, rate, epochs):
    X, unseen = train[0].round(), held_out[0].round()
    rbm = BernoulliRBM(256, learning_rate=rate, batch_size=batch_size, n_iter=epochs, random_state=0)
    seconds, _ = timed(rbm.fit, X)

    def held_out_loss(layers):
        ((rbm.components_, rbm.intercept_hidden_, rbm.intercept_visible_),) = layers
        # The pseudo-likelihood flips one random pixel per row, so each row is scored many times.
        return -rbm.score_samples(np.tile(unseen, (20, 1))).mean()

    target = held_out_loss([(rbm.components_, rbm.intercept_hidden_, rbm.intercept_visible_)])
    name = f"RBM (scikit-learn: batch {batch_size}, rate {rate}, {epochs} epochs)"
    race(name, seconds, target, [EncoderSpec("rbm")], X, None, held_out_loss)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    mnist = collect([parser.parse_args().data / "mnist"], split="train")
    count = TRAINING_ROWS + HELD_OUT_ROWS
    X = np.stack([item.read().pixels.ravel() for item in mnist.items[:count]]).astype(np.float32) / 255
    y = np.array(mnist.labels[:count])
    train, held_out = (X[:TRAINING_ROWS], y[:TRAINING_ROWS]), (X[TRAINING_ROWS:], y[TRAINING_ROWS:])
    torch.set_num_threads(1)
    threadpool_limits(1)

    print("| Model | Baseline: time, loss | handful | Speed-up | handful in float32 | Speed-up |")
    print("|---|---|---|---|---|---|")
    for kind in ("plain", "dae", "sparse", "cae", "cae-h", "gae"):
        compare_autoencoders(kind, [EncoderSpec(kind)], train, held_out)
    compare_autoencoders("ten dae columns", [EncoderSpec("dae", "per-class", (64,))], train, held_out)
    grid = [
        EncoderSpec("cae", hidden=(64,), contraction=float(weight)) for weight in np.geomspace(0.01, 1, 10)
    ]
    compare_autoencoders("ten cae grid points", grid, train, held_out)
    compare_rbms(train, held_out, batch_size=10, rate=0.02, epochs=5)
    compare_rbms(train, held_out, batch_size=64, rate=0.1, epochs=15)


if __name__ == "__main__":
    main()
