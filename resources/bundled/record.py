"""Write clips/: one WAV file of each class, spoken by the test voices."""

from pathlib import Path

import numpy as np
import soundfile
from speech import CLASSES, SAMPLE_RATE, TEST_VOICES, make_takes

SEED = 0
PEAK = 0.5


def main() -> None:
    rng = np.random.default_rng(SEED)
    for name in CLASSES:
        (clip,) = make_takes(name, TEST_VOICES, 1, rng)
        folder = Path(__file__).parent / "clips" / name
        folder.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / "0.wav", PEAK * clip / np.abs(clip).max(), SAMPLE_RATE, "PCM_16")


if __name__ == "__main__":
    main()
