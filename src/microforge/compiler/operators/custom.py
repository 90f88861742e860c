"""A custom operator, whose kernel is the user's C file. `c/microforge_op.h` is its interface."""

import codecs
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import jinja2
import numpy as np
from tvm import tirx

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.graph import Layer
from microforge.compiler.ir.operation import Attributes, Operation
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.node import Node, OperatorError

MAX_KERNEL_BYTES = 16 * 2**20
MAX_OPTION_BYTES = 2**16

_FOLDER = Path(__file__).with_name("c")
_HEADER = _FOLDER / "microforge_op.h"
_ENTRY = "microforge_kernel"
_OWN_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]microforge_op\.h[">]', re.MULTILINE)
_ADVICE = "see docs/custom-operators.md"


class CustomOperand(Attributes):
    position: int
    dtype: str = "uint8"
    shape: tuple[int, ...] = ()
    # 0 for an optional operand that is left out.
    elements: int = 0
    scale: float = 0
    zero_point: int = 0


class Custom(Operation):
    """Calls the user's kernel. Operands: the inputs that are present, then the C file's bytes."""

    name: str
    file_name: str
    inputs: tuple[CustomOperand, ...]
    outputs: tuple[CustomOperand, ...]
    options: tuple[int, ...]

    def plain(self, k: KernelBuilder) -> None:
        present = [f"input_{tensor.position}" for tensor in self.inputs if tensor.elements]
        results = [f"output_{tensor.position}" for tensor in self.outputs]
        views = [k.input(i, name) for i, name in enumerate(present)]
        views += [k.output(i, name) for i, name in enumerate(results)]
        function = f"call_layer_{k.layer.index}"
        template = (_FOLDER / "custom_call.c.jinja").read_text(encoding="utf-8")
        k.declare(_HEADER.read_text(encoding="utf-8").strip())
        k.declare(
            jinja2.Template(template, trim_blocks=True).render(
                op=self,
                name=_c_string(self.name),
                symbol=_symbol(k.layer),
                function=function,
                parameters=[f"const void* {n}" for n in present] + [f"void* {n}" for n in results],
                input_data=[f"input_{t.position}" if t.elements else "NULL" for t in self.inputs],
                output_data=results,
            )
        )
        k.return_status(tirx.call_extern("int32", function, *(view.address() for view in views)))


def kernel_sources(layers: Iterable[Layer], c_name: str) -> dict[str, bytes]:
    """Each of the user's files as a translation unit of its own, by file name."""
    sources = {}
    for layer in layers:
        if isinstance(layer.operation, Custom) and f"{_symbol(layer)}.c" not in sources:
            prelude = (
                f"{_HEADER.read_text(encoding='utf-8')}\n"
                f"#define {_ENTRY} tvmgen_{c_name}_{_symbol(layer)}\n"
                f"microforge_kernel_function {_ENTRY};\n"
                f'#line 1 "{_c_string(layer.operation.file_name)}"\n'
            )
            own = _OWN_INCLUDE.sub(b"", layer.inputs[-1].array.tobytes())
            sources[f"{_symbol(layer)}.c"] = prelude.encode() + own + b"\n"
    return sources


def convert(node: Node) -> None:
    operator = node.operator
    path = node.conversion.custom_ops[operator.name]
    present = [tensor for tensor in operator.inputs if tensor is not None]
    node.require(operator.outputs, "it has no output", _ADVICE)
    for tensor in *present, *operator.outputs:
        node.require(not tensor.is_variable, "it has a variable tensor", _ADVICE)
        node.require(len(tensor.scales) <= 1, f"tensor {tensor.index} has several scales", _ADVICE)
        node.check(abs(tensor.zero_point) < 2**31, f"tensor {tensor.index} has a huge zero point")
    too_long = f"its options are longer than {MAX_OPTION_BYTES >> 10} KiB"
    node.require(len(operator.options) <= MAX_OPTION_BYTES, too_long, _ADVICE)
    operation = Custom(
        name=operator.name,
        file_name=path.name,
        inputs=tuple(map(_describe, range(len(operator.inputs)), operator.inputs)),
        outputs=tuple(map(_describe, range(len(operator.outputs)), operator.outputs)),
        options=tuple(operator.options),
    )
    node.emit(operation, [*present, np.frombuffer(_read_kernel(path), np.uint8)])
    node.conversion.reference = None
    node.conversion.reference_note = "No reference checked this model, as it has a custom kernel."


def _read_kernel(path: Path) -> bytes:
    if not path.is_file() or path.stat().st_size > MAX_KERNEL_BYTES:
        raise OperatorError(
            f"{path.name} is not a file of up to {MAX_KERNEL_BYTES >> 20} MiB", _ADVICE
        )
    source = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if b"\0" in source or _ENTRY.encode() not in source:
        raise OperatorError(f"{path.name} is not a UTF-8 C file that defines {_ENTRY}", _ADVICE)
    return source


def _describe(position: int, tensor: FileTensor | None) -> CustomOperand:
    if tensor is None:
        return CustomOperand(position=position)
    return CustomOperand(
        position=position,
        # The released header has no name for it.
        dtype="int64" if tensor.dtype == "uint64" else tensor.dtype,
        shape=tensor.shape,
        elements=tensor.size,
        scale=float(tensor.scale),
        zero_point=tensor.zero_point,
    )


def _symbol(layer: Layer) -> str:
    return f"custom_{hashlib.sha256(layer.inputs[-1].array.tobytes()).hexdigest()[:12]}"


def _c_string(text: str) -> str:
    """What stands between the quotes. An octal escape, unlike a hexadecimal one, ends by itself."""
    data = text.encode(errors="replace")
    return re.sub(rb"[^\w .-]", lambda match: b"\\%03o" % ord(match[0]), data).decode()
