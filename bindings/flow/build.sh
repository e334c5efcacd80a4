#!/usr/bin/env bash
# Builds the Flow plug-in against libdarcybench_c.a. docs/flow.md lists the packages that it needs.
#
#     bindings/flow/build.sh [LIBRARY_DIRECTORY [OUTPUT_FILE]]
#
# The defaults are target/release, and libdarcybench_flow.so in that directory. CPLUS_INCLUDE_PATH names headers that
# are not installed.
set -euo pipefail

source_directory=$(dirname "$0")
library_directory=${1:-$source_directory/../../target/release}
output_file=${2:-$library_directory/libdarcybench_flow.so}
if [[ ! -f $library_directory/libdarcybench_c.a ]]; then
    echo "error: $library_directory has no libdarcybench_c.a; run cargo build --release --workspace" >&2
    exit 2
fi

# The library's symbols stay private to the plug-in.
mpicxx -std=c++17 -O2 -Wall -Wextra -Werror -DHAVE_MPI=1 -DOMPI_SKIP_MPICXX -fPIC -shared \
    -I "$source_directory/../c/include" "$source_directory/plugin.cpp" "$library_directory/libdarcybench_c.a" \
    -l:libopmsimulators.so.2022.10 -ldunecommon -Wl,--no-undefined,--gc-sections,--exclude-libs,ALL -o "$output_file"
