"""The errors that reach users as a message instead of a traceback."""


class HandfulError(Exception):
    """A job could not be done, for a reason that the message explains."""


class InputError(HandfulError, ValueError):
    """The data or the options are at fault. The message names the cause and the remedy."""


class MissingPartError(InputError):
    """A source that is split into parts lacks the one that was asked for."""


class UnreadableImageError(InputError):
    """One image cannot be used; a run over many images goes on without it."""


class TrainingError(HandfulError, RuntimeError):
    """Training diverged or collapsed."""


class DeviceMemoryError(HandfulError, RuntimeError):
    """A GPU ran out of memory."""
