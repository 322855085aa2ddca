"""Usage: kill_and_resume.py LINES KILLS RANKS...

Kills `gpusolve solve --list --resume` at seeded random moments, with the given numbers of ranks in
turn, and then lets it finish. It works in the current folder.
"""

import contextlib
import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

lines, kills, *rank_counts = map(int, sys.argv[1:])
rng = np.random.default_rng(15)
SOLVE = "gpusolve solve --list list --resume --report report.json --results results.csv -q"


def is_singular(i):
    return i % 97 == 5


def make_list():
    for folder in "in", "out", "pids":
        os.mkdir(folder)
    for n in range(2, 12):
        np.save(f"in/A{n}.npy", n * np.eye(n))
        np.save(f"in/Z{n}.npy", np.zeros((n, n)))
    with open("list", "w") as file:
        for i in range(lines):
            n = 2 + i % 10
            np.save(f"in/B{i}.npy", np.full(n, n * (i + 1.0)))
            print(f"in/{'Z' if is_singular(i) else 'A'}{n}.npy in/B{i}.npy out/X{i}.npy", file=file)


def start(ranks):
    launcher = ["mpirun", "-np", str(ranks)] if ranks > 1 else []
    command = [*launcher, "sh", "-c", f": >pids/$$; exec {SOLVE}"]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL)


def written():
    return {x.name: x.inode() for x in os.scandir("out") if x.name.startswith("X")}


def kill_once(ranks, goal):
    """Kills once `goal` X files exist, or for None within the start of the run."""
    process = start(ranks)
    while process.poll() is None and (
        len(os.listdir("pids")) < ranks or (goal and len(written()) < goal)
    ):
        time.sleep(0.001)
    time.sleep(rng.uniform(0, 0.002 if goal else 0.02))
    for pid in Path("pids").iterdir():
        with contextlib.suppress(ProcessLookupError):
            if process.poll() is None:
                os.kill(int(pid.name), signal.SIGKILL)
        pid.unlink()
    return process.wait(timeout=120) not in (0, 3)


make_list()
before, earlier_ranks, landed = {}, 0, 0
for turn, goal in enumerate(sorted(rng.integers(1, lines * 0.8, kills))):
    ranks = rank_counts[turn % len(rank_counts)]
    landed += kill_once(ranks, None if turn % 4 == 3 else goal)
    now = written()
    print(f"kill {turn + 1}: {ranks} ranks, {len(now)} X", flush=True)
    # A rank can die between writing an X and recording it.
    repeated = sum(now[name] != inode for name, inode in before.items())
    assert repeated <= earlier_ranks, repeated
    before, earlier_ranks = now, earlier_ranks - repeated + ranks
assert landed > kills / 2, f"only {landed} kills came before the end"

assert start(1).wait(timeout=600) == 3
report = json.loads(Path("report.json").read_text())
print(f"{landed} kills landed; the last run: {report['lines']}")
singular = [i for i in range(lines) if is_singular(i)]
assert report["complete"] and report["systems"] == lines
assert report["lines"]["resumed"] >= len(before) - earlier_ranks
assert report["counts"]["ok"] == lines - len(singular)
assert [(f["index"], f["line"]) for f in report["flagged"]] == [(i, i + 1) for i in singular]
with open("results.csv") as file:
    rows = [(int(row["line"]), row["status"]) for row in csv.DictReader(file)]
assert rows == [(i + 1, "singular" if is_singular(i) else "ok") for i in range(lines)]
for i in range(lines):
    expected = np.full(2 + i % 10, np.nan if is_singular(i) else i + 1.0)
    np.testing.assert_allclose(np.load(f"out/X{i}.npy"), expected, rtol=1e-14)
