from .classifier import ImageClassifier as ImageClassifier
from .classifier import load as load
from .errors import InputError as InputError
from .images import read_image as read_image
from .suggesting import suggest as suggest

__version__: str
