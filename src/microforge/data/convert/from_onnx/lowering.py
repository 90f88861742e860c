"""Converts an ONNX graph node by node, and gathers all that cannot be converted.

Whatever depends only on constants and shapes is computed now, so the result has neither.
"""

from collections import ChainMap, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from microforge.compiler.importer.damage import LimitError
from microforge.data.convert.from_onnx.builder import DraftBuilder, Term, device_type
from microforge.data.convert.from_onnx.call import NodeCall
from microforge.data.convert.from_onnx.errors import FIX_SHAPES, NodeError
from microforge.data.convert.from_onnx.file import graphs_of, read_constant
from microforge.data.convert.from_onnx.limits import MAX_FOLDED_BYTES, MAX_NODES
from microforge.data.convert.from_onnx.nodes import (
    names_read,
    needed_nodes,
    operator_name,
    read_attribute,
    read_type,
)
from microforge.data.convert.from_onnx.operators import CONVERTERS, NEVER_EVALUATED, TAKE_QUANTIZED
from microforge.data.convert.from_onnx.operators.quantized import as_in_the_file, scales_at
from microforge.data.convert.from_onnx.runtime import evaluate
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.draft import DraftTensor

# Shape inference is shown the constants up to this size, which may be shapes or axes.
_LARGEST_SHOWN = 1024
_DAMAGED = "the file seems damaged, so download or export it again"
_QUANTIZED_AT_RUN_TIME = ("DynamicQuantize", "MatMulInteger", "ConvInteger", "MatMulNBits")


@dataclass(frozen=True)
class Binding:
    """What a name in the graph stands for."""

    # A list is a sequence. None follows from a node that was refused, and has no known shape.
    term: Any
    # As ONNX has it, which the chip may not.
    dtype: Any = np.float32
    # Those of a constant that was quantised.
    scales: tuple[float, ...] = ()
    is_stand_in: bool = False


Scope = ChainMap[str, Binding]


