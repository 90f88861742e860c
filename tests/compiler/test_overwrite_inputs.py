"""`overwrite_inputs`: the inputs lie in the workspace, and a caller's own buffer still works."""

import subprocess

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import Padding
from support.device import BOARDS, run_build, trace_build
from support.exactness import (
    assert_exact,
    build_for,
    import_bytes,
    random_inputs,
    reference_outputs,
)
from support.networks import Network

from microforge.firmware.archive import export_archive, read_archive
from microforge.formats.archive import ExportOptions

M4 = "mps2_an386"
IMAGE_BYTES = 24 * 24 * 3


def shrinking():
    """Each tensor is smaller than the one before, so the image is most of the RAM."""
    network = Network(3)
    x = network.image((1, 24, 24, 3))
    for filters in (8, 12):
        x = network.conv(x, filters, (3, 3), 1, padding=Padding.VALID, stride=(2, 2))
    return network.finish(network.dense(x, 4, depth=5 * 5 * 12))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its imported folder, some inputs, and their outputs."""
    content = shrinking()
    imported, summary = import_bytes(content, tmp_path_factory.mktemp("shrinking"))
    inputs = random_inputs(summary.inputs, samples=4)
    return imported, inputs, reference_outputs(content, inputs, 1)[0]


def test_the_saving_is_in_the_firmware_that_runs(model, tmp_path):
    imported, inputs, expected = model
    reported, linked = [], []
    for overwrites in (False, True):
        folder, report = build_for(imported, M4, "fast", overwrite_inputs=overwrites)
        run = run_build(folder, M4, inputs, tmp_path / str(overwrites))
        np.testing.assert_array_equal(run.outputs[0], expected)
        assert run.footprint.static_ram_bytes == report.static_ram_bytes
        reported.append(report.static_ram_bytes)
        (firmware,) = (tmp_path / str(overwrites)).glob("*/firmware/firmware.elf")
        sizes = subprocess.check_output(["arm-none-eabi-size", firmware], text=True)
        linked.append(int(sizes.splitlines()[1].split()[2]))
    assert reported[0] - reported[1] > 1000
    assert linked[0] - linked[1] >= reported[0] - reported[1]


@pytest.mark.full
@pytest.mark.parametrize("lends", [False, True])
def test_repeated_runs_each_get_their_inputs(model, tmp_path, lends):
    imported, inputs, expected = model
    folder, _ = build_for(imported, "host", "fast", overwrite_inputs=True)
    options = ExportOptions(caller_owns_memory=lends)
    run = run_build(folder, "host", inputs, tmp_path, sanitize=True, options=options, runs=3)
    np.testing.assert_array_equal(run.outputs[0], expected)


def test_a_trace_follows_the_warm_up_with_fresh_inputs(model, tmp_path):
    imported, inputs, expected = model
    folder, _ = build_for(imported, "nucleo_l4r5zi", "small", overwrite_inputs=True)
    board = BOARDS["nucleo_l4r5zi"].run_by("simulated")
    trace = trace_build(folder, board, inputs, tmp_path, inference=3)
    np.testing.assert_array_equal(trace.tensors[-1], expected[3])


@pytest.mark.parametrize("lends", [False, True])
def test_a_caller_may_map_the_input_or_keep_a_buffer(model, tmp_path, lends):
    imported, (images,), expected = model
    folder, _ = build_for(imported, "host", "small", overwrite_inputs=True)
    export_archive(folder, tmp_path / "model.tar", ExportOptions(caller_owns_memory=lends))
    for name, content in read_archive(tmp_path / "model.tar").code.items():
        (tmp_path / name.partition("/")[2]).write_bytes(content)
    pools, last = ("&pools", ", &pools") if lends else ("", "")
    (tmp_path / "main.c").write_text(f"""
    #include <stdio.h>
    #include <string.h>
    #include "tvmgen_default.h"
    static const int8_t image[{IMAGE_BYTES}] = {{{",".join(map(str, images[3].ravel()))}}};
    #if {lends:d}
    static uint8_t workspace[TVMGEN_DEFAULT_WORKSPACE_SIZE] __attribute__((aligned(8)));
    static struct tvmgen_default_workspace_pools pools = {{workspace, 0}};
    #endif
    static void print_run(struct tvmgen_default_inputs inputs) {{
      int8_t y[4];
      struct tvmgen_default_outputs outputs = {{y}};
      tvmgen_default_run(&inputs, &outputs{last});
      printf("%d %d %d %d ", y[0], y[1], y[2], y[3]);
    }}
    int main(void) {{
      const struct tvmgen_default_inputs mapped = tvmgen_default_map_inputs({pools});
      print_run((struct tvmgen_default_inputs){{(void *)image}});
      memcpy(*(void *const *)&mapped, image, sizeof image);
      print_run(mapped);
    }}""")
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-fsanitize=address"]
    subprocess.run(["gcc", *flags, *tmp_path.glob("*.c"), "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"], text=True)
    assert list(map(int, printed.split())) == 2 * expected[3].ravel().tolist()


def test_an_input_lasts_until_its_last_use(tmp_path):
    """One is read late, one is also an output, and one is never read."""
    network = Network(5)
    late, shown, _ = (network.image((1, 5, 3, 3)) for _ in range(3))
    same = {"padding": Padding.SAME, "stride": (1, 1)}
    inner = network.conv(network.conv(shown, 9, (3, 3), 1, **same), 3, (3, 3), 1, **same)
    content = network.finish(network.add(inner, late), shown)
    targets = [("host", "plain"), ("host", "small")]
    for report in assert_exact(content, tmp_path, targets, overwrite_inputs=True).values():
        assert min(np.diff(sorted(report.input_offsets))) >= 45


def test_without_the_option_the_archive_does_not_mention_it(model, tmp_path):
    folder, _ = build_for(model[0], "host", "plain")
    export_archive(folder, tmp_path / "model.tar", ExportOptions())
    content = (tmp_path / "model.tar").read_bytes()
    assert not [w for w in (b"overwrite_inputs", b"input_offsets", b"map_inputs") if w in content]


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 10))]
)
def test_random_networks_are_exact(seed, tmp_path):
    network = Network(2000 + seed)
    content = network.finish(*[network.branch() for _ in range(3)])
    assert_exact(content, tmp_path, [(M4, "fast"), (M4, "small")], overwrite_inputs=True)
