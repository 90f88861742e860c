"""A board is data: one YAML file, named after it. docs/boards.md describes the keys."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from microforge.formats.build import InstructionSet
from microforge.formats.chip import Chip
from microforge.formats.npu import NpuRunner
from microforge.formats.processor import Processor
from microforge.formats.program import ZIG, find_program
from microforge.formats.record import Record
from microforge.formats.runner import (
    ExportRunner,
    HardwareRunner,
    NativeRunner,
    QemuRunner,
    RenodeRunner,
    Runner,
    SimulatedRunner,
    SimulatorRunner,
)
from microforge.formats.status import CaseError, Status

LONGEST_SECONDS = 1e7
# A checksum's table and newlib's variables take 1 KiB each; then guard bytes and the drivers.
_HARNESS_STATIC_BYTES = 3072
_RUN_OUR_FIRMWARE = (NativeRunner, QemuRunner, SimulatedRunner, RenodeRunner, HardwareRunner)


class Region(Record):
    origin: NonNegativeInt
    size: PositiveInt


class MemoryMap(Record):
    flash: Region
    ram: Region
    # Set aside at the bottom of RAM, so that an overflow faults instead of overwriting data.
    stack_bytes: int = Field(gt=0, multiple_of=8)


Seconds = Annotated[float, Field(gt=0, le=LONGEST_SECONDS, strict=True)]


class Timeouts(Record):
    """In seconds. None leaves the choice to the runner and the model's size."""

    # For a board that another job holds.
    busy: Seconds = 4 * 3600
    flash: Seconds = 120
    start: Seconds | None = None
    inference: Seconds | None = None


