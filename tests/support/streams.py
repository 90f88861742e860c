"""Small models that listen, sound for them, and their way through the whole route."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from microforge.config.plan import load_plan
from microforge.data.convert import convert_model
from microforge.data.convert.samples import ConversionData
from microforge.formats.conversion import ConversionOptions
from microforge.formats.row import Row
from microforge.workflow.local import run_route
from microforge.workflow.route import Layout, plan_jobs
from support.models import ModelWriter, options
from support.shared import ROOT

RATE = 16_000


def tone(hertz, seconds, rate=RATE, level=0.4):
    return level * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def write_clips(folder, clips, rate=RATE, subtype="PCM_16"):
    for name, samples in clips.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, samples, rate, subtype)
    return folder


def echo(shape, dtype="int8", scale=1 / 256, zero=-128):
    """A model whose output is its input, in one row."""
    writer = ModelWriter()
    x = writer.input(shape, dtype, scale, zero, name="x")
    return writer.finish(writer.operator("RESHAPE", [x], writer.like(x, (1, np.prod(shape)))))


def summing(writer, x, container=None):
    """The sum of all of `x` so far, which starts from 1 in a variable named `total`."""

    def handle(graph):
        named = options("VarHandle", sharedName="total", container=container)
        return graph.operator("VAR_HANDLE", [], graph.tensor((), "resource"), named)

    start = writer.subgraph()
    start.operator("ASSIGN_VARIABLE", [handle(start), start.constant(np.ones(x.shape, "f4"))], [])
    writer.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    variable = handle(writer)
    before = writer.operator("READ_VARIABLE", [variable], writer.like(x))
    total = writer.operator("ADD", [before, x], writer.like(x), options("Add"))
    writer.operator("ASSIGN_VARIABLE", [variable, total], [])
    return total


def accumulator(shape, container=None):
    writer = ModelWriter()
    return writer.finish(summing(writer, writer.input(shape, "float32"), container))


def float_dense(weights, bias, shape):
    """Then a sigmoid for one row of weights, and else a softmax."""
    writer, units = ModelWriter(), (1, len(weights))
    x = writer.input(shape, "float32")
    constants = (writer.constant(np.array(each, "f4")) for each in (weights, bias))
    y = writer.operator(
        "FULLY_CONNECTED", [x, *constants], writer.like(x, units), options("FullyConnected")
    )
    if len(weights) == 1:
        return writer.finish(writer.operator("LOGISTIC", [y], writer.like(y)))
    return writer.finish(
        writer.operator("SOFTMAX", [y], writer.like(y), options("Softmax", beta=1))
    )


def surrounded(content, folder, **settings):
    """The file that the convert stage makes."""
    (folder / "own.tflite").write_bytes(content)
    convert_model(folder / "own.tflite", folder, ConversionOptions(**settings), ConversionData())
    return (folder / "model.tflite").read_bytes()


@dataclass(frozen=True)
class Finished:
    row: Row
    artifacts: Path

    @property
    def outputs(self):
        return dict(np.load(self.artifacts / "outputs.npz"))


def run_model(folder, board="host", **model):
    settings = {"boards": board, "runs_per_sample": 1, "models": {"v1": model}}
    (case,) = load_plan(ROOT, {"inherit": False, "benchmarks": {"door": settings}}).cases()
    job = plan_jobs(case, Layout.inside(folder))["row"]
    run_route(job)
    return Finished(Row.read(job.output / "row.json"), job.output)
