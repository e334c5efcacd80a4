"""Solves synthetic systems through the installed package."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg

import darcybench
from darcybench import InvalidInputError, Solver

A, b = darcybench.generate_system((6, 6, 4))
UNKNOWN_COUNT = len(b)


def compute_residual(matrix: Any, x: Any) -> float:
    return float(np.linalg.norm(b - matrix @ x) / np.linalg.norm(b))


def replace_array(matrix: Any, name: str, change: Callable[[Any], Any]) -> Any:
    """Bypasses the checks of SciPy's constructors."""
    matrix = matrix.copy()
    setattr(matrix, name, change(getattr(matrix, name)))
    return matrix


@pytest.mark.parametrize("device", ["cpu", "opencl:0"])
def test_solves_sequence(device: str) -> None:
    solver = Solver(A, device=device, precond="cpr", rtol=1e-8)
    assert (solver.device, solver.shape, solver.block_size) == (device, A.shape, 3)
    for scale in [2.0, 3.0]:
        solver.update_values(scale * A)
        result = solver.solve(b)
        assert (result.status, result.precond) == ("converged", "cpr")
        assert result.residual <= 1e-8
        assert compute_residual(scale * A, result.x) == pytest.approx(result.residual, rel=1e-3)
    assert solver.solve(b, result.x).iterations == 0
    assert compute_residual(A, solver.update_and_solve(A, b).x) <= 1e-8
    with pytest.raises(InvalidInputError, match="update_values"):
        solver.solve(b)


@pytest.mark.parametrize(
    "convert",
    [
        sparse.bsr_matrix,
        sparse.coo_array,
        sparse.csc_array,
        sparse.csr_array,
        sparse.csr_matrix,
        sparse.dok_array,
        sparse.lil_array,
        lambda matrix: matrix.toarray(),
        lambda matrix: matrix.tobsr((1, 3)),
        lambda matrix: matrix.astype(np.float32),
        lambda matrix: replace_array(matrix, "indices", lambda indices: indices.astype(np.int64).repeat(2)[::2]),
        lambda matrix: replace_array(matrix, "data", np.asfortranarray),
        lambda matrix: replace_array(matrix, "data", lambda data: data.astype(">f8")),
    ],
)
def test_takes_any_matrix_and_detects_block_size(convert: Callable[[Any], Any]) -> None:
    matrix = convert(A)
    solver = Solver(matrix, device="cpu")
    assert solver.block_size == 3
    assert compute_residual(matrix, solver.update_and_solve(matrix, b).x) <= 1e-6


def test_follows_scipy_conventions() -> None:
    x0 = np.ones(UNKNOWN_COUNT)
    x, info = darcybench.solve(A, b[:, np.newaxis], x0, rtol=1e-9)
    assert (info, x.shape) == (0, b.shape) and compute_residual(A, x) <= 1e-9 and (x0 == 1).all()
    assert darcybench.solve(A, b, maxiter=2, precond="none")[1] == 2
    assert darcybench.solve(A, b, maxiter=0)[1] > 0
    x, info = darcybench.solve(A, b, rtol=0, atol=2 * float(np.linalg.norm(b)))
    assert info == 0 and not x.any()
    np.testing.assert_allclose(darcybench.solve(sparse.csr_array([[2, 1], [0, 4]]), [3, 4])[0], 1, rtol=1e-5)


def test_follows_pattern_that_changes_in_place() -> None:
    matrix = sparse.csr_array([[2.0, 1.0, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 2.0]])
    solver = Solver(matrix, device="cpu")
    matrix.indices[1] = 2
    solver.update_values(matrix)
    np.testing.assert_allclose(solver.solve([5, 4, 6]).x, [1.0, 2.0, 3.0], rtol=1e-5)
    with pytest.raises(InvalidInputError, match=r"A must have shape \(3, 3\)"):
        solver.update_values(A)


def test_keeps_block_size_when_zeros_are_dropped() -> None:
    solver = Solver(A, device="cpu")
    block_size = solver.block_size
    compressed = sparse.csr_array(A)
    compressed.eliminate_zeros()
    solver.update_values(compressed)
    assert solver.block_size == block_size > 1


