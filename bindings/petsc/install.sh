#!/usr/bin/env bash
# Builds the PETSc plug-in against the C library that is installed in PREFIX, and puts it beside that library.
#
#     bindings/petsc/install.sh PREFIX
#
# pkg-config finds PETSc, also through PETSC_DIR and PETSC_ARCH. CC must be the MPI compiler that PETSc was built with.
set -euo pipefail

source_directory=$(dirname "$0")
prefix=${DESTDIR:-}${1:?usage: install.sh PREFIX}
if [[ ! -f $prefix/lib/libdarcybench_c.so ]]; then
    echo "error: $prefix has no lib/libdarcybench_c.so; run bindings/c/install.sh $1" >&2
    exit 2
fi

export PKG_CONFIG_PATH=${PETSC_DIR:+$PETSC_DIR/${PETSC_ARCH:-}/lib/pkgconfig:}${PKG_CONFIG_PATH:-}
flags="${CFLAGS:--O2} $(pkg-config --cflags --libs PETSc)"
# shellcheck disable=SC2016,SC2086
"${CC:-mpicc}" -shared -fPIC -fvisibility=hidden -o "$prefix/lib/libdarcybench_petsc.so" "$source_directory"/src/*.c \
    -I "$prefix/include" -L "$prefix/lib" -ldarcybench_c -Wl,-rpath,'$ORIGIN' $flags
echo "installed $prefix/lib/libdarcybench_petsc.so"
