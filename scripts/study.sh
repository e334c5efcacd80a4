#!/usr/bin/env bash
# Runs the study in results/, one benchmark group at a time. An interrupted group resumes when it is run again.
#
#   scripts/study.sh shard K   the paper set and the real systems on every device; K is 1 to 4
#   scripts/study.sh cpr       CPR on the same systems, up to 3M unknowns
#   scripts/study.sh methods   other preconditioners, thread counts, and the 2013 algorithm
#   scripts/study.sh cusparse  cuSPARSE, on some of the same systems
#   scripts/study.sh ranks     1 to 16 MPI ranks beside threads; needs a binary with the feature mpi
#   scripts/study.sh workloads transport and relaxation
#   scripts/study.sh report    merges the results; needs no GPU
#
# REAL is a directory that contains flow/ and classic/. DARCYBENCH is the binary.
set -euo pipefail
cd "$(dirname "$0")/.."
matrix_directory=${REAL:-../shared/matrices}
darcybench=${DARCYBENCH:-target/release/darcybench}
results_directory=results/pieces
flow_systems=("$matrix_directory/flow/norne.mtx.zst" "$matrix_directory/flow/spe9.mtx.zst")
shard_count=4

launcher=()

# Keeps only results.json: the merged report contains everything else.
run_benchmark() {
    local output_directory=$results_directory/$1
    shift
    "${launcher[@]}" "$darcybench" bench "$@" --case-time 0.2 --out "$output_directory" >/dev/null
    find "$output_directory" -maxdepth 1 -type f ! -name results.json -delete
}

case ${1:-} in
shard)
    run_benchmark "shard-${2:?which shard, 1 to $shard_count}" paper "$matrix_directory/flow" "$matrix_directory/classic" --precond none,kk --shard "$2/$shard_count"
    ;;
cpr)
    run_benchmark cpr paper "$matrix_directory/flow" "$matrix_directory/classic" --precond cpr --devices cpu,gpu --max-unknowns 3m
    ;;
methods)
    systems=("${flow_systems[@]}" paper:2 paper:8)
    run_benchmark preconditioners "${systems[@]}" --devices cpu,gpu --precond block-jacobi,ras,ilu0,ainv
    run_benchmark threads "${systems[@]}" --devices cpu --precond kk --threads 1,2,4,8
    original_settings=(--devices gpu --precond kk --precision double --overlap-threshold 0)
    run_benchmark 2013 "${systems[@]}" "${original_settings[@]}" --parts 112 --schedule rows,levels
    run_benchmark small-parts "${systems[@]}" "${original_settings[@]}"
    run_benchmark double "${systems[@]}" --devices cpu,gpu --precond kk --precision double
    ;;
cusparse)
    mkdir -p "$results_directory"
    scripts/compare.py cusparse --darcybench "$darcybench" --rows "$results_directory/cusparse.csv" \
        "${flow_systems[@]}" paper:{2,3,7,8,10,13,20,28,38,44}
    ;;
ranks)
    # The report treats each rank count as a device, so these runs get a separate report.
    results_directory=results/ranks/pieces
    cpu_settings=(--devices cpu --precond kk)
    run_on_ranks() {
        local launcher=(mpirun --oversubscribe --bind-to core:overload-allowed -np "$1")
        run_benchmark "${@:2}" "${cpu_settings[@]}" --threads 1
    }
    # Interleaved, because a shared machine's speed drifts. The report takes each configuration's median run.
    for round in 1 2 3 4 5 6 7; do
        run_benchmark "threads-3m-$round" scaling:3m "${cpu_settings[@]}"
        run_on_ranks 16 "ranks-3m-$round" scaling:3m
    done
    for round in 1 2 3; do
        run_benchmark "threads-700k-$round" scaling:700k "${cpu_settings[@]}"
        for rank_count in 1 2 4 8 16; do
            run_on_ranks $rank_count "ranks-$rank_count-$round" scaling:700k
        done
        run_on_ranks 1 "weak-1-$round" scaling:200k
        run_on_ranks 8 "weak-8-$round" scaling:1500k
    done
    ;;
workloads)
    run_benchmark transport --workload transport --precision mixed,double
    run_benchmark relaxation --workload relaxation
    run_benchmark large-grid --workload relaxation --grid 6000x6000x1 --method red-black,xsor --max-iter 200 --devices cpu,gpu
    ;;
report)
    "$darcybench" report "$results_directory" --out results/report
    "$darcybench" report results/ranks/pieces --out results/ranks/report
    ;;
*)
    sed -n '2,12s/^# \?//p' scripts/study.sh >&2
    exit 2
    ;;
esac
