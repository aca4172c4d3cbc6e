"""The mathematics of each model. A new model is one file and one line in this table."""

from collections.abc import Callable, Sequence

from handful.autoencoders.models.contractive import Contractive
from handful.autoencoders.models.denoising import Denoising
from handful.autoencoders.models.generalized import Generalized
from handful.autoencoders.models.higher_order import HigherOrder
from handful.autoencoders.models.plain import Plain
from handful.autoencoders.models.rbm import Boltzmann
from handful.autoencoders.models.sparse import Sparse
from handful.autoencoders.network import Model
from handful.autoencoders.spec import EncoderSpec

MODELS: dict[str, Callable[[Sequence[EncoderSpec]], Model]] = {
    "plain": Plain,
    "dae": Denoising,
    "sparse": Sparse,
    "cae": Contractive,
    "cae-h": HigherOrder,
    "gae": Generalized,
    "rbm": Boltzmann,
}
