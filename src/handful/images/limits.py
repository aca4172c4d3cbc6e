"""The largest input that is read. Every check runs on a header, before the memory is taken."""

from handful.errors import UnreadableImageError
from handful.runtime.memory import claim

MAX_PIXELS = 250_000_000
MAX_BANDS = 512
MAX_IMAGE_BYTES = 4 * 2**30
MAX_ARCHIVE_BYTES = 8 * 2**30
MAX_TABLE_BYTES = 256 * 2**20
DEFLATE_RATIO = 1032  # no zlib, gzip or zip stream expands further


def check_size(
    rows: int, columns: int, bands: int | None = None, value_bytes: int = 1, *, at_least: int | None = None
) -> None:
    """Refuse an image that is empty or past a limit, and claim the memory to decode and prepare any other.

    Unknown `bands` count as colour. `at_least` is the shorter side that a JPEG's reduced decoding keeps.
    """
    bands = 3 if bands is None else bands
    if min(rows, columns, bands) < 1:
        raise UnreadableImageError(f"the image has no pixels ({columns} x {rows}); replace or remove it")
    if rows * columns > MAX_PIXELS:
        raise UnreadableImageError(
            f"{columns} x {rows} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels; "
            "reduce it or cut it into tiles"
        )
    if bands > MAX_BANDS:
        raise UnreadableImageError(f"{bands} bands is past the limit of {MAX_BANDS}; save it with fewer")
    if rows * columns * bands * value_bytes > MAX_IMAGE_BYTES:
        raise UnreadableImageError(
            f"{columns} x {rows} pixels in {bands} bands is past the limit of {MAX_IMAGE_BYTES // 2**30} GiB "
            "an image; reduce it or cut it into tiles"
        )
    reduction = min(8, max(1, min(rows, columns) // (2 * at_least))) if at_least else 1
    claim(rows * columns * bands * _working_bytes(value_bytes) // reduction**2)


def _working_bytes(value_bytes: int) -> int:
    """For each value: a decoder's copies of it and, unless it is 8-bit, the floats that map it to 8 bits."""
    return 4 if value_bytes == 1 else 3 * value_bytes + 12


def check_claim(claimed_bytes: float, available_bytes: float) -> None:
    """Refuse a header that promises more data than its file can hold."""
    if claimed_bytes > available_bytes:
        raise UnreadableImageError(
            "the file is truncated: its header claims more data than it holds; copy or download it again"
        )


def check_archive(claimed_bytes: int, available_bytes: int) -> None:
    """Refuse an array of many images that is past the limit or larger than its file can hold."""
    check_claim(claimed_bytes, available_bytes)
    if claimed_bytes > MAX_ARCHIVE_BYTES:
        raise UnreadableImageError(
            f"its array is past the limit of {MAX_ARCHIVE_BYTES // 2**30} GiB; split it into several files"
        )
