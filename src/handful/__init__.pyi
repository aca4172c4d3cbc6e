from .classifier import ImageClassifier as ImageClassifier
from .classifier import load as load
from .classifier import suggest as suggest
from .errors import InputError as InputError
from .images import read_image as read_image

__version__: str
