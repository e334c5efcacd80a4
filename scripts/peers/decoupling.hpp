// CPR's decoupling weights of one cell, on the host and on the device.
#pragma once
#include "system.hpp"

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__
#else
#define HOST_DEVICE
#endif

// Row `pressure` of the inverse of a row-major block: solves block^T w = e_pressure by Gauss-Jordan with row pivoting.
// Returns whether all B weights are finite.
HOST_DEVICE inline bool compute_inverse_row(const double* block, int B, int pressure, double* weights) {
  double augmented[kMaxBlockSize][kMaxBlockSize + 1];
  for (int i = 0; i < B; ++i) {
    for (int j = 0; j < B; ++j) augmented[i][j] = block[j * B + i];
    augmented[i][B] = i == pressure;
  }
  for (int column = 0; column < B; ++column) {
    int pivot = column;
    for (int i = column; i < B; ++i)
      if (fabs(augmented[i][column]) > fabs(augmented[pivot][column])) pivot = i;
    for (int j = column; j <= B; ++j) {
      const double value = augmented[pivot][j];
      augmented[pivot][j] = augmented[column][j];
      augmented[column][j] = value;
    }
    for (int i = 0; i < B; ++i) {
      const double factor = i == column ? 0 : augmented[i][column] / augmented[column][column];
      for (int j = column; j <= B; ++j) augmented[i][j] -= factor * augmented[column][j];
    }
  }
  bool is_finite = true;
  for (int i = 0; i < B; ++i) {
    weights[i] = augmented[i][B] / augmented[i][i];
    is_finite &= std::isfinite(weights[i]);
  }
  return is_finite;
}

// True-IMPES weights are orthogonal to the non-pressure columns of the block column sum, in which the fluxes cancel. Where
// they do not exist, the result is the quasi-IMPES weights. Overwrites the pressure column of `column_sum`.
HOST_DEVICE inline void compute_true_impes_weights(double* column_sum, const double* diagonal, int B, int pressure, double* weights) {
  // The sum's own pressure column may vanish; the diagonal block's gives the same direction and a unit diagonal.
  for (int r = 0; r < B; ++r) column_sum[r * B + pressure] = diagonal[r * B + pressure];
  if (!compute_inverse_row(column_sum, B, pressure, weights)) compute_inverse_row(diagonal, B, pressure, weights);
}

// Scales the weights to a largest magnitude of 1, as OPM Flow does.
HOST_DEVICE inline void normalize_weights(int B, double* weights) {
  double max_magnitude = 0;
  for (int r = 0; r < B; ++r) max_magnitude = fmax(max_magnitude, fabs(weights[r]));
  for (int r = 0; r < B; ++r) weights[r] /= max_magnitude;
}
