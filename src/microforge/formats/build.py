"""`build.json`: what the build stage was asked for, and what it made.

The C that a build writes defines, for a model whose `c_name` is `m`:

    int32_t tvmgen_m_layers(void *input_0, ..., void *output_0, ..., void *workspace, void *state);
    void tvmgen_m_reset_state(void *state);

The workspace and the state are aligned to `ALIGNMENT`, inputs and outputs to their element.
Where the report has `input_offsets`, an input that is not at its place is first copied there.
Compiled with `-DTVMGEN_M_TRACE`, it calls this after each kernel, for each tensor written:

    void tvmgen_m_trace(int32_t point, const void *data, int32_t offset, int32_t size);

`point` indexes `BuildReport.trace_points`, and `data` holds `size` bytes of that tensor, from its
byte `offset`: layers that are fused over rows deliver a tensor in several parts.
"""

from operator import not_
from typing import Literal

from pydantic import Field

from microforge.formats.model import ModelSummary
from microforge.formats.processor import Processor
from microforge.formats.record import Record
from microforge.formats.variant import TRAITS, Traits, Variant

REPORT_FILE = "build.json"
RELAX_FILE = "model.relax"
# In its place, where the C is from an older TVM.
RELAY_FILE = "model.relay"
ALIGNMENT = 8
PLAIN_KERNEL = "plain"

InstructionSet = Literal["portable", "dsp", "mve", "rv32", "armv6m", "xtensa"]


class BuildOptions(Record):
    variant: Variant = "fast"
    instruction_set: InstructionSet = "portable"
    processor: Processor = Processor()
    c_name: str = "default"
    weights_section: str = ".rodata.tvm"
    ram_limit: int | None = None
    flash_limit: int | None = None
    # What the harness leaves of the board's RAM. It steers the plan, and refuses none.
    free_ram: int | None = None
    remove_dead_filters: bool = True
    # Left out of the JSON unless it is set, as `input_offsets` is.
    overwrite_inputs: bool = Field(default=False, exclude_if=not_)

    @property
    def traits(self) -> Traits:
        return TRAITS[self.variant]


class LayerPlan(Record):
    """One kernel call. `index` is the operator's place in the `.tflite` file."""

    index: int
    operator: str
    function: str
    kernel: str
    # The most output rows in one call, if the layer is fused with others over rows.
    band_rows: int | None = None
    # Names the layer in a tuning record.
    signature: str = ""
    shape: tuple[int, ...]
    macs: int
    constant_bytes: int = 0
    scratch_bytes: int
    live_bytes: int


class TracePoint(Record):
    """An inner tensor that a trace build returns."""

    # Index into `BuildReport.layers` of the kernel call that wrote it.
    layer: int
    # Index in the `.tflite` file's main subgraph; None if the file has no such tensor.
    tensor: int | None
    shape: tuple[int, ...]
    dtype: str
    # Where the build dropped channels: those of the file's tensor (last axis) that remain.
    channels: tuple[int, ...] | None = None


class BuildReport(Record):
    format_version: Literal[1] = 1
    options: BuildOptions
    model: ModelSummary
    # Self-contained C files beside the report.
    sources: tuple[str, ...]
    workspace_bytes: int
    # With `overwrite_inputs`, each input's place in the workspace.
    input_offsets: tuple[int, ...] = Field(default=(), exclude_if=not_)
    state_bytes: int
    constant_bytes: int
    # What the plan was chosen by: code and constants, before any compiler has seen them.
    estimated_flash_bytes: int = 0
    layers: tuple[LayerPlan, ...]
    trace_points: tuple[TracePoint, ...]
    # What a user should know, such as which layers had no tuned kernel.
    notes: tuple[str, ...] = ()

    @property
    def buffer_bytes(self) -> int:
        """The inputs and outputs that lie outside the workspace."""
        inputs = () if self.input_offsets else self.model.inputs
        return sum(each.size_bytes for each in inputs + self.model.outputs)

    @property
    def is_stateful(self) -> bool:
        return self.model.stateful or self.state_bytes > 0

    @property
    def static_ram_bytes(self) -> int:
        return self.buffer_bytes + self.state_bytes + self.workspace_bytes
