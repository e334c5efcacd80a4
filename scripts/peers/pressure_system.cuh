// CPR's pressure system on the device: true-IMPES weights, the pressure matrix, restriction and prolongation.
#pragma once
#include "decoupling.hpp"
#include "device.cuh"

// Device arrays, passed to the kernels by value.
struct PressureSystem {
  int cell_count, block_count, block_size, pressure;
  const int *row_offsets, *columns;
  const double* values;
  // The row of each block; the diagonal block of each row; the blocks of each column.
  const int *block_rows, *diagonal_blocks, *column_offsets, *column_blocks;
  // The result of `pivot_rows`. A column sum must add the same equation of every cell.
  const int* equation_rows;
  // The block column sum and the weights of each cell; the pressure column of each block.
  double *column_sums, *weights, *pressure_columns;
};

PressureSystem upload_pressure_system(const BlockMatrix& a, const std::vector<int>& equation_rows, int pressure) {
  const int B = a.block_size, block_count = a.columns.size();
  std::vector<int> block_rows(block_count), diagonal_blocks(a.row_count), column_offsets(a.row_count + 1), column_blocks(block_count);
#pragma omp parallel for
  for (int i = 0; i < a.row_count; ++i) {
    std::fill(block_rows.begin() + a.row_offsets[i], block_rows.begin() + a.row_offsets[i + 1], i);
    diagonal_blocks[i] = a.find_block(i, i);
  }
  for (int column : a.columns) ++column_offsets[column];
  std::partial_sum(column_offsets.begin(), column_offsets.end(), column_offsets.begin());
  for (int k = block_count - 1; k >= 0; --k) column_blocks[--column_offsets[a.columns[k]]] = k;
  return {a.row_count, block_count, B, pressure,
          upload_array(a.row_offsets), upload_array(a.columns), upload_array(a.values),
          upload_array(block_rows), upload_array(diagonal_blocks), upload_array(column_offsets), upload_array(column_blocks),
          upload_array(equation_rows),
          allocate_array(a.count_unknowns() * B), allocate_array(a.count_unknowns()), allocate_array(size_t(block_count) * B)};
}

// One thread per entry of a sum, whose rows are in its cell's pivot order.
__global__ void sum_block_columns(PressureSystem s) {
  const int B = s.block_size, index = get_thread_index(), cell = index / (B * B), equation = index / B % B, c = index % B;
  if (cell >= s.cell_count) return;
  double sum = 0;
  for (int position = s.column_offsets[cell]; position < s.column_offsets[cell + 1]; ++position) {
    const size_t k = s.column_blocks[position];
    sum += s.values[(k * B + s.equation_rows[s.block_rows[k] * B + equation]) * B + c];
  }
  s.column_sums[(cell * B + s.equation_rows[cell * B + equation]) * B + c] = sum;
}

__global__ void compute_weights(PressureSystem s) {
  const int B = s.block_size, cell = get_thread_index();
  if (cell >= s.cell_count) return;
  double* weights = s.weights + cell * B;
  compute_true_impes_weights(s.column_sums + cell * B * B, s.values + size_t(s.diagonal_blocks[cell]) * B * B, B, s.pressure, weights);
  normalize_weights(B, weights);
}

// One thread per block. The diagonal entry comes first in its row, as hypre requires.
__global__ void build_pressure_matrix(PressureSystem s, int* matrix_columns, double* matrix_values) {
  const int B = s.block_size, k = get_thread_index();
  if (k >= s.block_count) return;
  const int row = s.block_rows[k], diagonal = s.diagonal_blocks[row], position = k == diagonal ? s.row_offsets[row] : k + (k < diagonal);
  double sum = 0;
  for (int r = 0; r < B; ++r) {
    const double value = s.values[(size_t(k) * B + r) * B + s.pressure];
    s.pressure_columns[size_t(k) * B + r] = value;
    sum += s.weights[row * B + r] * value;
  }
  matrix_columns[position] = s.columns[k];
  matrix_values[position] = sum;
}

// r_p = W r, x_p = 0
__global__ void restrict_residual(PressureSystem s, const double* r, double* r_p, double* x_p) {
  const int B = s.block_size, cell = get_thread_index();
  if (cell >= s.cell_count) return;
  double sum = 0;
  for (int i = cell * B; i < (cell + 1) * B; ++i) sum += s.weights[i] * r[i];
  r_p[cell] = sum;
  x_p[cell] = 0;
}

// result = r - A P x_p, which reads only the pressure columns of A.
__global__ void subtract_pressure_product(PressureSystem s, const double* r, const double* x_p, double* result) {
  const int B = s.block_size, i = get_thread_index(), cell = i / B;
  if (cell >= s.cell_count) return;
  double sum = r[i];
  for (int k = s.row_offsets[cell]; k < s.row_offsets[cell + 1]; ++k) sum -= s.pressure_columns[size_t(k) * B + i % B] * x_p[s.columns[k]];
  result[i] = sum;
}

// x += P x_p
__global__ void add_pressure_correction(PressureSystem s, const double* x_p, double* x) {
  const int cell = get_thread_index();
  if (cell < s.cell_count) x[cell * s.block_size + s.pressure] += x_p[cell];
}
