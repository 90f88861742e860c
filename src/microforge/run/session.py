"""A conversation with one running firmware."""

import math
import struct
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.firmware.archive import Archive, read_archive
from microforge.formats.board import Board
from microforge.formats.runner import SimulatedRunner
from microforge.formats.status import CaseError, Status
from microforge.run.channel import Channel
from microforge.run.faults import fault_error, stack_overflow
from microforge.run.link import Link
from microforge.run.protocol import Frame, Kind
from microforge.run.runners import connect
from microforge.run.simulator import COSTED_INFERENCES, CycleModel, Stretch
from microforge.run.timeouts import inference_seconds
from microforge.run.timer import Timer

HELLO = struct.Struct("<IIQQ")
_RESULT = struct.Struct("<QiIii")
_TRACE = struct.Struct("<Qii")
_TRACE_FRAME_BYTES = len(Frame(Kind.TRACE, 0).encode()) + _TRACE.size
_NO_HOOK = 2**64 - 1
_STACK_EXHAUSTED = 2**32 - 1
# The harness's idle function loads 0 and returns.
_IDLE_INSTRUCTIONS = 2
_IDLE_PACKETS = 1
# What a model returns, as docs/c-interface.md says.
_INDEX_OUT_OF_RANGE = -2
_CMSIS_NN_ERRORS = {-70: "wants other scratch than was planned", -71: "refused a layer"}


class Tracing(IntEnum):
    """What a trace firmware sends for each call of its hook."""

    NOTHING = 0
    TENSORS = 1
    COUNTS = 2


@dataclass(frozen=True)
class TracePart:
    """One call of the trace hook, with the instructions and cycles since the one before."""

    point: int
    offset: int
    data: bytes
    instructions: int | None
    cycles: int | None
    # On a simulated chip, those of the cycles in which it waited for memory.
    stalls: int | None = None


@dataclass(frozen=True)
class Inference:
    """`instructions` is None where a timer measures, and `seconds` where instructions count."""

    instructions: int | None
    # From a board's cycle counter, or from a cycle model for the session's costed inferences.
    cycles: int | None
    seconds: float | None
    stack_bytes: int
    trace: tuple[TracePart, ...]
    # On Hexagon only.
    packets: int | None = None


@contextmanager
def open_session(
    firmware: Path, archive: Path, board: Board, costed_inferences: int = COSTED_INFERENCES
) -> Iterator["DeviceSession"]:
    """Starts `firmware` on `board`, with the model's state reset, and always stops it again.

    Where the board has a cycle model, the first `costed_inferences` have cycles, and run slower.
    """
    model = read_archive(archive)
    with (
        connect(firmware, board) as link,
        closing(
            CycleModel(link, firmware, model.metadata.c_name, board, costed_inferences)
        ) as cycles,
    ):
        yield DeviceSession(cycles, firmware, model, board, cycles)


