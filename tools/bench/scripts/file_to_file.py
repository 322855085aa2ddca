#!/usr/bin/env python3
"""Time `gpusolve solve` beside a NumPy and PyTorch script, as whole processes, on cached files."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Run(NamedTuple):
    seconds: float
    peak_mib: float


def timed(command: list[str]) -> Run:
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{command[0]} ended with status {os.waitstatus_to_exitcode(status)}")
    return Run(seconds, usage.ru_maxrss / 1024)


def worst_backward_error(a_path: str, b_path: str, x_path: str) -> float:
    whole = [np.load(path, mmap_mode="r") for path in (a_path, b_path, x_path)]
    worst = []
    for first in range(0, len(whole[0]), 4096):
        a, b, x = (array[first : first + 4096] for array in whole)
        residual = abs(b - np.einsum("sij,sj->si", a, x)).max(1)
        scale = abs(a).sum(2).max(1) * abs(x).max(1) + abs(b).max(1)
        worst.append((residual / scale).max())
    return float(np.max(worst))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=32, help="n (default 32)")
    parser.add_argument("--gib", type=float, default=4, help="size of A (default 4)")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--folder", help="where the files go (default: the temporary folder)")
    options = parser.parse_args()
    count = int(options.gib * 2**30) // (8 * options.size**2)

    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        a, b, x, peer_x = (f"{folder}/{name}.npy" for name in ("a", "b", "x", "peer_x"))
        shape = ["--size", str(options.size), "--count", str(count)]
        subprocess.run(["gpusolve", "gen", "--quiet", *shape, a, b], check=True)
        report = Path(folder, "report.json")
        ours = ["gpusolve", "solve", a, b, "-o", x, "--backend", "cuda", "--report", str(report)]
        peer = [sys.executable, str(Path(__file__).with_name("torch_solve.py")), a, b, peer_x]
        # The first round brings the programs and the files into the page cache.
        rounds = [(timed(ours), timed(peer)) for _ in range(options.repeats + 1)][1:]
        last = json.loads(report.read_text())
        row = {"device": last["device"], "n": options.size, "count": count}
        for prefix, runs in zip(("", "peer_"), zip(*rounds, strict=True), strict=True):
            row[f"{prefix}seconds"] = statistics.median(run.seconds for run in runs)
            row[f"{prefix}peak_mib"] = max(run.peak_mib for run in runs)
        row |= {"stages": last["seconds"], "backward_error": worst_backward_error(a, b, x)}
    print(json.dumps(row, indent=2))


if __name__ == "__main__":
    main()
