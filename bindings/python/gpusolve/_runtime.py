"""What the installed library is, and what it holds."""

from typing import NamedTuple

from gpusolve import _core


class BuildInfo(NamedTuple):
    """How the library was built. Without CUDA, `link` is "none" and the next two are empty."""

    version: str
    link: str
    architectures: str
    cuda_version: str
    has_cpu: bool


def build_info() -> BuildInfo:
    """Tells how the library was built."""
    return BuildInfo(*_core.build_info())


def release_memory() -> None:
    """Frees the working memory that calls keep for the next one. It waits for the GPUs in use."""
    _core.release_memory()
