"""Systems from files and from the generator, and the records of studies."""

import json
import warnings
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import bsr_array

from . import _native
from ._arrays import Vector
from ._options import check_count


def read_system(
    path: str | PathLike[str], block_size: int | None = None
) -> "tuple[bsr_array[np.float64], Vector | None]":
    """Reads `A` from a file in any supported format, and `b` from that file or from beside it, if there is one.

    Without a `block_size`, it is the file's, or else detected from the pattern.
    """
    check_count("block_size", block_size)
    block_csr, rhs, messages = _native.read_system(path, block_size)
    for message in messages:
        warnings.warn(f"{path}: {message}", stacklevel=2)
    return create_bsr_array(*block_csr), rhs


def generate_system(
    grid: tuple[int, int, int], block_size: int = 3, seed: int = 1
) -> "tuple[bsr_array[np.float64], Vector]":
    """Generates `A` and `b` of a synthetic reservoir on a grid of `(nx, ny, nz)` cells, some of which are inactive."""
    for name, count in [("block_size", block_size), ("seed", seed), *(("grid", length) for length in grid)]:
        check_count(name, count)
    block_csr, rhs = _native.generate_system(grid, block_size, seed)
    return create_bsr_array(*block_csr), rhs


def load_records(*directories: str | PathLike[str]) -> list[dict[str, Any]]:
    """The records that `darcybench bench --out DIRECTORY` has stored so far, as rows for `pandas.DataFrame`."""
    return [record for directory in directories for record in json.loads(_native.load_records_json(directory))]


def create_bsr_array(
    block_size: int, values: Vector, column_indices: NDArray[np.uint32], row_offsets: NDArray[np.uint32]
) -> "bsr_array[np.float64]":
    index_type: type[np.integer[Any]] = np.int32 if values.size < 2**31 else np.int64
    blocks = values.reshape(-1, block_size, block_size)
    unknown_count = (len(row_offsets) - 1) * block_size
    arrays = (blocks, column_indices.astype(index_type), row_offsets.astype(index_type))
    return bsr_array(arrays, shape=(unknown_count, unknown_count))
