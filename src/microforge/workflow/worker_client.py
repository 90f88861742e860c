"""`python -I -S worker_client.py ARGUMENTS` does what `python ARGUMENTS` does, through the worker.

Without a worker it runs the job itself. It starts for every job, so it takes `signal` and `socket`
without their Python halves, which would double its time.
"""

import _signal as signal  # type: ignore[import-not-found]

if __name__ == "__main__":
    # Before the other imports, where Ctrl-C would print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)

import _socket as socket
import marshal
import os
import sys

FOLDER_VARIABLE = "MICROFORGE_JOB_WORKER"
SOCKET_NAME = "socket"
STARTED = b"s"


def main(arguments: list[str]) -> None:
    worker, here = socket.socket(socket.AF_UNIX), os.getcwd()  # noqa: PTH109
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
    try:
        os.chdir(os.environ[FOLDER_VARIABLE])
        worker.connect(SOCKET_NAME)
        worker.sendmsg([b"j"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, streams)])
        worker.sendall(marshal.dumps((here, arguments, dict(os.environ))))
        is_started = worker.recv(1) == STARTED
    except (KeyError, OSError):
        is_started = False
    if is_started:
        # A job that was killed sends no status.
        sys.exit((worker.recv(1) or b"\1")[0])
    os.chdir(here)
    os.execv(sys.executable, [sys.executable, "-P", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
