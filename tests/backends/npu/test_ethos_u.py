import csv
import subprocess
import sys

import pytest
from support.control import repeat
from support.device import BOARDS
from support.models import options
from support.npu import Writer, imported
from support.shared import MIRROR, needs_shared

from microforge.backends.ethos_u import OPTIMISED_FILE, compile_with_vela
from microforge.formats.build import BuildOptions
from microforge.formats.model import TFLITE_FILE
from microforge.formats.status import CaseError

U55 = BOARDS["ethos_u55_128"].runner


def compiled(content, folder, npu=U55, **settings):
    return compile_with_vela(imported(content, folder), folder, npu, BuildOptions(**settings))


def one_layer():
    w = Writer()
    return w.finish(w.conv(w.image()))


def by_hand(tflite, folder):
    """Vela's defaults for this accelerator are what the board pins."""
    command = [sys.executable, "-m", "ethosu.vela", tflite, "--accelerator-config=ethos-u55-128"]
    subprocess.run([*command, f"--output-dir={folder}"], check=True, capture_output=True)
    (summary,) = csv.DictReader(next(folder.glob("*.csv")).read_text().splitlines())
    return summary, next(folder.glob("*.tflite")).read_bytes()


def test_places_and_figures_are_those_of_vela_run_by_hand(tmp_path):
    w = Writer()
    x = w.conv(w.image((1, 10, 10, 1)))
    x = w.pool("AVERAGE_POOL_2D", x, (9, 9), (1, 1), True)
    x = w.dense(w.operator("RESHAPE", [x, w.integers([1, 100])], w.like(x, (1, 100))))
    x = w.operator("DEQUANTIZE", [x], w.tensor(x.shape, "float32"))
    for tensor in w.graph.tensors:
        tensor.name = "all 'alike\", <&]]>\x01\n."
    report = compiled(w.finish(x), tmp_path)
    places = [(each.place, each.partition) for each in report.placements]
    assert places == [("npu", 0), ("cpu", None), ("npu", 1), ("npu", 1), ("cpu", None)]
    assert (report.host_ops, report.npu_partitions) == (2, 2)
    pool, last = (each.breach for each in report.placements if each.breach)
    assert ("9" in pool.found, "8" in pool.allowed) == (True, True), pool
    assert str(last) == "operator: found DEQUANTIZE, allowed one that Vela supports"
    assert "leave out the operators that stay on the CPU" in report.notes[0]

    summary, optimised = by_hand(tmp_path / TFLITE_FILE, tmp_path / "by hand")
    assert (tmp_path / OPTIMISED_FILE).read_bytes() == optimised
    assert report.cycles == int(summary["cycles_total"]) > 0
    assert report.latency_ms == pytest.approx(1000 * float(summary["inference_time"]))
    assert report.ram_bytes == float(summary["sram_memory_used"]) * 1024
    assert report.flash_bytes == float(summary["off_chip_flash_memory_used"]) * 1024


@needs_shared
def test_keyword_spotting_takes_the_known_cycles(tmp_path):
    report = compiled(next(MIRROR.rglob("kws_ref_model.tflite")).read_bytes(), tmp_path)
    assert report.cycles == pytest.approx(89_900, rel=0.01)
    assert (report.host_ops, report.npu_partitions, report.macs_offloaded) == (0, 1, 1)


def test_a_loop_stays_on_the_cpu_and_has_no_estimate_though_its_body_is_offloaded(tmp_path):
    w = Writer()
    (x,) = repeat(w, 3, [w.conv(w.image())], lambda b, _, x: [b.conv(x)])
    report = compiled(w.finish(w.conv(x)), tmp_path)
    assert [each.place for each in report.placements] == ["npu", "cpu", "npu"]
    assert (report.npu_partitions, report.cycles, report.latency_ms) == (3, None, None)


