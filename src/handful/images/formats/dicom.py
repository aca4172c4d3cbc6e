"""DICOM, through pydicom. The window is a display setting, and is not applied."""

import os
import warnings
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, as_pixel_options, get_decoder
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

from handful.errors import UnreadableImageError
from handful.images.capture import Capture
from handful.images.limits import check_claim, check_size
from handful.images.picture import Picture, several_frames

# pydicom warns of every field that strays from the standard, in files that it reads well.
warnings.filterwarnings("ignore", category=UserWarning, module=r"pydicom\.")

_BY_PYDICOM = (*uid.UncompressedTransferSyntaxes, uid.RLELossless)


def decode(file: BinaryIO, format: str) -> Picture:
    _check(dcmread(file, stop_before_pixels=True, force=True), os.fstat(file.fileno()).st_size)
    file.seek(0)
    dataset = dcmread(file, force=True)
    decoder = _decoder(_syntax(dataset))
    stored, _ = decoder.as_array(dataset, index=0, **as_pixel_options(dataset))
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)
    capture = Capture(patient=str(dataset.get("PatientID") or "") or None)
    if stored.ndim == 3:
        return Picture.of(stored, format, profile=dataset.get("ICCProfile"), capture=capture)
    return Picture.of(_measurements(stored, dataset), format, capture=capture)


def _syntax(dataset: Dataset) -> uid.UID:
    """Old files have no header to state it, and are never compressed."""
    implicit, little_endian = dataset.original_encoding
    explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
    return uid.UID(
        dataset.file_meta.get("TransferSyntaxUID") or (uid.ImplicitVRLittleEndian if implicit else explicit)
    )


def _check(header: Dataset, file_bytes: int) -> None:
    if "Rows" not in header:
        raise UnreadableImageError(
            "it is a DICOM file without an image, such as a report or an index; give the image files"
        )
    if (frames := int(header.get("NumberOfFrames") or 1)) > 1:
        raise several_frames(f"a DICOM file with {frames} frames")
    syntax = _syntax(header)
    if syntax not in _BY_PYDICOM and not is_available(syntax):
        raise UnreadableImageError(f"its DICOM encoding, {syntax.name}, is not read; export it uncompressed")
    bands = 3 if header.PhotometricInterpretation == "PALETTE COLOR" else header.SamplesPerPixel
    value_bytes = 8 if "RescaleSlope" in _rescaling(header) else -(-header.BitsAllocated // 8)
    if header.PhotometricInterpretation.startswith("YBR"):  # its conversion to RGB takes wider values
        value_bytes = max(value_bytes, 2)
    check_size(header.Rows, header.Columns, bands, value_bytes)
    if not (syntax.is_compressed or syntax.is_deflated):
        check_claim(header.Rows * header.Columns * header.BitsAllocated / 8, file_bytes)


def _rescaling(dataset: Dataset) -> Dataset:
    """The part of the file that says what stored values measure. Enhanced files nest it."""
    for keyword in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in dataset.get(keyword) or ():
            if transformations := group.get("PixelValueTransformationSequence"):
                nested: Dataset = transformations[0]
                return nested
    return dataset


def _measurements(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Give grey values their units, such as Hounsfield's, and make higher brighter."""
    rescaling = _rescaling(dataset)
    linear = float(rescaling.get("RescaleSlope") or 1), float(rescaling.get("RescaleIntercept") or 0)

    def rescaled(values: np.ndarray) -> np.ndarray:
        unchanged = linear == (1, 0) and "ModalityLUTSequence" not in rescaling  # 8 bits then stay 8 bits
        return values if unchanged else apply_modality_lut(values, rescaling)

    if dataset.BitsAllocated == 1:
        stored = stored.astype(bool)
    if dataset.PhotometricInterpretation != "MONOCHROME1":
        return rescaled(stored)
    if stored.dtype == bool:
        return ~stored
    lowest = -(2 ** (dataset.BitsStored - 1)) if dataset.PixelRepresentation else 0
    low, high = rescaled(np.array([lowest, lowest + 2**dataset.BitsStored - 1], stored.dtype))
    return np.asarray(low + high - rescaled(stored))


def _decoder(syntax: uid.UID) -> Decoder:
    """pydicom's usual plugin for lossless and 12-bit JPEG is GPL, so this module is a plugin of its own."""
    if syntax in _BY_PYDICOM:
        return get_decoder(syntax)
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (__name__, decode_frame.__name__))
    return decoder


def is_available(syntax: str) -> bool:
    """Whether `decode_frame` takes this transfer syntax. pydicom asks for it by this name."""
    return syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)


def decode_frame(data: bytes, runner: DecodeRunner) -> bytes:
    # A stream that holds more than the header says then fails, instead of taking the memory.
    room: Any = bytearray(int(runner.frame_length(unit="pixels")) * runner.pixel_dtype.itemsize)
    if runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        pixels = imagecodecs.jpeg2k_decode(data, out=room)
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(data, out=room)
    else:  # naming one space for both leaves the colours as stored, for pydicom to convert
        space = "RGB" if runner.samples_per_pixel == 3 else None
        pixels = imagecodecs.jpeg_decode(data, colorspace=space, outcolorspace=space, out=room)
    runner.set_option("planar_configuration", 0)
    return bytes(pixels.astype(runner.pixel_dtype, copy=False))
