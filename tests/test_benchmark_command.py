import subprocess
import sys
from pathlib import Path

from gamla_core import io


def test_the_benchmark_times_every_reader_and_writer(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "--quick", "--only", "files", "--out", tmp_path / "tables.md"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout == (tmp_path / "tables.md").read_text(encoding="utf-8")
    rows = [line.strip("| ").split(" | ") for line in done.stdout.splitlines() if line.startswith("|")][2:]
    assert all(time.endswith(" s") and memory.endswith(" MiB") for _, _, time, memory in rows)
    read, written = ({row[0].split()[-1] for row in rows if row[0].startswith(verb)} for verb in ("read", "write"))
    assert read >= set(io.READABLE) - {".txt", ".asc", ".pts", ".stp"}
    assert written >= {*io.POINT_FORMATS, *io.MESH_FORMATS}
