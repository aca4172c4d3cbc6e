"""An image classifier from a handful of labelled images."""

import lazy_loader

from handful.runtime import environment as _environment

__version__ = "0.2.0"

_environment.prepare()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
