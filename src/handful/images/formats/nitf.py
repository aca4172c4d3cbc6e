"""SICD (complex radar images) and SIDD (their display products), through sarkit."""

import logging
import os
from typing import Any

import jbpy
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from sarkit import sicd, sidd

from handful.errors import UnreadableImageError
from handful.images.limits import check_claim, check_size
from handful.images.picture import Picture, several_frames

# jbpy logs every header field that strays from the standard, in files that it reads well.
logging.getLogger("jbpy").addHandler(logging.NullHandler())


def decode(file: Any, format: str) -> Picture:
    segments = jbpy.Jbp().load(file)["ImageSegments"]
    check_claim(sum(segment["Data"].size for segment in segments), os.fstat(file.fileno()).st_size)
    kind = segments[0]["subheader"]["IID1"].value[:4] if segments else None
    file.seek(0)
    if kind == "SICD":
        return _sicd(sicd.NitfReader(file))
    if kind == "SIDD":
        return _sidd(sidd.NitfReader(file))
    raise UnreadableImageError("it is a NITF file that is neither SICD nor SIDD; convert it to TIFF")


def _check(reader: Any, rows: str, columns: str, dtype: np.dtype) -> None:
    """The XML states the size, and sarkit would leave rows that the file lacks uninitialised."""
    check_size(int(rows), int(columns), 1, max(dtype.itemsize, 4))  # magnitudes are float32
    stored = sum(segment["Data"].size for segment in reader.jbp["ImageSegments"])
    check_claim(int(rows) * int(columns) * dtype.itemsize, stored)


def _sicd(reader: Any) -> Picture:
    version = reader.metadata.xmltree.getroot().tag.partition("}")[0].lstrip("{")
    if version not in sicd.VERSION_INFO:
        raise UnreadableImageError(
            f"this sarkit does not read its SICD version, {version}; "
            "upgrade sarkit, on Python 3.12 or later, or convert it to complex TIFF"
        )
    data = reader.metadata.xmltree.find("{*}ImageData")
    pixel_type = data.findtext("{*}PixelType")
    _check(
        reader,
        data.findtext("{*}NumRows"),
        data.findtext("{*}NumCols"),
        sicd.PIXEL_TYPES[pixel_type]["dtype"],
    )
    stored = reader.read_image()
    if pixel_type == "RE32F_IM32F":
        magnitudes = np.abs(stored)
    elif pixel_type == "RE16I_IM16I":
        magnitudes = np.hypot(stored["real"], stored["imag"], dtype=np.float32)
    else:
        amplitudes = np.arange(256, dtype=np.float32)
        for entry in data.iterfind("{*}AmpTable/{*}Amplitude"):
            amplitudes[int(entry.get("index"))] = float(entry.text)
        magnitudes = amplitudes[stored["amp"]]
    return Picture.of(magnitudes, "SICD", radar=True)


def _sidd(reader: Any) -> Picture:
    if len(reader.metadata.images) > 1:
        raise several_frames(f"a SIDD file with {len(reader.metadata.images)} products")
    product = reader.metadata.images[0]
    footprint = product.xmltree.find("{*}Measurement/{*}PixelFootprint")
    dtype = sidd.PIXEL_TYPES[product.xmltree.findtext("{*}Display/{*}PixelType")]["dtype"]
    _check(reader, footprint.findtext("{*}Row"), footprint.findtext("{*}Col"), dtype)
    pixels = reader.read_image(0)
    if product.lookup_table is not None:
        pixels = product.lookup_table[pixels]
    return Picture.of(structured_to_unstructured(pixels) if pixels.dtype.names else pixels, "SIDD")
