"""Rewrites a float draft in integers, with a QUANTIZE or DEQUANTIZE wherever two scales meet."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.convert.quantize import roles, scales
from microforge.data.convert.quantize.roles import bits_of, has_integer_form
from microforge.data.draft import Draft, DraftOperator, DraftTensor, Quantization
from microforge.data.draft.folding import WEIGHTED

_LSTM_WEIGHTS, _LSTM_BIASES, _LSTM_OUTPUT_STATE, _LSTM_CELL = range(1, 9), range(12, 16), 18, 19
_LSTM_INTERMEDIATES = 5


@dataclass(frozen=True)
class Precisions:
    # Any other operator stays in float.
    bits: Mapping[DraftOperator, int]
    # How a float tensor is stored in so many bits.
    quantization: Callable[[DraftTensor, int], Quantization]


class Rewriting:
    """Of one graph. `stored` gives each old tensor as its operator now writes it."""

    def __init__(
        self, old: Draft, precisions: Precisions, inputs: Sequence[Quantization | None]
    ) -> None:
        self.draft, self.stored = Draft(), dict[DraftTensor, DraftTensor]()
        self._old, self._precisions = old, precisions
        self._versions: dict[tuple[DraftTensor, Quantization | None], DraftTensor] = {}
        self.draft.inputs = list(map(self._define, old.inputs, inputs))
        for operator in old.operators:
            self._rewrite(operator, precisions.bits.get(operator))

    def finish(self, outputs: Sequence[Quantization | None]) -> Draft:
        draft = self.draft
        for old, quantization in zip(self._old.outputs, outputs, strict=True):
            new = self.converted(old, quantization)
            if new in draft.outputs or (new in draft.inputs and old not in self._old.inputs):
                draft.operators.append(DraftOperator.reshape(new, new := new.alike()))
            new.name = old.name
            draft.outputs.append(new)
        draft.drop_unused()
        return draft

    def converted(self, old: DraftTensor, quantization: Quantization | None) -> DraftTensor:
        """A float tensor with that quantisation, or in float. Any other as it is."""
        new = self.stored.get(old, old)
        return self._in_form(new, quantization) if old.is_float else new

    def in_bits(self, old: DraftTensor, bits: int) -> DraftTensor:
        """With the scale that it has, if that is for so many bits."""
        new = self.stored.get(old, old)
        if not old.is_float or (new.quantization and new.dtype == f"int{bits}"):
            return new
        if old.data is not None:
            return self._in_form(old, scales.constant_quantization(old, bits))
        return self._in_form(new, self._precisions.quantization(old, bits))

    def _in_form(self, new: DraftTensor, quantization: Quantization | None) -> DraftTensor:
        if new.quantization == quantization:
            return new
        if (new, quantization) not in self._versions:
            if new.data is not None and new.is_float and quantization:
                version = scales.stored(new, quantization)
            else:
                version = new.stored_as(quantization)
                version.is_variable = False
                name = "QUANTIZE" if quantization else "DEQUANTIZE"
                self.draft.operators.append(DraftOperator(name, [new], [version]))
            self._versions[new, quantization] = version
        return self._versions[new, quantization]

    def _define(self, old: DraftTensor, quantization: Quantization | None) -> DraftTensor:
        self.stored[old] = old.stored_as(quantization) if old.is_float else replace(old)
        return self.stored[old]

    def _emit(
        self,
        operator: DraftOperator,
        inputs: Sequence[DraftTensor | None],
        outputs: Quantization | Sequence[Quantization | None] | None,
    ) -> DraftOperator:
        each = outputs if isinstance(outputs, Sequence) else [outputs] * len(operator.outputs)
        results = list(map(self._define, operator.outputs, each))
        new = replace(
            operator, inputs=list(inputs), outputs=results, options=copy.copy(operator.options)
        )
        self.draft.operators.append(new)
        return new

    def _all_with(
        self, operator: DraftOperator, quantization: Quantization | None
    ) -> DraftOperator:
        inputs = [tensor and self.converted(tensor, quantization) for tensor in operator.inputs]
        return self._emit(operator, inputs, quantization)

    def _own(self, tensor: DraftTensor, bits: int | None) -> Quantization | None:
        return self._precisions.quantization(tensor, bits) if bits and tensor.is_float else None

    def _rewrite(self, operator: DraftOperator, bits: int | None) -> None:
        name = operator.name
        if name == "DEQUANTIZE":
            self.stored[operator.output] = self.converted(operator.input(), None)
        elif name == "QUANTIZE":
            source = self.stored.get(operator.input(), operator.input())
            self.stored[operator.output] = self._in_form(source, operator.output.quantization)
        elif operator.bodies:
            (self._loop if name == "WHILE" else self._branches)(operator, bits)
        elif bits is None:
            self._in_float(operator)
        elif name in roles.KEEPS_SCALE:
            self._keeping_scale(operator, bits)
        elif name in WEIGHTED:
            self._weighted(operator, bits)
        elif name == roles.LSTM:
            self._lstm(operator, bits)
        elif name in (*roles.JOINS, *roles.VARIABLES):
            self._all_with(operator, self._own((operator.outputs or operator.operands)[-1], bits))
        else:
            self._rescaling(operator, bits)

    def _in_float(self, operator: DraftOperator) -> None:
        new = self._all_with(operator, None)
        if operator.name in WEIGHTED:
            # Weights that the file held as integers stay that small.
            _, position, _, axis = WEIGHTED[operator.name]
            weights = operator.input(position)
            if given := scales.given_weight_quantization(weights, axis):
                self.draft.operators.pop()
                new.inputs[position] = self._in_form(scales.stored(weights, given), None)
                self.draft.operators.append(new)

    def _keeping_scale(self, operator: DraftOperator, bits: int) -> None:
        old = operator.input(roles.KEEPS_SCALE[operator.name])
        has = bits_of(self.stored.get(old, old)) or bits
        bits = has if roles.only_moves(operator) else max(has, bits)
        if old.data is not None and operator.name in ("GATHER", "EMBEDDING_LOOKUP"):
            self._all_with(operator, scales.constant_quantization(old, 8))
        elif has_integer_form(operator.name, bits):
            own = self._own(operator.output, bits) if old.data is not None else None
            self._all_with(operator, own or self.in_bits(old, bits).quantization)
        elif operator.name == "GATHER" and operator.input(1).size == 1:
            self._gather_by_slice(operator, self.in_bits(old, bits))
        else:
            self._in_float(operator)

    def _gather_by_slice(self, gather: DraftOperator, source: DraftTensor) -> None:
        """TFLite Micro has no int16 GATHER, which is how a loop reads each step of its input."""
        rank, index = len(source.shape), self.converted(gather.input(1), None)
        axis = range(rank)[gather.options.axis if gather.options else 0]
        number, begin = DraftTensor((1,), "int32"), DraftTensor((rank,), "int32")
        step = source.alike((*source.shape[:axis], 1, *source.shape[axis + 1 :]))
        direction = DraftTensor.integers(np.arange(rank) == axis)
        self.draft.operators += [
            DraftOperator.reshape(index, number),
            DraftOperator("MUL", [number, direction], [begin], schema.MulOptionsT()),
            DraftOperator("SLICE", [source, begin, DraftTensor.integers(step.shape)], [step]),
            DraftOperator.reshape(step, self._define(gather.output, source.quantization)),
        ]

    def _rescaling(self, operator: DraftOperator, bits: int) -> None:
        fixed = roles.FIXED_OUTPUTS.get(operator.name)
        output = fixed[bits] if fixed else self._precisions.quantization(operator.output, bits)
        operands = operator.operands
        if operator.name in ("ADD", "SUB"):
            # A mask's huge constant would take the others' range, and the sum saturates anyway.
            computed = (
                self.in_bits(each, bits).quantization for each in roles.real_inputs(operator)
            )
            limit = sum(scales.reach(each).width for each in (output, *computed) if each)
            operands = [
                t if t.data is None else replace(t, data=t.data.clip(-limit, limit))
                for t in operands
            ]
        inputs = [self.in_bits(tensor, bits) for tensor in operands]
        if operator.name == "PRELU":
            inputs[1] = self.in_bits(operands[1], 8)
        new = self._emit(operator, inputs, output)
        if operator.name in ("ADD", "SUB") and new.options:
            new.options.potScaleInt16 = False

    def _weighted(self, operator: DraftOperator, bits: int) -> None:
        at_source, at_weights, at_bias, axis = WEIGHTED[operator.name]
        inputs = [*operator.inputs, *[None] * (at_bias + 1 - len(operator.inputs))]
        inputs = [t if t is None or t.is_float else self.converted(t, None) for t in inputs]
        weights = operator.input(at_weights)
        bias = inputs[at_bias] or DraftTensor.constant(np.zeros(weights.shape[axis], np.float32))
        inputs[at_source] = source = self.in_bits(operator.input(at_source), bits)
        assert source.quantization
        if weights.data is None:
            span = scales.reach(self._precisions.quantization(weights, 8))
            quantization = span.quantization(8, is_symmetric=True)
        else:
            quantization = scales.weight_quantization(
                weights, axis, bias.array, source.quantization.scale
            )
        inputs[at_weights] = self.converted(weights, quantization)
        inputs[at_bias] = scales.stored(
            bias, scales.bias_quantization(source.quantization, quantization)
        )
        self._emit(operator, inputs, self._own(operator.output, bits))

    def _lstm(self, operator: DraftOperator, bits: int) -> None:
        inputs, output = list(operator.inputs), self._own(operator.output, bits)
        inputs[0] = source = self.in_bits(operator.input(), bits)
        assert source.quantization
        for position in _LSTM_WEIGHTS:
            quantization = scales.weight_quantization(operator.input(position), None)
            inputs[position] = scales.stored(operator.input(position), quantization)
            if position <= len(_LSTM_BIASES):
                at = _LSTM_BIASES[position - 1]
                inputs[at] = scales.stored(
                    operator.input(at), scales.bias_quantization(source.quantization, quantization)
                )
        # Its scale must be a power of two, and only the last step's values were seen.
        cell = operator.input(_LSTM_CELL)
        peak = max(2 * scales.reach(self._precisions.quantization(cell, 16)).high, 8)
        inputs[_LSTM_CELL] = self._define(
            cell, Quantization("int16", (2 ** math.ceil(math.log2(peak)) / 2**15,))
        )
        inputs[_LSTM_OUTPUT_STATE] = self._define(operator.input(_LSTM_OUTPUT_STATE), output)
        new = self._emit(operator, inputs, output)
        new.intermediates = tuple(new.output.alike((0,)) for _ in range(_LSTM_INTERMEDIATES))

    def _loop(self, operator: DraftOperator, bits: int | None) -> None:
        test, body = operator.bodies
        writers, carried = body.writers(), []
        for outer, before, after in zip(operator.operands, body.inputs, body.outputs, strict=True):
            if after is before:
                carried.append(self.stored.get(outer, outer).quantization)
                continue
            # A state gathers the errors of all the steps, but a sequence is only written.
            is_sequence = after in writers and writers[after].name == "DYNAMIC_UPDATE_SLICE"
            carried.append(self._own(after, bits and (bits if is_sequence else 16)))
        new = self._emit(operator, list(map(self.converted, operator.operands, carried)), carried)
        new.bodies = (
            Rewriting(test, self._precisions, carried).finish([None]),
            Rewriting(body, self._precisions, carried).finish(carried),
        )

    def _branches(self, operator: DraftOperator, bits: int | None) -> None:
        inputs = [self.stored.get(tensor, tensor) for tensor in operator.operands]
        given = [tensor.quantization for tensor in inputs[1:]]
        outputs = [self._own(tensor, bits) for tensor in operator.outputs]
        new = self._emit(operator, inputs, outputs)
        new.bodies = tuple(
            Rewriting(body, self._precisions, given).finish(outputs) for body in operator.bodies
        )
