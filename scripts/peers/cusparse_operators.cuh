// cuSPARSE's SpMV and ILU(0) for a block matrix, and the orderings that they need.
#pragma once
#include "device.cuh"

// cuSPARSE does not pivot, so each cell's equations are put in pivot order first. Residual norms are unchanged.
// Returns the row within its block of each original equation.
std::vector<int> pivot_rows(BlockMatrix& a, std::vector<double>& b) {
  const int B = a.block_size, BB = B * B;
  std::vector<int> equation_rows(a.count_unknowns());
#pragma omp parallel for
  for (int i = 0; i < a.row_count; ++i) {
    double d[kMaxBlockSize * kMaxBlockSize];
    int equations[kMaxBlockSize];
    std::iota(equations, equations + B, 0);
    std::copy_n(a.get_block(a.find_block(i, i)), BB, d);
    for (int c = 0; c < B; ++c) {
      int pivot = c;
      for (int r = c; r < B; ++r)
        if (fabs(d[r * B + c]) > fabs(d[pivot * B + c])) pivot = r;
      if (pivot != c) {
        auto swap_rows = [&](double* block) { std::swap_ranges(block + c * B, block + c * B + B, block + pivot * B); };
        swap_rows(d);
        for (size_t k = a.row_offsets[i]; k < size_t(a.row_offsets[i + 1]); ++k) swap_rows(&a.values[k * BB]);
        std::swap(b[size_t(i) * B + c], b[size_t(i) * B + pivot]);
        std::swap(equations[c], equations[pivot]);
      }
      for (int r = c + 1; r < B; ++r)
        for (int j = B - 1; j >= c; --j) d[r * B + j] -= d[r * B + c] / d[c * B + c] * d[c * B + j];
    }
    for (int r = 0; r < B; ++r) equation_rows[size_t(i) * B + equations[r]] = r;
  }
  return equation_rows;
}

// Greedy multicolour order: few dependency levels, at the price of more iterations.
std::vector<int> compute_colours(const BlockMatrix& a) {
  std::vector<int> colours(a.row_count, -1), last_used_by(a.row_count + 1, -1);
  for (int i = 0; i < a.row_count; ++i) {
    for (int k = a.row_offsets[i]; k < a.row_offsets[i + 1]; ++k)
      if (colours[a.columns[k]] >= 0) last_used_by[colours[a.columns[k]]] = i;
    for (colours[i] = 0; last_used_by[colours[i]] == i;) ++colours[i];
  }
  return colours;
}

BlockMatrix convert_to_scalar(const BlockMatrix& a, bool drop_zeros) {
  const int B = a.block_size;
  auto visit_entries = [&](int row, auto visit) {
    for (int k = a.row_offsets[row / B]; k < a.row_offsets[row / B + 1]; ++k)
      for (int c = 0; c < B; ++c)
        if (const double value = a.get_block(k)[row % B * B + c]; value != 0 || !drop_zeros) visit(a.columns[k] * B + c, value);
  };
  BlockMatrix s = allocate_matrix(a.count_unknowns(), 1, [&](int row) {
    int length = 0;
    visit_entries(row, [&](int, double) { ++length; });
    return length;
  });
#pragma omp parallel for
  for (int row = 0; row < s.row_count; ++row) {
    int index = s.row_offsets[row];
    visit_entries(row, [&](int column, double value) { s.columns[index] = column, s.values[index++] = value; });
  }
  return s;
}

struct Ilu {
  std::function<void()> analyse, factor;
  LinearOperator apply;
};

cusparseMatDescr_t create_descriptor(cusparseFillMode_t fill, cusparseDiagType_t diagonal) {
  cusparseMatDescr_t d;
  CHECK(cusparseCreateMatDescr(&d));
  cusparseSetMatFillMode(d, fill);
  cusparseSetMatDiagType(d, diagonal);
  return d;
}

