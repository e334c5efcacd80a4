"""Reads systems that SciPy has written, and a stored study."""

from pathlib import Path

import numpy as np
import pytest
from scipy import io, sparse

import darcybench

A, b = darcybench.generate_system((6, 6, 4))
STUDY_DIRECTORY = Path(__file__).parents[3] / "results/pieces/threads"


def test_reads_matrix_market_with_rhs(tmp_path: Path) -> None:
    io.mmwrite(tmp_path / "A.mtx", A)
    io.mmwrite(tmp_path / "A_b.mtx", b[:, np.newaxis])
    matrix, rhs = darcybench.read_system(tmp_path / "A.mtx")
    assert matrix.blocksize == (3, 3)
    np.testing.assert_array_equal(matrix.toarray(), A.toarray())
    np.testing.assert_array_equal(rhs, b)


def test_reads_npz_without_rhs(tmp_path: Path) -> None:
    sparse.save_npz(tmp_path / "A.npz", A.tocsr())
    matrix, rhs = darcybench.read_system(str(tmp_path / "A.npz"), block_size=1)
    assert matrix.blocksize == (1, 1) and rhs is None
    np.testing.assert_array_equal(matrix.toarray(), A.toarray())


def test_reports_warnings_and_errors(tmp_path: Path) -> None:
    path = tmp_path / "A.mtx"
    with pytest.raises(darcybench.ReadError, match=r"A\.mtx"):
        darcybench.read_system(path)
    path.write_text("%%MatrixMarket matrix coordinate real general\n1 1 2\n1 1 1\n1 1 2\n")
    with pytest.warns(UserWarning, match="summed"):
        assert darcybench.read_system(path)[0].toarray() == 3
    with pytest.raises(darcybench.ReadError, match=r"results\.json"):
        darcybench.load_records(tmp_path)
    with pytest.raises(darcybench.InvalidInputError, match="0x1x1"):
        darcybench.generate_system((0, 1, 1))


def test_loads_records_as_flat_rows() -> None:
    records = darcybench.load_records(STUDY_DIRECTORY)
    assert records and all(record["solve_ms"] > 0 and record["device"] == "cpu" for record in records)
    assert not any(isinstance(value, list | dict) for record in records for value in record.values())
    assert darcybench.load_records(STUDY_DIRECTORY, STUDY_DIRECTORY) == 2 * records
