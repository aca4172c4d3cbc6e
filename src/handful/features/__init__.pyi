from .scene import scene_descriptor as scene_descriptor