// The faster of block SpMV and scalar SpMV without stored zeros.
LinearOperator select_fastest_spmv(const BlockMatrix& a, double* x, double* y) {
  const BlockMatrix s = convert_to_scalar(a, true);
  LinearOperator scalar_spmv = create_csr_spmv(s, upload_array(s.values), &kZero, x, y);
  if (a.block_size == 1) return scalar_spmv;
  LinearOperator block_spmv =
      [m = a.row_count, B = a.block_size, nonzero_count = int(a.columns.size()), row_offsets = upload_array(a.row_offsets),
       columns = upload_array(a.columns), values = upload_array(a.values),
       general = create_descriptor(CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_NON_UNIT)](double* input, double* output) {
        CHECK(cusparseDbsrmv(sparse_handle, CUSPARSE_DIRECTION_ROW, kNoTranspose, m, m, nonzero_count, &kOne, general, values, row_offsets,
                             columns, B, input, &kZero, output));
      };
  return measure_median_ms([&] { scalar_spmv(x, y); }, 9) < measure_median_ms([&] { block_spmv(x, y); }, 9) ? scalar_spmv : block_spmv;
}

Ilu create_block_ilu(const BlockMatrix& a) {
  const int m = a.row_count, B = a.block_size, nonzero_count = a.columns.size();
  const size_t bytes = a.values.size() * sizeof(double);
  int *row_offsets = upload_array(a.row_offsets), *columns = upload_array(a.columns);
  double *values = upload_array(a.values), *lu = allocate_array(a.values.size()), *y = allocate_array(a.count_unknowns());
  CHECK(cudaMemcpy(lu, values, bytes, cudaMemcpyDeviceToDevice));
  const auto block_layout = CUSPARSE_DIRECTION_ROW;
  const auto policy = CUSPARSE_SOLVE_POLICY_USE_LEVEL;
  auto A = create_descriptor(CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_NON_UNIT);
  auto L = create_descriptor(CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_UNIT);
  auto U = create_descriptor(CUSPARSE_FILL_MODE_UPPER, CUSPARSE_DIAG_TYPE_NON_UNIT);
  bsrilu02Info_t ilu;
  bsrsv2Info_t lower, upper;
  CHECK(cusparseCreateBsrilu02Info(&ilu));
  CHECK(cusparseCreateBsrsv2Info(&lower));
  CHECK(cusparseCreateBsrsv2Info(&upper));
  int size[3];
  CHECK(cusparseDbsrilu02_bufferSize(sparse_handle, block_layout, m, nonzero_count, A, lu, row_offsets, columns, B, ilu, size));
  CHECK(cusparseDbsrsv2_bufferSize(sparse_handle, block_layout, kNoTranspose, m, nonzero_count, L, lu, row_offsets, columns, B, lower,
                                   size + 1));
  CHECK(cusparseDbsrsv2_bufferSize(sparse_handle, block_layout, kNoTranspose, m, nonzero_count, U, lu, row_offsets, columns, B, upper,
                                   size + 2));
  char* workspace = allocate_array<char>(*std::max_element(size, size + 3));
  return {[=] {
            CHECK(cusparseDbsrilu02_analysis(sparse_handle, block_layout, m, nonzero_count, A, lu, row_offsets, columns, B, ilu, policy,
                                             workspace));
            CHECK(cusparseDbsrsv2_analysis(sparse_handle, block_layout, kNoTranspose, m, nonzero_count, L, lu, row_offsets, columns, B,
                                           lower, policy, workspace));
            CHECK(cusparseDbsrsv2_analysis(sparse_handle, block_layout, kNoTranspose, m, nonzero_count, U, lu, row_offsets, columns, B,
                                           upper, policy, workspace));
          },
          [=] {
            CHECK(cudaMemcpy(lu, values, bytes, cudaMemcpyDeviceToDevice));
            CHECK(cusparseDbsrilu02(sparse_handle, block_layout, m, nonzero_count, A, lu, row_offsets, columns, B, ilu, policy, workspace));
          },
          [=](double* x, double* out) {
            CHECK(cusparseDbsrsv2_solve(sparse_handle, block_layout, kNoTranspose, m, nonzero_count, &kOne, L, lu, row_offsets, columns, B,
                                        lower, x, y, policy, workspace));
            CHECK(cusparseDbsrsv2_solve(sparse_handle, block_layout, kNoTranspose, m, nonzero_count, &kOne, U, lu, row_offsets, columns, B,
                                        upper, y, out, policy, workspace));
          }};
}

