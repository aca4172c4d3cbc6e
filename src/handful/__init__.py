"""An image classifier from a handful of labelled images."""

import os

import lazy_loader

__version__ = "0.2.0"

# ONNX Runtime reads this as it is imported. A worker imports handful first, so it holds there too.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
