from .cache import FeatureCache as FeatureCache
from .estimators import SceneDescriptor as SceneDescriptor
from .scene import scene_descriptor as scene_descriptor
