#!/usr/bin/env python3
"""Times tracer transport through a peer, with the original study's algorithm, beside darcybench's, in the same run.

    scripts/compare_transport.py scipy              a synthetic ocean of the study's size; its files take about 2.5 GB
    scripts/compare_transport.py cusparse ocean/    a directory of monthly matrices, on an NVIDIA GPU

In each step the peer copies, scales and adds two months of each matrix, and then computes one SpMV for each tracer.
Both sides start from the same tracers, and their results must agree.
"""

import argparse
import csv
import json
import math
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from commands import Record, add_darcybench_option, build_driver, run_command
from tables import print_table_line

Array = NDArray[np.float64]
# The median milliseconds of a step and the norm of the result, for each model.
Timings = dict[str, tuple[float, float]]
MODELS = ("i-cs", "n-dop")
STUDY_GRID = "128x64x15"
STEPS_PER_YEAR = 2880
RUN_COUNT = 3
MAX_RELATIVE_DIFFERENCE = 1e-6


class MonthlyMatrix:
    """The monthly values of one matrix that the time steps need, on a common pattern."""

    def __init__(self, directory: Path, kind: str, step_count: int) -> None:
        files = {int(path.name.split(".")[0].split("-")[1]) - 1: path for path in directory.glob(f"{kind}-*")}
        self.month_count = len(files)
        required_months = {month for step in range(step_count) for month in self.locate_months(step)[:2]}
        contents: dict[int, Any] = {month: scipy.io.mmread(files[month], spmatrix=False) for month in required_months}
        months: dict[int, Any] = {
            month: scipy.sparse.csr_array(matrix, dtype=float) for month, matrix in contents.items()
        }
        # If the writer dropped zeros, the months have different patterns.
        entry_counts: Any = sum(matrix != 0 for matrix in months.values())
        self.interpolated = scipy.sparse.csr_array(entry_counts, dtype=float)
        indices = self.interpolated.nonzero()
        self.months: dict[int, Array] = {month: np.ravel(matrix[indices]) for month, matrix in months.items()}

    def locate_months(self, step: int) -> tuple[int, int, float]:
        weight, month = math.modf((step % STEPS_PER_YEAR / STEPS_PER_YEAR + 1) * self.month_count - 0.5)
        return int(month) % self.month_count, (int(month) + 1) % self.month_count, weight

    def multiply(self, step: int, tracers: Array) -> Array:
        earlier, later, weight = self.locate_months(step)
        # In place, as PETSc does it for one pattern. SciPy's own sum of two matrices is much slower.
        np.copyto(self.interpolated.data, self.months[earlier])
        scipy.linalg.blas.dscal(1 - weight, self.interpolated.data)
        scipy.linalg.blas.daxpy(self.months[later], self.interpolated.data, a=weight)
        return np.stack([self.interpolated @ tracer for tracer in tracers])


def compute_declination(step: int) -> float:
    return -math.radians(23.44) * math.cos(math.tau * step / STEPS_PER_YEAR)


class WaterColumns:
    """The source terms of docs/transport.md, on all water columns at once."""

    def __init__(self, directory: Path) -> None:
        columns = np.genfromtxt(directory / "columns.csv", delimiter=",", names=True, ndmin=1)
        self.thickness = np.loadtxt(directory / "layers.csv", skiprows=1, ndmin=1)
        self.latitude, self.layer_counts = np.radians(columns["latitude"]), columns["layers"].astype(int)
        self.first_cell = np.cumsum(self.layer_counts) - self.layer_counts
        top = np.cumsum(self.thickness) - self.thickness
        self.light = np.where(top < 120, np.exp(-0.02 * (top + self.thickness / 2)), 0)
        self.remineralised = np.where(top < 120, 0, 1 - (top / (top + self.thickness)) ** 0.858)
        self.decay_rates: Array = 0.5 ** (360 / STEPS_PER_YEAR / np.array([[8.02], [11019.0]])) - 1

    def build_initial_tracers(self, model: str) -> Array:
        layer = np.arange(self.layer_counts.sum()) - np.repeat(self.first_cell, self.layer_counts)
        if model == "i-cs":
            return np.outer([1.0, 1.0], np.repeat(1 + np.cos(self.latitude), self.layer_counts) / (1 + layer**2))
        return np.outer([2.17, 1e-4], np.ones(len(layer)))

    def compute_decay(self, _step: int, tracers: Array) -> Array:
        return self.decay_rates * tracers

    def compute_nutrient_sources(self, step: int, tracers: Array) -> Array:
        noon_irradiance = np.maximum(np.cos(self.latitude - compute_declination(step)), 0)
        dissolved = 0.5 / STEPS_PER_YEAR * tracers[1]
        change, particle_flux = np.stack([dissolved, -dissolved]), np.zeros(len(self.layer_counts))
        for layer, thickness in enumerate(self.thickness):
            is_wet = self.layer_counts > layer
            cells = self.first_cell[is_wet] + layer
            if self.light[layer] > 0:
                light, nutrient = noon_irradiance[is_wet] * self.light[layer], tracers[0, cells].clip(0)
                uptake = 2 / STEPS_PER_YEAR * nutrient / (nutrient + 0.5) * light / (light + 0.2)
                change[:, cells] += np.outer([-1, 0.67], uptake)
                particle_flux[is_wet] += 0.33 * uptake * thickness
            remineralised = (
                np.where(self.layer_counts[is_wet] == layer + 1, 1, self.remineralised[layer]) * particle_flux[is_wet]
            )
            particle_flux[is_wet] -= remineralised
            change[0, cells] += remineralised / thickness
        return change


