"""The one trainer: Adam on several layers at once, counted in steps and stopped on a plateau."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from handful.autoencoders.encoder import History, Layer
from handful.autoencoders.models import MODELS
from handful.autoencoders.network import Network, Noise
from handful.autoencoders.spec import EncoderSpec
from handful.progress import task

CHECK_EVERY = 25
MONITORED_ROWS = 256
WARM_UP_STEPS = 10
WIDE = 400
RATE_SHARES = (1, 1 / 4, 1 / 16)
LONGEST_PATIENCE = 16
# Below this many weights a product is too small for bfloat16 to repay its casts.
FEWEST_WEIGHTS_TO_NARROW = 1 << 14


def train_layers(
    specs: Sequence[EncoderSpec], hidden: int, inputs: Sequence[np.ndarray], seed: int, device: str
) -> list[Layer]:
    """Train one layer per spec, in lockstep. The specs differ at most in their penalty weights.

    `inputs` holds float32 matrices in [0, 1]: one for each spec, or a single one that they share.
    If the default learning rate proves too high for them, they start again at a lower one.
    """
    for rate_share in RATE_SHARES:
        layers = _train(specs, hidden, inputs, seed, device, rate_share)
        if specs[0].learning_rate or not any(_has_overshot(layer) for layer in layers):
            break
    return layers


def _has_overshot(layer: Layer) -> bool:
    """Whether the objective ended by giving back more than half of its fall, and more than mere noise."""
    objective = layer.history.objective
    given_back = objective[-1] - objective.min()
    return not given_back <= max((objective[0] - objective.min()) / 2, 0.002 * layer.weights.shape[1])


def _train(
    specs: Sequence[EncoderSpec],
    hidden: int,
    inputs: Sequence[np.ndarray],
    seed: int,
    device: str,
    rate_share: float,
) -> list[Layer]:
    spec = specs[0]
    random = np.random.default_rng(seed)
    rows = torch.from_numpy(inputs[0] if len(inputs) == 1 else np.concatenate(inputs)).to(device)
    counts = [len(matrix) for matrix in inputs]
    network = _initial_network(specs, hidden, rows.split(counts), random)
    model = MODELS[spec.kind](specs)
    # Adam moves every weight by about the rate, so a unit's drive moves further the more inputs it has.
    rate = spec.learning_rate or model.learning_rate * math.sqrt(
        min(1, WIDE / max(network.weights.shape[1:]))
    )
    optimiser = Adam(network.parameters())
    noise, fixed_noise = (Noise(int(random.integers(1 << 62)), rows) for _ in range(2))
    batches = _batches(rows, counts, spec.batch_size, random)
    monitored = next(_batches(rows, counts, MONITORED_ROWS, random))

    steps: list[int] = []
    losses: list[np.ndarray] = []

    def check(step: int) -> None:
        fixed_noise.rewind()
        steps.append(step)
        losses.append(torch.stack(model.losses(network, monitored, fixed_noise)).numpy(force=True))

    # A plateau lasts two epochs, but from 75 to 400 steps.
    patience = int(np.clip(2 * max(counts) / (spec.batch_size * CHECK_EVERY), 3, LONGEST_PATIENCE))
    step, last_step = 0, spec.max_steps
    cooling_from = last_step * 3 // 4
    check(step)
    with task(f"Training {hidden} hidden units", None) as advance:
        while step < last_step:
            pace = min(1, (step + 1) / WARM_UP_STEPS, (last_step - step) / (last_step - cooling_from))
            optimiser.step(model.gradients(network, next(batches), noise), pace * rate_share * rate)
            step += 1
            if step % CHECK_EVERY == 0 or step == last_step:
                check(step)
                advance(step - steps[-2])
                if step < cooling_from and _has_levelled(np.array(losses)[:, 0], patience, spec.tolerance):
                    cooling_from, last_step = step, step + step // 3

    by_member = np.array(losses).transpose(2, 1, 0).copy()
    return [network.layer(member, History(np.array(steps), *pair)) for member, pair in enumerate(by_member)]


class Adam:
    """PyTorch's fused Adam kernel, without the import of its compiler that `torch.optim.Adam` causes."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self.parameters = parameters
        self.means = [torch.zeros_like(parameter) for parameter in parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in parameters]
        self.counts = [parameter.new_zeros(()) for parameter in parameters]

    def step(self, gradients: list[Tensor], rate: float) -> None:
        adam(
            self.parameters, gradients, self.means, self.squares, [], self.counts,
            fused=True, amsgrad=False, beta1=0.9, beta2=0.99, lr=rate, weight_decay=0, eps=1e-6,
            maximize=False,
        )  # fmt: skip


def _has_levelled(objectives: np.ndarray, patience: int, tolerance: float) -> bool:
    """Whether the last checks brought each member less than `tolerance` of all that it has gained.

    The gain is the yardstick because cross-entropy has a floor that depends on the data. A member whose loss
    is not finite counts as level, so that it cannot keep the others running.
    """
    if len(objectives) <= patience or tolerance == 0:
        return False
    best = np.minimum.accumulate(objectives)
    with np.errstate(invalid="ignore"):
        return not np.any(best[-1 - patience] - best[-1] > tolerance * (best[0] - best[-1]))


def _initial_network(
    specs: Sequence[EncoderSpec], hidden: int, inputs: Sequence[Tensor], random: np.random.Generator
) -> Network:
    input_mean = torch.stack([matrix.mean(dim=0, keepdim=True) for matrix in inputs])
    width = input_mean.shape[2]
    # Members that share their rows also share their start, so that only their settings set them apart.
    start = random.random((len(inputs), hidden, width), dtype=np.float32) * 2 - 1
    weights = torch.from_numpy(start * math.sqrt(6 / (hidden + width))).to(input_mean.device)
    narrow = specs[0].precision == "auto" and hidden * width >= FEWEST_WEIGHTS_TO_NARROW
    product_type = torch.bfloat16 if narrow and has_fast_bfloat16(weights.device) else torch.float32
    return Network(input_mean, weights.expand(len(specs), -1, -1).clone(), specs[0].tied, product_type)


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # Versions of PyTorch that cannot report the processor's capabilities keep to float32.
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16"))


def _batches(rows: Tensor, counts: Sequence[int], size: int, random: np.random.Generator) -> Iterator[Tensor]:
    """Endless (members, size, width) batches. Each member goes through its own rows in shuffled order."""
    size = min(size, max(counts))
    if min(counts) == max(counts) == size:
        while True:
            yield rows.view(len(counts), size, -1)
    per_round = max(16, max(counts) // size)
    starts = np.cumsum([0, *counts[:-1]])
    while True:
        orders = [
            start + np.resize(random.permutation(count), (per_round, size))
            for start, count in zip(starts, counts, strict=True)
        ]
        for chosen in torch.from_numpy(np.stack(orders, axis=1)).to(rows.device):
            yield rows.index_select(0, chosen.flatten()).view(len(counts), size, -1)
