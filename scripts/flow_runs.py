"""Runs one deck through OPM Flow with one linear solver, and reads the totals that it prints."""

import argparse
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from commands import SCRIPT_DIRECTORY

OUR_SIDE = "darcybench"
INSTALLED_SIDES = (OUR_SIDE, "cpr-2022")
# The flags of each side that runs in the PyPI package. cprw is its default solver.
CURRENT_SIDES = {"cprw": [], "ilu0": ["--linear-solver=ilu0"]}
SOLVER_FILE = SCRIPT_DIRECTORY.parent / "bindings/flow/solver.json"
ERROR_LINE_COUNT = 10
# Flow prints this when it shortens a time step. Only current Flow names the cause, so in 2022.10 it is an upper bound.
FAILED_SOLVE_PATTERN = r"Numerical problem encountered(?:$| \(.*linear solver)"


class SimulationError(Exception):
    """Flow did not finish the deck."""


@dataclass
class FlowRun:
    """The totals of one simulation. Times and iterations include those of the time steps that Flow repeated."""

    linear_solve_seconds: float
    newton_iterations: int
    wasted_newton_iterations: int
    linear_iterations: int
    failed_solves: int
    # The `name=value` pairs that the plug-in prints; empty on other sides.
    plugin_totals: dict[str, float]


def build_command(options: argparse.Namespace, side: str, deck: Path) -> list[str]:
    flags = [str(deck.resolve()), "--threads-per-process=1", "--enable-ecl-output=false"]
    if side in CURRENT_SIDES:
        driver = SCRIPT_DIRECTORY / "peers/current_flow.py"
        return [options.python, str(driver), *flags, "--parsing-strictness=low", *CURRENT_SIDES[side]]
    solver = SOLVER_FILE if side == OUR_SIDE else "cpr"
    return [options.flow, *flags, "--matrix-add-well-contributions=true", f"--linear-solver={solver}"]


def parse_totals(output: str) -> FlowRun:
    def find_numbers(pattern: str) -> tuple[str, ...]:
        match = re.search(pattern, output)
        if not match:
            raise SimulationError(f"Flow's output has no line that matches {pattern!r}")
        return match.groups()

    (seconds,) = find_numbers(r"Linear solve time(?: \(seconds\))?: +([\d.]+)")
    newton_iterations, wasted = find_numbers(r"Overall Newton Iterations: +(\d+) +\((?:Failed|Wasted): +(\d+)")
    (linear_iterations,) = find_numbers(r"Overall Linear Iterations: +(\d+)")
    plugin_totals = {
        name + ("_seconds" if unit else ""): float(value)
        for unit, pairs in re.findall(r"^darcybench( seconds)?: ((?:\w+=[\d.]+ ?)+)$", output, re.MULTILINE)
        for name, value in re.findall(r"(\w+)=([\d.]+)", pairs)
    }
    failed_solves = int(plugin_totals.get("failed_solves", len(re.findall(FAILED_SOLVE_PATTERN, output, re.MULTILINE))))
    return FlowRun(
        float(seconds), int(newton_iterations), int(wasted), int(linear_iterations), failed_solves, plugin_totals
    )


def run_simulation(options: argparse.Namespace, side: str, deck: Path) -> FlowRun:
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    if side == OUR_SIDE:
        environment["LD_PRELOAD"] = str(options.plugin.resolve())
        environment["DARCYBENCH_OPTIONS"] = f"threads={options.threads} {options.options}"
        # Open MPI would otherwise hide the GPU from OpenCL.
        environment["HWLOC_COMPONENTS"] = "-opencl"
    with tempfile.TemporaryDirectory() as output_directory:
        command = [*build_command(options, side, deck), f"--output-dir={output_directory}"]
        process = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False
        )
    if process.returncode != 0:
        last_lines = process.stdout.strip().splitlines()[-ERROR_LINE_COUNT:]
        raise SimulationError("\n".join([f"exit code {process.returncode}, after:", *last_lines]))
    return parse_totals(process.stdout)
