"""The runner `serial`, against each SDK's `measure` application on a stand-in behind a pty."""

import fcntl
import os
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support.device import BOARDS, plan_from, write_dataset
from support.exports import needs
from support.handmade import handmade_build, tensor
from support.sdks import build_measure, plugged_in

from microforge.firmware.exports import write_exports
from microforge.formats.archive import ARCHIVE_FILE
from microforge.formats.board import Timeouts
from microforge.formats.measurement import MEASUREMENT_FILE, Measurement
from microforge.formats.status import CaseError, Status
from microforge.run import port_session
from microforge.workflow.local import run_route

pytestmark = needs("cmake")

SDKS = ("arduino", "platformio", "zephyr", "esp_idf", "esp_idf_usb", "pico_sdk")
# More than any stand-in's buffer holds, in both directions.
SIZE = 1500
SAMPLES = np.random.default_rng(0).integers(-128, 128, (4, 1, SIZE), np.int8)
# A running sum, so that an inference that is lost or repeated shows in every later output.
SUMS = np.cumsum(SAMPLES, axis=0, dtype=np.int8)


def summing_build(folder, microseconds=5000):
    return handmade_build(
        folder,
        f"board_now += {microseconds}; volatile char frame[900]; frame[0] = 0; (void)frame;"
        f"for (int i = 0; i < {SIZE}; i++) out0[i] = kept[i] = (int8_t)(kept[i] + in0[i]);",
        inputs=[tensor("x", (1, SIZE))],
        outputs=[tensor("y", (1, SIZE))],
        state=SIZE,
        reset=f"for (int i = 0; i < {SIZE}; i++) kept[i] = 0;",
        preamble="extern uint64_t board_now;",
    )


@dataclass(frozen=True)
class Bench:
    folder: Path
    build: Path

    def jobs(self, folder, port="none", seconds=20, **options):
        board = BOARDS["host"].model_copy(update={"timeouts": Timeouts(start=seconds)})
        made = {"build": self.build, "dataset": write_dataset(self.build, [SAMPLES], folder)}
        options |= {"runner": "serial", "port": port, "boards": ("host",), "runs_per_sample": 2}
        return plan_from(made, board, folder, **options)

    @cache  # noqa: B019 (a bench lasts as long as the module's tests)
    def firmware(self, sdk):
        if not (exports := self.folder / "exports").exists():
            run_route(archive := self.jobs(self.folder)["archive"])
            write_exports(archive.output / ARCHIVE_FILE, exports)
        return build_measure(exports, sdk, self.folder / sdk)

    def measure(self, folder, port, **options):
        run_route(run := self.jobs(folder, port, **options)["run"])
        assert np.array_equal(np.load(run.output / "output_0.npy")[:, 0], SUMS)
        return Measurement.read(run.output / MEASUREMENT_FILE)

    def refusal(self, folder, port, **options):
        with pytest.raises(CaseError) as caught:
            self.measure(folder, port, **options)
        return caught.value.status, caught.value.reason


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    return Bench(folder, summing_build(folder / "own build"))


@pytest.mark.parametrize("sdk", SDKS)
def test_each_sdks_glue(bench, sdk, tmp_path, monkeypatch, capsys):
    """One test for each, because building takes most of its time."""
    firmware, port = bench.firmware(sdk), tmp_path / "my port"
    with plugged_in(firmware, port, log="1+") as name:
        clean = bench.measure(tmp_path / "clean", name)
        other = Bench(tmp_path, summing_build(tmp_path / "other build", 5001))
        status, reason = other.refusal(tmp_path / "wrong model", name)
    assert (clean.runner, clean.latency_source) == ("serial", "timer")
    assert clean.latency_ms == pytest.approx(5, abs=0.003)
    if sdk in ("arduino", "platformio"):
        assert not clean.stack_bytes
        assert "ram_bytes leaves out the stack" in clean.notes[-1]
    else:
        assert 700 < clean.stack_bytes < 1100
    assert ("The SDK runs the core at" in " ".join(clean.notes)) == (sdk != "zephyr")
    assert status is Status.UNAVAILABLE
    assert "is stale, or another case's: it holds tvmgen_default (fast, for portable" in reason

    # The third sample finds a saved state, and the fourth also an inference to repeat.
    monkeypatch.setattr(port_session, "_INFERENCES_BETWEEN_SAVES", 2)
    with plugged_in(firmware, port, damage=2, reset=5, replug=7) as name:
        troubled = bench.measure(tmp_path / "troubled", name)
    assert troubled.latency_ms == clean.latency_ms
    assert "repeated after a restart or noise: 3" in troubled.notes[0]
    assert "hung" not in capsys.readouterr().err

    with plugged_in(firmware, port, unplug=3) as name:
        status, reason = bench.refusal(tmp_path / "pulled", name, seconds=2)
    assert status is Status.FAILED
    assert "was unplugged in mid-session" in reason


