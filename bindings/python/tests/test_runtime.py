"""Threads, signals, forks and memory."""

import ctypes
import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

import darcybench
from darcybench import Solver

A, b = darcybench.generate_system((6, 6, 4))


def test_runs_two_solvers_on_two_threads() -> None:
    def solve_repeatedly(scale: float) -> list[bytes]:
        solver = Solver(scale * A, device="cpu", precond="kk")
        return [solver.solve(b).x.tobytes() for _ in range(5)]

    with ThreadPoolExecutor(2) as executor:
        assert list(executor.map(solve_repeatedly, [1, 3])) == [solve_repeatedly(1), solve_repeatedly(3)]


def test_releases_gil_and_answers_ctrl_c() -> None:
    # Unpreconditioned, each iteration spreads the solution by one cell, so this solve would take minutes.
    size = 100_000
    matrix = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(size, size), format="csr")
    rhs = np.zeros(size)
    rhs[1] = 1
    solver = Solver(matrix, device="cpu", threads=1, precond="none", krylov="fgmres", repair=False)
    # The timer's thread needs the GIL.
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            solver.solve(rhs, rtol=1e-14, maxiter=10**9)
        signal.signal(signal.SIGINT, lambda *_: solver.request_rebuild())
        with pytest.raises(RuntimeError, match="signal handler"):
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            solver.solve(rhs, rtol=1e-14, maxiter=10**9)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert solver.solve(rhs, maxiter=1).status == "max-iterations"


def check_forked_child(inherited_solver: Solver) -> None:
    assert darcybench.solve(A.tocsr(), b, device="cpu")[1] == 0
    with pytest.raises(RuntimeError, match="before a fork"):
        inherited_solver.solve(b)


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_solves_in_forked_child() -> None:
    child = multiprocessing.get_context("fork").Process(target=check_forked_child, args=[Solver(A, device="cpu")])
    child.start()
    child.join(timeout=60)
    child.kill()
    assert child.exitcode == 0


class MallocStatistics(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (
        ("leading", ctypes.c_size_t * 7),
        ("allocated_bytes", ctypes.c_size_t),
        ("trailing", ctypes.c_size_t * 2),
    )


def test_leaks_no_memory() -> None:
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = MallocStatistics
    matrix, rhs = sparse.csr_array([[2.0, 1.0], [0.0, 2.0]]), np.ones(2)

    def measure_after_calls(call_count: int) -> tuple[int, int, int]:
        for _ in range(call_count // 100):
            solver = Solver(matrix, device="cpu")
            for _ in range(100):
                solver.update_values(matrix)
                solver.solve(rhs)
            with pytest.raises(darcybench.InvalidInputError):
                solver.solve(rhs * np.nan)
        return (
            mallinfo2().allocated_bytes,
            sys.getallocatedblocks(),
            sys.getrefcount(rhs) + sys.getrefcount(matrix.data),
        )

    before, after = measure_after_calls(1000), measure_after_calls(10_000)
    # The smallest leak in each call would add 320,000 bytes or 10,000 objects.
    assert after[0] - before[0] < 50_000 and after[1] - before[1] < 2000 and after[2] == before[2]
