// The darcybench solver of a Flow run, and its totals. It outlives the preconditioner objects that Flow recreates.
#pragma once

#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "darcybench.h"

namespace darcybench {

// Flow retries with a shorter time step after a std::runtime_error, and ends the run after a std::logic_error.
[[noreturn]] inline void stop_simulation(const std::string& message) { throw std::logic_error("darcybench: " + message); }

struct BlockPattern {
  int32_t block_size = 0;
  std::vector<int32_t> row_offsets{0}, column_indices;

  bool operator==(const BlockPattern& other) const {
    return block_size == other.block_size && row_offsets == other.row_offsets && column_indices == other.column_indices;
  }
};

class Session {
 public:
  // Keeps the solver if the pattern and the options are unchanged.
  void configure_solver(BlockPattern pattern, const std::string& options) {
    if (solver_ && pattern == pattern_ && options == options_) return;
    const auto start = Clock::now();
    darcybench_solver_destroy(solver_);
    previous_result_ = {};
    pattern_ = std::move(pattern);
    options_ = options;
    if (darcybench_solver_create(options.c_str(), pattern_.block_size, pattern_.row_offsets.size() - 1,
                                 pattern_.row_offsets.data(), pattern_.column_indices.data(), &solver_)) {
      stop_simulation(darcybench_get_last_error());
    }
    ++pattern_count_;
    analyse_ms_ += measure_elapsed_ms(start);
    library_ms_ += measure_elapsed_ms(start);
  }

  darcybench_result solve_system(const double* values, const double* rhs, double* x) {
    const auto start = Clock::now();
    darcybench_result result;
    const int code = darcybench_solver_update_and_solve(solver_, values, rhs, x, &result);
    library_ms_ += measure_elapsed_ms(start);
    if (code == DARCYBENCH_RESOURCE_FAILURE) stop_simulation(darcybench_get_last_error());
    ++solve_count_;
    // Bad input is a value that is not finite, which a shorter time step may also avoid.
    if (code != DARCYBENCH_OK) {
      ++failure_count_;
      std::fprintf(stderr, "darcybench: %s\n", darcybench_get_last_error());
    }
    if (result.status != DARCYBENCH_STATUS_ERROR) add_to_totals(result);
    return result;
  }

  // Runs at exit. The solver is not destroyed, since an OpenCL driver may have been unloaded by then.
  ~Session() {
    // The MPI daemon that Flow starts loads this library too.
    if (solve_count_ == 0) return;
    std::printf("darcybench: solves=%ld failed_solves=%ld cpr_solves=%ld iterations=%ld failed_iterations=%ld "
                "rebuilds=%ld patterns=%ld\n",
                solve_count_, failure_count_, cpr_solve_count_, iteration_count_, failed_iteration_count_,
                rebuild_count_, pattern_count_);
    std::printf("darcybench seconds: total=%.3f compile=%.3f analyse=%.3f rebuild=%.3f copy=%.3f factor=%.3f "
                "solve=%.3f\n",
                library_ms_ / 1e3, compile_ms_ / 1e3, analyse_ms_ / 1e3, rebuild_ms_ / 1e3, copy_ms_ / 1e3,
                factor_ms_ / 1e3, solve_ms_ / 1e3);
  }

 private:
  using Clock = std::chrono::steady_clock;

  static double measure_elapsed_ms(Clock::time_point start) {
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }

  void add_to_totals(const darcybench_result& result) {
    cpr_solve_count_ += std::string(result.precond) == "cpr";
    iteration_count_ += result.iterations + result.failed_iterations;
    failed_iteration_count_ += result.failed_iterations;
    copy_ms_ += result.matrix_copy_ms + result.vector_copy_ms;
    factor_ms_ += result.factor_ms;
    solve_ms_ += result.solve_ms;
    // These fields are cumulative for one solver.
    rebuild_count_ += result.rebuild_count - previous_result_.rebuild_count;
    compile_ms_ += result.total_compile_ms - previous_result_.total_compile_ms;
    analyse_ms_ += result.total_analyse_ms - previous_result_.total_analyse_ms;
    rebuild_ms_ += result.total_rebuild_ms - previous_result_.total_rebuild_ms;
    previous_result_ = result;
  }

  darcybench_solver* solver_ = nullptr;
  BlockPattern pattern_;
  std::string options_;
  darcybench_result previous_result_{};
  long solve_count_ = 0, failure_count_ = 0, cpr_solve_count_ = 0, iteration_count_ = 0, failed_iteration_count_ = 0,
       rebuild_count_ = 0, pattern_count_ = 0;
  double library_ms_ = 0, compile_ms_ = 0, analyse_ms_ = 0, rebuild_ms_ = 0, copy_ms_ = 0, factor_ms_ = 0, solve_ms_ = 0;
};

}  // namespace darcybench
