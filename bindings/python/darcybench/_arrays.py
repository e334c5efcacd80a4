"""Checks the caller's matrices and vectors, and copies only those that the library cannot read in place."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from ._errors import InvalidInputError

Matrix: TypeAlias = "sparse.sparray[Any, Any] | sparse.spmatrix[Any] | NDArray[Any]"
Vector: TypeAlias = NDArray[np.float64]

MAX_BLOCK_SIZE = 8
ROW_COMPRESSED_TYPES = (sparse.bsr_array, sparse.csr_array, sparse.bsr_matrix, sparse.csr_matrix)


class CsrArrays(NamedTuple):
    """Contiguous arrays under SciPy's names. Blocks have `entry_size` rows, which is 1 for scalar CSR."""

    entry_size: int
    shape: tuple[int, int]
    indptr: NDArray[np.int64]
    indices: NDArray[np.int64]
    data: NDArray[np.float64]


def to_float64(name: str, values: ArrayLike) -> NDArray[np.float64]:
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, got {type(values).__name__} of dtype {array.dtype}")
    return np.array(array, np.float64, order="C", copy=None if array.flags.aligned else True)


def to_vector(name: str, values: ArrayLike, length: int) -> Vector:
    array = to_float64(name, values)
    if array.shape == (length,):
        return array
    if array.shape != (length, 1):
        raise InvalidInputError(f"{name} must have shape ({length},) or ({length}, 1), got {array.shape}")
    return array.reshape(length)


def to_csr_arrays(A: Matrix, block_size: int | None) -> CsrArrays:
    matrix: Any = A if sparse.issparse(A) else to_float64("A", A)  # type: ignore[arg-type]
    shape = matrix.shape
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InvalidInputError(f"A must be a square matrix, got shape {shape}")
    entry_size = 1
    match getattr(matrix, "format", "dense"):
        case "csr":
            pass
        case "bsr" if has_usable_blocks(matrix.data.shape, block_size):
            entry_size = matrix.data.shape[1]
        case _:
            matrix = convert_to_csr(matrix)
    indptr, indices = (array.astype(np.int64, casting="same_kind") for array in (matrix.indptr, matrix.indices))
    return CsrArrays(entry_size, shape, indptr, indices, to_float64("A", matrix.data))


def has_usable_blocks(data_shape: tuple[int, ...], block_size: int | None) -> bool:
    return (
        len(data_shape) == 3
        and data_shape[1] == data_shape[2] <= MAX_BLOCK_SIZE
        and block_size in (None, data_shape[1])
    )


def convert_to_csr(matrix: Any) -> Any:
    # SciPy's conversions trust the indices, and would write out of bounds.
    try:
        match getattr(matrix, "format", "dense"):
            case "coo":
                matrix = sparse.coo_array((matrix.data, matrix.coords), shape=matrix.shape)
            case "bsr" | "csc":
                matrix.check_format(full_check=True)
            case "lil" if list(map(len, matrix.rows)) != list(map(len, matrix.data)):
                raise ValueError("its rows and data differ in length")
    except ValueError as error:
        raise InvalidInputError(f"A is not a valid {matrix.format.upper()} array: {error}") from None
    return sparse.csr_array(matrix)
