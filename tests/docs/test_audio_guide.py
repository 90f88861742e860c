"""The guide from folders of WAVs to firmware, followed as it is written."""

import re
import subprocess
import sys

import numpy as np
import pytest
from support.command import spawn
from support.shared import ROOT
from support.streams import RATE, tone, write_clips
from support.workflow import Workspace

MAIN = """
#include <stdio.h>
void on_command(int class_number) { printf("%d\\n", class_number); }
int main(void) {
  int16_t samples[123];
  start_listening();
  for (size_t count; (count = fread(samples, 2, 123, stdin));) on_samples(samples, count);
}
"""


def word(name, random, rate=RATE):
    hiss = random.normal(0, 0.01, rate)
    return hiss + tone(
        {"go": 500, "other": 0, "stop": 2500}[name] * random.uniform(0.9, 1.1), 1, rate
    )


@pytest.mark.full
def test_the_guide_leads_to_firmware_that_hears_the_words(tmp_path):
    pytest.importorskip("keras")
    guide = (ROOT / "docs/audio.md").read_text("utf-8")
    (settings, listening, *_), (script,), (firmware,) = (
        re.findall(rf"```{language}\n(.*?)```", guide, re.S) for language in ("yaml", "python", "c")
    )
    random, names = np.random.default_rng(0), ("go", "other", "stop")
    for part, count, rate in ("train", 8, RATE), ("test", 1, 44_100):
        clips = {f"{n}/{i}.wav": word(n, random, rate) for n in names for i in range(count)}
        write_clips(tmp_path / part, clips, rate)
    (tmp_path / "words.yaml").write_text(settings)
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)

    for text in settings, re.sub(r" +front_end.*\n", listening, settings):
        (tmp_path / "words.yaml").write_text(text)
        result = spawn(tmp_path, "run", "--configfile", "words.yaml")
        (row,) = Workspace(tmp_path).rows("words")
        assert (row["status"], row["score"], row["float_score"]) == ("ok", "1", "1"), result.output

    library = tmp_path / row["artifacts"] / "exports/cmake/tvmgen_default"
    (library / "main.c").write_text(firmware + MAIN)
    command = [
        "gcc",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Iinclude",
        "main.c",
        *library.glob("src/*.c"),
    ]
    subprocess.run([*command, "-lm"], cwd=library, check=True)
    spoken = np.concatenate([word(names[i], random) for i in (1, 1, 2, 2, 1, 1, 0, 0, 1)])
    heard = subprocess.check_output(
        library / "a.out", input=(spoken * 32767).astype("i2").tobytes()
    )
    assert heard.split() == [b"2", b"0"]
