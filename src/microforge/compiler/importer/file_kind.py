"""Name a file that is not the model that it should be for what it is."""

from collections.abc import Iterable

_ADVICE = "give the path or URL of the {suffix} file itself"
_SIGNATURES = {
    b"version https://git-lfs": "is a Git LFS pointer, not the model; run `git lfs pull`",
    b"<": f"is an HTML or XML page, not a model; {_ADVICE}",
    b"PK\x03\x04": f"is a zip archive; unpack it and {_ADVICE}, or name a Keras model *.keras "
    "and one from torch.export *.pt2",
    b"\x1f\x8b": f"is compressed with gzip; unpack it and {_ADVICE}",
    b"\x89HDF": "is an HDF5 model; save it as .keras, or convert it to .tflite",
}
_NPU_OPERATORS = {
    "ethos-u": "Arm's Vela, for Ethos-U",
    "edgetpu-custom-op": "Google's Edge TPU compiler",
    "neutron": "NXP's Neutron converter",
    "vsi-npu": "VeriSilicon's tools",
    "dispatch_op": "LiteRT's ahead-of-time compiler",
}
CHECKPOINT = (
    "is a PyTorch checkpoint, which has no graph; save one with "
    "torch.export.save(torch.export.export(model.eval(), example_inputs), 'model.pt2')"
)


def wrong_kind(content: bytes) -> str | None:
    """What is wrong and what to do, to follow the file's name; None if it says it is a model."""
    if content[4:8] == b"TFL3":
        return None
    advice = _ADVICE.format(suffix=".tflite")
    unknown = f"is not a TFLite model (it lacks the identifier TFL3); {advice}"
    return other_kind(content, ".tflite") or f"{unknown}, or name an ONNX model *.onnx"


def other_kind(content: bytes, suffix: str) -> str | None:
    """Likewise, for the kinds of file that are often taken for one with this suffix."""
    start = content[:1024].removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start:
        return "is empty; download or convert the model again"
    if start.startswith(b"PK") and b"/data.pkl" in start:
        return CHECKPOINT
    for signature, description in _SIGNATURES.items():
        if start.startswith(signature):
            return description.format(suffix=suffix)
    return None


def compiled_for_npu(custom_operators: Iterable[str]) -> str | None:
    """Likewise, for a file in which an accelerator's compiler has replaced the layers."""
    for operator in custom_operators:
        for start, maker in _NPU_OPERATORS.items():
            if operator.lower().startswith(start):
                return (
                    f"was compiled for an NPU by {maker}: its layers are now that device's own "
                    f"code, in the operator {operator!r}; give the .tflite file that went into it"
                )
    return None
