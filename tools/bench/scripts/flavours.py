#!/usr/bin/env python3
"""Print the size and the time to first answer of installed trees, one for each link flavour."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOOLKIT_LIBRARY = re.compile(r"lib(cublas|cusolver|cusparse|cudart|nvJitLink)")
ARCHIVES = ["cusolver", "cusolver_lapack", "cusolver_metis", "cublas", "cublasLt", "cusparse"]
LARGE_N = 4000


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} ended with status {done.returncode}: {done.stderr}")
    return done.stdout


def megabytes(files: list[Path]) -> float:
    return round(sum(file.stat().st_size for file in files) / 1e6, 1)


def median_seconds(command: list[str | Path], repeats: int) -> float:
    seconds = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        run(*command)
        seconds.append(time.perf_counter() - start)
    # The first run brings the program and the files into the page cache.
    return round(statistics.median(seconds[1:]), 3)


def measure(prefix: Path, folder: Path, backend: str, repeats: int) -> dict[str, object]:
    program = prefix / "bin/gpusolve"
    info = json.loads(run(program, "info", "--json"))
    loaded = [Path(path) for path in re.findall(r"=> (/.*) \(0x", run("ldd", program))]
    ours = [path for path in loaded if path.name.startswith("libgpusolve")]
    row = {key: info[key] for key in ("link", "architectures", "cuda_version", "mpi", "device")}
    row["mb"] = megabytes([program, *ours])
    row["toolkit_mb"] = megabytes([path for path in loaded if TOOLKIT_LIBRARY.match(path.name)])
    if repeats == 0:
        return row

    examples = prefix / "share/gpusolve/examples"
    large = [folder / "a.npy", folder / "b.npy"]
    if not large[0].exists():
        run(program, "gen", "--quiet", "--size", str(LARGE_N), *large)
    solve: list[str | Path] = [program, "solve", "--backend", backend, "-o", folder / "x.npy"]
    bridge = [examples / "bridge.mtx", examples / "bridge-source.csv"]
    row["bridge_seconds"] = median_seconds([*solve, *bridge], repeats)
    row[f"n{LARGE_N}_seconds"] = median_seconds([*solve, *large], repeats)
    return row


def build_reference(cuda: Path, codes: list[str], folder: Path) -> Path:
    """Links vendor_calls.c as one would by hand: nvprune itself, without the planner."""
    runtimes = [
        *cuda.glob("lib*/libcudart_static.a"),
        *cuda.glob("targets/*/lib/libcudart_static.a"),
    ]
    if not runtimes or not (cuda / "bin/nvprune").exists():
        sys.exit(f"{cuda} is not a toolkit with static libraries and nvprune")
    libraries = runtimes[0].resolve().parent
    options = [f"-gencode=arch=compute_{code[3:]},code={code}" for code in codes]

    def prune(archive: Path) -> Path:
        run(cuda / "bin/nvprune", *options, archive, "-o", folder / archive.name)
        return folder / archive.name

    archives = [libraries / f"lib{name}_static.a" for name in ARCHIVES]
    with ThreadPoolExecutor() as pool:
        pruned = list(pool.map(prune, filter(Path.exists, archives)))
    program = folder / "vendor_calls"
    source = Path(__file__).with_name("vendor_calls.c")
    rest = ["-lculibos", "-lcudart_static", "-lstdc++", "-lm", "-lrt", "-lpthread", "-ldl"]
    paths = [f"-I{libraries.parent / 'include'}", f"-L{libraries}"]
    run("cc", "-O2", "-s", "-o", program, *paths, source, *pruned, *rest)
    run(program)
    return program


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", metavar="PREFIX", type=Path, nargs="+")
    parser.add_argument("--repeats", type=int, default=5, help="0 for sizes alone (default 5)")
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument(
        "--cuda", type=Path, help="also link a hand-pruned program with this toolkit"
    )
    parser.add_argument("--keep", default="sm_90,sm_90a", help="its code (default sm_90,sm_90a)")
    options = parser.parse_args()
    if options.repeats < 0:
        parser.error("--repeats cannot be negative")
    if not re.fullmatch(r"sm_\w+(,sm_\w+)*", options.keep):
        parser.error("--keep takes a list like sm_90,sm_90a")
    for prefix in options.prefixes:
        if not (prefix / "bin/gpusolve").is_file():
            parser.error(f"{prefix} has no bin/gpusolve")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Each row is printed at once, so that a later failure does not lose it.
        pruned_mb = None
        for prefix in options.prefixes:
            row = measure(prefix.resolve(), folder, options.backend, options.repeats)
            print(json.dumps(row), flush=True)
            if row["link"] == "pruned":
                pruned_mb = row["mb"]
        if options.cuda:
            size = megabytes([build_reference(options.cuda, options.keep.split(","), folder)])
            row = {"link": "hand-pruned", "keep": options.keep, "mb": size, "pruned_mb": pruned_mb}
            print(json.dumps(row))


if __name__ == "__main__":
    main()