def test_a_float_model_has_no_partition(tmp_path):
    w = Writer()
    x = w.image(dtype="float32")
    fields = options("Add", fusedActivationFunction=1)
    report = compiled(w.finish(w.operator("ADD", [x, x], w.like(x), fields)), tmp_path)
    assert (report.host_ops, report.npu_partitions) == (1, 0)
    breach = report.placements[0].breach
    assert (breach.rule, breach.found) == ("data type", "float32")
    assert "int8" in breach.allowed


def test_state_and_a_custom_operator_stay_on_the_cpu(tmp_path):
    w = Writer()
    x, handle = w.image(), w.tensor((), "resource")
    w.operator("VAR_HANDLE", [], handle, options("VarHandle", sharedName="sum"))
    total = w.add(x, w.operator("READ_VARIABLE", [handle], w.like(x)))
    w.operator("ASSIGN_VARIABLE", [handle, total], [])
    content = w.finish(w.operator("Mine", [total], w.like(x)))
    (tmp_path / "mine.c").write_text("int32_t microforge_kernel();")
    imported(content, tmp_path, custom_ops={"Mine": tmp_path / "mine.c"})
    report = compile_with_vela(tmp_path, tmp_path, U55, BuildOptions())
    rules = [each.breach and each.breach.rule for each in report.placements]
    assert rules == ["operator", "operator", None, "operator", "operator"]
    assert (report.host_ops, report.npu_partitions) == (4, 1)


def test_what_only_computes_a_known_shape_is_not_left_on_the_cpu(tmp_path):
    w = Writer()
    x = w.conv(w.image())
    shape = w.operator("SHAPE", [x], w.tensor((4,), "int32"), options("Shape", outType=2))
    operands = [shape, w.integers([0]), w.integers([1]), w.integers([1])]
    fields = options("StridedSlice", shrinkAxisMask=1)
    batch = w.operator("STRIDED_SLICE", operands, w.tensor((), "int32"), fields)
    fields = options("Pack", valuesCount=2)
    shape = w.operator("PACK", [batch, w.integers(256)], w.tensor((2,), "int32"), fields)
    x = w.dense(w.operator("RESHAPE", [x, shape], w.like(x, (1, 256))))
    report = compiled(w.finish(x), tmp_path)
    assert [each.place for each in report.placements] == ["npu", *["folded"] * 3, "npu", "npu"]
    assert report.host_ops == 0


def test_small_and_a_limit_trade_cycles_for_sram(tmp_path):
    w = Writer()
    x = w.conv(w.conv(w.image((1, 96, 96, 16))))
    content = w.finish(w.conv(x, stride=(2, 2)))
    fast, small = (compiled(content, tmp_path, variant=each) for each in ("fast", "small"))
    fitted = compiled(content, tmp_path, ram_limit=fast.ram_bytes - 1)
    assert small.ram_bytes <= fitted.ram_bytes < fast.ram_bytes


def test_vela_failing_gives_a_sentence(tmp_path, monkeypatch):
    imported(one_layer(), tmp_path)

    def refusal(npu=U55):
        with pytest.raises(CaseError) as caught:
            compile_with_vela(tmp_path, tmp_path, npu, BuildOptions())
        assert "\n" not in caught.value.reason
        return f"{caught.value.status}: {caught.value.reason}"

    wrong = refusal(U55.model_copy(update={"system_config": "Nothing"}))
    assert wrong.startswith("failed: Vela refuses the board's settings")
    assert "Nothing not found" in wrong
    (tmp_path / TFLITE_FILE).write_bytes(one_layer()[:100])
    assert refusal().startswith("unsupported: Vela cannot compile the model")
    monkeypatch.setitem(sys.modules, "ethosu", None)
    assert refusal().startswith("unavailable: Arm's Vela is not installed")


@pytest.mark.full
@pytest.mark.parametrize("name", [name for name, b in BOARDS.items() if b.runner.kind == "vela"])
def test_every_ethos_u_compiles(tmp_path, name):
    report = compiled(one_layer(), tmp_path, BOARDS[name].runner)
    assert [each.place for each in report.placements] == ["npu"]
    assert min(report.cycles, report.ram_bytes, report.flash_bytes) > 0
