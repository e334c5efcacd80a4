"""Times darcybench, SciPy and PyAMG from a sparse array to a solution, set-up included, on one thread.

pip install pyamg ./bindings/python
python bindings/python/examples/compare_scipy.py [FILE | NXxNYxNZ]...

Times are CPU seconds. Each method runs in a process of its own, which is ended at a multiple of darcybench's time.
"""

import argparse
import multiprocessing
import os
import re
import signal
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = "1"

import numpy as np
import pyamg
from scipy import sparse
from scipy.sparse import linalg

import darcybench

TOLERANCE = 1e-6
MAX_ITERATIONS = 1000


def solve_with_darcybench(A: Any, b: Any) -> Any:
    return darcybench.solve(A, b, rtol=TOLERANCE, device="cpu", threads=1)[0]


def run_bicgstab(A: Any, b: Any, apply_preconditioner: Callable[[Any], Any]) -> Any:
    M = linalg.LinearOperator(A.shape, matvec=apply_preconditioner, dtype=np.float64)
    return linalg.bicgstab(A, b, M=M, rtol=TOLERANCE, maxiter=MAX_ITERATIONS)[0]


def solve_with_splu(A: Any, b: Any, **options: Any) -> Any:
    return linalg.splu(A, **options).solve(b)


def solve_with_spilu(A: Any, b: Any, **options: Any) -> Any:
    return run_bicgstab(A, b, linalg.spilu(A, **options).solve)


def solve_with_pyamg(A: Any, b: Any, build_hierarchy: Callable[[Any], Any]) -> Any:
    return run_bicgstab(A, b, build_hierarchy(A).aspreconditioner().matvec)


def solve_decoupled(A: Any, b: Any, build_hierarchy: Callable[[Any], Any]) -> Any:
    """PyAMG on `D^-1 A`, where `D` is the block diagonal."""
    inverses = pyamg.util.utils.get_block_diag(A, A.blocksize[0], inv_flag=True)
    indices = np.arange(len(inverses) + 1, dtype=np.int32)
    scaling = sparse.bsr_array((inverses, indices[:-1], indices))
    cycle = build_hierarchy(scaling @ A).aspreconditioner()
    return run_bicgstab(A, b, lambda vector: cycle @ (scaling @ vector))


SYMMETRIC_ORDERING = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0.01, "options": {"SymmetricMode": True}}
AGGREGATION = partial(pyamg.smoothed_aggregation_solver, symmetry="nonsymmetric")
# Each method gets the format that it works on, without stored zeros in a scalar one.
METHODS: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "darcybench, BSR": ("bsr", solve_with_darcybench),
    "darcybench, CSR": ("csr", solve_with_darcybench),
    "splu": ("csc", solve_with_splu),
    "splu, symmetric ordering": ("csc", partial(solve_with_splu, **SYMMETRIC_ORDERING)),
    "spilu": ("csc", solve_with_spilu),
    "spilu, symmetric ordering": ("csc", partial(solve_with_spilu, **SYMMETRIC_ORDERING)),
    "spilu, natural ordering": ("csc", partial(solve_with_spilu, permc_spec="NATURAL", diag_pivot_thresh=0.01)),
    "PyAMG aggregation": ("bsr", partial(solve_with_pyamg, build_hierarchy=AGGREGATION)),
    "PyAMG Ruge-Stuben": ("csr", partial(solve_with_pyamg, build_hierarchy=pyamg.ruge_stuben_solver)),
    "PyAMG aggregation, decoupled": ("bsr", partial(solve_decoupled, build_hierarchy=AGGREGATION)),
}


def time_method(name: str, A: Any, b: Any, time_limit: float, connection: Connection) -> None:
    matrix_format, solve = METHODS[name]
    matrix = A.asformat(matrix_format)
    if matrix_format != "bsr":
        matrix.eliminate_zeros()
    # The default action of SIGPROF ends the process, also inside native code.
    signal.setitimer(signal.ITIMER_PROF, time_limit)
    start = time.process_time()
    try:
        with np.errstate(all="ignore"):
            x = solve(matrix, b)
            seconds, residual = time.process_time() - start, np.linalg.norm(b - A @ x) / np.linalg.norm(b)
            outcome = f"residual {residual:.1e}" + ("" if residual <= 1.01 * TOLERANCE else ", not converged")
    except (RuntimeError, ValueError, MemoryError) as error:
        seconds, outcome = time.process_time() - start, f"failed: {error}"
    connection.send((seconds, outcome))


def run_in_child(name: str, A: Any, b: Any, time_limit: float) -> tuple[float, str]:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=time_method, args=(name, A, b, time_limit, sender))
    child.start()
    child.join()
    if child.exitcode == -signal.SIGPROF:
        return time_limit, "unfinished at the time limit"
    return receiver.recv() if receiver.poll() else (np.nan, f"failed with exit code {child.exitcode}")


def load_system(source: str) -> tuple[Any, Any]:
    if match := re.fullmatch(r"(\d+)x(\d+)x(\d+)", source):
        nx, ny, nz = map(int, match.groups())
        return darcybench.generate_system((nx, ny, nz))
    A, b = darcybench.read_system(source)
    return A, np.random.default_rng(1).standard_normal(A.shape[0]) if b is None else b


def main() -> None:
    parser = argparse.ArgumentParser(description="Times darcybench, SciPy and PyAMG, set-up included, on one thread.")
    parser.add_argument("systems", nargs="*", default=["30x30x10"], help="files, or the grids of synthetic systems")
    parser.add_argument("--max-ratio", type=float, default=100, help="the time limit, over darcybench's time")
    arguments = parser.parse_args()

    for source in arguments.systems:
        A, b = load_system(source)
        print(f"{source}: {len(b)} unknowns")
        reference_seconds = 0.0
        for name in METHODS:
            seconds, outcome = run_in_child(name, A, b, arguments.max_ratio * reference_seconds)
            reference_seconds = reference_seconds or seconds
            print(f"  {name:<30}{seconds:9.3f} s{seconds / reference_seconds:8.1f}x  {outcome}", flush=True)


if __name__ == "__main__":
    main()
