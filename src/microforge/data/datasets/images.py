"""Image files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from microforge.data.datasets.sample import Array, DataError
from microforge.formats.dataset import DatasetSpec
from microforge.formats.model import TensorInfo

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_CHANNELS = (1, 3, 4)
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")


def decode(file: Path | IO[bytes], upright: bool) -> Image.Image:
    with _opened(file) as image:
        # Given a name, Pillow maps the file, and then scrambles a TIFF that EXIF turns.
        image.filename = ""
        image.load()
        if upright:
            ImageOps.exif_transpose(image, in_place=True)
        return image


def stored_size(file: Path) -> tuple[tuple[int, int], int]:
    """Its width and height before EXIF turns it, and EXIF's orientation from 1 to 8."""
    with _opened(file) as image:
        tag = image.getexif().get(ExifTags.Base.Orientation, 1)
        orientation = int(tag) if tag in range(1, 9) else 1
        # Pillow turns this format as it opens it.
        is_turned = image.format == "TIFF" and orientation > 4
        return image.size[::-1] if is_turned else image.size, orientation


@contextmanager
def _opened(file: Path | IO[bytes]) -> Iterator[ImageFile.ImageFile]:
    try:
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            Image.open(file, formats=_FORMATS) as image,
        ):
            yield image
    except (Image.DecompressionBombWarning, Image.DecompressionBombError):
        raise DataError(f"it has over {Image.MAX_IMAGE_PIXELS} pixels; scale it down") from None
    # Pillow's decoders report damage by errors of many types.
    except Exception as error:
        raise DataError(f"the image cannot be read ({error}); replace or remove it") from None


def read_image(path: Path, tensor: TensorInfo, spec: DatasetSpec) -> Array:
    height, width, channels = image_shape(tensor)
    image = decode(path, upright=True)
    if image.mode.startswith(("I", "F")):
        raise DataError("it has more than 8 bits a channel; set `preprocess` to scale it")
    if spec.color:
        image = image.convert({"rgb": "RGB", "gray": "L"}[spec.color])
    elif image.mode == "P":
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")

    # All that is missing goes in one message, so that one edit is enough.
    faults, settings = [], []
    if image.mode != {1: "L", 3: "RGB", 4: "RGBA"}[channels]:
        faults.append(f"its mode is {image.mode}, but the model takes {channels} channel(s)")
        settings.append({1: "`color: gray`", 3: "`color: rgb`", 4: "`preprocess`"}[channels])
    if image.size != (width, height) and not spec.resize:
        faults.append(f"it is {image.width}x{image.height}, but the model takes {width}x{height}")
        settings.append("`resize: bilinear` (or nearest, bicubic, lanczos, box)")
    if faults:
        if tensor.dtype != "uint8" and not (spec.uint8_to_int8 or spec.normalises or spec.dtype):
            shift = "`uint8_to_int8: true` or " if tensor.dtype == "int8" else ""
            settings.append(f"for the pixel values {shift}`mean` and `std`")
        raise DataError(f"{', and '.join(faults)}; under `dataset:` set {', and '.join(settings)}")
    if spec.resize:
        image = image.resize((width, height), Image.Resampling[spec.resize.upper()])
    return in_layout(np.asarray(image).reshape(height, width, channels), tensor).reshape(
        tensor.shape
    )


def has_channels_first(tensor: TensorInfo) -> bool:
    """As PyTorch's images have. A shape that could be either has them last."""
    shape = tensor.shape[1:] if len(tensor.shape) == 4 and tensor.shape[0] == 1 else tensor.shape
    return len(shape) == 3 and shape[0] in _CHANNELS and shape[2] not in _CHANNELS


def in_layout(pixels: Array, tensor: TensorInfo) -> Array:
    """From (height, width, channels) to the order of axes that the model takes."""
    return pixels.transpose(2, 0, 1) if has_channels_first(tensor) else pixels


def image_shape(tensor: TensorInfo) -> tuple[int, int, int]:
    match tensor.shape:
        case (1, height, width, 1 | 3 | 4 as channels):
            return height, width, channels
        case (1, height, width):
            return height, width, 1
        case (height, width, 1 | 3 | 4 as channels):
            return height, width, channels
        case (1, 1 | 3 | 4 as channels, height, width) | (3 | 4 as channels, height, width):
            return height, width, channels
    raise DataError(
        f"it is an image, but the model's input has the shape {tensor.shape}, not "
        "(1, height, width, channels) or (1, channels, height, width); set `preprocess`"
    )
