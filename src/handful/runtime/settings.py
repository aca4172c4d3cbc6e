"""Checks the numbers that users set."""

from numbers import Integral

from handful.errors import InputError

LARGEST_SIZE = 1024
LARGEST_CROP = 4096


def whole_number(name: str, value: object, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"--{name} must be a whole number from {least} to {most}, not {value!r}.")
    return int(value)
