"""Sparse solvers for reservoir simulation, on GPUs and CPUs.

>>> A, b = darcybench.generate_system((20, 20, 5))
>>> x, info = darcybench.solve(A, b, rtol=1e-6)
"""

from importlib.metadata import version

from ._errors import DeviceError, Error, InvalidInputError, OutOfMemoryError, ReadError, SingularPivotError
from ._options import Settings
from ._solver import Solver, SolveResult, solve
from ._systems import generate_system, load_records, read_system

__version__ = version(__name__)
__all__ = [
    "DeviceError",
    "Error",
    "InvalidInputError",
    "OutOfMemoryError",
    "ReadError",
    "Settings",
    "SingularPivotError",
    "SolveResult",
    "Solver",
    "generate_system",
    "load_records",
    "read_system",
    "solve",
]
