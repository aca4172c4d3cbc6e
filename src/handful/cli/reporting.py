"""Writes a command's report without letting trouble with it hide the command's results."""

from collections.abc import Callable
from pathlib import Path

from handful.cli.console import tell
from handful.errors import HandfulError


def try_report(path: Path, write: Callable[[], None]) -> bool:
    """Whether the report was written. If not, the cause has been told."""
    try:
        write()
    except (OSError, HandfulError, MemoryError) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".") or "there is not enough memory"
        tell(f"Error: the report {path} could not be written: {cause}.")
        return False
    return True
