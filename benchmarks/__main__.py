"""Print Markdown tables of time, peak memory and accuracy. Install benchmarks/requirements.txt for the peers."""

import argparse
import os
import platform
import re
import shlex
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import Options, Table, failed, in_child, run_group, timed

GROUPS = ["library", "parts", "files", "command", "app", "browser", "peers", "charts", "shapes", "gpu"]


def hardware() -> str:
    described = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", described.read_text()) if described.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{named[1] if named else platform.machine()}, {cores} cores, {memory:.0f} GiB; {platform.system()}, "
        f"Python {platform.python_version()}, torch {version('torch')}"
    )


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, help="the groups to run")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the group shapes also takes the meshes in FOLDER")
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to check that everything runs")
    parser.add_argument("--out", type=Path, metavar="FILE.md", help="also write the tables here")
    chosen = parser.parse_args(arguments)
    if chosen.data and not chosen.data.is_dir():
        parser.error(f"{chosen.data} is not a folder")
    command = shlex.join(["python", "-m", "benchmarks", *arguments])
    parts = [f"Measured by `{command}` on {hardware()}."]
    print(parts[0], flush=True)
    for group in chosen.only:
        try:
            tables, taken = timed(in_child, run_group, group, Options(chosen.quick, chosen.data))
            print(f"({group} took {taken:.0f} s)", file=sys.stderr)
        except Exception as error:  # the other groups are still wanted
            tables = [Table(group, failed(error), [])]
        parts += map(str, tables)
        print(*(f"\n{table}" for table in tables), sep="\n", flush=True)
        if chosen.out:
            chosen.out.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return int(any("FAILED" in part for part in parts))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