def test_rejects_inconsistent_lil_array() -> None:
    matrix = sparse.lil_array(np.eye(3))
    matrix.data[0].extend([1.0] * 1000)
    with pytest.raises(InvalidInputError, match="differ in length"):
        Solver(matrix, device="cpu")


@pytest.mark.parametrize("method", [linalg.bicgstab, linalg.gmres])
def test_preconditions_scipy(method: Any) -> None:
    M = Solver(A, device="cpu", precond="cpr").as_preconditioner()
    x, info = method(A, b, M=M, rtol=1e-8, maxiter=20)
    assert info == 0 and compute_residual(A, x) <= 2e-8
    assert method(A, b, rtol=1e-8, maxiter=20)[1] != 0
    np.testing.assert_array_equal((M @ np.column_stack([b, b]))[:, 1], M @ b)


def test_takes_weights_and_requests() -> None:
    solver = Solver(A, device="cpu", precond="cpr", rebuild="never", repartition="never", repair=False)
    solver.request_rebuild()
    assert solver.update_and_solve(A, b).rebuild_count == 1
    solver.request_repartition()
    computed = solver.update_and_solve(A, b)
    solver.set_weights(np.linspace(1, 2, UNKNOWN_COUNT))
    supplied = solver.update_and_solve(A, b)
    assert (computed.rebuild_count, supplied.status) == (2, "converged") and supplied.residual != computed.residual


@pytest.mark.parametrize(
    ("arguments", "exception", "message"),
    [
        ({"A": A.tocsr()[:, :-1]}, InvalidInputError, "square matrix, got shape"),
        ({"A": b}, InvalidInputError, "square matrix, got shape"),
        ({"A": sparse.csr_array((0, 0))}, InvalidInputError, "no rows"),
        ({"A": A * 1j}, TypeError, "real numbers.*complex128"),
        ({"A": linalg.aslinearoperator(A)}, TypeError, "LinearOperator"),
        ({"A": A * np.nan}, InvalidInputError, "not finite"),
        ({"A": A * 0}, darcybench.SingularPivotError, "cell 1"),
        ({"A": replace_array(A, "indices", lambda indices: indices - 1)}, InvalidInputError, "column index outside"),
        (
            {"A": replace_array(A.tocsr(), "indices", lambda indices: indices + np.int64(2**32))},
            InvalidInputError,
            "outside",
        ),
        ({"A": replace_array(A.tocsc(), "indices", lambda indices: indices + 10**8)}, InvalidInputError, "valid CSC"),
        ({"A": replace_array(A.tocoo(), "row", lambda rows: rows + 10**8)}, InvalidInputError, "valid COO"),
        ({"A": replace_array(A, "indptr", np.flip)}, InvalidInputError, "must ascend"),
        ({"A": replace_array(A, "indices", np.float64)}, TypeError, "float64"),
        ({"A": replace_array(A, "data", lambda data: data[1:])}, InvalidInputError, "values, but"),
        ({"b": b[1:]}, InvalidInputError, rf"b must have shape \({UNKNOWN_COUNT},\)"),
        ({"b": b.astype(str)}, TypeError, "b must hold real numbers"),
        ({"b": b * np.inf}, InvalidInputError, "right-hand side is not finite"),
        ({"x0": np.zeros((UNKNOWN_COUNT, 2))}, InvalidInputError, "x0 must have shape"),
        ({"rtol": -1}, InvalidInputError, "tolerance must be"),
        ({"maxiter": -1}, InvalidInputError, "maxiter must be.*got -1"),
        ({"block_size": 9}, InvalidInputError, "block size 9"),
        ({"precond": "amg"}, InvalidInputError, "precond must be one of"),
        ({"tolerance": 1}, InvalidInputError, "unknown option"),
        ({"device": "nonexistent"}, darcybench.DeviceError, "no device"),
    ],
)
def test_rejects_bad_input(arguments: dict[str, Any], exception: type[Exception], message: str) -> None:
    with pytest.raises(exception, match=message):
        darcybench.solve(**{"A": A, "b": b, "device": "cpu", **arguments})
