"""Builds and runs the programs that the comparisons time."""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
RELEASE_DIRECTORY = SCRIPT_DIRECTORY.parent / "target/release"
# A darcybench result record, or a CSV row of a peer's driver.
Record = dict[str, Any]


def run_command(*command: object) -> str:
    """Returns the standard output; exits if the command fails."""
    arguments = [str(argument) for argument in command]
    try:
        process = subprocess.run(arguments, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        sys.exit(f"error: {arguments[0]} is not installed or not built; docs/performance.md lists the requirements")
    if process.returncode != 0:
        sys.exit(f"{process.stderr}error: exit code {process.returncode} from {' '.join(arguments)}")
    return process.stdout


def build_driver(peer: str, output_directory: Path, task: str = "bicgstab", extra_flags: Sequence[str] = ()) -> Path:
    driver = output_directory / f"{peer}_{task}"
    source = SCRIPT_DIRECTORY / "peers" / driver.name
    if peer in ("cusparse", "hypre"):
        flags = ["-arch=native", "-Xcompiler", "-fopenmp", *extra_flags, "-lcusparse", "-lcublas"]
        run_command("nvcc", "-O3", "-std=c++17", source.with_suffix(".cu"), *flags, "-o", driver)
    else:
        flags = ["-fopenmp", *run_command("pkg-config", "--cflags", "--libs", "petsc").split(), "-lmetis"]
        run_command("mpicxx", "-O3", "-std=c++17", source.with_suffix(".cpp"), *flags, "-o", driver)
    return driver


def add_darcybench_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--darcybench", default=RELEASE_DIRECTORY / "darcybench", help="the binary to time")
