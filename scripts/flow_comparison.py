"""Simulates each deck in OPM Flow with each side's linear solver in turn, and prints Flow's `Linear solve time`.

    scripts/compare.py flow SPE9_CP.DATA NORNE_ATW2013.DATA --python flow-env/bin/python --runs 3

    darcybench  Flow 2022.10 with the plug-in, to a tolerance of 5e-3
    cpr-2022    Flow 2022.10 with its own cpr; as for darcybench, the wells are in the matrix
    cprw        current Flow (PyPI: opm-simulators) with its default solver
    ilu0        current Flow with ILU(0)

Flow runs on one thread. Each side's figures are those of its run with the median time. docs/flow.md has the set-up.
"""

import argparse
import json
import math
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from commands import RELEASE_DIRECTORY
from flow_runs import CURRENT_SIDES, INSTALLED_SIDES, OUR_SIDE, FlowRun, SimulationError, run_simulation
from tables import TableRow, compute_mean_speedups, print_table

SIDES = (*INSTALLED_SIDES, *CURRENT_SIDES)


@dataclass
class SideResult:
    runs: list[FlowRun] = field(default_factory=list)
    error: str | None = None

    def get_median_run(self) -> FlowRun | None:
        """The slower of the two middle runs, if their count is even; `None` after an error."""
        runs = sorted(self.runs, key=lambda run: run.linear_solve_seconds)
        return None if self.error else runs[len(runs) // 2]

    def get_median_seconds(self) -> float:
        run = self.get_median_run()
        return run.linear_solve_seconds if run else math.inf


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected an integer >= 1, got {text!r}")
    return int(text)


def parse_sides(text: str) -> list[str]:
    sides = text.split(",")
    if not set(sides) <= set(SIDES):
        raise argparse.ArgumentTypeError(f"expected some of {','.join(SIDES)}, got {text!r}")
    return sides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("decks", nargs="+", type=Path, metavar="DECK", help=".DATA files")
    parser.add_argument("--sides", type=parse_sides, default=SIDES, help=f"default: {','.join(SIDES)}")
    parser.add_argument("--runs", type=parse_count, default=1, help="simulations of each deck on each side")
    parser.add_argument("--threads", type=parse_count, default=1, help="darcybench's thread count")
    parser.add_argument("--options", default="", help="more options for darcybench, such as 'device=gpu precond=cpr'")
    parser.add_argument("--plugin", type=Path, default=RELEASE_DIRECTORY / "libdarcybench_flow.so")
    parser.add_argument("--flow", default="flow", help="the program of Flow 2022.10")
    parser.add_argument("--python", default=sys.executable, help="a Python that has the package opm-simulators")
    parser.add_argument("--json", action="store_true", help="print every run as JSON, instead of the table")


def check_requirements(options: argparse.Namespace) -> None:
    """Exits before the first simulation if a later one could not start."""
    for deck in options.decks:
        if not deck.is_file():
            sys.exit(f"error: the deck {deck} is not a file")
    if OUR_SIDE in options.sides and not options.plugin.is_file():
        sys.exit(f"error: the plug-in {options.plugin} does not exist; run bindings/flow/build.sh, or give --plugin")
    if set(options.sides) & set(INSTALLED_SIDES) and not shutil.which(options.flow):
        sys.exit(f"error: {options.flow} is not installed; docs/flow.md lists the packages")
    if set(options.sides) & set(CURRENT_SIDES):
        command = [options.python, "-c", "import opm.simulators"]
        if not shutil.which(options.python) or subprocess.run(command, capture_output=True, check=False).returncode:
            sys.exit(f"error: {options.python} cannot import opm.simulators; give another --python, or fewer --sides")


def simulate_deck(options: argparse.Namespace, deck: Path) -> dict[str, SideResult]:
    """Alternates the sides, so that a change in the machine's speed affects all of them."""
    results = {side: SideResult() for side in options.sides}
    for _ in range(options.runs):
        for side, result in results.items():
            if result.error:
                continue
            try:
                result.runs.append(run_simulation(options, side, deck))
                print(f"{deck.stem}, {side}: {result.runs[-1].linear_solve_seconds:.2f} s", file=sys.stderr)
            except SimulationError as error:
                result.error = str(error)
                print(f"error: {deck}, {side}: {error}", file=sys.stderr)
    return results


def format_run(run: FlowRun | None) -> str:
    if not run:
        return "not finished"
    counts = f"{run.newton_iterations}, {run.wasted_newton_iterations}, {run.failed_solves}"
    return f"{run.linear_solve_seconds:.2f} ({counts})"


def build_row(deck: Path, results: dict[str, SideResult]) -> TableRow:
    row = TableRow(
        {"deck": deck.stem} | {side: format_run(result.get_median_run()) for side, result in results.items()}
    )
    seconds = {side: result.get_median_seconds() for side, result in results.items()}
    if CURRENT_SIDES.keys() <= seconds.keys():
        seconds[f"the faster of {' and '.join(CURRENT_SIDES)}"] = min(seconds[side] for side in CURRENT_SIDES)
    if (our_seconds := seconds.pop(OUR_SIDE, None)) is not None:
        for peer, peer_seconds in seconds.items():
            title = f"speedup over {peer}"
            # Flow prints hundredths of a second.
            if min(peer_seconds, our_seconds) == 0:
                row.cells[title] = "too short"
            else:
                row.add_speedup(title, peer_seconds, our_seconds)
    return row


def print_results(options: argparse.Namespace, deck_results: list[dict[str, SideResult]]) -> None:
    rows = list(map(build_row, options.decks, deck_results))
    if not options.json:
        print("Linear solve time in s (Newton iterations, wasted Newton iterations, failed solves):\n")
        print_table(rows)
        return
    decks = [
        {"deck": str(deck), "sides": {side: asdict(results[side]) for side in results}, "speedups": row.speedups}
        for deck, results, row in zip(options.decks, deck_results, rows)
    ]
    print(json.dumps({"decks": decks, "geometric_means": compute_mean_speedups(rows)}, indent=2))


def run_comparison(options: argparse.Namespace) -> None:
    check_requirements(options)
    deck_results = []
    try:
        for deck in options.decks:
            deck_results.append(simulate_deck(options, deck))
    finally:
        # After SIGINT, the completed decks are still printed.
        if deck_results:
            print_results(options, deck_results)
    if any(result.error for results in deck_results for result in results.values()):
        sys.exit(1)
