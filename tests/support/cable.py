"""A program that puts a stand-in board behind a pty, and lets things go wrong on the way.

    python cable.py FIRMWARE PORT [MISHAP=N ...]

PORT becomes a link to the pty. A mishap happens at the host's Nth request to run the model, and at
each later one if N ends in `+`. As on an ESP32, opening the port resets the board.
"""

import os
import select
import subprocess
import sys
import time
import tty
from contextlib import suppress
from pathlib import Path

BOOT_MESSAGES = b"\xff\x00ets Jul 29 2019\r\nrst:0x1 (POWERON_RESET)\r\nMF is no frame\r\n"
RUN = b"MF\x01\x05"


class Cable:
    def __init__(self, firmware, port, mishaps):
        self.firmware, self.port, self.mishaps = firmware, port, mishaps
        self.board, self.runs, self.is_open, self.damages = None, 0, False, False
        self.plug()

    def plug(self):
        self.pty, far_end = os.openpty()
        tty.setraw(far_end)
        self.port.symlink_to(os.ttyname(far_end))
        os.close(far_end)
        self.is_open = False

    def reset(self):
        if self.board:
            self.board.kill()
            self.board.wait()
        self.board = subprocess.Popen(
            self.firmware, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        os.write(self.pty, BOOT_MESSAGES)

    def serve(self):
        while True:
            watched = [self.pty, self.board.stdout] if self.is_open else [self.pty]
            ready, _, _ = select.select(watched, [], [])
            if self.pty in ready:
                self.from_host()
            else:
                self.from_board()

    def from_host(self):
        try:
            data = os.read(self.pty, 4096)
        except OSError:
            self.is_open = False
            time.sleep(0.01)
            return
        if not self.is_open:
            # What is sent to a board that is booting is lost.
            self.is_open = True
            self.reset()
        elif not (data.startswith(RUN) and self.swallows_run()):
            self.board.stdin.write(data)

    def from_board(self):
        data = bytearray(self.board.stdout.read(4096))
        if self.damages:
            # The reply to RUN has 48 bytes, and this one is in its payload.
            while len(data) < 21:
                data += self.board.stdout.read(4096)
            data[20] ^= 1
            self.damages = False
        with suppress(OSError):
            os.write(self.pty, data)

    def swallows_run(self):
        self.runs += 1
        due = {
            name
            for name, when in self.mishaps
            if self.runs == int(when.rstrip("+")) or ("+" in when and self.runs > int(when[:-1]))
        }
        self.damages = "damage" in due
        if "log" in due:
            os.write(self.pty, b"W (1234) wifi: no beacon\r\n")
        if "reset" in due:
            self.reset()
        if due & {"unplug", "replug"}:
            self.port.unlink()
            os.close(self.pty)
            time.sleep(0.2 if "replug" in due else 3600)
            self.plug()
        return bool(due & {"reset", "replug"})


if __name__ == "__main__":
    Cable(sys.argv[1], Path(sys.argv[2]), [word.split("=") for word in sys.argv[3:]]).serve()
