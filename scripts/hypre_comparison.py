"""Prints darcybench's CPR beside a CPR of hypre's BoomerAMG and cuSPARSE's ILU(0), measured in the same run on a GPU.

    scripts/compare.py hypre --hypre PREFIX --seed 101 norne.mtx.zst paper:12 \\
        --generate '--grid 60x220x85 --permeability spe_perm.dat --cell-size 20x10x2ft --block-size 2'

Times are in ms. The peer's are those of its fastest variant. Each speedup is the peer's time over ours:

    speedup         of the peer's set-up + factor + solve, and our factor + solve
    without set-up  of factor + solve on both sides, with the variant that is fastest at that
    with analysis   of the peer's set-up + factor + solve, and our analysis + factor + solve

Copies, the peer's colouring and cuSPARSE's analysis are in none of them.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from commands import Record, build_driver
from systems import (
    System,
    add_system_arguments,
    check_system_arguments,
    compute_solve_ms,
    iter_systems,
    run_bench,
    run_driver,
    sum_phases,
)
from tables import TableRow, print_table

# The phases that each column adds up.
OUR_COLUMNS = {
    "analysis": ("analyse", "rebuild"),
    "copies": ("upload", "download"),
    "factor": ("factor",),
    "solve": ("solve",),
}
PEER_COLUMNS: dict[str, tuple[str, ...]] = {
    "cuSPARSE analysis": ("analyse",),
    "hypre set-up": ("setup",),
    "hypre factor": ("factor",),
    "hypre solve": ("solve",),
}


def build_hypre_driver(prefix: Path | None, output_directory: Path) -> Path:
    if prefix is None:
        sys.exit("error: expected --hypre PREFIX or --driver; docs/performance.md says how to build hypre")
    if not (prefix / "include/HYPRE_parcsr_ls.h").is_file():
        sys.exit(f"error: --hypre {prefix} is not an installation prefix: it has no include/HYPRE_parcsr_ls.h")
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-L{prefix}/lib64", "-lHYPRE", "-lcurand"]
    return build_driver("hypre", output_directory, "cpr", flags)


def format_iterations(record: Record) -> str:
    return str(record["iterations"]) + ("" if record["status"] == "converged" else f" ({record['status']})")


def format_phases(record: Record, columns: dict[str, tuple[str, ...]]) -> dict[str, str]:
    return {title: f"{sum_phases(record, *phases):.2f}" for title, phases in columns.items()}


def compare_system(options: argparse.Namespace, system: System) -> TableRow:
    (ours,) = run_bench(options, system, "gpu", "--precond", "auto")
    variants = run_driver(options, system, ours["pressure_index"] or 0)
    peer = min(variants, key=lambda record: sum_phases(record, "setup") + compute_solve_ms(record))
    row = TableRow({"system": system.name, "unknowns": f"{ours['unknowns']:,}", "iterations": format_iterations(ours)})
    row.cells |= format_phases(ours, OUR_COLUMNS)
    row.cells |= {"hypre's variant": peer["solver"].removeprefix("hypre-"), "hypre iterations": format_iterations(peer)}
    row.cells |= format_phases(peer, PEER_COLUMNS)
    our_ms, peer_ms = compute_solve_ms(ours), compute_solve_ms(peer)
    peer_total_ms = sum_phases(peer, "setup") + peer_ms
    row.add_speedup("speedup", peer_total_ms, our_ms)
    row.add_speedup("without set-up", min(map(compute_solve_ms, variants)), our_ms)
    row.add_speedup("with analysis", peer_total_ms, sum_phases(ours, *OUR_COLUMNS["analysis"]) + our_ms)
    return row


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_system_arguments(parser)
    parser.add_argument("--hypre", type=Path, metavar="PREFIX", help="hypre's installation, with CUDA and without MPI")


def run_comparison(options: argparse.Namespace) -> None:
    check_system_arguments(options)
    rows: list[TableRow] = []
    with tempfile.TemporaryDirectory() as build_directory:
        options.driver = (options.driver or build_hypre_driver(options.hypre, Path(build_directory))).resolve()
        try:
            rows.extend(compare_system(options, system) for system in iter_systems(options))
        finally:
            # After a failure or SIGINT, the completed systems are still printed.
            if rows:
                print_table(rows)
