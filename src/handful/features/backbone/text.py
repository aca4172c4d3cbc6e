"""Places texts in the space of SigLIP's image embeddings. Only `fit` and the labelling page need it."""

import functools
import hashlib
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from handful.errors import InputError
from handful.features.backbone import hub
from handful.features.backbone.weights import Backbone, folder_of
from handful.features.machine import Machine
from handful.graphs.vectors import unit
from handful.runtime import progress
from handful.runtime.threads import map_in_threads

TOKENIZER = "tokenizer.json"
TOKENIZER_SHA256 = "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322"
TEXT_TOKENS = 64
_loading = threading.Lock()


def embed_texts(texts: Sequence[str], backbone: Backbone, machine: Machine) -> np.ndarray:
    """(texts, values), of unit length. SigLIP 2 learned from lower case."""
    cache = machine.cache

    def embedded(text: str) -> np.ndarray:
        key = f"{backbone.sha256[:32]}-text-{hashlib.sha256(text.encode()).hexdigest()}"
        if cache and (entry := cache.get(key)):
            return entry["text"]
        with _loading:
            encode = _encoder(backbone, machine.local_copy)
        values = encode(text)
        if cache:
            cache.put(key, {"text": values})
        return values

    each = map_in_threads(embedded, [text.lower() for text in texts])
    return np.array(list(progress.track(each, "Reading the words", len(texts))))


@functools.lru_cache(maxsize=1)
def _encoder(backbone: Backbone, local_copy: Path | None) -> Callable[[str], np.ndarray]:
    from tokenizers import Tokenizer

    from handful.features.backbone.siglip import TextTower

    tower = TextTower(folder_of(backbone, local_copy))
    tokenizer = Tokenizer.from_buffer(_tokenizer_file(backbone))
    tokenizer.enable_truncation(TEXT_TOKENS)

    @functools.lru_cache(maxsize=4096)  # without a feature cache, the page would read them at each new label
    def encode(text: str) -> np.ndarray:
        return unit(tower.run(tokenizer.encode(text).ids))

    return encode


def _tokenizer_file(backbone: Backbone) -> bytes:
    for again in (False, True):
        try:
            file = hub.fetch(backbone.name, [TOKENIZER], backbone.revision, again=again) / TOKENIZER
        except hub.DownloadError as error:
            raise InputError(f"The tokenizer of {backbone.name} could not be downloaded: {error}.") from error
        if hashlib.sha256(contents := file.read_bytes()).hexdigest() == TOKENIZER_SHA256:
            return contents
    raise InputError(
        f"{file} is damaged, also after a new download. Check the disk, and any mirror of the hub."
    )
