// Right-preconditioned BiCGStab from a zero initial guess, and its timing.
#pragma once
#include "cusparse_operators.cuh"

// The dot products of one iteration; they stay on the device.
struct Dots {
  double rho, next_rho, bv, ts, tt, rr;
};

// p = r + beta (p - omega v)
__global__ void update_direction(int n, const Dots* d, const double* r, const double* v, double* p) {
  int i = get_thread_index();
  double omega = d->ts / d->tt;
  if (i < n) p[i] = r[i] + d->next_rho / d->bv / omega * (p[i] - omega * v[i]);
}

// r -= alpha v
__global__ void update_residual(int n, Dots* d, const double* v, double* r) {
  int i = get_thread_index();
  if (i < n) r[i] -= d->next_rho / d->bv * v[i];
  if (i == 0) d->rho = d->next_rho;
}

// x += alpha y + omega z, r -= omega t
__global__ void update_solution_and_residual(int n, const Dots* d, const double* y, const double* z, const double* t, double* x,
                                             double* r) {
  int i = get_thread_index();
  if (i >= n) return;
  double omega = d->ts / d->tt;
  x[i] += d->rho / d->bv * y[i] + omega * z[i];
  r[i] -= omega * t[i];
}

double compute_relative_residual(const BlockMatrix& a, const std::vector<double>& x, const std::vector<double>& b) {
  const int B = a.block_size;
  double rr = 0, bb = 0;
#pragma omp parallel for reduction(+ : rr, bb)
  for (int i = 0; i < a.row_count; ++i)
    for (int r = 0; r < B; ++r) {
      double residual = b[size_t(i) * B + r];
      bb += residual * residual;
      for (int k = a.row_offsets[i]; k < a.row_offsets[i + 1]; ++k)
        for (int c = 0; c < B; ++c) residual -= a.get_block(k)[r * B + c] * x[size_t(a.columns[k]) * B + c];
      rr += residual * residual;
    }
  return sqrt(rr / bb);
}

// Borrows `a` and `rhs`.
class Bicgstab {
 public:
  Bicgstab(const BlockMatrix& a, const std::vector<double>& rhs, double tolerance, int run_count)
      : a(a), rhs(rhs), tolerance(tolerance), run_count(run_count) {
    CHECK(cublasSetPointerMode(blas_handle, CUBLAS_POINTER_MODE_DEVICE));
  }

  // Times the solve, and the phases of `ilu` if `precondition` uses one. An empty `precondition` is the identity.
  // `row` supplies the names.
  ResultRow measure_solve(ResultRow row, const LinearOperator& precondition, const Ilu* ilu, int max_iterations) {
    if (ilu) {
      row.analyse_ms = measure_median_ms(ilu->analyse, 1);
      ilu->factor();
      row.factor_ms = measure_median_ms(ilu->factor, run_count);
    }
    // The libraries load their kernels at the first call.
    solve_system(precondition, 1);
    row.solve_ms = measure_median_ms([&] { row.iterations = solve_system(precondition, max_iterations); }, run_count);

    std::vector<double> solution(n);
    CHECK(cudaMemcpy(solution.data(), x, n * sizeof(double), cudaMemcpyDeviceToHost));
    row.residual = compute_relative_residual(a, solution, rhs);
    row.tolerance = tolerance;
    cudaDeviceProp properties;
    CHECK(cudaGetDeviceProperties(&properties, 0));
    row.device = properties.name;
    return row;
  }

 private:
  // Returns the iteration count. Without a preconditioner, all `max_iterations` run.
  int solve_system(const LinearOperator& precondition, int max_iterations) {
    double *y = precondition ? preconditioned_p : p, *z = precondition ? preconditioned_r : r;
    auto compute_dot = [&](double* f, double* g, double* out) { CHECK(cublasDdot(blas_handle, n, f, 1, g, 1, out)); };
    const Dots initial_dots{bb, bb, 1, 1, 1, bb};
    CHECK(cudaMemcpy(d, &initial_dots, sizeof initial_dots, cudaMemcpyHostToDevice));
    for (double* f : {x, p, v}) cudaMemsetAsync(f, 0, n * sizeof(double));
    cublasDcopy(blas_handle, n, b, 1, r, 1);
    int iterations = 0;
    for (double rr = bb; rr > tolerance * tolerance * bb && iterations < max_iterations; ++iterations) {
      launch_kernel(update_direction, n, n, d, r, v, p);
      if (precondition) precondition(p, y);
      multiply(y, v);
      compute_dot(b, v, &d->bv);
      launch_kernel(update_residual, n, n, d, v, r);
      if (precondition) precondition(r, z);
      multiply(z, t);
      compute_dot(t, r, &d->ts);
      compute_dot(t, t, &d->tt);
      launch_kernel(update_solution_and_residual, n, n, d, y, z, t, x, r);
      compute_dot(b, r, &d->next_rho);
      compute_dot(r, r, &d->rr);
      if (precondition) CHECK(cudaMemcpy(&rr, &d->rr, sizeof rr, cudaMemcpyDeviceToHost));
    }
    return iterations;
  }

  const BlockMatrix& a;
  const std::vector<double>& rhs;
  const double tolerance;
  const int run_count, n = a.count_unknowns();
  const double bb = std::inner_product(rhs.begin(), rhs.end(), rhs.begin(), 0.0);
  const AllocationScope scope;
  double *b = upload_array(rhs), *x = allocate_array(n), *r = allocate_array(n), *p = allocate_array(n), *v = allocate_array(n),
         *t = allocate_array(n), *preconditioned_p = allocate_array(n), *preconditioned_r = allocate_array(n);
  Dots* d = allocate_array<Dots>(1);
  const LinearOperator multiply = select_fastest_spmv(a, b, t);
};
