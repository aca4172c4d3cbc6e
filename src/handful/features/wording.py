"""Turns a class's name, or the user's words for it, into a direction among SigLIP's image embeddings."""

import re
from collections.abc import Sequence

import numpy as np

from handful.features.backbone.text import embed_texts
from handful.features.backbone.weights import Backbone
from handful.features.machine import Machine
from handful.graphs.vectors import unit

PROMPTS = ("{}", "a photo of {}.", "this is an image of a {}.")  # averaged, as in Radford et al. (2021)
_LEADING_NUMBER = re.compile(r"^[a-z]?\d+\s*[-_.)]+\s*(?=[^\W\d_]{2})")
_BETWEEN_WORDS = re.compile(r"[_\s]+|(?<=[^\W\d_])-|(?<=[^\W\d_]{3})(?=\d)")


def as_words(name: str, numbered: bool = False) -> str:
    """A folder's name as it would stand in a sentence, without a leading number unless it is `numbered`.

    >>> [as_words(name) for name in ("04_speed70", "SeaLake", "n02085620-Große_Dogge", "T72", "7", "三毛猫")]
    ['speed 70', 'sea lake', 'große dogge', 't72', '7', '三毛猫']
    """
    name = name if numbered else _LEADING_NUMBER.sub("", name)
    pairs = zip(f" {name}", name, strict=False)
    spaced = "".join(
        f" {letter}" if before.islower() and letter.isupper() else letter for before, letter in pairs
    )
    return " ".join(_BETWEEN_WORDS.sub(" ", spaced).lower().split())


def directions_of(words: Sequence[str], backbone: Backbone, machine: Machine) -> np.ndarray:
    """(words, values), of unit length."""
    texts = [prompt.format(each) for each in words for prompt in PROMPTS]
    means = embed_texts(texts, backbone, machine).reshape(len(words), len(PROMPTS), -1).mean(axis=1)
    return unit(means)
