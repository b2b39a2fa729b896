"""python -m p2pdoctor: the program takes this process's place."""

import os
import signal
import sys

from ._program import find_program

if __name__ == "__main__":
    # Python ignores these, and a job under `run` would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(find_program(), ["p2pdoctor", *sys.argv[1:]])
