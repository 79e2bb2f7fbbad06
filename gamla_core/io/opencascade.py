"""OpenCASCADE, in a process of its own: a crash or an endless loop inside it ends only that process."""

import importlib.util
import json
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from gamla_core.errors import GamlaError, InputError

MOST_SECONDS = 600.0


class KernelError(GamlaError):
    """OpenCASCADE crashed, gave up or took too long."""


class UnreadableError(KernelError):
    """What it was given is not STEP."""


class Kernel:
    """A context manager. The process starts on entry, so that it loads while the caller works."""

    def __init__(self) -> None:
        if importlib.util.find_spec("OCP") is None:
            raise InputError("STEP files need OpenCASCADE: install it with `pip install cadquery-ocp-novtk`.")

    def __enter__(self) -> Self:
        # As a script, it need not import this package. -P keeps the modules beside it off its path.
        command = [sys.executable, "-P", str(Path(__file__).with_name("opencascade_worker.py"))]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._process.communicate()

    def ask(self, task: str, **arguments: Any) -> Any:
        """The result of the worker's function `task`. After a failure, a new process takes the next."""
        process = self._process
        assert process.stdin and process.stdout
        watchdog = threading.Timer(MOST_SECONDS, process.kill)
        watchdog.start()
        try:
            process.stdin.write(json.dumps([task, arguments]).encode() + b"\n")
            process.stdin.flush()
            answer = json.loads(process.stdout.readline())
        except (OSError, ValueError) as error:
            self.__exit__()
            self.__enter__()
            raise KernelError("OpenCASCADE failed on this shape.") from error
        finally:
            watchdog.cancel()
        if answer is None:
            raise UnreadableError("OpenCASCADE could not read the file.")
        return answer