Ilu create_scalar_ilu(const BlockMatrix& a) {
  const int n = a.row_count, nonzero_count = a.columns.size();
  int *row_offsets = upload_array(a.row_offsets), *columns = upload_array(a.columns);
  double *values = upload_array(a.values), *lu = allocate_array(a.values.size()), *y = allocate_array(n);
  const size_t bytes = a.values.size() * sizeof(double);
  CHECK(cudaMemcpy(lu, values, bytes, cudaMemcpyDeviceToDevice));
  const auto policy = CUSPARSE_SOLVE_POLICY_USE_LEVEL;
  const auto algorithm = CUSPARSE_SPSV_ALG_DEFAULT;
  auto create_triangle = [&](cusparseFillMode_t fill, cusparseDiagType_t diagonal) {
    auto d = create_csr_descriptor(a, row_offsets, columns, lu);
    CHECK(cusparseSpMatSetAttribute(d, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill));
    CHECK(cusparseSpMatSetAttribute(d, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal));
    return d;
  };
  auto L = create_triangle(CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_UNIT);
  auto U = create_triangle(CUSPARSE_FILL_MODE_UPPER, CUSPARSE_DIAG_TYPE_NON_UNIT);
  auto legacy = create_descriptor(CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_NON_UNIT);
  cusparseDnVecDescr_t in, mid, out;
  for (auto* v : {&in, &mid, &out}) CHECK(cusparseCreateDnVec(v, n, y, kValueType));
  csrilu02Info_t ilu;
  cusparseSpSVDescr_t lower, upper;
  CHECK(cusparseCreateCsrilu02Info(&ilu));
  CHECK(cusparseSpSV_createDescr(&lower));
  CHECK(cusparseSpSV_createDescr(&upper));
  int ilu_size;
  size_t size[2];
  CHECK(cusparseDcsrilu02_bufferSize(sparse_handle, n, nonzero_count, legacy, lu, row_offsets, columns, ilu, &ilu_size));
  CHECK(cusparseSpSV_bufferSize(sparse_handle, kNoTranspose, &kOne, L, in, mid, kValueType, algorithm, lower, size));
  CHECK(cusparseSpSV_bufferSize(sparse_handle, kNoTranspose, &kOne, U, mid, out, kValueType, algorithm, upper, size + 1));
  char *ilu_workspace = allocate_array<char>(ilu_size), *lower_workspace = allocate_array<char>(size[0]),
       *upper_workspace = allocate_array<char>(size[1]);
  return {
      [=] {
        CHECK(cusparseDcsrilu02_analysis(sparse_handle, n, nonzero_count, legacy, lu, row_offsets, columns, ilu, policy, ilu_workspace));
        CHECK(cusparseSpSV_analysis(sparse_handle, kNoTranspose, &kOne, L, in, mid, kValueType, algorithm, lower, lower_workspace));
        CHECK(cusparseSpSV_analysis(sparse_handle, kNoTranspose, &kOne, U, mid, out, kValueType, algorithm, upper, upper_workspace));
      },
      [=] {
        CHECK(cudaMemcpy(lu, values, bytes, cudaMemcpyDeviceToDevice));
        CHECK(cusparseDcsrilu02(sparse_handle, n, nonzero_count, legacy, lu, row_offsets, columns, ilu, policy, ilu_workspace));
        CHECK(cusparseSpSV_updateMatrix(sparse_handle, lower, lu, CUSPARSE_SPSV_UPDATE_GENERAL));
        CHECK(cusparseSpSV_updateMatrix(sparse_handle, upper, lu, CUSPARSE_SPSV_UPDATE_GENERAL));
      },
      [=](double* x, double* result) {
        cusparseDnVecSetValues(in, x);
        cusparseDnVecSetValues(out, result);
        CHECK(cusparseSpSV_solve(sparse_handle, kNoTranspose, &kOne, L, in, mid, kValueType, algorithm, lower));
        CHECK(cusparseSpSV_solve(sparse_handle, kNoTranspose, &kOne, U, mid, out, kValueType, algorithm, upper));
      }};
}

// Scalar factors if `variant` begins with "csr", block factors otherwise.
Ilu create_ilu(const BlockMatrix& a, const std::string& variant) {
  return variant.rfind("csr", 0) == 0 || a.block_size == 1 ? create_scalar_ilu(convert_to_scalar(a, false)) : create_block_ilu(a);
}
