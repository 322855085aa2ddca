#!/usr/bin/env python3
"""Time the reading of a dense Matrix Market file, by `gpusolve solve` and by scipy.io.mmread."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# SciPy has had its threaded reader since 1.12, so it may be in another Python than this.
WRITE = """
import sys, numpy, scipy.io
n = int(sys.argv[2])
scipy.io.mmwrite(sys.argv[1], numpy.random.default_rng(1).standard_normal((n, n)))
print(scipy.__version__)
"""
READ = """
import sys, time, scipy.io
start = time.perf_counter()
scipy.io.mmread(sys.argv[1])
print(time.perf_counter() - start)
"""


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=3000, help="n (default 3000)")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--python", default=sys.executable, help="the one with SciPy")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        a, report = f"{folder}/a.mtx", Path(folder, "report.json")
        version = output_of(options.python, "-c", WRITE, a, str(options.size))
        ours, peer = [], []
        for _ in range(options.repeats):
            output_of("gpusolve", "solve", a, "--rhs", "rowsum", "-q", "--report", str(report))
            ours.append(json.loads(report.read_text())["seconds"]["read"])
            peer.append(float(output_of(options.python, "-c", READ, a)))
        row = {"n": options.size, "mb": round(Path(a).stat().st_size / 1e6), "scipy": version}
    for name, seconds in ("seconds", ours), ("scipy_seconds", peer):
        row[name] = {"median": statistics.median(seconds), "least": min(seconds)}
    print(json.dumps(row, indent=2))


if __name__ == "__main__":
    main()
