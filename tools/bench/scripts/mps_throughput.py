#!/usr/bin/env python3
"""Count the solves a second of ranks that share one GPU, with and without MPS.

Needs `module load gpusolve`, Open MPI, the CUDA toolkit and a core for each rank. Exits with 1 if
16 ranks gain less than 8 times from MPS.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

TARGET_RANKS, TARGET_GAIN = 16, 8


class Setup(NamedTuple):
    program: Path
    size: int
    seconds: float


def output_of(command: list[str], environment: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        )
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} ended with status {done.returncode}")
    return done.stdout


def cuda_flags() -> list[str]:
    nvcc = shutil.which("nvcc")
    default = Path(nvcc).resolve().parents[1] if nvcc else "/usr/local/cuda"
    toolkit = Path(os.environ.get("CUDA_HOME", default))
    if not (toolkit / "include/cuda_runtime_api.h").exists():
        sys.exit(f"{toolkit} is no CUDA toolkit; set CUDA_HOME")
    folders = [f"-L{toolkit}/{name}" for name in ("lib64", "lib")]
    libraries = ["-lcudart_static", "-ldl", "-lrt", "-pthread"]
    return [f"-I{toolkit}/include", *folders, *libraries]


def build(setup: Setup) -> None:
    source = Path(__file__).with_name("mps_ranks.c")
    cuda = cuda_flags()
    output_of(["cc", "-O2", str(source), "-o", str(setup.program), "-lgpusolve", *cuda, "-lm"])


def solves_per_second(setup: Setup, ranks: int, count: int, through_kit: bool) -> float:
    # One GPU for all ranks, and no daemon but the one that the kit provides.
    environment = os.environ | {
        "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0],
        "CUDA_MPS_PIPE_DIRECTORY": str(setup.program.parent / "none"),
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", str(ranks)]
    kit = ["gpusolve-mps", "exec", "--start", "--"] if through_kit else []
    rank = [str(setup.program), str(setup.size), str(count), str(setup.seconds)]
    with tempfile.NamedTemporaryFile(dir=setup.program.parent) as meeting:
        command = [*launcher, *kit, *rank, str(ranks), meeting.name]
        lines = output_of(command, environment).splitlines()
    reports = [json.loads(line) for line in lines if line.startswith("{")]
    if len(reports) != ranks:
        sys.exit(f"{len(reports)} of {ranks} ranks reported")
    clients = sum(report["mps"] for report in reports)
    expected = ranks if through_kit else 0
    if clients != expected:
        sys.exit(f"{clients} of {ranks} ranks ran under MPS, where {expected} should have")
    solves: int = sum(report["solves"] for report in reports)
    if solves == 0:
        sys.exit(f"no call ended within {setup.seconds} s; raise --seconds")
    return solves / setup.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 4, TARGET_RANKS])
    parser.add_argument("--size", type=int, default=256, help="n (default 256)")
    parser.add_argument(
        "--batch", type=int, nargs="*", default=[16, 1024], help="systems a call for one rank"
    )
    parser.add_argument("--seconds", type=float, default=2, help="the window (default 2)")
    options = parser.parse_args()
    if "GPUSOLVE_ROOT" not in os.environ:
        sys.exit("run `module load gpusolve` first")

    gains = {}
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(Path(folder, "mps_ranks"), options.size, options.seconds)
        build(setup)
        print(f"Solves a second: n={setup.size}, FP64, vendor engine\n")
        print("| Ranks | Systems a call | Without MPS | Through gpusolve-mps | Gain |")
        print("|---|---|---|---|---|", flush=True)
        for ranks in options.ranks:
            plain = solves_per_second(setup, ranks, 1, through_kit=False)
            shared = solves_per_second(setup, ranks, 1, through_kit=True)
            gains[ranks] = shared / plain
            print(f"| {ranks} | 1 | {plain:.0f} | {shared:.0f} | {gains[ranks]:.2f} |", flush=True)
        for count in options.batch:
            plain = solves_per_second(setup, 1, count, through_kit=False)
            print(f"| 1 | {count} | {plain:.0f} | | |", flush=True)

    if TARGET_RANKS in gains:
        met = gains[TARGET_RANKS] >= TARGET_GAIN
        print(f"\nTarget, {TARGET_GAIN} times at {TARGET_RANKS} ranks:", "met" if met else "missed")
        sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
