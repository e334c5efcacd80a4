"""Builds a peer's driver and prints darcybench's times beside the peer's, measured in the same run.

    scripts/compare.py cusparse norne.mtx.zst paper:12 --seed 101
    scripts/compare.py petsc norne.mtx.zst scaling:700k
    scripts/compare.py petsc --precond kk --precond cpr norne.mtx.zst

kk is compared with the peer's ILU(0) variants, and cpr with its CPR variants. cuSPARSE has no CPR, so beside it cpr
gets no speedup. Each speedup is over the peer's fastest converged variant:

    speedup  of factor_ms + solve_ms
    double   the same with --precision double, as the peers run
    total    of analysis, copies, factorization and solve; the peer's copies are not counted
"""

import argparse
import csv
import json
import os
import tempfile
from pathlib import Path

from commands import Record, build_driver, run_command
from systems import (
    System,
    add_system_arguments,
    check_system_arguments,
    compute_solve_ms,
    format_solve,
    iter_systems,
    run_bench,
    run_driver,
    sum_phases,
)
from tables import TableRow, print_table

# The values of a peer's `precond` column that belong to the same method as each of our preconditioners.
PEER_PRECONDITIONERS = {"kk": ("ilu0", "block-jacobi", "ras"), "cpr": ("cpr",)}
PETSC_VARIANTS = {
    "kk": ["bjacobi", "asm", "unpreconditioned"],
    "cpr": ["cpr", "cpr-unit", "cpr-true-impes", "cpr-true-impes-unit"],
}


def build_mpirun_prefix(rank_count: int) -> list[object]:
    # Without these flags Open MPI may yield the cores while it waits, which would slow the ranks.
    return ["mpirun", "-np", rank_count, "--oversubscribe", "--mca", "mpi_yield_when_idle", 0]


def run_peer(options: argparse.Namespace, system: System) -> list[Record]:
    if options.peer == "cusparse":
        return run_driver(options, system)
    metadata = json.loads(run_command(options.darcybench, "inspect", system.matrix_path, "--json"))
    variants = [variant for precond in options.precond for variant in PETSC_VARIANTS[precond]]
    launcher = ["env", "OMP_NUM_THREADS=1", *build_mpirun_prefix(options.threads)]
    return run_driver(options, system, metadata["pressure_unknown"], *variants, launcher=launcher)


def run_darcybench(options: argparse.Namespace, system: System, *settings: str) -> list[Record]:
    device = "gpu" if options.peer == "cusparse" else "cpu"
    launcher, thread_count = (build_mpirun_prefix(options.threads), 1) if options.mpi else ([], options.threads)
    return run_bench(options, system, device, *settings, "--threads", thread_count, launcher=launcher)


def compute_total_ms(record: Record) -> float:
    return compute_solve_ms(record) + sum_phases(record, "analyse", "rebuild", "upload", "download")


def compare_system(options: argparse.Namespace, system: System, precond: str, peer_records: list[Record]) -> TableRow:
    mixed, double = run_darcybench(options, system, "--precond", precond, "--precision", "mixed,double")
    row = TableRow({"system": system.name, "unknowns": f"{mixed['unknowns']:,}"})
    row.cells["darcybench ms (iterations)"] = format_solve(mixed)
    row.cells["analysis ms"] = f"{sum_phases(mixed, 'analyse'):.2f}"
    row.cells["copies ms"] = f"{sum_phases(mixed, 'upload', 'download'):.2f}"
    row.cells["factor ms"] = f"{sum_phases(mixed, 'factor'):.2f}"
    variants = [record for record in peer_records if record["precond"] in PEER_PRECONDITIONERS[precond]]
    if not variants:
        return row

    fastest = min(variants, key=compute_solve_ms)
    row.cells["peer's fastest"] = fastest["solver"].split("-", 1)[1]
    row.cells["peer ms (iterations)"] = format_solve(fastest)
    row.cells["peer analysis ms"] = f"{sum_phases(fastest, 'analyse'):.2f}"
    row.cells["peer factor ms"] = f"{sum_phases(fastest, 'factor'):.2f}"
    row.add_speedup("speedup", compute_solve_ms(fastest), compute_solve_ms(mixed))
    row.add_speedup("double", compute_solve_ms(fastest), compute_solve_ms(double))
    row.add_speedup("total", min(map(compute_total_ms, variants)), compute_total_ms(mixed))
    if precond == "kk":
        (ours,) = run_darcybench(options, system, "--precond", "none")
        (peer,) = (record for record in peer_records if record["precond"] == "none")
        row.add_speedup("unpreconditioned iteration", float(peer["iteration_ms"]), ours["iteration_ms"])
        if options.peer == "cusparse" or options.threads == 1:
            # Each driver's first variant keeps the natural order.
            row.cells["global ILU(0) iterations"] = variants[0]["iterations"]
    return row


def save_peer_records(options: argparse.Namespace) -> None:
    records: list[Record] = []
    for system in iter_systems(options):
        records += run_peer(options, system)
        with options.rows.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(records[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(records)


def print_comparison(options: argparse.Namespace) -> None:
    tables: dict[str, list[TableRow]] = {precond: [] for precond in options.precond}
    try:
        for system in iter_systems(options):
            peer_records = run_peer(options, system)
            for precond, rows in tables.items():
                rows.append(compare_system(options, system, precond, peer_records))
    finally:
        # After a failure or SIGINT, the completed systems are still printed.
        for precond, rows in tables.items():
            if rows:
                note = "" if "speedup" in rows[0].cells else " (no speedup: the peer lacks this method)"
                print(f"\n{precond}{note}:\n")
                print_table(rows)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_system_arguments(parser)
    parser.add_argument("--precond", choices=["kk", "cpr"], action="append", help="kk by default; may be repeated")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="also PETSc's rank count")
    parser.add_argument("--mpi", action="store_true", help="run darcybench on MPI ranks instead of threads")
    parser.add_argument("--rows", type=Path, help="run only the peer, and save its rows here for `darcybench report`")


def run_comparison(options: argparse.Namespace) -> None:
    check_system_arguments(options)
    options.precond = options.precond or ["kk"]
    with tempfile.TemporaryDirectory() as build_directory:
        options.driver = (options.driver or build_driver(options.peer, Path(build_directory))).resolve()
        (save_peer_records if options.rows else print_comparison)(options)
