"""What can run a board's firmware: the `runner` of a board's file."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from microforge.formats.npu import NpuRunner
from microforge.formats.record import Record


class NativeRunner(Record):
    kind: Literal["native"]


class QemuRunner(Record):
    kind: Literal["qemu"]
    program: str
    # None is QEMU's user mode, in which the firmware is a process.
    machine: str | None = None
    arguments: tuple[str, ...] = ()
    # An instruction lasts 2 ** icount_shift ns of virtual time.
    icount_shift: NonNegativeInt = 7
    # The core whose published timings turn executed instructions into cycles.
    cycle_model: Literal["cortex-m3", "cortex-m4", "cortex-m33", "cortex-m7"] | None = None
    # What takes the place of `semihosting` in `Board.through_uart`.
    uart_driver: str | None = None


class SimulatedRunner(Record):
    """The board's own firmware in an emulated core, timed by the board's `chip`."""

    kind: Literal["simulated"]


class SimulatorRunner(Record):
    """An accelerator that only a sweep's back end drives. It has no firmware."""

    kind: Literal["simulator"]


class ExportRunner(Record):
    """Nothing runs. The case ends with its exports, which the chip's own SDK builds."""

    kind: Literal["export"]


class ChipId(Record):
    """A register that tells this chip from those behind other probes of the same make."""

    address: NonNegativeInt
    value: NonNegativeInt
    mask: NonNegativeInt = 0xFFFFFFFF


class HardwareRunner(Record):
    kind: Literal["hardware"]
    # The probes' USB vendor and product, such as 0483:374b. `*` stands for any product.
    usb_ids: tuple[Annotated[str, Field(pattern=r"^[0-9a-f]{4}:([0-9a-f]{4}|\*)$")], ...] = ()
    # Empty: any probe with one of those ids.
    serial_numbers: tuple[str, ...] = ()
    # Which of the probe's serial ports the UART is wired to, or else a device's path.
    port: int | str = Field(0, union_mode="left_to_right")
    # Those that the UART can do, but not the probe's serial port.
    unsupported_baud_rates: tuple[PositiveInt, ...] = ()
    chip_id: ChipId | None = None
    program: str = "openocd"
    # OpenOCD's commands that describe the probe and the chip.
    openocd: tuple[str, ...] = Field(min_length=1)
    # Those that write the file `$image`, of `$size` bytes, to `$origin` of the halted chip.
    flash: tuple[str, ...] = ("flash write_image erase $image $origin bin",)

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        if not self.usb_ids and isinstance(self.port, int):
            raise ValueError("give usb_ids, or the path of the serial port as port")
        return self


class SerialRunner(Record):
    """A board that holds an export's `measure` application. A configuration chooses it."""

    kind: Literal["serial"]
    port: str
    # For the shell, which builds and flashes that application.
    flash_command: str | None = None
    flash_seconds: float


class RenodeRunner(Record):
    kind: Literal["renode"]
    program: str = "renode"
    # In Renode's platform language, with the link named `uart`. The core and memories are added.
    peripherals: str
    # An instruction lasts 1 / mips microseconds of virtual time.
    mips: PositiveInt = 10


Runner = Annotated[
    NativeRunner
    | QemuRunner
    | SimulatedRunner
    | RenodeRunner
    | HardwareRunner
    | SerialRunner
    | SimulatorRunner
    | ExportRunner
    | NpuRunner,
    Field(discriminator="kind"),
]
