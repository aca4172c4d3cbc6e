"""Each closed form against autograd on the explicit Jacobian, in float64."""

import itertools

import numpy as np
import pytest
import torch
from torch.autograd.functional import jacobian

from handful.autoencoders.models import MODELS
from handful.autoencoders.models.generalized import DELTA
from handful.autoencoders.network import Network, Noise
from handful.autoencoders.spec import EncoderSpec

ROWS, INPUTS, HIDDEN = 3, 5, 4
CASES = {
    "plain": ("plain", {}),
    "masking": ("dae", {"noise": 0.4}),
    "gaussian": ("dae", {"corruption": "gaussian", "noise": 0.3}),
    "l1": ("sparse", {}),
    "student-t": ("sparse", {"prior": "student-t"}),
    "cae": ("cae", {}),
    "cae-h": ("cae-h", {"sigma": 0.5, "draws": 2}),
    "gae": ("gae", {"sigma": 0.5, "draws": 2}),
}
WEIGHTS = [
    {"sparsity": 0.3, "contraction": 0.7, "gamma": 5.0, "mu": 3.0},
    {"sparsity": 1.1, "contraction": 0.2, "gamma": 2.0, "mu": -4.0},
]


def random_network(sets, tied):
    torch.manual_seed(0)
    mean = torch.rand(sets, 1, INPUTS, dtype=torch.float64)
    network = Network(mean, torch.zeros(2, HIDDEN, INPUTS, dtype=torch.float64), tied, torch.float64)
    for parameter in network.parameters():
        parameter.normal_()
    network.code_mean.uniform_()
    return network, torch.rand(sets, ROWS, INPUTS, dtype=torch.float64)


def textbook_objective(spec, parameters, input_mean, code_mean, rows, noise):
    weights, hidden_bias, visible_bias, *untied = parameters

    def encode(x):
        return torch.sigmoid(weights @ (x - input_mean) + hidden_bias[0])

    def jacobian_at(x):
        return jacobian(encode, x, create_graph=True)

    inputs = rows
    if spec.kind == "dae" and spec.corruption == "masking":
        inputs = rows * noise.mask(spec.noise, ROWS, INPUTS)
    elif spec.kind == "dae":
        inputs = rows + spec.noise * noise.normal(ROWS, INPUTS)
    draws = spec.sigma * noise.normal(spec.draws, INPUTS)

    total = 0
    for x, target in zip(inputs, rows, strict=True):
        h = encode(x)
        r = torch.sigmoid((h - code_mean) @ (untied[0] if untied else weights) + visible_bias[0])
        total = total - (target * r.log() + (1 - target) * (1 - r).log()).sum()
        if spec.kind == "sparse":
            total = total + spec.sparsity * (h.abs() if spec.prior == "l1" else (1 + h**2).log()).sum()
        if spec.kind in ("cae", "cae-h", "gae"):
            here = jacobian_at(x)
            changes = torch.stack([(here - jacobian_at(x + e)).norm() for e in draws])
            total = total + spec.contraction * here.norm() ** 2
        if spec.kind == "cae-h":
            total = total + spec.gamma * (changes**2).mean()
        if spec.kind == "gae":
            total = total - spec.mu * (changes / (h.norm() + DELTA)).mean()
    return total


@pytest.mark.parametrize("sets", [1, 2], ids=["grid", "columns"])
@pytest.mark.parametrize("tied", [True, False], ids=["tied", "untied"])
@pytest.mark.parametrize("case", CASES)
def test_loss_and_gradient_match_the_explicit_jacobian(case, tied, sets):
    kind, settings = CASES[case]
    specs = [EncoderSpec(kind, **settings, **weights) for weights in WEIGHTS]
    network, rows = random_network(sets, tied)
    code_mean = network.code_mean.clone()
    model = MODELS[kind](specs)
    losses = model.losses(network, rows, Noise(0, rows))
    gradients = model.gradients(network, rows, Noise(0, rows))

    for member, spec in enumerate(specs):
        own = [parameter[member].clone().requires_grad_() for parameter in network.parameters()]
        means = network.input_mean[member % sets, 0], code_mean[member, 0]
        expected = textbook_objective(spec, own, *means, rows[member % sets], Noise(0, rows))
        torch.testing.assert_close(losses.objective[member] * ROWS, expected, rtol=1e-10, atol=0)
        for found, wanted in zip(gradients, torch.autograd.grad(expected, own), strict=True):
            torch.testing.assert_close(found[member], wanted, rtol=1e-9, atol=1e-11)


def test_the_rbm_chains_estimate_the_exact_likelihood_gradient():
    network, few = random_network(1, tied=True)
    rows = few.round().repeat(1, 4000, 1)
    code_mean = network.code_mean.clone()
    model, noise = MODELS["rbm"]([EncoderSpec("rbm")] * 2), Noise(0, rows)
    estimates = []
    for _ in range(40):
        network.code_mean.copy_(code_mean)
        estimates.append(model.gradients(network, rows, noise))

    own = weights, hidden_bias, visible_bias = [p[0].clone().requires_grad_() for p in network.parameters()]

    def minus_free_energy(visible):
        centred = visible - network.input_mean[0]
        drive = centred @ weights.T + hidden_bias
        return centred @ visible_bias[0] + (torch.nn.functional.softplus(drive) - code_mean[0] * drive).sum(1)

    states = torch.tensor(list(itertools.product([0.0, 1.0], repeat=INPUTS)), dtype=torch.float64)
    loss = minus_free_energy(states).logsumexp(0) - minus_free_energy(rows[0]).mean()
    for index, exact in enumerate(torch.autograd.grad(loss, own)):
        estimate = torch.stack([gradients[index][0] for gradients in estimates[20:]]).mean(0) / rows.shape[1]
        torch.testing.assert_close(estimate, exact, atol=0.01, rtol=0)


@pytest.mark.parametrize("tied", [True, False])
def test_the_saved_layer_computes_what_was_trained(tied):
    network, rows = random_network(2, tied)
    forward = MODELS["plain"]([]).forward(network, rows, Noise(0, rows))
    layer = network.layer(1, None)
    codes = layer.encode(rows[1].numpy())
    np.testing.assert_allclose(codes, forward.codes[1])
    np.testing.assert_allclose(layer.decode(codes), forward.logits[1].sigmoid())


def test_a_mask_drops_its_share_and_keeps_the_mean():
    mask = Noise(0, torch.zeros(1)).mask(0.3, 200, 200)
    assert (mask == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert mask.mean() == pytest.approx(1, abs=0.02)