class Lowering:
    def __init__(self, opsets: Mapping[str, int]) -> None:
        self._opsets = opsets
        self._refused: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._advice: dict[str, None] = {}
        self._nodes = self._folded_bytes = 0

    def refusal(self) -> str:
        """Every node that could not be converted and what to do, or nothing."""
        causes = (
            f"{operator} (node{'s' * (len(names) > 1)} {', '.join(names)}): {cause}"
            for (operator, cause), names in self._refused.items()
        )
        return "; ".join([*causes, *self._advice])

    def convert(self, graph: onnx.GraphProto, builder: DraftBuilder, outer: Scope) -> list[Binding]:
        """`outer` has the graph's inputs, and the values around it."""
        scope = outer.new_child()
        for initializer in graph.initializer:
            array = read_constant(initializer)
            scope[initializer.name] = Binding(array, array.dtype)
        needed = [(index, graph.node[index]) for index in needed_nodes(graph)]
        wanted = {name for _, node in needed for name in names_read(node) if name}
        wanted.update(output.name for output in graph.output)
        for index, node in needed:
            self._nodes += 1
            if self._nodes > MAX_NODES:
                raise LimitError(f"converting it takes more than {MAX_NODES:,} nodes")
            builder.label = str(node.name or node.output[0])
            results = self._try(
                node, index, builder, scope, [name in wanted for name in node.output]
            )
            scope.update(zip(node.output, results, strict=False))
        return [scope[output.name] for output in graph.output]

    def _try(
        self,
        node: onnx.NodeProto,
        index: int,
        builder: DraftBuilder,
        scope: Scope,
        wanted: list[bool],
    ) -> list[Binding]:
        name, types = operator_name(node), [None] * len(node.output)
        follows_refusal = any(scope[each].is_stand_in for each in names_read(node) if each in scope)
        try:
            if missing := [each for each in node.input if each and each not in scope]:
                raise ValueError(f"nothing before it writes {missing[0]!r}")
            operands = [scope[each] if each else None for each in node.input]
            is_constant = all(isinstance(each.term, np.ndarray) for each in operands if each)
            is_random = name.startswith(("Random", "Bernoulli", "Multinomial"))
            is_folded = (
                is_constant and name not in NEVER_EVALUATED and not is_random and self._schema(node)
            )
            if name not in CONVERTERS and not is_folded:
                with suppress(Exception):
                    types = self._infer(node, operands)
                raise _unknown(node, self._schema(node))
            types = self._infer(node, operands)
            if is_folded:
                return self._fold(node, operands)
            results = self._convert(node, builder, scope, operands, wanted, types)
            return [replace(each, is_stand_in=follows_refusal) for each in results]
        except (LimitError, MemoryError):
            raise
        except NodeError as error:
            refusal = error
        # An invalid node surfaces as any error of NumPy's, ONNX's or ONNX Runtime's.
        except Exception as error:
            cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
            refusal = NodeError(f"it is invalid ({cause})", _DAMAGED)
        # After a stand-in, only what is wrong in any case is worth naming.
        if not follows_refusal or refusal.advice not in (_DAMAGED, FIX_SHAPES):
            self._refused[name, refusal.cause][repr(node.name) if node.name else str(index)] = None
            self._advice[refusal.advice] = None
        return [_stand_in(each) for each in types]

    def _schema(self, node: onnx.NodeProto) -> onnx.defs.OpSchema | None:
        domain = node.domain.removeprefix("ai.onnx") and node.domain
        version = self._opsets.get(domain, 0)
        is_known = onnx.defs.has(node.op_type, version, domain)
        return onnx.defs.get_schema(node.op_type, version, domain) if is_known else None

    def _infer(self, node: onnx.NodeProto, operands: Sequence[Binding | None]) -> list[Any]:
        """Each output's shape and type, as far as ONNX knows them. Sizes are checked first here."""
        schema, given = self._schema(node), dict(zip(node.input, operands, strict=True))
        tensors = {name: each for name, each in given.items() if each}
        is_plain = all(isinstance(each.term, Strided | np.ndarray) for each in tensors.values())
        if schema is None or not is_plain or any(graphs_of(node)):
            return [None] * len(node.output)
        code = onnx.helper.np_dtype_to_tensor_dtype
        types = {
            name: onnx.helper.make_tensor_type_proto(code(np.dtype(each.dtype)), each.term.shape)
            for name, each in tensors.items()
        }
        data = {
            name: onnx.numpy_helper.from_array(each.term)
            for name, each in tensors.items()
            if isinstance(each.term, np.ndarray) and each.term.size <= _LARGEST_SHOWN
        }
        imports = [onnx.helper.make_opsetid(*each) for each in self._opsets.items()]
        inferred = onnx.shape_inference.infer_node_outputs(
            schema, node, types, data, opset_imports=imports
        )
        return [read_type(inferred.get(name)) for name in node.output]

    def _fold(self, node: onnx.NodeProto, operands: Sequence[Binding | None]) -> list[Binding]:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            arrays = [read_constant(node.attribute[0].t)]
        else:
            arrays = evaluate(
                node, self._opsets, [each.term if each else None for each in operands]
            )
            self._folded_bytes += sum(array.nbytes for array in arrays)
        if self._folded_bytes > MAX_FOLDED_BYTES:
            raise LimitError(f"its computed constants take more than {MAX_FOLDED_BYTES >> 20} MiB")
        scales = operands[0].scales if operands and operands[0] else ()
        return [Binding(array, array.dtype, scales) for array in arrays]

    def _convert(
        self,
        node: onnx.NodeProto,
        builder: DraftBuilder,
        scope: Scope,
        operands: Sequence[Binding | None],
        wanted: list[bool],
        types: Sequence[Any],
    ) -> list[Binding]:
        name = operator_name(node)

        def term(operand: Binding) -> Any:
            if isinstance(operand.term, Strided) and name not in TAKE_QUANTIZED:
                return as_in_the_file(builder, operand.term, operand.dtype)
            return operand.term

        def convert_body(
            body: onnx.GraphProto, builder: DraftBuilder, arguments: Sequence[Term]
        ) -> list[Term]:
            bound = {
                each.name: _argument(each, argument)
                for each, argument in zip(body.input, arguments, strict=True)
            }
            label = builder.label
            results = self.convert(body, builder, scope.new_child(bound))
            builder.label = label
            if any(each.is_stand_in for each in results):
                raise NodeError("its graph has such nodes")
            return [each.term for each in results]

        call = NodeCall(
            operator=node.op_type,
            opset=self._opsets[""],
            inputs=[operand and term(operand) for operand in operands],
            attributes={each.name: read_attribute(each) for each in node.attribute},
            builder=builder,
            wanted=wanted,
            shapes=[each and each[0] for each in types],
            scales=[operand.scales if operand else () for operand in operands],
            convert_body=convert_body,
            evaluate=lambda inputs: evaluate(node, self._opsets, inputs)[0],
        )
        result = CONVERTERS[name](call)
        results = result if isinstance(result, tuple) else (result,)
        if any(wanted[len(results) :]):
            raise ValueError("it has too many outputs")
        if node.op_type == "DequantizeLinear" and isinstance(result, np.ndarray):
            return [Binding(result, types[0][1] if types[0] else np.float32, scales_at(call, 1))]
        scales = call.scales[0] if name == "Identity" else ()
        declared = [*(output for body in graphs_of(node) for output in body.output)][-len(types) :]
        if declared:
            types = [read_type(each.type) for each in declared]
        return [
            Binding(each, known[1] if known else _type_of(each, operands), scales)
            for each, known in zip(results, types, strict=False)
        ]


def _type_of(result: Any, operands: Sequence[Binding | None]) -> Any:
    """Where ONNX does not say: that of the last operand that the chip holds in the same way."""
    while isinstance(result, list) and result:
        result = result[0]
    if not isinstance(result, Strided):
        return getattr(result, "dtype", np.float32)
    is_byte = result.tensor.quantization is not None and result.dtype == "int8"
    alike = ("int8", "uint8") if is_byte else (result.dtype,)
    types = (each.dtype for each in reversed(operands) if each)
    return next((dtype for dtype in types if device_type(dtype) in alike), result.dtype)


def _argument(declared: onnx.ValueInfoProto, term: Term) -> Binding:
    dtype = (read_type(declared.type) or (None, term.dtype))[1]
    return Binding(term.astype(dtype) if isinstance(term, np.ndarray) else term, dtype)


def _stand_in(known: Any) -> Binding:
    """Lets the nodes after a refused one be judged on their own."""
    if not known or known[0] is None or 0 in known[0]:
        return Binding(None, is_stand_in=True)
    return Binding(Strided.of(DraftTensor(known[0], device_type(known[1]))), known[1], (), True)


def _unknown(node: onnx.NodeProto, schema: object) -> NodeError:
    if node.op_type.startswith(_QUANTIZED_AT_RUN_TIME):
        advice = "give the float model, which microforge quantises, or a statically quantised one"
        return NodeError("it is dynamic or weight-only quantisation", advice)
    if node.op_type == "ZipMap":
        return NodeError("it makes dictionaries", "export again with the option zipmap=False")
    return NodeError("it is not supported" if schema else "it is no standard operator")
