"""Wraps a timm model so that one pass gives every view of it. Only this file needs PyTorch and timm."""

import json
import logging
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import timm
import torch
from torch.nn.functional import linear, normalize

from handful.errors import DeviceMemoryError, InputError
from handful.features.backbone.quantisation import quantise
from handful.features.backbone.siglip import image_tower_weights
from handful.features.backbone.weights import FIRST_SIGLIP, SIGLIP, Backbone
from handful.features.registry import backbone_views
from handful.features.shape import gaussian_cells
from handful.graphs.recorder import OPSET
from handful.runtime.devices import using_device
from handful.runtime.threads import torch_threads


class Network(torch.nn.Module):
    """Takes uint8 (n, rows, columns, 3) and returns a tensor for each of `outputs`."""

    mean: torch.Tensor
    deviation: torch.Tensor
    outputs: list[str]
    dynamic_shapes: tuple[dict[int, Any]] | None = None
    reduced = False

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        for name, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(name, 255 * torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1))

    def layer_at(self, depth: float) -> int:
        return math.ceil(len(self.model.feature_info) * depth) - 1

    def token_and_maps(
        self, images: torch.Tensor, layers: list[int]
    ) -> tuple[torch.Tensor, list[torch.Tensor]]:
        inputs = (images.permute(0, 3, 1, 2).float() - self.mean) / self.deviation
        distinct = sorted(set(layers))
        final, maps = self.model.forward_intermediates(inputs, indices=distinct, norm=True)
        return self.model.forward_head(final, pre_logits=True), [maps[distinct.index(at)] for at in layers]

    def example(self, size: int) -> torch.Tensor:
        return torch.zeros(1, size, size, 3, dtype=torch.uint8)

    @torch.inference_mode()
    def run(self, images: np.ndarray) -> dict[str, np.ndarray]:
        device = self.mean.device
        halved = torch.autocast(device.type, torch.float16, enabled=self.reduced and device.type != "cpu")
        with torch_threads(1), using_device(str(device)), halved:  # images are spread over the cores instead
            outputs = [
                values.float().cpu().numpy() for values in self(torch.as_tensor(images, device=device))
            ]
        return dict(zip(self.outputs, outputs, strict=True))


class PooledNetwork(Network):
    """An (n, values) matrix for each backbone view, from images of one size."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.views = backbone_views()
        self.outputs = [view.name for view in self.views]

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        token, maps = self.token_and_maps(images, [self.layer_at(view.depth) for view in self.views])
        return tuple(
            token if view.pooling == "token" else _pool(layer, view.pooling)
            for view, layer in zip(self.views, maps, strict=True)
        )


class PatchNetwork(Network):
    """The class token, and (n, rows, columns, values) unit patch tokens, from images of any shape."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.outputs = ["token", "middle", "deep"]
        self.patch_side = int(model.patch_embed.patch_size[0])
        rows, columns = (self.patch_side * torch.export.Dim(name, min=2, max=1024) for name in "rc")
        self.dynamic_shapes = ({1: rows, 2: columns},)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        token, maps = self.token_and_maps(images, [self.layer_at(depth) for depth in (0.5, 0.8, 1)])
        middle, late, last = (normalize(each.permute(0, 2, 3, 1), dim=-1) for each in maps)
        return token, middle, normalize(late + last, dim=-1)

    def example(self, size: int) -> torch.Tensor:
        """Not square, or the exporter would take the two sides for one."""
        return torch.zeros(1, 5 * self.patch_side, 7 * self.patch_side, 3, dtype=torch.uint8)


class _PatchProduct(torch.nn.Module):
    """A patch embedding as a matrix product.

    ONNX Runtime adds up a convolution in another order within a branch, and 8-bit arithmetic would magnify
    that into a difference between `predict` and an exported file.
    """

    def __init__(self, convolution: Any) -> None:
        super().__init__()
        self.weight, self.bias = convolution.weight, convolution.bias

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        side = self.weight.shape[2]
        (count, bands), (rows, columns) = images.shape[:2], (length // side for length in images.shape[2:])
        whole = images[..., : rows * side, : columns * side]
        grid = whole.reshape(count, bands, rows, side, columns, side).permute(0, 2, 4, 1, 3, 5)
        tokens = linear(grid.reshape(-1, bands * side * side), self.weight.flatten(1), self.bias)
        return tokens.reshape(*grid.shape[:3], -1).permute(0, 3, 1, 2)


def _pool(maps: torch.Tensor, pooling: str) -> torch.Tensor:
    """A layer's mean, its deviation over the image (texture), or a coarse 3 x 3 grid (layout)."""
    positions = maps.flatten(2)
    if pooling == "mean":
        return positions.mean(2)
    if pooling == "deviation":
        return (positions - positions.mean(2, keepdim=True)).square().mean(2).sqrt()
    cells = np.kron(*(gaussian_cells(int(length), 3, 0.5) for length in maps.shape[2:]))
    return (positions @ torch.tensor(cells.T, device=maps.device)).flatten(1)


def build_network(backbone: Backbone, folder: Path, device: str = "cpu", by_patch: bool = False) -> Network:
    try:
        if backbone.name in (SIGLIP, FIRST_SIGLIP):
            name = "vit_base_patch16_siglip_224"
            weights = {"state_dict": image_tower_weights(folder)}
            options = {"img_size": backbone.size, "act_layer": "gelu_tanh", "pretrained_cfg_overlay": weights}
        else:
            name = f"local-dir:{folder}"
            config = json.loads((folder / "config.json").read_bytes()).get("pretrained_cfg", {})
            options = {"img_size": backbone.size} if config.get("fixed_input_size") else {}
        if by_patch:
            options = {"dynamic_img_size": True}
        model = timm.create_model(name, pretrained=True, num_classes=0, **options)  # type: ignore[arg-type]
        with using_device(device):
            network = (PatchNetwork if by_patch else PooledNetwork)(model).eval().to(device)
        if backbone.reduced and not by_patch:
            network.reduced = True
            network.model.patch_embed.proj = _PatchProduct(network.model.patch_embed.proj)
        network.run(network.example(backbone.size).numpy())
    except (DeviceMemoryError, MemoryError):
        raise
    except Exception as error:  # timm's many architectures fail in many ways
        raise InputError(
            f"The backbone {backbone.name} cannot be used at {backbone.size} pixels "
            f"({str(error).partition(chr(10))[0]}). Choose another --backbone or --size."
        ) from error
    return network


def export_graph(network: Network, size: int, path: Path) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter's own deprecations
        torch.onnx.export(
            network,
            (network.example(size),),
            path,
            input_names=["images"],
            output_names=network.outputs,
            dynamic_shapes=network.dynamic_shapes,
            opset_version=OPSET,
            external_data=False,
            verbose=False,
        )
    if network.reduced:
        quantise(graph := onnx.load(path))
        onnx.save(graph, path)
