"""Checks that includes point one way, kernels do not see gpusolve.h, and folders are small.

Run it from the top of the source tree. It prints each fault, and exits with 1 if there is one.
"""

import re
import sys
from pathlib import Path

MOST_FILES = 30

# What each folder may include from, beside itself. The longest name that fits a file counts.
BASE = ["common", "problem"]
RUNTIME = [*BASE, "backend", "backend/cuda/runtime"]
ALLOWED = {
    "common": [],
    "problem": ["common"],
    "backend": BASE,
    "backend/cpu/small": BASE,
    "backend/cpu": [*BASE, "backend", "backend/cpu/small"],
    "backend/cuda/runtime": [*BASE, "backend"],
    "backend/cuda/blas": RUNTIME,
    "backend/cuda/check": [*RUNTIME, "backend/cuda/blas"],
    "backend/cuda/staging": RUNTIME,
    "backend/cuda/reduced": [*RUNTIME, "backend/cuda/blas", "backend/cuda/check"],
    "backend/cuda/lu": [
        *RUNTIME,
        *(f"backend/cuda/{name}" for name in ("blas", "check", "reduced")),
    ],
    "backend/cuda/cholesky": [*RUNTIME, "backend/cuda/blas", "backend/cuda/check"],
    "backend/cuda/exec": [*RUNTIME, "backend/cuda/reduced", "backend/cuda/staging"],
    "backend/cuda/ranks": [*RUNTIME, *(f"backend/cuda/{name}" for name in ("blas", "check", "lu"))],
    "backend/cuda": [
        *RUNTIME,
        *(f"backend/cuda/{name}" for name in ("blas", "exec", "ranks", "staging")),
    ],
    "api": [*BASE, "backend"],
    "comm": [*BASE, "backend", "api"],
    "dist": [*BASE, "backend", "api", "comm"],
    "io": ["common"],
    "cli": ["common", "io"],
    "mps": ["common"],
}


def folder_of(path):
    fitting = [name for name in ALLOWED if path.startswith(f"{name}/")]
    return max(fitting, key=len, default=None)


def includes_of(source, path):
    names = re.findall(r'^#\s*include ["<]([^">]+)[">]', (source / path).read_text(), re.MULTILINE)
    return [name if (source / name).exists() else f"include/{name}" for name in names]


def reaches(source, path, wanted, seen):
    seen.add(path)
    return path == wanted or any(
        reaches(source, name, wanted, seen)
        for name in includes_of(source, path)
        if name not in seen and (source / name).exists()
    )


def faults_of_file(source, path):
    folder = folder_of(path)
    if not folder:
        yield f"{path} is in a folder that {Path(__file__).name} does not know"
        return
    for name in includes_of(source, path):
        if not name.startswith("include/") and folder_of(name) not in [folder, *ALLOWED[folder]]:
            yield f"{path} includes {name}, but {folder} may not depend on {folder_of(name)}"
    if path.endswith(".cu") and reaches(source, path, "include/gpusolve.h", set()):
        yield f"{path} includes gpusolve.h, so an edit of that would compile it again"


def faults(source):
    for entry in sorted(source.rglob("*")):
        path = entry.relative_to(source).as_posix()
        if entry.is_dir() and sum(item.is_file() for item in entry.iterdir()) > MOST_FILES:
            yield f"{path} holds more than {MOST_FILES} files"
        if entry.suffix in (".c", ".h", ".cu", ".cuh") and not path.startswith("include/"):
            yield from faults_of_file(source, path)


if __name__ == "__main__":
    found = list(faults(Path("src")))
    print(*found, sep="\n", end="\n" if found else "")
    sys.exit(bool(found))
