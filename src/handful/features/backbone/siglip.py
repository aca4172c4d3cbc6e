"""Runs Google's SigLIP checkpoints on timm's layers, which spares users the transformers library.

Zhai et al. (2023), Sigmoid loss for language image pre-training; Tschannen et al. (2025), SigLIP 2.
"""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from timm.layers import GELUTanh
from timm.models.vision_transformer import Block

from handful.runtime.threads import torch_threads

LAYERS, WIDTH, HEADS = 12, 768, 12
_TOKENS = "embeddings.token_embedding.weight"
Tensors = dict[str, torch.Tensor]


def image_tower_weights(folder: Path) -> Tensors:
    """Under the names of timm's `vit_base_patch16_siglip_224`."""
    tower = _tower(folder, "vision_model.")
    modules = {
        "patch_embed.proj": "embeddings.patch_embedding",
        "norm": "post_layernorm",
        "attn_pool.proj": "head.attention.out_proj",
        "attn_pool.norm": "head.layernorm",
        "attn_pool.mlp.fc1": "head.mlp.fc1",
        "attn_pool.mlp.fc2": "head.mlp.fc2",
    }
    renamed = _blocks(tower) | _renamed(tower, modules)
    renamed["pos_embed"] = tower["embeddings.position_embedding.weight"][None]
    renamed["attn_pool.latent"] = tower["head.probe"]
    for kind in ("weight", "bias"):
        query, key, value = tower[f"head.attention.in_proj_{kind}"].chunk(3)
        renamed |= {f"attn_pool.q.{kind}": query, f"attn_pool.kv.{kind}": torch.cat([key, value])}
    return renamed


class TextTower(torch.nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        tower, norm = _tower(folder, "text_model."), partial(torch.nn.LayerNorm, eps=1e-6)
        self.folder, self.positions = folder, tower["embeddings.position_embedding.weight"]
        with torch.device("meta"):  # no time is spent on random weights
            blocks = (
                Block(WIDTH, HEADS, qkv_bias=True, act_layer=GELUTanh, norm_layer=norm)  # type: ignore[arg-type]
                for _ in range(LAYERS)
            )
            self.blocks = torch.nn.Sequential(*blocks)
            self.norm, self.head = norm(WIDTH), torch.nn.Linear(WIDTH, WIDTH)
        ends = _renamed(tower, {"norm": "final_layer_norm", "head": "head"})
        self.eval().load_state_dict(_blocks(tower) | ends, assign=True)

    @torch.inference_mode()
    def run(self, ids: list[int]) -> np.ndarray:
        """The embedding of one padded text, which SigLIP reads off its last place."""
        with safe_open(self.folder / "model.safetensors", "pt") as file:
            table = file.get_slice(f"text_model.{_TOKENS}")
            tokens = torch.cat([table[at : at + 1] for at in ids])
        with torch_threads(1):  # texts are spread over the cores instead
            return np.asarray(self.head(self.norm(self.blocks((tokens + self.positions)[None])[0, -1])))


def _tower(folder: Path, prefix: str) -> Tensors:
    """Without the vocabulary, which is half of the file, and of which a text needs a few rows."""
    with safe_open(folder / "model.safetensors", "pt") as file:
        stored = file.keys()
        names = [name for name in stored if name.startswith(prefix) and _TOKENS not in name]
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names}


def _renamed(tower: Tensors, modules: dict[str, str]) -> Tensors:
    return {
        f"{ours}.{kind}": tower[f"{theirs}.{kind}"]
        for ours, theirs in modules.items()
        for kind in ("weight", "bias")
    }


def _blocks(tower: Tensors) -> Tensors:
    parts = {"norm1": "layer_norm1", "norm2": "layer_norm2", "attn.proj": "self_attn.out_proj"}
    parts |= {"mlp.fc1": "mlp.fc1", "mlp.fc2": "mlp.fc2"}
    renamed: Tensors = {}
    for number in range(LAYERS):
        block, layer = f"blocks.{number}", f"encoder.layers.{number}"
        renamed |= _renamed(tower, {f"{block}.{ours}": f"{layer}.{theirs}" for ours, theirs in parts.items()})
        for kind in ("weight", "bias"):
            projections = [tower[f"{layer}.self_attn.{letter}_proj.{kind}"] for letter in "qkv"]
            renamed[f"{block}.attn.qkv.{kind}"] = torch.cat(projections)
    return renamed
