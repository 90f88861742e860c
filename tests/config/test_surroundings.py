"""`front_end`, `decision` and `detection`, in a configuration and on the command line."""

import argparse

import pytest
from support.shared import ROOT

from microforge.cli.run_options import read_request
from microforge.config.errors import ConfigError
from microforge.config.plan import load_plan


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"front_end": {"kind": "mfc"}}, "unknown kind 'mfc'"),
        ({"front_end": {"kind": "micro_features", "step": 10}}, "did you mean 'step_ms'"),
        ({"front_end": "features.tflite"}, "features.tflite does not exist"),
        ({"decision": 0.97}, "its keys are threshold, average_over"),
        ({"decision": {"average_over": 5}}, "decision.threshold: this key is required"),
        ({"decision": {"threshold": 0.5, "average_over": 257}}, "equal to 256"),
        ({"detection": "yolo"}, "its keys are kind"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ConfigError, match=message):
        list(load_plan(ROOT, settings).cases())


def test_the_command_line_takes_the_same_values(tmp_path):
    (tmp_path / "m.tflite").write_bytes(b"")
    words = [str(tmp_path / "m.tflite"), "--front-end", "{kind: micro_features, step_ms: 20}"]
    words += ["--decision", "{threshold: 0.97, average_over: 5}"]
    plan = read_request(argparse.ArgumentParser(), words).plan
    (options,) = (case.model.options for case in plan.cases() if case.model.benchmark == "m")
    assert (options.front_end.step_ms, str(options.decision)) == (20, "0.97 over 5")
