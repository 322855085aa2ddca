"""Times `gpusolve bench batch` and MAGMA, through PyTorch, on batches of systems above n = 32.

Prints a table and writes the rows as JSON, each with the speed-up over the faster of cuBLAS and
MAGMA and whether that meets its target. Exits with 1 if one does not. plot.py draws the JSON.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import torch

TARGETS = {33: 1.5, 48: 1.5, 64: 3, 100: 1.5, 128: 2, 200: 1.5, 256: 2, 512: 2, 1000: 1.5}
WARM_UPS = 2


def backward_error(a: torch.Tensor, b: torch.Tensor, x: torch.Tensor) -> float:
    residual = (b - a @ x).abs().amax((1, 2))
    scale = a.abs().sum(2).amax(1) * x.abs().amax((1, 2)) + b.abs().amax((1, 2))
    return float((residual / scale).max())


def time_magma(n: int, count: int, column_major: bool, repeats: int) -> tuple[float, float]:
    """The median milliseconds from call to synchronise, and the last answers' backward error."""
    storage = torch.empty((count, n, n), dtype=torch.float64, device="cuda")
    a = storage.mT if column_major else storage
    b = torch.empty((count, n, 1), dtype=torch.float64, device="cuda")
    times = []
    for _ in range(WARM_UPS + repeats):
        storage.uniform_(-1, 1)
        b.uniform_(-1, 1)
        torch.cuda.synchronize()
        start = time.perf_counter()
        x = torch.linalg.solve_ex(a, b)[0]
        torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[WARM_UPS:]), backward_error(a, b, x)


def add_magma(row: dict[str, Any], repeats: int) -> None:
    layouts = {
        name: time_magma(row["n"], row["count"], name == "column-major", repeats)
        for name in ("column-major", "row-major")
    }
    row["magma_layout"] = min(layouts, key=layouts.__getitem__)
    row["magma_ms"], row["magma_backward_error"] = layouts[row["magma_layout"]]
    row["speed_up"] = min(row["peer_ms"], row["magma_ms"]) / row["ms"]
    row["target"] = TARGETS.get(row["n"])
    row["met"] = None if row["target"] is None else row["speed_up"] >= row["target"]


def describe(row: dict[str, Any]) -> str:
    times = " ".join(
        f"{row[key]:8.3f}" for key in ("ms", "checked_ms", "peer_ms", "magma_ms", "floor_ms")
    )
    verdict = "met" if row["met"] else "MISSED"
    target = "" if row["target"] is None else f"  {row['target']:g} {verdict}"
    return f"{row['n']:5} {row['count']:6} {times} {row['speed_up']:8.2f}{target}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument("--gpusolve", default="gpusolve", help="the command to time")
    parser.add_argument("--sizes", default=",".join(map(str, TARGETS)), help="such as 33-40,64")
    parser.add_argument("--repeats", type=int, default=11, help="timed calls behind each median")
    options = parser.parse_args()

    command = [options.gpusolve, "bench", "batch", "--json", "--sizes", options.sizes]
    bench = subprocess.run([*command, "--repeats", str(options.repeats)], stdout=subprocess.PIPE)
    if bench.returncode != 0:
        return bench.returncode
    rows = json.loads(bench.stdout)

    torch.backends.cuda.preferred_linalg_library("magma")
    print("    n  count       ms  checked   cuBLAS    MAGMA    floor speed-up  target")
    for row in rows:
        add_magma(row, options.repeats)
        row["torch"] = str(torch.__version__)
        print(describe(row), flush=True)
    options.output.write_text("[\n" + ",\n".join(f"  {json.dumps(row)}" for row in rows) + "\n]\n")
    return 1 if any(row["met"] is False for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
