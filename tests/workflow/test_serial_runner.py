"""From a configuration to a full row, for boards that only their own SDK builds for."""

import sys

import pytest
from support.exports import call, needs
from support.sdks import build_measure, plugged_in
from support.shared import ROOT
from support.workflow import started, tiny_workspace

from microforge.config.errors import ConfigError
from microforge.config.plan import load_plan


def exports_of(space):
    return max(space.folder.glob("results/*/v1/*/fast*/exports"), key=lambda p: p.stat().st_mtime)


def test_an_esp32_is_exported_and_then_measured(tmp_path):
    space = tiny_workspace(tmp_path, boards=["esp32"])
    assert space.run().returncode == 0
    (row,) = space.rows("front door")
    assert (row["status"], row["latency_ms"], row["mismatches"]) == ("exported", "", "")
    library = (exports := exports_of(space)) / "cmake/tvmgen_default"
    call("gcc", "-Iinclude", *library.rglob("*.c"), "-lm", "-o", tmp_path / "example", cwd=library)
    assert "self-test: pass, 4 of 4 values exact" in call(
        "sh", "-c", "./example 2>&1", cwd=tmp_path
    )

    port = tmp_path / "my port"
    tiny_workspace(tmp_path, boards=["esp32"], runner="serial", port=str(port))
    assert space.run().returncode == 1
    (row,) = space.rows("front door")
    assert (row["status"], "There is no serial port" in row["reason"]) == ("unavailable", True)

    with plugged_in(build_measure(exports, "arduino", tmp_path / "build"), port):
        result = space.run()
    (row,) = space.rows("front door")
    assert (row["status"], row["mismatches"], row["score"]) == ("ok", "0", "0.75"), result.stdout
    assert (row["runner"], row["latency_source"]) == ("serial", "timer")
    assert (row["predicted_latency_ms"], row["flash_bytes"]) == ("", "")
    assert "run_samples_attached" in started(space.run("--dry-run", "--forcerun", "run_samples"))


@pytest.mark.full
@needs("cmake")
def test_a_command_flashes_a_chip_whose_model_predicts(tmp_path):
    firmware, port = tmp_path / "build/measure/tvmgen_default_measure", tmp_path / "port"
    (tmp_path / "flash.py").write_text(
        "import os, pathlib\nfrom support.sdks import build_measure\n"
        f"assert os.environ['MICROFORGE_PORT'] == {str(port)!r}\n"
        "exports = pathlib.Path(os.environ['MICROFORGE_EXPORTS'])\n"
        "build_measure(exports, 'pico_sdk', pathlib.Path('build').absolute())\n"
    )
    command = f"PYTHONPATH='{ROOT / 'tests'}:{ROOT / 'src'}' '{sys.executable}' flash.py"
    space = tiny_workspace(
        tmp_path, boards=["rpi_pico"], runner="serial", port=str(port), flash_command=command
    )
    with plugged_in(firmware, port):
        result = space.run()
    (row,) = space.rows("front door")
    assert (row["status"], row["latency_source"]) == ("ok", "timer"), result.stdout
    assert "predicted_latency_ms" in result.stdout
    assert int(row["ram_bytes"]) > int(row["stack_bytes"]) > 0 < int(row["flash_bytes"])

    tiny_workspace(tmp_path, boards=["rpi_pico"])
    space.run()
    assert space.rows("front door")[0]["latency_ms"] == row["predicted_latency_ms"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "needs `port`"),
        ({"port": "socket://localhost:1"}, "path of a serial port on this computer"),
        ({"port": "a", "boards": ["esp32", "rpi_pico"]}, "have 2: name the one on the port"),
        ({"port": "a", "project_type": "mlperftiny"}, "remove `project_type`"),
    ],
)
def test_mistakes_in_the_configuration(settings, message):
    with pytest.raises(ConfigError, match=message):
        list(load_plan(ROOT, {"runner": "serial", **settings}).cases())


def test_a_port_without_its_runner_is_not_ignored():
    with pytest.raises(ConfigError, match="need `runner: serial`"):
        load_plan(ROOT, {"port": "a"})
    assert load_plan(ROOT, {"port": "a", "runner": "simulated"}).benchmarks["kws"]
