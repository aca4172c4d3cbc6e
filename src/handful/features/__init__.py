"""Views of an image: functions from its pixels to a vector, and the cache that keeps them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
