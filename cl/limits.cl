// Measures memory bandwidth (the STREAM triad) and launch overhead. This file is a separate program.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void compute_triad(global double2 *restrict a, global const double2 *restrict b,
                          global const double2 *restrict c) {
    const size_t index = get_global_id(0);
    a[index] = b[index] + 3.0 * c[index];
}

kernel void do_nothing(uint unused) {}
