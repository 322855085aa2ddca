#!/usr/bin/env python3
"""Time gpusolve-mps's own share of a four-GPU start, and what `exec` adds to a command. Needs root.

The share is a start's time less that of starting the same daemons side by side and asking each for
an answer. With stand-ins, which take next to no time, the whole start is an upper bound on it.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

SUPPORT = Path(__file__).resolve().parents[3] / "tests/support/mps.bash"
UID = 2999998
START_TARGET_MS = 50
EXEC_TARGET_MS = 10


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def run(command: list[str]) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def support(node: Path, *call: str) -> None:
    variables = {"MPS_BUILD_FOLDER": str(node)}
    script = ["bash", "-c", 'source "$0" && "$@"', str(SUPPORT), *call]
    subprocess.run(script, env=os.environ | variables, check=True)


def on_each_daemon(node: Path, uuids: list[str], options: list[str], request: bytes) -> None:
    children = []
    for uuid in uuids:
        directory = str(node / uuid)
        variables = dict.fromkeys(("CUDA_MPS_PIPE_DIRECTORY", "CUDA_MPS_LOG_DIRECTORY"), directory)
        child = subprocess.Popen(
            [str(node / "bin/nvidia-cuda-mps-control"), *options],
            env=variables | {"CUDA_VISIBLE_DEVICES": uuid},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
        )
        assert child.stdin
        with child.stdin as stream:
            stream.write(request)
        children.append(child)
    statuses = [child.wait() for child in children]
    if any(statuses):
        sys.exit(f"nvidia-cuda-mps-control ended with {statuses}")


def bare_start_ms(node: Path, uuids: list[str]) -> float:
    for uuid in uuids:
        (node / uuid).mkdir()
    elapsed = milliseconds(lambda: on_each_daemon(node, uuids, ["-d"], b""))
    elapsed += milliseconds(lambda: on_each_daemon(node, uuids, [], b"get_server_list\n"))
    on_each_daemon(node, uuids, [], b"quit\n")
    for uuid in uuids:
        shutil.rmtree(node / uuid, ignore_errors=True)
    return elapsed


def measure(node: Path, repeats: int) -> dict[str, float]:
    uuids = (node / "uuids").read_text().split()
    job = str(50000000 + os.getpid())
    os.environ.update(GPUSOLVE_MPS_CONFIG=str(node / "mps.conf"), SLURM_JOB_ID=job)
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    kit = str(node / "gpusolve-mps")
    shutil.copy(shutil.which("gpusolve-mps") or sys.exit("gpusolve-mps is not on PATH"), kit)
    start = [kit, "start", "--uid", str(UID), "--gpus", ",".join(uuids)]
    user = ["setpriv", "--reuid", str(UID), "--regid", str(UID), "--clear-groups"]

    rounds = [
        {
            "bare_daemons_ms": bare_start_ms(node, uuids),
            "start_ms": milliseconds(lambda: run(start)),
            "bare_command_ms": milliseconds(lambda: run([*user, "true"])),
            "exec_ms": milliseconds(lambda: run([*user, kit, "exec", "--", "true"])),
            "stop_ms": milliseconds(lambda: run([kit, "stop"])),
        }
        for _ in range(repeats)
    ]
    for times in rounds:
        times["own_share_of_start_ms"] = times["start_ms"] - times["bare_daemons_ms"]
        times["exec_adds_ms"] = times["exec_ms"] - times["bare_command_ms"]
    medians = {key: statistics.median(times[key] for times in rounds) for key in rounds[0]}
    return {"gpus": len(uuids)} | {key: round(value, 2) for key, value in medians.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", action="store_true", help="NVIDIA's programs, on the first GPU")
    parser.add_argument("--repeats", type=int, default=31)
    options = parser.parse_args()
    if os.geteuid() != 0:
        sys.exit("start and stop must run as root")
    os.environ["GPUSOLVE_TEST_REAL_MPS"] = str(int(options.real))

    node = Path(tempfile.mkdtemp(prefix="mps.", dir="/tmp"))
    node.chmod(0o755)
    try:
        support(node, "mps_make_node", str(node), "4")
        support(node, "mps_set", str(node), "health_command", "none")
        row = measure(node, options.repeats)
    finally:
        support(node, "mps_remove_node", str(node))
    met = row["own_share_of_start_ms"] < START_TARGET_MS and row["exec_adds_ms"] < EXEC_TARGET_MS
    context = {"programs": "real" if options.real else "stand-ins", "load": os.getloadavg()[0]}
    print(json.dumps({**context, **row, "targets_met": met}, indent=2))
    sys.exit(not met)


if __name__ == "__main__":
    main()
