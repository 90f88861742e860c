import json
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.workflow import started, tiny_workspace, wait_until

from microforge.backends.microtvm.project_api import drive_template
from microforge.formats.template import Template, TemplateReport

TEMPLATE = Path(__file__).with_name("template")
SERVER = "microtvm_api_server.py"


def drive(tmp_path, options=None, *arguments, **settings):
    (tmp_path / "model.tar").write_bytes(b"the model")
    (tmp_path / "out").mkdir()
    options = {"board": "left"} if options is None else options
    template = Template(**{"path": TEMPLATE, "options": options} | settings)
    return drive_template(template, tmp_path / "model.tar", tmp_path / "out", *arguments)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_every_step_gets_the_options_and_their_defaults(tmp_path):
    project, seen = tmp_path / "out" / "template", []

    @contextmanager
    def guard():
        seen.append(sorted(path.stem for path in project.glob("*.json")))
        yield
        seen.append(sorted(path.stem for path in project.glob("*.json")))

    assert drive(tmp_path, None, guard) == TemplateReport(steps=("generate", "build", "flash"))
    assert seen == [["build"], ["build", "flash"]]
    assert (project / "model.tar").read_bytes() == b"the model"
    options = {"board": "left", "speed": 3, "fault": None, "pids": None}
    assert json.loads((project / "flash.json").read_text()) == options
    assert (tmp_path / "out" / "template.log").read_text() == "build is done\nflash is done\n"


@pytest.mark.parametrize(("until", "done"), [("generate", []), ("build", ["build.json"])])
def test_until(until, done, tmp_path):
    assert drive(tmp_path, until=until).steps[-1] == until
    assert [path.name for path in (tmp_path / "out" / "template").glob("*.json")] == done


@pytest.mark.full
@pytest.mark.parametrize(
    ("fault", "steps", "said"),
    [
        ("generate_project exits", 0, "status 1 during generate_project, saying 'no toolchain'"),
        ("generate_project idles", 0, "made no project"),
        ("build crashes", 1, "died (Killed) during build;"),
        ("build raises", 1, "failed in build (OSError: no board)"),
        ("build miscounts", 1, "which is not its JSON-RPC reply"),
        ("build lists", 1, "answered build with '[{"),
        ("build babbles", 1, "answered build with 'xxx"),
        ("flash hangs", 2, "did not answer flash within its `timeout` of 5 s"),
    ],
)
def test_a_bad_server_gives_a_reason_and_leaves_no_process(fault, steps, said, tmp_path):
    options = {"board": "left", "fault": fault, "pids": str(tmp_path / "pids")}
    report = drive(tmp_path, options, timeout=5 if "hangs" in fault else 50)
    assert (report.status, len(report.steps)) == ("failed", steps)
    assert said in report.reason
    assert (tmp_path / "out" / "template" / SERVER).exists() == bool(steps)
    pids = (tmp_path / "pids").read_text().split()
    wait_until(lambda: not any(map(is_running, pids)), seconds=10)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"bord": "left"}, "has no option 'bord'; did you mean 'board'?"),
        ({"board": "up"}, "has no board 'up'; choose among left, right."),
        ({}, "needs 'board'"),
    ],
)
def test_options_are_checked_first(options, said, tmp_path):
    report = drive(tmp_path, options)
    assert report.status == "failed"
    assert said in report.reason
    assert not (tmp_path / "out" / "template").exists()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("import json", "import zephyr_tools", "No module named 'zephyr_tools'"),
        ('version": 1', 'version": 2', "does not speak protocol 1 (protocol_version"),
        ('": not (HERE', '": (HERE', "says that it is a project"),
    ],
)
def test_what_is_no_template(old, new, said, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / SERVER).write_text((TEMPLATE / SERVER).read_text().replace(old, new))
    assert said in drive(tmp_path, path=tmp_path / "in").reason


def test_no_server_or_no_python(tmp_path_factory):
    empty, other = (tmp_path_factory.mktemp("case") for _ in range(2))
    assert f"there is no {SERVER}" in drive(empty, path=empty).reason
    assert "does not start" in drive(other, python=str(other / "python")).reason


def test_a_launcher_starts_the_server(tmp_path):
    template = shutil.copytree(TEMPLATE, tmp_path / "Jo's template")
    launcher = template / "launch_microtvm_api_server.sh"
    launcher.write_text(f'#!/bin/sh\necho launched\nexec "{sys.executable}" "$@"\n')
    launcher.chmod(0o755)
    assert drive(tmp_path, path=template).status == "ok"
    assert (tmp_path / "out" / "template.log").read_text().count("launched") == 2


@pytest.mark.skipif(
    not os.getenv("MICROFORGE_TEST_PROJECT_API"), reason="TVM's project_api folder is not named"
)
def test_a_template_on_tvms_server(tmp_path):
    template = tmp_path / "theirs"
    template.mkdir()
    shutil.copy(Path(os.environ["MICROFORGE_TEST_PROJECT_API"], "server.py"), template)
    shutil.copy(Path(__file__).with_name("on_tvms_server.py"), template / SERVER)
    report = drive(tmp_path, {"board": "left"}, path=template)
    assert report.steps == ("generate", "build")
    assert "failed in flash (OSError: left is not attached)" in report.reason


@pytest.mark.full
def test_in_the_workflow(tmp_path):
    template = shutil.copytree(TEMPLATE, tmp_path / "my template")
    settings = {"path": "my template", "options": {"board": "left"}}
    dying = {**settings, "options": {"board": "left", "fault": "build exits"}}
    models = {"good": "my model.tflite", "dies": {"path": "my model.tflite", "template": dying}}
    space = tiny_workspace(tmp_path, models, boards=["host"], template=settings)
    result = space.run()
    assert result.returncode == 1, result.stdout
    dies, good = space.rows("front door")
    assert (good["status"], good["template_steps"]) == ("ok", "generate build flash")
    assert "the template's was not measured" in good["reason"]
    assert (dies["status"], dies["template_steps"], dies["score"]) == ("failed", "generate", "0.75")
    assert "exited with status 1 during build" in dies["reason"]
    assert "no toolchain" in (tmp_path / dies["artifacts"] / "template.log").read_text()
    kept = tmp_path / good["artifacts"]
    assert (kept / "template/model.tar").read_bytes() == (kept / "model.tar").read_bytes()

    server = template / SERVER
    server.write_text(server.read_text().replace("if where == method", "if False"))
    result = space.run()
    assert result.returncode == 0, result.stdout
    assert started(result) == {"drive_template", "collect_row", "aggregate"}
