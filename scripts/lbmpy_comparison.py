"""Times lattice Boltzmann steps on the CPU beside lbmpy: D3Q19, two relaxation times, single precision.

The cases are the driven cavity and a synthetic medium of overlapping spheres, which both programs read from the same
voxels. lbmpy runs vectorised on OpenMP with each of three streaming patterns, and its fastest counts. Each figure is the
best of three runs. It needs a C++ compiler, and `pip install lbmpy py-cpuinfo cython setuptools`.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from commands import SCRIPT_DIRECTORY, add_darcybench_option, run_command
from tables import TableRow, print_table

GRAIN_RADIUS = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sizes", type=int, nargs="+", default=[128], help="even cell counts along each axis")
    parser.add_argument("--porosity", type=float, default=0.3)
    parser.add_argument("--steps", type=int, default=20, help="an even count")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    add_darcybench_option(parser)


def generate_grains(shape: tuple[int, int, int], porosity: float) -> NDArray[np.bool_]:
    is_solid, solid_count = np.zeros(shape, dtype=bool), 0
    random = np.random.default_rng(1)
    offsets = np.argwhere(np.ones((2 * GRAIN_RADIUS + 1,) * 3)) - GRAIN_RADIUS
    offsets = offsets[(offsets**2).sum(axis=1) <= GRAIN_RADIUS**2]
    while solid_count < (1 - porosity) * is_solid.size:
        voxels = tuple(((random.integers(shape) + offsets) % shape).T)
        solid_count += int(np.count_nonzero(~is_solid[voxels]))
        is_solid[voxels] = True
    return is_solid


def compare_case(name: str, source: list[object], is_solid: NDArray[np.bool_], options: argparse.Namespace) -> TableRow:
    with tempfile.TemporaryDirectory() as directory:
        np.save(voxel_file := Path(directory, "solid.npy"), is_solid)
        driver = SCRIPT_DIRECTORY / "peers/lbmpy_steps.py"
        times = json.loads(run_command(sys.executable, driver, voxel_file, options.steps, options.threads))
        flags = ["--workload", "lbm", "--method", "trt-fp32", "--devices", "cpu", "--runs", 3, "--case-time", 600]
        flags += ["--steps", options.steps, "--threads", options.threads, "--out", Path(directory, "study")]
        run_command(options.darcybench, "bench", *source, *flags)
        [case] = json.loads(Path(directory, "study/results.json").read_text())["cases"]
    our_ms = min(sample["solve_ms"] for sample in case["samples"]) / case["iterations"]
    fluid_millions = np.count_nonzero(~is_solid) / 1e6
    row = TableRow({"case": name, "darcybench, MLUPs/s": f"{1e3 * fluid_millions / our_ms:.0f}"})
    for walls in ["with walls", "without walls"]:
        peer_ms, pattern = min((times[pattern][walls], pattern) for pattern in times)
        row.cells[f"lbmpy {walls}"] = f"{1e3 * fluid_millions / peer_ms:.0f} ({pattern})"
        row.add_speedup(f"speedup {walls}", peer_ms, our_ms)
    return row


def run_comparison(options: argparse.Namespace) -> None:
    rows = []
    for size in options.sizes:
        grid = f"{size}x{size}x{size}"
        rows.append(compare_case(f"cavity {grid}", ["--grid", grid], np.zeros((size,) * 3, dtype=bool), options))
        # darcybench appends an image's mirror image along x.
        half = generate_grains((size // 2, size, size), options.porosity)
        with tempfile.TemporaryDirectory() as directory:
            image = Path(directory, f"grains_{size // 2}x{size}x{size}.raw")
            image.write_bytes(half.tobytes(order="F"))
            name = f"porosity {options.porosity}, {grid}"
            rows.append(compare_case(name, [image], np.concatenate([half, half[::-1]]), options))
    print_table(rows)
