"""Joins shards into the outputs and the figures that one run would have given."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from microforge.formats.measurement import (
    MEASUREMENT_FILE,
    OUTPUTS_FILE,
    SHARD_FILE,
    Measurement,
    ShardReport,
)
from microforge.formats.samples import SLICES_FILE, open_tensors
from microforge.run.readings import Readings


def join_shards(shards: Sequence[Path], destination: Path) -> Measurement:
    """Writes `output_<i>.npy`, `outputs.npz` and `measurement.json` to `destination`."""
    reports = [ShardReport.read(shard / SHARD_FILE) for shard in shards]
    by_shard = [open_tensors(shard, "output", reports[0].outputs) for shard in shards]
    outputs: dict[str, Any] = {}
    for index, parts in enumerate(zip(*by_shard, strict=True)):
        shape = (sum(map(len, parts)), *parts[0].shape[1:])
        path = destination / f"output_{index}.npy"
        joined = np.lib.format.open_memmap(path, "w+", parts[0].dtype, shape)
        np.concatenate(parts, out=joined)
        outputs[path.stem] = joined if shape[1] > 1 else joined[:, 0]
    if (shards[0] / SLICES_FILE).exists():
        outputs["slices"] = np.concatenate([np.load(shard / SLICES_FILE) for shard in shards])
    # NumPy gives the members a fixed date, so equal outputs give equal bytes.
    np.savez(destination / OUTPUTS_FILE, **outputs)
    readings = Readings()
    for shard, report in zip(shards, reports, strict=True):
        readings.add_shard(shard, report)
    measurement = readings.summarise(
        reports[0].clock_hz,
        is_chip_model=reports[0].is_chip_model,
        runner=reports[0].runner,
        inferences=sum(report.inferences for report in reports),
        notes=tuple(dict.fromkeys(note for report in reports for note in report.notes)),
    )
    measurement.write(destination / MEASUREMENT_FILE)
    return measurement
