"""The solver, in SciPy's conventions."""

from typing import Literal, NamedTuple, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from ._arrays import ROW_COMPRESSED_TYPES, CsrArrays, Matrix, Vector, to_csr_arrays, to_vector
from ._errors import InvalidInputError
from ._native import NativeSolver
from ._options import Settings, check_count, format_options

Status: TypeAlias = Literal["converged", "max-iterations", "stagnated", "diverged", "breakdown"]


class SolveResult(NamedTuple):
    """How a solve ended. Check `status` before using `x`."""

    x: Vector
    """The last iterate."""
    status: Status
    iterations: int
    residual: float
    """`|b - Ax| / |b|`, recomputed in double precision."""
    failed_iterations: int
    """The iterations of earlier attempts, whose iterate was discarded."""
    precond: str
    """The preconditioner that ran; never "auto"."""
    rebuild_count: int
    """The rebuilds on this pattern so far."""
    factor_ms: float
    """Copying and factoring the current matrix, which all solves with it share."""
    solve_ms: float
    """Copying the vectors, iterating and verifying."""


def solve(
    A: Matrix,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    maxiter: int | None = None,
    block_size: int | None = None,
    **settings: Unpack[Settings],
) -> tuple[Vector, int]:
    """Solves `A x = b` once. The arguments are those of `Solver` and `Solver.solve`.

    Returns `x` and `info`, as `scipy.sparse.linalg.bicgstab` does: 0 after convergence, the iteration count if the
    tolerance was not reached, and -1 after a breakdown.
    """
    arrays = to_csr_arrays(A, block_size)
    native = create_native_solver(arrays, block_size, format_options(settings))
    x, (status, iterations, *_) = native.solve(arrays.data, b, x0, (rtol, atol, maxiter))
    return x, {"converged": 0, "breakdown": -1}.get(status, max(iterations, 1))


class Solver:
    """A solver for a sequence of matrices, which keeps its analysis while their pattern stays the same.

    A solve has converged once `|b - Ax| <= max(rtol |b|, atol)`. Calls release the GIL; those on one solver take turns.

    Args:
        A: The first matrix, which is factored at once: any square, real SciPy sparse array or matrix.
        rtol: 1e-6 by default.
        atol: 0 by default.
        maxiter: 1000 by default.
        block_size: The unknowns in a cell, from 1 to 8. By default a BSR array's, or else detected from the pattern.
        settings: See `Settings`. Without `device="cpu"`, a GPU is used if there is one.
    """

    def __init__(
        self,
        A: Matrix,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        maxiter: int | None = None,
        block_size: int | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        self._options = format_options({"tol": rtol, "abs-tol": atol, "max-iter": maxiter, **settings})
        self._requested_block_size = block_size
        self._weights: Vector | None = None
        arrays = to_csr_arrays(A, block_size)
        self._native = create_native_solver(arrays, block_size, self._options)
        self._native.update_values(arrays.data)

    @property
    def shape(self) -> tuple[int, int]:
        return (self._native.unknown_count, self._native.unknown_count)

    @property
    def block_size(self) -> int:
        """The given or detected block size."""
        return self._native.block_size

    @property
    def device(self) -> str:
        """`cpu` or `opencl:N`."""
        return self._native.device

    def update_values(self, A: Matrix) -> None:
        """Copies and factors the next matrix, of the same shape. A different pattern costs a new analysis."""
        values = self._select_pattern(A)
        self._native.update_values(values)

    def solve(
        self,
        b: ArrayLike,
        x0: ArrayLike | None = None,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        maxiter: int | None = None,
    ) -> SolveResult:
        """Solves from `x0`, which is left unchanged, or from zero. The limits override the solver's for this call."""
        x, summary = self._native.solve(None, b, x0, (rtol, atol, maxiter))
        return SolveResult(x, *summary)

    def update_and_solve(
        self,
        A: Matrix,
        b: ArrayLike,
        x0: ArrayLike | None = None,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        maxiter: int | None = None,
    ) -> SolveResult:
        """`update_values` and `solve` in one call, which reads the values of a sorted BSR array in place.

        A later `solve` needs an update first.
        """
        values = self._select_pattern(A)
        x, summary = self._native.solve(values, b, x0, (rtol, atol, maxiter))
        return SolveResult(x, *summary)

    def as_preconditioner(self) -> "LinearOperator[np.float64]":
        """The preconditioner of the latest `update_values`, as the `M` of SciPy's Krylov methods."""

        def apply_preconditioner(vector: ArrayLike) -> Vector:
            output = np.empty(self._native.unknown_count)
            self._native.apply_preconditioner(to_vector("the vector", vector, self._native.unknown_count), output)
            return output

        return LinearOperator(self.shape, matvec=apply_preconditioner, dtype=np.float64)

    def set_weights(self, weights: ArrayLike | None) -> None:
        """Supplies CPR's decoupling weights, one for each unknown, for the following updates; `None` computes them."""
        copied = None if weights is None else to_vector("weights", weights, self._native.unknown_count).copy()
        self._native.set_weights(copied)
        self._weights = copied

    def request_rebuild(self) -> None:
        """Rebuilds CPR's hierarchy once, at the next update."""
        self._native.request_update(is_repartition=False)

    def request_repartition(self) -> None:
        """Repartitions once, at the next update."""
        self._native.request_update(is_repartition=True)

    def _select_pattern(self, A: Matrix) -> Vector:
        """Makes the pattern of `A` the current one, and returns its values."""
        if type(A) in ROW_COMPRESSED_TYPES and (values := self._native.get_matching_values(A)) is not None:
            return values
        # Blocks that were once found stay, since dropped zeros can hide them.
        block_size = self._native.block_size if self._native.block_size > 1 else self._requested_block_size
        arrays = to_csr_arrays(A, block_size)
        if arrays.shape != self.shape:
            raise InvalidInputError(f"A must have shape {self.shape}, got {arrays.shape}")
        if self._native.get_matching_values(arrays) is None:
            native = create_native_solver(arrays, block_size, self._options)
            native.set_weights(self._weights)
            self._native = native
        return arrays.data


def create_native_solver(arrays: CsrArrays, block_size: int | None, options: list[tuple[str, str]]) -> NativeSolver:
    check_count("block_size", block_size)
    if (len(arrays.indptr) - 1) * arrays.entry_size != arrays.shape[0]:
        raise InvalidInputError(f"the {len(arrays.indptr)} entries of A.indptr do not fit the shape {arrays.shape}")
    return NativeSolver(arrays.entry_size, block_size, arrays.indptr, arrays.indices, options)
