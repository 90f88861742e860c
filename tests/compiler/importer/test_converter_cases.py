"""What real converters wrote behaves as the index of ../shared/cases/converters says."""

import csv

import pytest
from support.exactness import assert_exact, import_bytes
from support.shared import SHARED

from microforge.formats.status import CaseError, Status

FOLDER = SHARED / "cases" / "converters"
INDEX = FOLDER / "index.csv"
EXPECTED = {
    row["file"].removesuffix(".tflite"): row["expect"]
    for row in csv.DictReader(INDEX.read_text().splitlines() if INDEX.is_file() else ())
}
# What a row's note, or its refusal, must say.
WORDS = {
    "aeq_weight_only": "DEQUANTIZE (layer 1) takes the first channel's scale for all",
    "dynamic_range": "FLOAT32 with filter type: INT8",
    "float16_weights": "DEQUANTIZE",
    "lstm_keras3_open_batch_flex": "it is a Flex operator",
    "padv2_int16": "it pads int16 with a float32 value",
    "power_law_float": "POW",
    "six_axes_transpose_only_int8": "1D-5D",
    "stft_float": "RFFT2D",
    "weights_by_offset": "behind the flatbuffer",
}


def content(name):
    return (FOLDER / f"{name}.tflite").read_bytes()


@pytest.mark.parametrize("board", [pytest.param("host", marks=pytest.mark.full), "mps2_an386"])
@pytest.mark.parametrize("name", [name for name, own in EXPECTED.items() if own != "refused"])
def test_it_agrees_with_its_reference(name, board, tmp_path):
    (report,) = assert_exact(content(name), tmp_path, [(board, "fast")]).values()
    if EXPECTED[name] == "exact":
        assert (report.model.reference, report.model.reference_note) == ("tflite-micro", "")
    else:
        assert report.model.reference == "litert"
        assert WORDS[name] in report.model.reference_note


@pytest.mark.parametrize("name", [name for name, own in EXPECTED.items() if own == "refused"])
def test_it_is_refused(name, tmp_path):
    with pytest.raises(CaseError) as caught:
        import_bytes(content(name), tmp_path)
    assert caught.value.status == Status.UNSUPPORTED
    assert WORDS[name] in caught.value.reason
    assert not any(words in caught.value.reason for words in ("full-integer", "damaged"))
