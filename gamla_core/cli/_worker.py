"""The process behind `jobs.Runner`: it reads one job a line, and answers with one event a line."""

import gc
import json
import os
import queue
import threading
import traceback
from contextlib import chdir, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from gamla_core import cli
from gamla_core.cli.console import listener
from gamla_core.errors import GamlaError, unexpected
from gamla_core.progress import Step
from gamla_core.workspace.jobs import in_words, kill_with_children
from gamla_core.workspace.startup import tune_process


def serve() -> None:
    tune_process()
    # The pipes are moved aside, so that nothing a library prints or reads can reach them.
    orders, events = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    waiting: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(orders, waiting), daemon=True).start()

    def tell(**event: Any) -> None:
        print(json.dumps(event, default=float), file=events, flush=True)

    def relay(step: Step) -> None:
        tell(stage=step.stage, fraction=step.fraction, error=step.error, preview=step.preview)

    listener.set(relay)
    # A fault in these is reported by the first job that needs them.
    with suppress(ImportError):
        import_module("gamla_core.io")
        import_module("gamla_core.estimator")
    gc.freeze()
    while True:
        failure = _run(**json.loads(waiting.get()))
        tell(**({"failure": failure} if failure else {"done": True}))
        gc.collect()


def _listen(orders: IO[str], waiting: "queue.SimpleQueue[str]") -> None:
    for line in orders:
        waiting.put(line)
    kill_with_children(os.getpid())


def _run(folder: str, arguments: list[str]) -> str | None:
    """Why the command failed, if it did."""
    try:
        with chdir(folder), Path("output.txt").open("w", encoding="utf-8") as output, redirect_stdout(output):
            status = cli.build()(args=arguments, prog_name="gamla", standalone_mode=False)
    except GamlaError as error:
        return in_words(error)
    except Exception as error:
        traceback.print_exc()
        return str(unexpected(error))
    return f"The command ended with status {status}." if status else None


if __name__ == "__main__":
    serve()
