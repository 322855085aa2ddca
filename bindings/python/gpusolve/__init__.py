"""Dense linear systems on a GPU or the CPU, with every answer checked.

The functions follow NumPy's and SciPy's. They take NumPy, PyTorch, CuPy and JAX arrays, and return
the same kind, on the same device, ordered on the current stream.

>>> import gpusolve
>>> gpusolve.solve([[2, 0], [0, 4]], [1, 1])
array([0.5 , 0.25])
"""

from gpusolve._factors import Factors, cho_factor, cho_solve, lu_factor, lu_solve
from gpusolve._info import FactorType, Info, LinAlgError, Status
from gpusolve._linalg import SlogdetResult, inv, slogdet, solve
from gpusolve._runtime import BuildInfo, build_info, release_memory

__version__ = build_info().version

__all__ = [
    "BuildInfo",
    "FactorType",
    "Factors",
    "Info",
    "LinAlgError",
    "SlogdetResult",
    "Status",
    "build_info",
    "cho_factor",
    "cho_solve",
    "inv",
    "lu_factor",
    "lu_solve",
    "release_memory",
    "slogdet",
    "solve",
]