@pytest.mark.parametrize(
    ("mishap", "cause"), [("reset", "check its watchdog"), ("damage", "damaged by noise")]
)
def test_trouble_that_does_not_pass_fails_the_case(bench, tmp_path, mishap, cause):
    with plugged_in(bench.firmware("arduino"), tmp_path / "port", **{mishap: "3+"}) as name:
        status, reason = bench.refusal(tmp_path, name)
    assert (status, cause in reason, "tried 3 times" in reason) == (Status.FAILED, True, True)


def test_an_inference_may_outlast_the_timers_32_bits(tmp_path):
    slow = Bench(tmp_path, summing_build(tmp_path / "own build", 150_000_000))
    with plugged_in(slow.firmware("zephyr"), tmp_path / "port") as name:
        assert slow.measure(tmp_path / "slow", name).latency_ms == pytest.approx(150_000, abs=0.01)


def test_an_application_does_not_compile_with_another_exports_library(bench, tmp_path):
    other = Bench(tmp_path, summing_build(tmp_path / "own build", 1))
    bench.firmware("arduino"), other.firmware("arduino")
    library = "exports/arduino/tvmgen_default/src"
    shutil.copytree(bench.folder / library, tmp_path / library, dirs_exist_ok=True)
    with pytest.raises(AssertionError, match="is from another export than this application"):
        build_measure(tmp_path / "exports", "arduino", tmp_path / "mixed")


def test_other_firmware_is_quoted(bench, tmp_path):
    (blink := tmp_path / "blink").write_text(
        "#!/bin/sh\nwhile echo 'Hello from the blinking example'; do sleep 0.05; done\n"
    )
    blink.chmod(0o755)
    with plugged_in(blink, tmp_path / "port") as name:
        status, reason = bench.refusal(tmp_path, name, seconds=1)
    assert status is Status.UNAVAILABLE
    assert "but printed 'Hello from the blinking example'" in reason
    assert "needs the `measure` application" in reason


def test_a_port_that_cannot_be_used_is_explained(bench, tmp_path):
    def reason(folder, port):
        return bench.refusal(tmp_path / folder, str(port), seconds=0.2)[1]

    assert "There is no serial port" in reason("absent", tmp_path / "ttyACM9")
    (tmp_path / "notes.txt").touch()
    assert "is not a serial port" in reason("file", tmp_path / "notes.txt")
    near, far = os.openpty()
    with os.fdopen(near), os.fdopen(far):
        assert "stayed silent for 0.2 s" in reason("silent", os.ttyname(far))
        fcntl.flock(far, fcntl.LOCK_EX)
        assert "close your serial monitor" in reason("held", os.ttyname(far))


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        ("echo 'x.c:1: error: no such board'; echo done; exit 3", {}, "3, saying 'x.c:1: error"),
        ("sleep 60", {"flash_timeout": 0.2}, "did not end within 0.2 s"),
    ],
)
def test_a_flash_command_that_fails(bench, tmp_path, command, options, cause):
    port = str(tmp_path / "port")
    status, reason = bench.refusal(tmp_path, port, flash_command=command, **options)
    assert (status, cause in reason) == (Status.FAILED, True)
