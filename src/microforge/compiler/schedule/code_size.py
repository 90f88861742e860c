"""Estimate a kernel's machine code from its TIR, since no compiler has seen it yet."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain

import tvm
import tvm_ffi
from tvm import tirx

from microforge.compiler.ir.kernel import Kernel
from microforge.compiler.plan_step import Call
from microforge.formats.build import InstructionSet

# Bytes of Thumb-2.
_FRAME = 56
_NODES = {tirx.For: 20, tirx.IfThenElse: 12, tirx.BufferStore: 2, tvm.ir.TensorLoad: 2}
_HELPERS = {
    "mf_requantize": 20,
    "mf_scale": 4,
    "mf_rescale": 56,
    "mf_rescale_wide": 72,
    "memcpy": 20,
    "memset": 16,
    "mf_move_words": 48,
    "mf_vector_copy": 24,
    "mf_vector_fill": 24,
    "mf_vector_max": 60,
    "mf_vector_mean": 100,
    "mf_fraction_dot_int16": 12,
    "mf_fraction_dot_int32": 24,
    "mf_scale_pair": 12,
    "mf_complex_product": 16,
    "MF_TAPER_PAIR": 24,
    "MF_TAPER_WITHIN": 20,
    "mf_halved_conjugate": 16,
    "mf_magnitudes_of_four": 48,
    "mf_root_by_float": 290,
    "mf_root_by_bits": 290,
    "MF_VECTOR_TAPER": 48,
    "mf_vector_auto_scale": 140,
    "mf_vector_first_stage": 180,
    "mf_vector_stage": 160,
    "mf_vector_split": 140,
    "mf_peak_sample": 44,
    "mf_nearest_root": 220,
    "mf_scaled_logarithm": 90,
    "mf_gain_for_noise": 70,
    "mf_push_candidate": 90,
    "mf_drop_best_candidate": 130,
    "mf_is_suppressed": 250,
    # A kernel's two calls bring in `exp`, and arithmetic in double.
    "mf_box_half_size": 1800,
}
_OTHER_CALL = 2
# To call a kernel, and the C library's routines.
_CALL_BYTES, _LIBRARY_BYTES = 24, 1200
# RISC-V needs two instructions for a multiply-add, and several to saturate.
_DENSITY: dict[InstructionSet, float] = {"rv32": 1.6, "armv6m": 1.8}


def code_bytes(kernel: Kernel, instruction_set: InstructionSet) -> int:
    sizes = [_FRAME]

    def count_call(call: tvm.ir.Call) -> None:
        callee = call.args[0].value if isinstance(call.args[0], tvm.ir.StringImm) else ""
        sizes.append(_HELPERS.get(str(callee), _OTHER_CALL))

    counters = [(kind, lambda _, size=size: sizes.append(size)) for kind, size in _NODES.items()]
    tvm_ffi.structural_walk(kernel.function.body, [*counters, (tvm.ir.Call, count_call)])
    return int(sum(sizes) * _DENSITY.get(instruction_set, 1)) + sum(kernel.declarations.values())


@dataclass(frozen=True)
class FlashContent:
    """What a call stores in flash, in bytes by a key that equal content shares."""

    # Its function and each micro-kernel.
    code: dict[int | str, int]
    constants: dict[bytes, int]

    @classmethod
    def of(cls, call: Call) -> "FlashContent":
        arrays = [value.array.tobytes() for value in call.constants]
        return cls(_code_pieces(call), {sha256(a).digest(): len(a) for a in arrays})


def _code_pieces(call: Call) -> dict[int | str, int]:
    kernel = call.kernel
    own = call.code_bytes - sum(kernel.declarations.values())
    return {tvm_ffi.structural_hash(kernel.function): own} | dict(kernel.declarations)


def distinct_code_bytes(calls: Iterable[Call]) -> int:
    """Equal code is stored once."""
    return sum({key: size for call in calls for key, size in _code_pieces(call).items()}.values())


def likely_flash(contents: Iterable[FlashContent]) -> int:
    """Of a model that makes these calls. Equal code and equal constants are stored once."""
    stored: dict[object, int] = {}
    calling = 0
    for content in contents:
        stored.update(chain(content.code.items(), content.constants.items()))
        calling += _CALL_BYTES
    return sum(stored.values()) + calling + _LIBRARY_BYTES


def flash_of_calls(calls: Sequence[Call]) -> int:
    return distinct_code_bytes(calls) + sum(call.constant_bytes for call in calls)