class Board(Record):
    format_version: Literal[1] = 1
    name: str
    description: str
    cpu: str
    instruction_set: InstructionSet
    clock_hz: PositiveInt | None = None
    memory: MemoryMap | None = None
    # The C port: start-up code by architecture, then a link and a timer, and what they need.
    architecture: Literal["host", "cortex_m", "riscv", "hexagon", "xtensa"]
    drivers: tuple[str, ...] = ()
    # The text of the drivers that are the user's own files, so that editing one changes the board.
    own_drivers: dict[str, str] = Field(default_factory=dict)
    defines: dict[str, int] = Field(default_factory=dict)
    # Set where the link is a UART.
    baud_rate: PositiveInt | None = None
    # The GNU triple. clang compiles for it, and leaves C library and linking to `<target>-gcc`.
    target: str | None = None
    # Empty where only the chip's own SDK builds the model.
    toolchain: str
    # LLD, where there is no GNU toolchain. The project then brings its own C library.
    linker: str | None = None
    cflags: tuple[str, ...]
    gcc_flags: tuple[str, ...] = ()
    # How the GNU toolchain is told which C library to use.
    libc_flags: tuple[str, ...] = ()
    # With this, the board also has the runner `simulated`.
    chip: Chip | None = None
    runner: Runner = SimulatedRunner(kind="simulated")
    # What else can run the same firmware.
    other_runners: tuple[Runner, ...] = ()
    timeouts: Timeouts = Timeouts()
    # Each program that the board needs, and the Debian packages that provide it.
    programs: dict[str, tuple[str, ...]]
    # Those of them that Zig or the simulator has taken the place of: see config/stand_ins.py.
    stand_in_for: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _may_have_no_port(cls, fields: Any) -> Any:
        """A board that makes no firmware leaves these out. What C an NPU needs is the host's."""
        runner = fields.get("runner") if isinstance(fields, dict) else None
        kind = runner.get("kind") if isinstance(runner, dict) else None
        if kind == "export":
            return {"toolchain": "", "cflags": [], "programs": {}, **fields}
        if kind not in ("vela", "ethos_n"):
            return fields
        port = {"instruction_set": "portable", "architecture": "host", "toolchain": "gcc"}
        return {**port, "cflags": [], "programs": {}, **fields}

    @property
    def is_chip_model(self) -> bool:
        """Whether its cycles are simulated with a real chip's wait states."""
        return isinstance(self.runner, SimulatedRunner) and self.chip is not None

    @property
    def is_npu(self) -> bool:
        return isinstance(self.runner, NpuRunner)

    @property
    def exports_only(self) -> bool:
        return isinstance(self.runner, ExportRunner)

    @model_validator(mode="after")
    def _bare_metal_is_complete(self) -> Self:
        runners = (self.runner, *self.other_runners)
        if not self.toolchain:
            if self.chip or any(isinstance(each, _RUN_OUR_FIRMWARE) for each in runners):
                raise ValueError("a board with a chip or this runner needs toolchain")
        elif self.architecture != "host" and None in (self.clock_hz, self.memory, self.target):
            raise ValueError("a bare-metal board needs clock_hz, memory and target")
        if not self.timed_chip and any(isinstance(each, SimulatedRunner) for each in runners):
            raise ValueError("give a runner, or a chip for the runner simulated")
        if self.chip:
            if self.architecture != ("riscv" if self.chip.core == "esp32c3" else "cortex_m"):
                raise ValueError(
                    f"the core {self.chip.core} is not of the {self.architecture} kind"
                )
            for memory in (self.chip.flash, self.chip.ram):
                memory.wait_states_at(self.clock_hz or 0)
        if self.other_runners and any(isinstance(each, NpuRunner) for each in runners):
            raise ValueError("an NPU is a board of its own, with no other_runners")
        is_hexagon = self.architecture == "hexagon"
        if is_hexagon != bool(self.linker):
            raise ValueError("the architecture hexagon needs linker, and no other takes it")
        for runner in runners:
            if is_hexagon != (isinstance(runner, QemuRunner) and not runner.machine):
                raise ValueError(
                    "hexagon runs only under qemu without machine; any other qemu needs machine"
                )
            if isinstance(runner, HardwareRunner | RenodeRunner) and not self.baud_rate:
                raise ValueError(f"the runner {runner.kind} talks through a UART: give baud_rate")
            if isinstance(runner, RenodeRunner) and self.architecture != "cortex_m":
                raise ValueError("the runner renode needs the architecture cortex_m")
            if isinstance(runner, HardwareRunner) and not self.memory:
                raise ValueError("the runner hardware needs memory")
        return self

    @property
    def seconds_per_instruction(self) -> float | None:
        """In an emulator, whose timers therefore count instructions. None where time is real."""
        if isinstance(self.runner, QemuRunner):
            return float(2**self.runner.icount_shift) / 1e9
        if isinstance(self.runner, RenodeRunner):
            return 1e-6 / self.runner.mips
        return None

    @property
    def processor(self) -> Processor:
        return Processor.of(self.cpu, self.cflags, self.chip, self.clock_hz or 0)

    @property
    def counts_packets(self) -> bool:
        """A packet is up to four instructions that Hexagon issues at once."""
        return self.architecture == "hexagon"

    @property
    def port_defines(self) -> dict[str, int]:
        """The macros that the port is compiled with."""
        derived = {"CLOCK_HZ": self.clock_hz, "UART_BAUD_RATE": self.baud_rate}
        return {name: value for name, value in derived.items() if value} | self.defines

    @property
    def flash_bytes(self) -> int | None:
        return self.memory.flash.size if self.memory else None

    @property
    def ram_bytes(self) -> int | None:
        return self.memory.ram.size if self.memory else None

    @property
    def free_ram_bytes(self) -> int | None:
        """About what the stack and the harness's variables leave to a model."""
        if not self.memory:
            return None
        return max(self.memory.ram.size - self.memory.stack_bytes - _HARNESS_STATIC_BYTES, 1)

    @property
    def build_programs(self) -> list[str]:
        """Those that turn its project into firmware."""
        if not self.toolchain:
            return []
        if self.toolchain == ZIG:
            return [ZIG]
        linkers = [self.linker or f"{self.target}-gcc"] if self.target else []
        return [self.toolchain, *linkers, "make"]

    @property
    def suits_zig(self) -> bool:
        return self.architecture in ("cortex_m", "riscv")

    def require(self, program: str) -> None:
        """Ends the case as `unavailable` unless `program` can be run."""
        if find_program(program) is None:
            packages = " ".join(self.programs.get(program, ()))
            remedy = f"run: apt-get install {packages}" if packages else "install it"
            if program == ZIG:
                remedy = "install microforge again, with its dependency ziglang"
            raise CaseError(
                Status.UNAVAILABLE, f"{self.name} needs {program}, which was not found; {remedy}."
            )

    def require_firmware(self) -> None:
        """Ends the case as `unsupported` on a board that runs no C."""
        if isinstance(self.runner, SimulatorRunner):
            raise CaseError(
                Status.UNSUPPORTED,
                f"{self.name} runs single operators in its own arithmetic, not TFLite models; "
                "give it a sweep with `arithmetic: vta` (docs/vta.md), or choose another board.",
            )

    @property
    def timed_chip(self) -> Chip | None:
        """Its chip, or for a machine of QEMU's with a cycle model, that core without waits."""
        machines = (r for r in (self.runner, *self.other_runners) if isinstance(r, QemuRunner))
        core = next((machine.cycle_model for machine in machines), None)
        return self.chip or (Chip(name=self.name, core=core) if core else None)

    @property
    def runners(self) -> dict[str, Runner]:
        """By kind."""
        simulated = [SimulatedRunner(kind="simulated")] if self.timed_chip else []
        return {each.kind: each for each in (*self.other_runners, *simulated, self.runner)}

    def run_by(self, kind: str) -> Self:
        """This board with another of its runners. Raises ValueError if it has no such runner."""
        runners = self.runners
        if (chosen := runners.get(kind)) is None:
            raise ValueError(f"{self.name} has no runner {kind}; choose {' or '.join(runners)}")
        if chosen is self.runner and not isinstance(chosen, SimulatedRunner):
            return self
        replaced = getattr(self.runner, "program", None)
        programs = {name: each for name, each in self.programs.items() if name != replaced}
        if isinstance(chosen, RenodeRunner):
            programs |= {chosen.program: (), "gdb-multiarch": ("gdb-multiarch",)}
        if isinstance(chosen, SimulatedRunner):
            programs |= {"cc": ("gcc", "libc6-dev")}
        others = tuple(each for each in runners.values() if each.kind not in (kind, "simulated"))
        return self.model_copy(
            update={"runner": chosen, "other_runners": others, "programs": programs}
        )

    def among(self, serial_numbers: Sequence[str]) -> Self:
        """This board, if it is on a cable, as one of those with these probes."""
        if not isinstance(self.runner, HardwareRunner):
            return self
        runner = self.runner.model_copy(update={"serial_numbers": tuple(serial_numbers)})
        return self.model_copy(update={"runner": runner})

    def through_uart(self, baud_rate: int = 115200) -> Self:
        """This board with its UART as the link. The host keeps its standard input and output."""
        if isinstance(self.runner, NativeRunner | ExportRunner):
            return self
        drivers = self.drivers
        if isinstance(self.runner, QemuRunner) and not self.baud_rate:
            if not self.runner.uart_driver:
                raise CaseError(
                    Status.UNSUPPORTED, f"{self.name} has no UART; give its runner a uart_driver."
                )
            drivers = (self.runner.uart_driver, *(d for d in drivers if d != "semihosting"))
        return self.model_copy(update={"drivers": drivers, "baud_rate": baud_rate})

    def overridden(self, toolchain: str | None, cflags: str | Sequence[str] | None) -> Self:
        """This board with a user's compiler and flags.

        `toolchain` is one program, spaces and all, or a toolchain's folder or prefix. `cflags`
        (a list, or a string that is split as a shell would) replace the board's flags for the
        same setting and leave the others, so `-Os` alone still builds for the right CPU.
        """
        if self.is_npu or not self.toolchain:
            return self
        try:
            added = shlex.split(cflags) if isinstance(cflags, str) else list(cflags or ())
        except ValueError as error:
            raise ValueError(f"cflags {cflags!r}: {error}; correct its quoting.") from error
        # Merely appending is not enough: given two float ABIs, GCC picks the wrong C library.
        replaced = {_setting(flag) for flag in added}
        kept = [flag for flag in self.cflags if _setting(flag) not in replaced]
        compiler = _compiler(toolchain, self.toolchain) if toolchain else self.toolchain
        unused = self.build_programs if compiler == ZIG else ()
        programs = {name: each for name, each in self.programs.items() if name not in unused}
        return self.model_copy(
            update={"toolchain": compiler, "cflags": (*kept, *added), "programs": programs}
        )


def _setting(flag: str) -> str:
    """What a flag decides: the same for `-O2` and `-Os`, or for two `-mfloat-abi=`."""
    if flag.startswith("-O"):
        return "-O"
    return flag.partition("=")[0] if flag.startswith("-m") else flag


def _compiler(toolchain: str, default: str) -> str:
    if toolchain.endswith("-"):
        toolchain += "gcc"
    if "/" not in toolchain:
        return toolchain
    path = Path(toolchain).expanduser().absolute()
    if path.is_dir():
        path = (path / "bin" if (path / "bin").is_dir() else path) / default
    # The same text from any folder, but under its own name: ccache and clang go by that.
    real = Path(os.path.realpath(path))
    return str(real if real.name == path.name else Path(os.path.realpath(path.parent), path.name))
