from .fitted import Model as Model
