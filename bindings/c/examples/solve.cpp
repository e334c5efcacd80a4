// Takes implicit time steps of 2D diffusion, in scalar CSR with 64-bit indices, and checks each solution.

#include <cmath>
#include <cstdint>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

#include <darcybench.h>

static void check_code(int code) {
  if (code != DARCYBENCH_OK) throw std::runtime_error(darcybench_get_last_error());
}

int main() try {
  constexpr std::int64_t side = 30, row_count = side * side;
  std::vector<std::int64_t> row_offsets{0}, column_indices;
  for (std::int64_t row = 0; row < row_count; ++row) {
    for (const auto column : {row, row - side, row + side, row % side ? row - 1 : -1, (row + 1) % side ? row + 1 : -1}) {
      if (column >= 0 && column < row_count) column_indices.push_back(column);
    }
    row_offsets.push_back(column_indices.size());
  }

  darcybench_solver* handle;
  check_code(darcybench_solver_create_i64("tol=1e-10", DARCYBENCH_SCALAR_CSR, 0, row_count, row_offsets.data(),
                                          column_indices.data(), &handle));
  const std::unique_ptr<darcybench_solver, decltype(&darcybench_solver_destroy)> solver(handle, darcybench_solver_destroy);

  std::vector<double> values(column_indices.size(), -1.0), x(row_count);
  x[row_count / 2] = 1;
  for (const double time_step : {1.0, 10.0, 100.0}) {
    std::vector<double> rhs(row_count);
    for (std::int64_t row = 0; row < row_count; ++row) {
      values[row_offsets[row]] = 1 / time_step + (row_offsets[row + 1] - row_offsets[row] - 1);
      rhs[row] = x[row] / time_step;
    }
    darcybench_result result;
    check_code(darcybench_solver_update_and_solve(solver.get(), values.data(), rhs.data(), x.data(), &result));

    double error = 0;
    for (std::int64_t row = 0; row < row_count; ++row) {
      double residual = rhs[row];
      for (auto entry = row_offsets[row]; entry < row_offsets[row + 1]; ++entry) {
        residual -= values[entry] * x[column_indices[entry]];
      }
      error += std::abs(residual);
    }
    std::cout << "C++: " << result.iterations << " iterations, residual " << error << '\n';
    if (!(error < 1e-8)) return 1;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
