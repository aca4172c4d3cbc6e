from .scene import scene_descriptor as scene_descriptor
from .transformers import HOG as HOG
from .transformers import CentredPixels as CentredPixels
from .transformers import Pixels as Pixels
from .transformers import SceneDescriptor as SceneDescriptor
from .transformers import SmoothPixels as SmoothPixels
