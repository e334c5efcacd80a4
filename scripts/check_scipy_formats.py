"""Usage: check_scipy_formats.py MATRIX.mtx RHS.mtx BLOCK_SIZE INPUT_DIRECTORY OUTPUT_DIRECTORY

Checks that SciPy reads that system from A.npz and A.rb in INPUT_DIRECTORY, and has SciPy write it to OUTPUT_DIRECTORY
in each of its formats.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import io, sparse


def main() -> None:
    matrix = sparse.csr_array(io.mmread(sys.argv[1], spmatrix=False))
    rhs = np.asarray(io.mmread(sys.argv[2], spmatrix=False)).ravel()
    block_size, input_directory, output_directory = int(sys.argv[3]), Path(sys.argv[4]), Path(sys.argv[5])

    for loaded in [sparse.load_npz(input_directory / "A.npz"), io.hb_read(input_directory / "A.rb", spmatrix=False)]:
        loaded_rows = sparse.csr_array(loaded)
        assert np.array_equal(loaded_rows.indptr, matrix.indptr)
        assert np.array_equal(loaded_rows.indices, matrix.indices)
        assert loaded_rows.data.tobytes() == matrix.data.tobytes()
    assert np.load(input_directory / "A.npz")["b"].tobytes() == rhs.tobytes()

    blocks = matrix.tobsr((block_size, block_size))
    for stored in [matrix, matrix.tocsc(), matrix.tocoo(), blocks]:
        for name, is_compressed in [("compressed", True), ("stored", False)]:
            sparse.save_npz(output_directory / f"{stored.format}_{name}.npz", stored, compressed=is_compressed)
            np.save(output_directory / f"{stored.format}_{name}_b.npy", rhs)
    io.hb_write(output_directory / "harwell_boeing.rua", matrix)
    np.savetxt(output_directory / "harwell_boeing_b.txt", rhs)


if __name__ == "__main__":
    main()
