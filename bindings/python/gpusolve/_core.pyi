from typing import Any

from gpusolve._call import Call

def run(
    call: Call,
    stream: int,
    a: Any,
    b: Any,
    factors: Any,
    pivots: Any,
    x: Any,
    logdets: Any,
    report: Any,
    /,
) -> int:
    """Returns 0, or does nothing and returns a bit for each array that must be copied first."""

def run_mixed(
    call: Call,
    stream: int,
    a: Any,
    b: Any,
    factors: Any,
    pivots: Any,
    x: Any,
    logdets: Any,
    report: Any,
    /,
) -> int:
    """As run, with lists for a, b and x, and without factors."""

def largest_status(report: Any, /) -> int:
    """Of a report on the host."""

def release_memory() -> None: ...
def build_info() -> tuple[str, str, str, str, bool]: ...
