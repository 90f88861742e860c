"""Files that hold one sample each: images, `.npy` arrays and raw `.bin` bytes."""

from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from microforge.data.datasets import clips, images, preprocess, semantics, sound
from microforge.data.datasets.npy import ArrayReader, check_sample_size
from microforge.data.datasets.sample import Array, DataError, Reading, Sample, located
from microforge.formats.dataset import DatasetSpec
from microforge.formats.model import TensorInfo

SUFFIXES = images.SUFFIXES | sound.SUFFIXES | {".npy", ".bin"}
_PLANAR_NOTE = (
    "The .bin files are read in the model's own order, with the channels first; "
    "if they hold pixel after pixel, as MLPerf's do, set `preprocess` to transpose them."
)


@dataclass(frozen=True)
class FileEntry:
    """A sample's file, before it is read. `window` and `stride` cut raw bytes into slices."""

    name: str
    label: int | None = None
    window: int | None = None
    stride: int | None = None


def read_file(
    path: Path, entry: FileEntry, reading: Reading, byte_type: str | None = None
) -> Sample:
    """`byte_type` is what the folder's format says that single bytes are, if it does."""
    with located(entry.name):
        if not path.is_file():
            raise DataError("there is no such file; add it, or remove it from the list")
        if reading.preprocess:
            values = preprocess.call(reading.preprocess, path)
        else:
            values = (_decode(path, entry, reading, byte_type),)
    return Sample(entry.name, values, entry.label, may_have_slices=True)


def cut(data: bytes, entry: FileEntry, tensor: TensorInfo, dtype: str) -> Array:
    """Little-endian bytes, as `(slices, *tensor shape)`."""
    element = np.dtype(dtype).newbyteorder("<")
    window = entry.window or len(data)
    stride = entry.stride or window
    needed = semantics.size(tensor) * element.itemsize
    if window != needed:
        raise DataError(
            f"{'a window' if entry.window else 'it'} has {window} bytes, but the model's input "
            f"{tensor.shape} takes {needed} as {dtype}; check the data set and `dtype`"
        )
    if len(data) < window or len(data) % element.itemsize or stride % element.itemsize:
        raise DataError(
            f"its {len(data)} bytes cannot be cut into {dtype} windows of {window} bytes, "
            f"{stride} apart; correct the list"
        )
    check_sample_size(((len(data) - window) // stride + 1) * window)
    windows = sliding_window_view(np.frombuffer(data, element), semantics.size(tensor))
    return windows[:: stride // element.itemsize].reshape(-1, *tensor.shape)


def _decode(path: Path, entry: FileEntry, reading: Reading, byte_type: str | None) -> Array:
    tensor = reading.model.inputs[0]
    suffix = PurePath(entry.name).suffix.lower()
    if suffix not in SUFFIXES:
        raise DataError("it is no image, sound, .npy or .bin file; set `preprocess` to read it")
    if suffix in sound.SUFFIXES and not entry.window:
        return clips.from_file(path, reading)
    if suffix == ".bin":
        check_sample_size(path.stat().st_size)
        data = path.read_bytes()
        dtype = _raw_type(entry.window or len(data), tensor, reading.spec, byte_type)
        is_planar = images.has_channels_first(tensor) and tensor.shape[-3] > 1
        if is_planar:
            reading.note_once(_PLANAR_NOTE)
        return cut(data, entry, tensor, dtype)
    if entry.window:
        raise DataError("windows apply only to .bin files; remove them from the list")
    if suffix == ".npy":
        with path.open("rb") as stream:
            return ArrayReader(stream).whole()
    return images.read_image(path, tensor, reading.spec)


def _raw_type(length: int, tensor: TensorInfo, spec: DatasetSpec, byte_type: str | None) -> str:
    if spec.dtype:
        return spec.dtype
    if spec.uint8_to_int8:
        return "uint8"
    elements = semantics.size(tensor)
    # The only four-byte values in MLPerf's form are floats.
    if length == 4 * elements and semantics.holds_real_values(tensor):
        return "float32"
    if length == elements and byte_type:
        return byte_type
    if length == elements:
        pixels = "`uint8_to_int8: true`" if tensor.dtype == "int8" else "`dtype: uint8`"
        choices = f"`dtype: int8` for signed bytes, or {pixels} for unsigned ones such as pixels"
    elif length in (2 * elements, 4 * elements):
        choices = f"`dtype: int{8 * length // elements}` if that is their type"
    else:
        raise DataError(
            f"it has {length} bytes for an inference, but the model's input {tensor.shape} has "
            f"{elements} values; check that the data set is meant for this model"
        )
    raise DataError(f"raw bytes do not state their type; under `dataset:` add {choices}")