def measure_scipy(matrices: dict[str, MonthlyMatrix], columns: WaterColumns, step_count: int) -> Timings:
    explicit, implicit = matrices.values()
    timings = {}
    for model, compute_sources in zip(MODELS, (columns.compute_decay, columns.compute_nutrient_sources), strict=True):
        seconds = []
        for _ in range(RUN_COUNT):
            tracers, start = columns.build_initial_tracers(model), time.perf_counter()
            for step in range(step_count):
                tracers = implicit.multiply(step, explicit.multiply(step, tracers) + compute_sources(step, tracers))
            seconds.append(time.perf_counter() - start)
        timings[model] = 1e3 * statistics.median(seconds) / step_count, float(np.linalg.norm(tracers))
    return timings


def measure_cusparse(
    matrices: dict[str, MonthlyMatrix], columns: WaterColumns, step_count: int, directory: Path
) -> Timings:
    """Passes the ocean to the driver as raw arrays, one per file."""
    integers = {"column-offsets": np.append(0, np.cumsum(columns.layer_counts))}
    reals = {
        "latitudes": columns.latitude,
        "layers": np.column_stack([columns.thickness, columns.light, columns.remineralised]),
        "decay-rates": columns.decay_rates,
        "declinations": np.array([compute_declination(step) for step in range(step_count)]),
        **{f"initial-{model}": columns.build_initial_tracers(model) for model in MODELS},
    }
    for kind, matrix in matrices.items():
        intervals = np.array([matrix.locate_months(step) for step in range(step_count)])
        integers |= {f"{kind}-offsets": matrix.interpolated.indptr, f"{kind}-columns": matrix.interpolated.indices}
        integers[f"{kind}-months"], reals[f"{kind}-weights"] = intervals[:, :2], intervals[:, 2]
        reals |= {f"{kind}-{month}": values for month, values in matrix.months.items()}
    for arrays, element in ((integers, np.int32), (reals, np.float64)):
        for name, array in arrays.items():
            array.astype(element).tofile(directory / name)
    rows = csv.DictReader(run_command(build_driver("cusparse", directory, "transport"), directory).splitlines())
    return {row["model"]: (float(row["step_ms"]), float(row["norm"])) for row in rows}


def measure_peer(options: argparse.Namespace, scratch: Path) -> Timings:
    ocean = options.ocean or scratch / "ocean"
    if options.ocean is None:
        run_command(options.darcybench, "generate", "--ocean", options.grid, "--out", ocean)
    matrices = {kind: MonthlyMatrix(ocean, kind, options.steps) for kind in ("explicit", "implicit")}
    if options.peer == "scipy":
        return measure_scipy(matrices, WaterColumns(ocean), options.steps)
    return measure_cusparse(matrices, WaterColumns(ocean), options.steps, scratch)


def measure_darcybench(options: argparse.Namespace, output_directory: Path) -> list[Record]:
    # Regenerating the synthetic ocean is much faster than reading its files.
    ocean = [options.ocean] if options.ocean else ["--grid", options.grid]
    device = options.device or ("gpu" if options.peer == "cusparse" else "cpu")
    cases = ["--devices", device, "--baseline", device, "--precision", "mixed,double", "--steps", options.steps]
    command = [
        options.darcybench,
        "bench",
        "--workload",
        "transport",
        *ocean,
        *cases,
        "--out",
        output_directory,
        "--json",
    ]
    records: list[Record] = json.loads(run_command(*command))
    return records


def print_comparison(peer: str, timings: Timings, records: list[Record]) -> None:
    print_table_line(["model", "precision", f"{peer}, ms per step", "ours", "speedup", "relative norm difference"])
    print_table_line(["---"] * 6)
    for record in records:
        peer_ms, norm = timings[record["method"]]
        difference = abs(record["result_norm"] / norm - 1) if record["status"] == "completed" else math.inf
        if not difference <= MAX_RELATIVE_DIFFERENCE:
            sys.exit(
                f"error: {record['method']} has status {record['status']} and differs from {peer} by {difference:.1e}"
            )
        times = [f"{peer_ms:.4f}", f"{record['iteration_ms']:.4f}", f"{peer_ms / record['iteration_ms']:.1f}x"]
        print_table_line([record["method"], record["precision"], *times, f"{difference:.0e}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", choices=["scipy", "cusparse"])
    parser.add_argument("ocean", nargs="?", type=Path, help="a directory of monthly matrices")
    parser.add_argument("--grid", default=STUDY_GRID, help="the synthetic ocean's grid, if no directory is given")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--device", help="darcybench's; by default cpu beside scipy, and gpu beside cusparse")
    parser.add_argument("--scratch", help="a directory with space for the synthetic ocean")
    add_darcybench_option(parser)
    options = parser.parse_intermixed_args()
    if options.steps < 1:
        parser.error(f"--steps must be at least 1, got {options.steps}")

    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        # darcybench runs first, because it validates the input directory.
        records = measure_darcybench(options, Path(scratch) / "results")
        timings = measure_peer(options, Path(scratch))
    print_comparison(f"SciPy {scipy.__version__}" if options.peer == "scipy" else "cuSPARSE", timings, records)


if __name__ == "__main__":
    main()