class DeviceSession:
    def __init__(
        self,
        link: Link | Channel,
        firmware: Path,
        archive: Archive,
        board: Board,
        cycle_model: CycleModel | None = None,
        is_debugged: bool = False,
    ) -> None:
        self.build = archive.metadata.build
        self._cycle_model = cycle_model
        explain = partial(fault_error, firmware=firmware, archive=archive, board=board)
        self._channel = link if isinstance(link, Channel) else Channel(link, board, explain)
        self._firmware = firmware
        self._board = board
        self._is_debugged = is_debugged
        self._is_simulated = isinstance(board.runner, SimulatedRunner)
        model = self.build.model
        self._inference_seconds = inference_seconds(board, model.macs)
        # The protocol names a buffer by its place in this list.
        sizes = {
            **{f"input {i}": tensor.size_bytes for i, tensor in enumerate(model.inputs)},
            **{f"output {i}": tensor.size_bytes for i, tensor in enumerate(model.outputs)},
            **archive.metadata.pools,
        }
        self._buffers, self._buffer_bytes = list(sizes), sizes
        self._inputs: dict[int, bytes] = {}
        self._are_inputs_overwritten = False

        greeting = HELLO.unpack(self._channel.greet())
        identity, timer_hz, self._idle_ticks, self._hook_ticks = greeting
        self._timer = Timer(board, timer_hz)
        if identity != archive.identity:
            raise _failed(f"{firmware} was built from another archive; build it again")
        self.reset()

    @property
    def counts_instructions(self) -> bool:
        return self._is_simulated or self._board.seconds_per_instruction is not None

    @property
    def notes(self) -> tuple[str, ...]:
        return self._cycle_model.notes if self._cycle_model else ()

    def reset(self) -> None:
        self._channel.request(Kind.RESET)

    def write_inputs(self, inputs: Sequence[NDArray[Any]]) -> None:
        for index, (tensor, values) in enumerate(zip(self.build.model.inputs, inputs, strict=True)):
            if values.dtype != tensor.dtype or values.nbytes != tensor.size_bytes:
                raise _failed(
                    f"Input {index} is {tensor.dtype}{list(tensor.shape)}, but the data is "
                    f"{values.dtype}{list(values.shape)}; convert the data"
                )
            self._inputs[index] = values.tobytes()
        self._send_inputs()

    def read_outputs(self) -> list[NDArray[Any]]:
        return [
            np.frombuffer(self._read(f"output {index}"), tensor.dtype).reshape(tensor.shape)
            for index, tensor in enumerate(self.build.model.outputs)
        ]

    def read_state(self) -> bytes:
        return self._read("state")

    def write_state(self, state: bytes) -> None:
        self._channel.request(Kind.WRITE, self._buffers.index("state"), state)

    def run(self, trace: Tracing = Tracing.NOTHING) -> Inference:
        """One inference, on the last inputs. It fails if the model wrote where it should not."""
        if trace and self._hook_ticks == _NO_HOOK:
            raise _failed(f"{self._firmware} is not a trace firmware; build it with make trace")
        if self._cycle_model and self._cycle_model.needs_warm_up:
            self._warm_up(self._cycle_model)
        self._restore_inputs()
        asked = time.monotonic()
        *parts, reply = self._request_run(trace)
        timing = self._cycle_model
        stretches = timing.read_stretches(self._inference_seconds) if timing else []
        ticks, status, stack_bytes, overrun, offset = _RESULT.unpack_from(reply)
        if not self._channel.measures_stack:
            stack_bytes = 0
        elif stack_bytes == _STACK_EXHAUSTED:
            raise stack_overflow(self._board)
        if overrun >= 0:
            name = self._buffers[overrun]
            raise _model_bug(f"wrote outside its {name}, over the guard byte at offset {offset}")
        checksums = np.frombuffer(reply, "<u4", offset=_RESULT.size)
        for index, written in self._inputs.items():
            if not self._are_inputs_overwritten and checksums[index] != zlib.crc32(written):
                raise _model_bug(f"changed its input {index}")
        if status == _INDEX_OUT_OF_RANGE:
            raise _failed(
                "An index in the data is out of range for a GATHER, GATHER_ND or EMBEDDING_LOOKUP "
                "of the model, or for a slice; give it a data set with valid indices"
            )
        if deed := _CMSIS_NN_ERRORS.get(status):
            raise _failed(
                f"CMSIS-NN {deed} (error {status}); build it for {self._board.name}'s CPU, "
                "from a revision that docs/cmsis-nn.md names"
            )
        if status:
            raise _model_bug(f"returned the error {status}")
        # Sending a trace, or resting at a breakpoint, takes time that the timer does not count.
        if not (trace or self._is_debugged):
            self._timer.check(ticks, time.monotonic() - asked)
        instructions = self._timer.instructions(ticks, self._idle_ticks)
        if instructions is not None:
            instructions += _IDLE_INSTRUCTIONS
        elif stretches:
            instructions = sum(each.instructions for each in stretches)
        cycles = sum(each.cycles for each in stretches)
        packets = self._timer.packets(ticks, self._idle_ticks)
        return Inference(
            instructions=instructions,
            cycles=cycles or self._timer.cycles(ticks, self._idle_ticks),
            seconds=self._timer.seconds(ticks, self._idle_ticks),
            stack_bytes=stack_bytes,
            trace=tuple(map(self._trace_part, parts, stretches or repeat(None))),
            packets=None if packets is None else packets + _IDLE_PACKETS,
        )

    def run_repeatedly(self, runs: int) -> list[Inference]:
        """The same inference several times over; the state advances only once."""
        state = self.read_state() if runs > 1 and "state" in self._buffers else None
        inferences = [self.run()]
        for _ in range(runs - 1):
            if state is not None:
                self.write_state(state)
            inferences.append(self.run())
        return inferences

    def infer(
        self, inputs: Sequence[NDArray[Any]], runs: int, resets: bool
    ) -> tuple[list[Inference], list[NDArray[Any]]]:
        """One inference of a data set, timed `runs` times, and its outputs."""
        if resets:
            self.reset()
        self.write_inputs(inputs)
        return self.run_repeatedly(runs), self.read_outputs()

    def _send_inputs(self) -> None:
        for index, data in self._inputs.items():
            self._channel.request(Kind.WRITE, index, data)
        self._are_inputs_overwritten = False

    def _restore_inputs(self) -> None:
        if self._are_inputs_overwritten:
            self._send_inputs()

    def _request_run(self, trace: Tracing) -> list[bytes]:
        self._are_inputs_overwritten = bool(self.build.input_offsets)
        return self._channel.request(
            Kind.RUN, trace, seconds=self._inference_seconds, reply_bytes=self._trace_bytes(trace)
        )

    def _warm_up(self, cycle_model: CycleModel) -> None:
        """Fills a chip's caches, as the inference before would in a device that is at work."""
        state = self.read_state() if "state" in self._buffers else None
        self._restore_inputs()
        self._request_run(Tracing.NOTHING)
        cycle_model.end_warm_up()
        if state is not None:
            self.write_state(state)

    def _trace_part(self, payload: bytes, stretch: Stretch | None) -> TracePart:
        ticks, point, offset = _TRACE.unpack_from(payload)
        data, hook = payload[_TRACE.size :], self._hook_ticks
        if stretch and self._is_simulated:
            return TracePart(point, offset, data, *stretch)
        cycles = stretch.cycles if stretch else self._timer.cycles(ticks, hook)
        return TracePart(point, offset, data, self._timer.instructions(ticks, hook), cycles)

    def _read(self, buffer: str) -> bytes:
        index, size = self._buffers.index(buffer), self._buffer_bytes[buffer]
        return self._channel.request(Kind.READ, index, reply_bytes=size)[-1]

    def _trace_bytes(self, trace: Tracing) -> int:
        """At most. A fused layer sends a frame for each row."""
        points = self.build.trace_points if trace else ()
        frames = sum(max(point.shape, default=1) for point in points)
        tensors = sum(math.prod(p.shape) * np.dtype(p.dtype).itemsize for p in points)
        return frames * _TRACE_FRAME_BYTES + (tensors if trace == Tracing.TENSORS else 0)


def _failed(reason: str) -> CaseError:
    return CaseError(Status.FAILED, f"{reason}.")


def _model_bug(deed: str) -> CaseError:
    return _failed(f"The model {deed}; unless a kernel of your own did that, report it as a bug")
