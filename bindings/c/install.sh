#!/usr/bin/env bash
# Installs the C library, its header, its Fortran module, and its pkg-config and CMake files, on Linux.
#
#     bindings/c/install.sh PREFIX [LIBRARY_DIRECTORY]
#
# LIBRARY_DIRECTORY holds libdarcybench_c.a, and is target/release by default. DESTDIR stages the files for a package.
set -euo pipefail

source_directory=$(dirname "$0")
prefix=${DESTDIR:-}${1:?usage: install.sh PREFIX [LIBRARY_DIRECTORY]}
archive=${2:-${CARGO_TARGET_DIR:-$source_directory/../../target}/release}/libdarcybench_c.a
if [[ ! -f $archive ]]; then
    echo "error: $archive is missing; run cargo build --release -p darcybench-c" >&2
    exit 2
fi

version=$(sed -n '/^version = "/{s/.*"\(.*\)"/\1/p;q}' "$source_directory/../../Cargo.toml")
# As in Cargo, minor versions are incompatible before 1.0.
if [[ $version == 0.* ]]; then soversion=${version%.*}; else soversion=${version%%.*}; fi

umask 022
mkdir -p "$prefix"/{include,lib/pkgconfig,lib/cmake/darcybench}
install -m 644 "$source_directory"/include/darcybench.{h,f90} "$prefix/include"
install -m 644 "$archive" "$prefix/lib"

# Cargo's shared library has no soname, so that it runs from the build directory.
"${CC:-cc}" -shared -o "$prefix/lib/libdarcybench_c.so.$version" -Xlinker -soname="libdarcybench_c.so.$soversion" \
    -Xlinker --version-script="$source_directory/package/exports.map" \
    -Wl,--whole-archive "$archive" -Wl,--no-whole-archive,--gc-sections,--strip-debug,--no-undefined -lm -ldl -pthread
ln -sf "libdarcybench_c.so.$version" "$prefix/lib/libdarcybench_c.so.$soversion"
ln -sf "libdarcybench_c.so.$soversion" "$prefix/lib/libdarcybench_c.so"

for file in pkgconfig/darcybench.pc cmake/darcybench/darcybench-config{,-version}.cmake; do
    sed "s/@VERSION@/$version/; s/@SOVERSION@/$soversion/" "$source_directory/package/${file##*/}.in" >"$prefix/lib/$file"
done
echo "installed darcybench $version in $prefix"
