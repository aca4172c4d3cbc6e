"""Regularised autoencoders and the RBM, as single layers, greedy stacks and one column per class."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
