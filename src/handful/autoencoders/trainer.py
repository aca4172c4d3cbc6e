"""The one trainer: Adam (Kingma and Ba, 2015) on several layers at once, stopped on a plateau."""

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
from handful.runtime.devices import resolve_device, using_device
from handful.runtime.progress import task
from handful.runtime.threads import batched, thread_count, torch_threads

CHECK_EVERY = 25
MONITORED_ROWS = 256
WARM_UP_STEPS = 10
WIDE = 400
RATE_SHARES = (1, 1 / 4, 1 / 16)
LONGEST_PATIENCE = 16
# Below this many weights a product is too small for bfloat16 to repay its casts.
FEWEST_WEIGHTS_TO_NARROW = 1 << 14
PRODUCTS_PER_THREAD = 1 << 27  # multiplications in one step's forward pass


def train_layers(
    specs: Sequence[EncoderSpec], hidden: int, inputs: Sequence[Sequence[np.ndarray]], seed: int, device: str
) -> list[list[Layer]]:
    """Train a layer for each column of each grid point, in lockstep. `specs` differ only in penalty weights.

    `inputs` holds, for each point, a float32 matrix in [0, 1] for each column. The points share their start,
    their batches and their noise. One whose default learning rate proves too high starts again at a lower
    one, and the others keep what they reached.
    """
    device = resolve_device(device)
    trained: dict[int, list[Layer]] = {}
    points = list(range(len(specs)))
    for rate_share in RATE_SHARES:
        threads = _threads_worth_using(len(points), hidden, inputs[0], specs[0].batch_size)
        with torch_threads(threads), using_device(device):
            found = _train(
                [specs[at] for at in points], hidden, [inputs[at] for at in points], seed, device, rate_share
            )
        trained |= zip(points, found, strict=True)
        points = [at for at in points if not specs[at].learning_rate and any(map(_has_overshot, trained[at]))]
        if not points:
            break
    return list(trained.values())


def _threads_worth_using(points: int, hidden: int, columns: Sequence[np.ndarray], batch_size: int) -> int:
    """Threads meet after every operation, so on a busy machine small steps would be spent in waiting."""
    rows = min(batch_size, max(map(len, columns)))
    products = points * len(columns) * rows * hidden * columns[0].shape[1]
    return min(max(1, products // PRODUCTS_PER_THREAD), thread_count())


def _has_overshot(layer: Layer) -> bool:
    """Whether the objective ended by giving back more than half of its fall, and more than mere noise."""
    objective = layer.history.objective
    given_back = objective[-1] - objective.min()
    return not given_back <= max((objective[0] - objective.min()) / 2, 0.002 * layer.weights.shape[1])


def _train(
    specs: Sequence[EncoderSpec],
    hidden: int,
    inputs: Sequence[Sequence[np.ndarray]],
    seed: int,
    device: str,
    rate_share: float,
) -> list[list[Layer]]:
    spec, counts = specs[0], [len(matrix) for matrix in inputs[0]]
    members = [each for each in specs for _ in counts]
    random = np.random.default_rng(seed)
    shared = len(counts) == 1 and all(columns[0] is inputs[0][0] for columns in inputs)
    matrices = inputs[0] if shared else [matrix for columns in inputs for matrix in columns]
    rows = torch.from_numpy(matrices[0] if shared else np.concatenate(matrices)).to(device)
    network = _initial_network(
        members, hidden, rows.split([len(each) for each in matrices]), len(counts), random
    )
    model = MODELS[spec.kind](members)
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
    layers = (network.layer(member, History(np.array(steps), *pair)) for member, pair in enumerate(by_member))
    return list(batched(layers, len(counts)))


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
    specs: Sequence[EncoderSpec],
    hidden: int,
    inputs: Sequence[Tensor],
    columns: int,
    random: np.random.Generator,
) -> Network:
    input_mean = torch.stack([matrix.mean(dim=0, keepdim=True) for matrix in inputs])
    width = input_mean.shape[2]
    start = random.random((columns, hidden, width), dtype=np.float32) * 2 - 1
    weights = torch.from_numpy(start * math.sqrt(6 / (hidden + width))).to(input_mean.device)
    narrow = specs[0].precision == "auto" and hidden * width >= FEWEST_WEIGHTS_TO_NARROW
    product_type = torch.bfloat16 if narrow and has_fast_bfloat16(weights.device) else torch.float32
    return Network(input_mean, weights.repeat(len(specs) // columns, 1, 1), specs[0].tied, product_type)


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # Versions of PyTorch that cannot report the processor's capabilities keep to float32.
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16"))


def _batches(rows: Tensor, counts: Sequence[int], size: int, random: np.random.Generator) -> Iterator[Tensor]:
    """Endless (members, size, width) batches. Each column goes through its own rows in shuffled order.

    `counts` holds the columns' lengths, and `rows` those columns once or for each grid point in turn.
    """
    size = min(size, max(counts))
    points = np.arange(0, len(rows), sum(counts))
    members = len(points) * len(counts)
    if min(counts) == max(counts) == size:
        while True:
            yield rows.view(members, size, -1)
    per_round = max(16, max(counts) // size)
    starts = np.cumsum([0, *counts[:-1]])
    while True:
        orders = [
            start + np.resize(random.permutation(count), (per_round, size))
            for start, count in zip(starts, counts, strict=True)
        ]
        by_member = np.stack([point + order for point in points for order in orders], axis=1)
        for chosen in torch.from_numpy(by_member).to(rows.device):
            yield rows.index_select(0, chosen.flatten()).view(members, size, -1)
