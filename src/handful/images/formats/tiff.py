"""TIFF with any number of bands and any type of value, through tifffile."""

import logging
import math
import struct
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from handful.images.bands import without
from handful.images.formats import pillow
from handful.images.formats.arrays import FEW_BANDS
from handful.images.formats.imagej import display_table
from handful.images.limits import DEFLATE_RATIO, check_claim, check_size
from handful.images.picture import Picture, composite, several_pages, upright

# tifffile logs what it finds odd; a fault that matters is raised, and reported with the file's name.
logging.getLogger(tifffile.__name__).addHandler(logging.NullHandler())

_PLAIN = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
_GREATEST_RATIO = {
    COMPRESSION.NONE: 1,
    COMPRESSION.PACKBITS: 64,
    COMPRESSION.ADOBE_DEFLATE: DEFLATE_RATIO,
    COMPRESSION.DEFLATE: DEFLATE_RATIO,
    COMPRESSION.LZW: 4096,
}


def decode(file: BinaryIO, format: str, *, pages_as_bands: bool = False) -> Picture:
    with TiffFile(file, _multifile=False) as tiff:
        series = _only_image(tiff)
        page = series.keyframe
        axes = _rows_columns_bands(series, pages_as_bands)
        rows, columns = (series.shape[axis] for axis in axes[:2])
        check_size(rows, columns, math.prod(series.shape[axis] for axis in axes[2:]), series.dtype.itemsize)
        _check_data(series, tiff.filehandle.size)
        photometric = page.tags.valueof("PhotometricInterpretation")
        table = display_table(page.description, photometric, page.colormap, page.bitspersample)
        if table is None and page.photometric not in _PLAIN and not _is_jpeg_colour(page):
            file.seek(0)  # a palette, CMYK or Lab
            return pillow.decode(file, format)
        pixels = series.asarray(maxworkers=1).transpose(axes).reshape(rows, columns, -1)
        if photometric == PHOTOMETRIC.MINISWHITE and not _can_be_inverted(pixels):
            table = None
        pixels = upright(
            _as_shown(pixels, page) if table is None else pixels, page.tags.valueof("Orientation")
        )
        if len(series) == 1 and page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,):
            pixels = composite(pixels, premultiplied=True)
        tagged = len(series) == 1 and page.extrasamples == (EXTRASAMPLE.UNASSALPHA,)
        # Unless the file names channels, bands that share a page are a colour's parts.
        channels = "C" in series.axes or (series.axes[axes[0]] == "Y" and len(series) > 1)
        return Picture.of(
            pixels,
            format,
            alpha="maybe" if tagged else "no",
            channels=channels,
            profile=None if channels else page.iccprofile,
            display_table=table,
        )


def _only_image(tiff: TiffFile) -> TiffPageSeries:
    """Return the full-resolution image, passing over overviews, thumbnails and masks."""
    if not tiff.series:
        raise ValueError("it has no pages")
    # A stack that was cut short looks like one page, whose pointer to the next leads past the end.
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    (next_page,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    check_claim(next_page + 1, tiff.filehandle.size)
    images = [series for series in tiff.series if not (series.keyframe.is_reduced or series.keyframe.is_mask)]
    if len(images) > 1:
        raise several_pages(sum(len(series) for series in images))
    return (images or tiff.series)[0]


def _rows_columns_bands(series: TiffPageSeries, pages_as_bands: bool) -> list[int]:
    """Return the order of the series' axes that puts rows and columns first."""
    shape, names = series.shape, series.axes
    # Given (rows, columns, bands) and no more, tifffile writes a page for each row and notes the shape.
    if series.kind == "shaped" and names == "QYX":
        rows, columns, bands = shape
        if bands <= min(FEW_BANDS, rows - 1, columns - 1) or rows == columns != bands:
            return [0, 1, 2]
    others = [axis for axis, name in enumerate(names) if name not in "YX"]
    frames = math.prod(shape[axis] for axis in others if names[axis] not in "SC")
    if frames > 1 and not pages_as_bands:
        raise several_pages(frames)
    return [names.index("Y"), names.index("X"), *others]


def _check_data(series: TiffPageSeries, file_bytes: int) -> None:
    pages = [page for page in series if page is not None]
    check_claim(len(series), len(pages))
    segments = [pair for page in pages for pair in zip(page.dataoffsets, page.databytecounts, strict=True)]
    check_claim(max(offset + length for offset, length in segments), file_bytes)
    page = series.keyframe
    check_claim(len(pages) * math.prod(page.chunked), len(segments))
    check_size(max(page.tilelength, 1), max(page.tilewidth, 1))
    sparse = any(length == 0 for _, length in segments) and len(segments) > 1  # GDAL leaves out empty tiles
    if page.compression in _GREATEST_RATIO and page.photometric in _PLAIN and not sparse:
        ratio = _GREATEST_RATIO[COMPRESSION(page.compression)]
        check_claim(series.size * np.min(page.bitspersample) / 8, ratio * file_bytes)


def _is_jpeg_colour(page: TiffPage) -> bool:
    return page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG


def _can_be_inverted(pixels: np.ndarray) -> bool:
    return pixels.dtype.kind in "bu" and pixels.shape[2] == 1


def _as_shown(pixels: np.ndarray, page: TiffPage) -> np.ndarray:
    bits = page.bitspersample
    if "GDAL_NODATA" in page.tags and pixels.dtype.itemsize > 1:
        pixels = without(pixels, pixels == page.nodata)
    # Writers of scientific data often omit the tag, whose default then reads as "white is zero".
    inverted = page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE
    if inverted and _can_be_inverted(pixels):
        pixels = ~pixels if pixels.dtype.kind == "b" else 2**bits - 1 - pixels
    if pixels.dtype == np.uint8 and bits in (2, 4):
        pixels = pixels * np.uint8(255 // (2**bits - 1))
    return pixels
