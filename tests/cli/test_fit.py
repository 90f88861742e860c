"""`microforge fit`, on chips of the test's own."""

import csv
from pathlib import Path

import pytest
import yaml
from support.command import call, spawn
from support.networks import Network

from microforge.cli import fit
from microforge.config.boards import load_boards
from microforge.formats.row import Row
from microforge.results.chips import chip_failure, chip_summary

CHIPS = {
    "quick": {"clock_hz": 80_000_000},
    "slow": {"clock_hz": 8_000_000},
    "cramped": {"memory": {"flash": {"size": 16384}}},
}


@pytest.fixture(autouse=True)
def _model_and_chips(monkeypatch):
    monkeypatch.setattr(fit, "prepare_to_run", lambda words: None)
    Path("config/boards").mkdir(parents=True)
    for name, changes in CHIPS.items():
        fields = {"extends": "blackpill_f411ce", **changes}
        Path(f"config/boards/{name}.yaml").write_text(yaml.safe_dump(fields))
    network = Network(1)
    dense = network.dense(network.image((1, 1, 1, 200)), 100, depth=200)
    Path("kws.tflite").write_bytes(network.finish(dense))


def read(table):
    with Path(table).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_one_table_says_which_chips_take_the_model_and_how_fast():
    # The user's gates are for their own board.
    gates = {"require": "ok", "budgets": {"score": 0.9, "cycles": 9}, "expect": {"host_ops": 0}}
    Path("config/config.yaml").write_text(yaml.safe_dump(gates | {"variants": ["plain", "small"]}))
    words = ["fit", "kws.tflite", *(f"--board={name}" for name in CHIPS)]
    result = spawn(Path(), *words, "--max-latency", "2ms", "results/report.html")
    assert result.status == 0, result.output
    assert result.output.endswith("Report: results/report.html\n")
    assert 'class="ranking"' in Path("results/report.html").read_text(encoding="utf-8")
    cramped, quick, slow = read("results/kws.csv")
    assert [row["status"] for row in (cramped, quick, slow)] == ["too_big", "ok", "ok"]
    assert (quick["latency_source"], quick["mismatches"]) == ("chip_model", "0")
    assert (quick["meets_budgets"], slow["meets_budgets"]) == ("true", "false")
    assert float(quick["ram_share"]) == pytest.approx(int(quick["ram_bytes"]) / 2**17, abs=1e-6)

    lines = [line.split() for line in result.output.splitlines() if "cortex-m4" in line]
    assert [line[0] for line in lines] == ["quick", "slow", "cramped"]
    assert [" ".join(line[3:5]) for line in lines] == ["yes fast", "too slow", "too big"]
    assert f"{int(cramped['flash_excess_bytes']):,} bytes over" in result.output
    assert "The smallest chip that should take it is " in cramped["reason"]
    assert result.output.count("The model needs") == 1

    (refused,), (linked,) = (read(f"{row['artifacts']}/layers.csv") for row in (cramped, quick))
    assert int(refused["flash_bytes"]) == 16384 + int(cramped["flash_excess_bytes"])
    assert int(refused["flash_bytes"]) < int(linked["flash_bytes"]) < int(quick["flash_bytes"])

    again = spawn(Path(), *words, "--max-latency", "1us")
    assert (again.status, again.output.splitlines()[-1]) == (1, "No chip meets the limits.")


def test_small_is_tried_only_where_it_may_fit(monkeypatch):
    asked = []

    def run(request, table):
        cases = request.plan.benchmarks[table]
        asked.append({case.board.name: case.variant for case in cases})
        return 0, [row(name, status="too_big", small_may_fit=name == "slow") for name in asked[0]]

    monkeypatch.setattr(fit, "_run", run)
    assert call("fit", "kws.tflite").status == 1
    first, second = asked
    assert len(first) == 14 + len(CHIPS)
    assert set(first.values()) == {"fast"}
    assert second == first | {"slow": "small"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "Give one model"),
        (["absent.tflite"], "absent.tflite"),
        (["kws.tflite", "--board", "mps2_an386"], "unknown chip 'mps2_an386'"),
        (["kws.tflite", "--board", "esp32"], "esp32 has no model of its time"),
        (["kws.tflite", "--max-latency", "soon"], "'soon' is no time"),
        (["kws.tflite", "--max-latency", "1,5"], "'1,5' is no time"),
        (["kws.tflite", "--max-latency", "0"], "'0' is no time"),
        (["kws.tflite", "--samples", "few"], "samples"),
    ],
)
def test_a_slip_gets_one_message(words, cause):
    result = call("fit", *words)
    assert (result.status, cause in result.output) == (2, True), result.output


def row(board, **cells):
    return Row(benchmark="b", model="m", board=board, variant="fast", **{"status": "ok"} | cells)


def test_a_limit_within_the_error_is_barely_met():
    board = load_boards(Path(__file__).parents[2] / "config/boards")["nucleo_l4r5zi"]
    rows = [row("a", latency_ms=95, latency_error=0.1), row("b", latency_ms=90, latency_error=0.1)]
    lines = chip_summary(rows, {"a": board, "b": board}, 100).splitlines()
    assert [line.split()[3:7] for line in lines[2:4]] == [
        ["yes", "fast", "90.0", "10%"],
        ["barely", "fast", "95.0", "10%"],
    ]


def test_a_chip_must_keep_up_with_the_sound():
    board = load_boards(Path(__file__).parents[2] / "config/boards")["nucleo_l4r5zi"]
    shares = {"a": 0.5, "b": 0.95, "c": 1.1}
    rows = [row(n, latency_ms=20 * s, latency_error=0.1, busy_share=s) for n, s in shares.items()]
    text = chip_summary(rows, dict.fromkeys(shares, board), None)
    assert [line.split()[3] for line in text.splitlines()[2:5]] == ["yes", "barely", "too"]
    assert "the chip may fall behind the sound." in text
    assert (chip_failure(rows), chip_failure(rows[2:])) == (None, "No chip meets the limits.")


def test_a_wrong_output_on_one_chip_fails_the_command():
    assert chip_failure([row("a"), row("b", status="too_big")]) is None
    assert "1 of 2" in chip_failure([row("a"), row("b", status="mismatch")])
