"""The inputs, options and darcybench runs that the comparisons of single systems share."""

import argparse
import csv
import json
import math
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from commands import Record, add_darcybench_option, run_command


@dataclass
class System:
    """A linear system as uncompressed MatrixMarket files, which the peers can read."""

    matrix_path: Path
    rhs_path: Path
    name: str

    def read_block_size(self) -> int:
        with self.matrix_path.open("rb") as file:
            match = re.search(rb"ISTL_STRUCT blocked (\d+)", file.read(256))
        if not match:
            sys.exit(f"error: {self.matrix_path} has no ISTL_STRUCT line")
        return int(match[1])


def write_system(options: argparse.Namespace, name: str, output_directory: Path) -> System:
    matrix_path, rhs_path = output_directory / "system.mtx", output_directory / "system_b.mtx"
    seed = [] if options.seed is None or Path(name).exists() else ["--seed", options.seed]
    outputs = ["--write-matrix", matrix_path, "--write-rhs", rhs_path]
    zero_iterations = ["--device", "cpu", "--precond", "none", "--tol", 1, "--json"]
    record = json.loads(run_command(options.darcybench, "solve", name, *seed, *outputs, *zero_iterations))
    return System(matrix_path, rhs_path, record["matrix"])


def generate_system(options: argparse.Namespace, arguments: str, output_directory: Path) -> System:
    words = shlex.split(arguments)
    seed = [] if options.seed is None or any(word.startswith("--seed") for word in words) else ["--seed", options.seed]
    paths = run_command(options.darcybench, "generate", *words, *seed, "--out", output_directory).splitlines()
    matrix_path = Path(paths[0])
    if len(paths) != 1 or not matrix_path.is_file():
        sys.exit(f"error: --generate {arguments!r} must describe one linear system")
    return System(matrix_path, matrix_path.with_stem(f"{matrix_path.stem}_b"), matrix_path.stem)


def iter_systems(options: argparse.Namespace) -> Iterator[System]:
    """Writes each input to the scratch directory, and deletes it before the next."""
    for inputs, write_input in [(options.systems, write_system), (options.generate, generate_system)]:
        for name in inputs:
            print(f"running {name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=options.scratch) as directory:
                yield write_input(options, name, Path(directory))


def run_driver(
    options: argparse.Namespace, system: System, *arguments: object, launcher: Sequence[object] = ()
) -> list[Record]:
    command = [*launcher, options.driver, system.matrix_path, system.rhs_path, system.read_block_size(), options.tol]
    output = run_command(*command, *arguments, f"--runs={options.runs}")
    return [row | {"matrix": system.name} for row in csv.DictReader(output.splitlines())]


def run_bench(
    options: argparse.Namespace, system: System, device: str, *settings: object, launcher: Sequence[object] = ()
) -> list[Record]:
    command = [*launcher, options.darcybench, "bench", system.matrix_path, "--tol", options.tol, "--json", *settings]
    with tempfile.TemporaryDirectory() as output_directory:
        output = run_command(*command, "--devices", device, "--baseline", device, "--out", output_directory)
    records: list[Record] = json.loads(output)
    return records


def sum_phases(record: Record, *phases: str) -> float:
    return sum(float(record.get(f"{phase}_ms") or 0) for phase in phases)


def compute_solve_ms(record: Record) -> float:
    return sum_phases(record, "factor", "solve") if record["status"] == "converged" else math.inf


def format_solve(record: Record) -> str:
    result = f"{compute_solve_ms(record):.2f}" if record["status"] == "converged" else record["status"]
    return f"{result} ({record['iterations']})"


def add_system_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("systems", nargs="*", help="MatrixMarket files, or SET:NAME")
    parser.add_argument(
        "--generate",
        action="append",
        default=[],
        metavar="'ARGUMENTS'",
        help="also the system that `darcybench generate ARGUMENTS` writes; may be repeated",
    )
    parser.add_argument("--seed", type=int, help="replaces the seeds of generated systems")
    parser.add_argument("--tol", type=float, default=1e-6)
    parser.add_argument("--runs", type=int, default=3, help="the peer's times are medians of this many runs")
    add_darcybench_option(parser)
    parser.add_argument("--driver", type=Path, help="the peer's driver, already built; by default it is built first")
    parser.add_argument("--scratch", help="a directory with space for one uncompressed system")


def check_system_arguments(options: argparse.Namespace) -> None:
    if not options.systems and not options.generate:
        sys.exit("error: expected a MatrixMarket file, SET:NAME or --generate")
    if options.runs < 1:
        sys.exit(f"error: --runs must be >= 1, got {options.runs}")
