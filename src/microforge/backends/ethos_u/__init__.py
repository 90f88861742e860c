"""Ethos-U55, U65 and U85: Arm's Vela compiles the model, and estimates what it costs."""

import csv
import shutil
import tempfile
from pathlib import Path

from microforge.backends.ethos_u.placement import count_operators, has_control_flow, read_placements
from microforge.backends.ethos_u.vela import run_vela
from microforge.formats.build import BuildOptions
from microforge.formats.model import SUMMARY_FILE, TFLITE_FILE, ModelSummary
from microforge.formats.npu import NPU_FILE, NpuReport, VelaRunner
from microforge.workflow.contents import sha256_of

OPTIMISED_FILE = "model_vela.tflite"
ESTIMATES_FILE = "vela_summary.csv"


def compile_with_vela(
    imported: Path, destination: Path, npu: VelaRunner, options: BuildOptions
) -> NpuReport:
    """Writes the optimised model, Vela's own summary and `npu.json`."""
    model = ModelSummary.read(imported / SUMMARY_FILE)
    with tempfile.TemporaryDirectory(prefix="microforge-vela-") as scratch:
        made = run_vela(imported / TFLITE_FILE, Path(scratch), npu, options)
        placements = read_placements(imported / TFLITE_FILE, model, made)
        shutil.copyfile(made.model, destination / OPTIMISED_FILE)
        shutil.copyfile(made.summary, destination / ESTIMATES_FILE)
    with (destination / ESTIMATES_FILE).open(encoding="utf-8", newline="") as file:
        (summary,) = csv.DictReader(file)

    def bytes_in(memory: str) -> int:
        return round(float(summary[f"{memory}_memory_used"]) * 1024)

    is_estimated = not has_control_flow(model)
    host_ops, partitions = count_operators(
        destination / OPTIMISED_FILE, everywhere=not is_estimated
    )
    cycles = round(float(summary["cycles_total"]))
    notes = []
    if not is_estimated:
        notes.append(
            "Vela gives no time for a whole model with WHILE or IF. It may put layers inside them "
            "on the NPU: those count among the partitions, but their MACs count as the CPU's."
        )
    elif host_ops:
        notes.append("Vela's cycles and latency leave out the operators that stay on the CPU.")
    if dram := bytes_in("dram"):
        notes.append(f"The model also needs {dram} bytes of DRAM.")
    report = NpuReport(
        reason=f"Not executed: these are Vela's estimates for {npu.accelerator}, "
        f"{npu.system_config}, {npu.memory_mode}.",
        notes=tuple(notes),
        placements=placements,
        host_ops=host_ops,
        npu_partitions=partitions,
        artifact_sha256=sha256_of(destination / OPTIMISED_FILE),
        cycles=cycles if is_estimated else None,
        latency_ms=1000 * cycles / float(summary["core_clock"]) if is_estimated else None,
        ram_bytes=bytes_in("sram"),
        flash_bytes=bytes_in("on_chip_flash") + bytes_in("off_chip_flash"),
    )
    report.write(destination / NPU_FILE)
    return report
