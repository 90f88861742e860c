"""MLPerf Tiny's evaluation samples, rebuilt from the archives that they were taken from.

The configuration's key `recipe` names the archive's layout and its preprocessing.
"""

import pickletools
import tarfile
import wave
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from microforge.data.datasets import files, folders, images, mlperf, signals
from microforge.data.datasets.arrays import open_zip
from microforge.data.datasets.npy import check_sample_size
from microforge.data.datasets.preprocess import preprocessed
from microforge.data.datasets.sample import Array, DataError, Reading, Sample, located

_CIFAR_SHAPE = (3, 32, 32)
_VWW_SIDE = 96
_AD_FRAMES = slice(50, 250)
# More values of a clip than those frames cover. The rest would only cost memory.
_AD_AUDIO_READ = 2**18

# Gives a sample from the stem of its name in the list.
Finder = Callable[[str], Array]


def read_archive(archive: Path, list_file: Path, reading: Reading) -> Iterator[Sample]:
    # The lists are sorted by class, which would leave `samples: N` with only one.
    entries = folders.classes_in_turn(mlperf.read_list(list_file, reading.model))
    reading.labels_are = "positions"
    with ExitStack() as stack:
        find = _RECIPES[str(reading.spec.recipe)](archive, stack)
        for entry in entries:
            with located(entry.name):
                values = find(PurePosixPath(entry.name).stem)
                if entry.window and not reading.preprocess:
                    tensor = reading.model.inputs[0]
                    values = files.cut(values.tobytes(), entry, tensor, values.dtype.name)
                elif values.ndim == 3 and not reading.preprocess:
                    values = images.in_layout(values, reading.model.inputs[0])
            sample = preprocessed(Sample(entry.name, (values,), entry.label), reading)
            yield replace(sample, may_have_slices=True)


def _cifar10(archive: Path, _: ExitStack) -> Finder:
    try:
        with tarfile.open(archive, "r|*") as tar:
            member = next((item for item in tar if item.name.endswith("/test_batch")), None)
            stream = tar.extractfile(member) if member and member.isfile() else None
            if member is None or stream is None:
                raise DataError("it has no test_batch; use CIFAR-10's Python version")
            check_sample_size(member.size)
            pictures = _cifar_pictures(stream.read())
    except (tarfile.TarError, zlib.error, EOFError, ValueError) as error:
        raise DataError(f"the archive cannot be read ({error}); download it again") from None

    def find(stem: str) -> Array:
        if stem not in pictures:
            raise DataError("test_batch has no such picture; check `sample_list`")
        return pictures[stem].transpose(1, 2, 0)

    return find


def _cifar_pictures(pickled: bytes) -> dict[str, Array]:
    """Picks the names and pixels out of the pickle's strings. It is parsed, and never run."""
    strings = [
        value for _, value, _ in pickletools.genops(pickled) if isinstance(value, str | bytes)
    ]
    # pickletools shows Python 2's byte strings as Latin-1.
    blobs = [text.encode("latin-1") if isinstance(text, str) else text for text in strings]
    pixels = max(blobs, key=len, default=b"")
    stems = [blob[:-4].decode() for blob in blobs if blob.endswith(b".png") and blob is not pixels]
    if len(pixels) != len(stems) * np.prod(_CIFAR_SHAPE):
        raise DataError(
            f"test_batch has {len(stems)} names and {len(pixels)} bytes of pixels; "
            "use CIFAR-10's Python version"
        )
    return dict(zip(stems, np.frombuffer(pixels, np.uint8).reshape(-1, *_CIFAR_SHAPE), strict=True))


def _zip_opener(archive: Path, stack: ExitStack) -> Callable[[str], IO[bytes]]:
    """Opens a member by the last two parts of its path."""
    opened = stack.enter_context(open_zip(archive))
    members = {"/".join(item.filename.split("/")[-2:]): item for item in opened.infolist()}

    def open_member(name: str) -> IO[bytes]:
        if name not in members:
            raise DataError(f"the archive has no {name}; check `recipe` and `sample_list`")
        check_sample_size(members[name].file_size)
        return opened.open(members[name])

    return open_member


def _coco(archive: Path, stack: ExitStack) -> Finder:
    open_member = _zip_opener(archive, stack)

    def find(stem: str) -> Array:
        with open_member(f"val2017/{stem}.jpg") as stream:
            photo = images.decode(stream, upright=False)
        # It is resized as three channels of float64.
        check_sample_size(photo.width * photo.height * 3 * 8)
        pixels = np.asarray(photo.convert("RGB"))
        return (255 * signals.resize_smoothly(pixels / 255, _VWW_SIDE)).astype(np.uint8)

    return find


def _dcase(archive: Path, stack: ExitStack) -> Finder:
    open_member = _zip_opener(archive, stack)

    def find(stem: str) -> Array:
        with open_member(f"test/{stem.removesuffix('_hist_librosa')}.wav") as stream:
            audio, rate = _read_wave(stream)
        frames = signals.log_mel_spectrogram(audio, rate)
        if len(frames) < _AD_FRAMES.stop:
            raise DataError(
                f"the clip has {len(frames)} frames, but the recipe needs {_AD_FRAMES.stop}; "
                "use DCASE 2020's ToyCar archive"
            )
        return frames[_AD_FRAMES].astype("<f4")

    return find


def _read_wave(stream: IO[bytes]) -> tuple[Array, int]:
    try:
        with wave.open(stream) as clip:
            if (clip.getnchannels(), clip.getsampwidth()) != (1, 2):
                raise wave.Error("not 16-bit mono")
            audio = np.frombuffer(clip.readframes(_AD_AUDIO_READ), "<i2")
            return audio / 2**15, clip.getframerate()
    except (wave.Error, EOFError, ValueError) as error:
        raise DataError(f"the clip cannot be read ({error}); download it again") from None


_RECIPES = {"cifar10": _cifar10, "coco": _coco, "dcase": _dcase}
