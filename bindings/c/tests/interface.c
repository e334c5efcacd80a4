/* Tests the C library through its header, as a simulator would call it. The systems are synthetic. */

#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "darcybench.h"

enum { SIDE = 24, CELL_COUNT = SIDE * SIDE, BLOCK_SIZE = 2, UNKNOWN_COUNT = BLOCK_SIZE * CELL_COUNT };

static int32_t row_offsets[CELL_COUNT + 1], column_indices[5 * CELL_COUNT];
static double values[5 * CELL_COUNT][BLOCK_SIZE][BLOCK_SIZE], rhs[UNKNOWN_COUNT], x[UNKNOWN_COUNT];
static double *const flat_values = (double *)values;

#define CHECK(condition)                                                                                    \
  do {                                                                                                      \
    if (!(condition)) {                                                                                     \
      fprintf(stderr, "line %d: %s is false; last error: %s\n", __LINE__, #condition, darcybench_get_last_error()); \
      exit(1);                                                                                              \
    }                                                                                                       \
  } while (0)
#define CHECK_OK(call) CHECK((call) == DARCYBENCH_OK)
#define CHECK_ERROR(call, code, message) CHECK((call) == (code) && strstr(darcybench_get_last_error(), message))
#define CHECK_BAD_INPUT(call, message) CHECK_ERROR(call, DARCYBENCH_BAD_INPUT, message)

/* A five-point stencil with non-symmetric blocks and unsorted columns, and a zero initial guess. */
static void assemble_system(double storage_term) {
  int32_t block = 0;
  for (int cell = 0; cell < CELL_COUNT; ++cell) {
    const int left = cell % SIDE ? cell - 1 : -1, right = (cell + 1) % SIDE ? cell + 1 : -1;
    const int columns[] = {cell, cell + SIDE, left, right, cell - SIDE};
    for (int index = 0; index < 5; ++index) {
      if (columns[index] < 0 || columns[index] >= CELL_COUNT) continue;
      const double diagonal[2][2] = {{4 + storage_term, 0.5}, {2, 3}}, neighbour[2][2] = {{-1, 0}, {-0.5, -0.25}};
      memcpy(values[block], index ? neighbour : diagonal, sizeof diagonal);
      column_indices[block++] = columns[index];
    }
    row_offsets[cell + 1] = block;
  }
  for (int row = 0; row < UNKNOWN_COUNT; ++row) rhs[row] = cos(row) + 0.5;
  memset(x, 0, sizeof x);
}

static double compute_relative_residual(void) {
  double squared_residual = 0, squared_rhs = 0;
  for (int row = 0; row < UNKNOWN_COUNT; ++row) {
    double residual = rhs[row];
    for (int block = row_offsets[row / BLOCK_SIZE]; block < row_offsets[row / BLOCK_SIZE + 1]; ++block) {
      for (int column = 0; column < BLOCK_SIZE; ++column) {
        residual -= values[block][row % BLOCK_SIZE][column] * x[BLOCK_SIZE * column_indices[block] + column];
      }
    }
    squared_residual += residual * residual;
    squared_rhs += rhs[row] * rhs[row];
  }
  return sqrt(squared_residual / squared_rhs);
}

static int create_solver(const char *options, darcybench_solver **solver) {
  return darcybench_solver_create(options, BLOCK_SIZE, CELL_COUNT, row_offsets, column_indices, solver);
}

static darcybench_result solve_next_system(darcybench_solver *solver, double storage_term, double tolerance) {
  darcybench_result result;
  assemble_system(storage_term);
  CHECK_OK(darcybench_solver_update_and_solve(solver, flat_values, rhs, x, &result));
  CHECK(result.status == DARCYBENCH_STATUS_CONVERGED && result.iterations > 0 && result.residual <= tolerance);
  CHECK(fabs(compute_relative_residual() / result.residual - 1) < 1e-3);
  return result;
}

static void test_solves_sequence_with_default_options(void) {
  darcybench_solver *solver;
  darcybench_result result;
  CHECK_OK(create_solver(NULL, &solver));
  for (int step = 1; step <= 3; ++step) {
    assemble_system(0.1 * step);
    CHECK_OK(darcybench_solver_update_values(solver, flat_values));
    CHECK_OK(darcybench_solver_solve(solver, rhs, x, NULL));
    CHECK(compute_relative_residual() <= 1e-6);
  }
  /* The solution is now the initial guess. */
  CHECK_OK(darcybench_solver_solve(solver, rhs, x, &result));
  CHECK(result.iterations == 0 && (!strcmp(result.precond, "kk") || !strcmp(result.precond, "cpr")));
  solve_next_system(solver, 0.5, 1e-6);
  CHECK_BAD_INPUT(darcybench_solver_solve(solver, rhs, x, NULL), "update_values");
  darcybench_solver_destroy(solver);
}

static void test_applies_options_and_stopping_criteria(void) {
  darcybench_solver *solver;
  CHECK_OK(create_solver("device=cpu threads=1 precond=block-jacobi parts=4 tol=5e-3", &solver));
  darcybench_result result = solve_next_system(solver, 0.1, 5e-3);
  CHECK(!strcmp(result.precond, "block-jacobi") && result.residual > 1e-6 && result.failed_iterations == 0);
  CHECK(result.factor_ms > 0 && result.solve_ms > 0 && result.total_analyse_ms > 0 && result.total_rebuild_ms == 0);
  CHECK_OK(darcybench_solver_set_stop(solver, 1e-9, 0, 100));
  CHECK_BAD_INPUT(darcybench_solver_set_stop(solver, -1, 0, 1), "tolerance must be");
  CHECK_BAD_INPUT(darcybench_solver_set_stop(solver, 1, NAN, 1), "absolute_tolerance must be");
  CHECK_BAD_INPUT(darcybench_solver_set_stop(solver, 1, 0, -1), "max_iterations must be >= 0, got -1");
  solve_next_system(solver, 0.1, 1e-9);

  assemble_system(0.1);
  CHECK_OK(darcybench_solver_set_stop(solver, 1e-9, 0, 1));
  CHECK_ERROR(darcybench_solver_update_and_solve(solver, flat_values, rhs, x, &result), DARCYBENCH_NO_SOLUTION,
              "max-iterations after 1 iterations");
  CHECK(result.status == DARCYBENCH_STATUS_MAX_ITERATIONS && result.iterations == 1 && result.residual > 1e-9);
  darcybench_solver_destroy(solver);
}

static void test_rebuilds_on_request_and_takes_weights(void) {
  darcybench_solver *solver;
  CHECK_OK(create_solver("device=cpu precond=cpr pressure-index=0 rebuild=never repartition=never repair=off", &solver));
  const darcybench_result first = solve_next_system(solver, 0.1, 1e-6);
  CHECK(!strcmp(first.precond, "cpr") && first.rebuild_count == 0);
  CHECK_OK(darcybench_solver_request_rebuild(solver));
  CHECK(solve_next_system(solver, 0.1, 1e-6).rebuild_count == 1);
  CHECK_OK(darcybench_solver_request_repartition(solver));
  CHECK(solve_next_system(solver, 0.1, 1e-6).rebuild_count == 2);

  static double weights[UNKNOWN_COUNT];
  for (int row = 0; row < UNKNOWN_COUNT; ++row) weights[row] = 1;
  CHECK_OK(darcybench_solver_register_array(solver, weights, UNKNOWN_COUNT));
  CHECK_OK(darcybench_solver_set_weights(solver, weights));
  CHECK_OK(darcybench_solver_unregister_array(solver, weights));
  CHECK_BAD_INPUT(darcybench_solver_unregister_array(solver, weights), "not registered");
  CHECK_BAD_INPUT(darcybench_solver_register_array(solver, weights, -1), "count must be >= 1");
  solve_next_system(solver, 0.1, 1e-6);
  weights[UNKNOWN_COUNT - 1] = INFINITY;
  CHECK_BAD_INPUT(darcybench_solver_set_weights(solver, weights), "not finite");
  CHECK_OK(darcybench_solver_set_weights(solver, NULL));
  CHECK(solve_next_system(solver, 0.1, 1e-6).total_rebuild_ms > 0);
  darcybench_solver_destroy(solver);
}

static void test_rejects_bad_options_and_patterns(void) {
  darcybench_solver *solver = (darcybench_solver *)&solver;
  CHECK_BAD_INPUT(create_solver("tolerance=1", &solver), "unknown option \"tolerance\"");
  CHECK(solver == NULL);
  CHECK_BAD_INPUT(create_solver("tol=small", &solver), "tol must be a number");
  CHECK_BAD_INPUT(create_solver("precond=\xff", &solver), "precond must be one of");
  CHECK_BAD_INPUT(create_solver("threads=0", &solver), "thread count");
  CHECK_BAD_INPUT(create_solver("device=cpu parts=100000", &solver), "parts must be");
  CHECK_ERROR(create_solver("device=nonexistent", &solver), DARCYBENCH_RESOURCE_FAILURE, "no device");
  CHECK_BAD_INPUT(create_solver("", NULL), "solver must not be NULL");

  const int32_t offsets[] = {0, 1, 2}, columns[] = {0, 1};
  const struct {
    int32_t block_size, block_row_count;
    const int32_t *row_offsets, *column_indices;
    const char *message;
  } cases[] = {
      {-1, 2, offsets, columns, "block_size must be >= 1, got -1"},
      {9, 2, offsets, columns, "block size 9"},
      {1, -2, offsets, columns, "block_row_count must be >= 1, got -2"},
      {1, 0, offsets, columns, "block_row_count must be >= 1, got 0"},
      {1, 2, NULL, columns, "row_offsets must not be NULL"},
      {1, 2, offsets, NULL, "column_indices must not be NULL"},
      {1, 2, (int32_t[]){1, 2, 3}, columns, "row_offsets[0] must be 0, got 1"},
      {1, 2, (int32_t[]){0, 1, -2}, columns, "row_offsets[2] must be >= 1, got -2"},
      {1, 2, offsets, (int32_t[]){0, 2}, "block row 1 has a column index outside"},
      {1, 2, offsets, (int32_t[]){-1, 1}, "block row 0 has a column index outside"},
  };
  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
    CHECK_BAD_INPUT(darcybench_solver_create("device=cpu", cases[index].block_size, cases[index].block_row_count,
                                             cases[index].row_offsets, cases[index].column_indices, &solver),
                    cases[index].message);
  }
}

static void test_recovers_from_bad_calls(void) {
  darcybench_solver *solver;
  CHECK_OK(create_solver("device=cpu precond=kk", &solver));
  CHECK_BAD_INPUT(darcybench_solver_solve(solver, rhs, x, NULL), "update_values");
  darcybench_result result = solve_next_system(solver, 0.1, 1e-6);
  CHECK_BAD_INPUT(darcybench_solver_solve(NULL, rhs, x, &result), "solver must not be NULL");
  CHECK(result.status == DARCYBENCH_STATUS_ERROR && isnan(result.residual) && result.iterations == 0);
  CHECK_BAD_INPUT(darcybench_solver_request_rebuild(NULL), "solver must not be NULL");
  CHECK_BAD_INPUT(darcybench_solver_update_values(solver, NULL), "values must not be NULL");
  CHECK_BAD_INPUT(darcybench_solver_solve(solver, NULL, x, NULL), "rhs must not be NULL");
  CHECK_BAD_INPUT(darcybench_solver_solve(solver, rhs, NULL, NULL), "x must not be NULL");
  CHECK_BAD_INPUT(darcybench_solver_solve(solver, x, x, NULL), "x must not overlap rhs");
  CHECK_BAD_INPUT(darcybench_solver_update_and_solve(solver, flat_values, rhs, flat_values + 8, NULL), "overlap values");
  rhs[3] = NAN;
  CHECK_BAD_INPUT(darcybench_solver_update_and_solve(solver, flat_values, rhs, x, NULL), "right-hand side is not finite");
  assemble_system(NAN);
  CHECK_BAD_INPUT(darcybench_solver_update_values(solver, flat_values), "index 0 is not finite");
  CHECK_BAD_INPUT(darcybench_solver_update_and_solve(solver, flat_values, rhs, x, NULL), "index 0 is not finite");
  memset(values, 0, sizeof values);
  CHECK_ERROR(darcybench_solver_update_values(solver, flat_values), DARCYBENCH_NO_SOLUTION, "singular pivot");
  solve_next_system(solver, 0.1, 1e-6);
  darcybench_solver_destroy(solver);
  darcybench_solver_destroy(NULL);
}

static void test_takes_one_based_column_major_and_scalar_arrays(void) {
  enum { MAX_ENTRY_COUNT = 5 * CELL_COUNT * BLOCK_SIZE * BLOCK_SIZE };
  static int64_t offsets[UNKNOWN_COUNT + 1], columns[MAX_ENTRY_COUNT];
  static double entries[MAX_ENTRY_COUNT], expected[UNKNOWN_COUNT];
  darcybench_solver *solver;
  CHECK_OK(create_solver("device=cpu", &solver));
  solve_next_system(solver, 0.1, 1e-6);
  darcybench_solver_destroy(solver);
  memcpy(expected, x, sizeof x);

  for (int is_scalar = 0; is_scalar < 2; ++is_scalar) {
    const int rows_per_cell = is_scalar ? BLOCK_SIZE : 1, row_count = CELL_COUNT * rows_per_cell;
    const int32_t format = DARCYBENCH_ONE_BASED | (is_scalar ? DARCYBENCH_SCALAR_CSR : DARCYBENCH_COLUMN_MAJOR);
    int entry_count = 0, value_count = 0;
    for (int row = 0; row < row_count; ++row) {
      offsets[row] = entry_count + 1;
      for (int block = row_offsets[row / rows_per_cell]; block < row_offsets[row / rows_per_cell + 1]; ++block) {
        for (int column = 0; column < BLOCK_SIZE; ++column) {
          if (column < rows_per_cell) columns[entry_count++] = rows_per_cell * column_indices[block] + column + 1;
          for (int block_row = 0; block_row < BLOCK_SIZE; ++block_row) {
            if (!is_scalar || block_row == row % BLOCK_SIZE) entries[value_count++] = values[block][block_row][column];
          }
        }
      }
    }
    offsets[row_count] = entry_count + 1;
    memset(x, 0, sizeof x);
    CHECK_OK(darcybench_solver_create_i64("device=cpu", format, is_scalar ? 0 : BLOCK_SIZE, row_count, offsets, columns, &solver));
    CHECK_OK(darcybench_solver_update_and_solve(solver, entries, rhs, x, NULL));
    CHECK(!memcmp(x, expected, sizeof x));
    darcybench_solver_destroy(solver);
  }
}

static void test_rejects_bad_formats_and_wide_indices(void) {
  const int64_t offsets[] = {1, 2, 3}, columns[] = {1, 2}, wide = INT64_C(1) << 32;
  const struct {
    int32_t format;
    int64_t row_count;
    const int64_t *row_offsets, *column_indices;
    const char *message;
  } cases[] = {
      {DARCYBENCH_COLUMN_MAJOR | DARCYBENCH_SCALAR_CSR, 2, offsets, columns, "format must be"},
      {DARCYBENCH_ONE_BASED, wide, offsets, columns, "block_row_count must be <= 4294967295, got 4294967296"},
      {DARCYBENCH_ONE_BASED, 2, (int64_t[]){0, 1, 2}, columns, "row_offsets[0] must be 1, got 0"},
      {DARCYBENCH_ONE_BASED, 2, (int64_t[]){1, 2, wide + 3}, columns, "the entry count must be <="},
      {DARCYBENCH_ONE_BASED, 2, offsets, (int64_t[]){0, 2}, "block row 0 has a column index outside"},
      {DARCYBENCH_ONE_BASED, 2, offsets, (int64_t[]){1, wide + 2}, "block row 1 has a column index outside"},
  };
  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
    darcybench_solver *solver;
    CHECK_BAD_INPUT(darcybench_solver_create_i64("device=cpu", cases[index].format, 1, cases[index].row_count,
                                                 cases[index].row_offsets, cases[index].column_indices, &solver),
                    cases[index].message);
  }
}

static void test_applies_preconditioner_alone(void) {
  darcybench_solver *solver;
  CHECK_OK(create_solver("device=cpu", &solver));
  CHECK_BAD_INPUT(darcybench_solver_apply_preconditioner(solver, rhs, x), "update_values");
  CHECK_OK(darcybench_solver_update_values(solver, flat_values));
  CHECK_BAD_INPUT(darcybench_solver_apply_preconditioner(solver, x, x), "output must not overlap input");
  CHECK_OK(darcybench_solver_apply_preconditioner(solver, rhs, x));
  CHECK(compute_relative_residual() < 0.7);
  darcybench_solver_destroy(solver);
}

/* Solves [[d, 1], [0, 2]] x = (d + 1, 2) for many d, with a failing call each time and sometimes a new solver. */
static void *solve_many_systems(void *solve_count) {
  darcybench_solver *solver = NULL;
  for (int index = 0; index < *(int *)solve_count; ++index) {
    const double entries[] = {2 + index, 1, 2}, b[] = {3 + index, 2};
    double solution[] = {0, 0};
    if (index % 100 == 0) {
      darcybench_solver_destroy(solver);
      CHECK_OK(darcybench_solver_create("device=cpu", 1, 2, (int32_t[]){0, 2, 3}, (int32_t[]){0, 1, 1}, &solver));
    }
    CHECK_OK(darcybench_solver_update_values(solver, entries));
    CHECK_OK(darcybench_solver_solve(solver, b, solution, NULL));
    CHECK(fabs(solution[0] - 1) < 1e-2 && fabs(solution[1] - 1) < 1e-2);
    CHECK_BAD_INPUT(darcybench_solver_solve(solver, b, NULL, NULL), "x must not be NULL");
  }
  darcybench_solver_destroy(solver);
  return NULL;
}

static void test_leaks_no_memory(void) {
  solve_many_systems(&(int){1000});
  const size_t allocated_bytes = mallinfo2().uordblks;
  solve_many_systems(&(int){10000});
  /* The smallest leak in each solve would add 320,000 bytes. */
  CHECK(mallinfo2().uordblks < allocated_bytes + 20000);
}

static void test_runs_two_solvers_on_two_threads(void) {
  pthread_t thread;
  int solve_count = 2000;
  CHECK(!pthread_create(&thread, NULL, solve_many_systems, &solve_count));
  solve_many_systems(&solve_count);
  CHECK(!pthread_join(thread, NULL));
}

static void *use_solver_on_thread(void *solver) {
  CHECK(!strcmp(darcybench_get_last_error(), ""));
  solve_next_system(solver, 0.2, 1e-6);
  CHECK_BAD_INPUT(darcybench_solver_update_values(solver, NULL), "values");
  return NULL;
}

static void test_keeps_last_error_for_each_thread(void) {
  darcybench_solver *solver;
  pthread_t thread;
  CHECK_OK(create_solver("device=cpu threads=2", &solver));
  solve_next_system(solver, 0.1, 1e-6);
  CHECK_BAD_INPUT(darcybench_solver_request_repartition(NULL), "solver");
  CHECK(!pthread_create(&thread, NULL, use_solver_on_thread, solver) && !pthread_join(thread, NULL));
  CHECK(!strcmp(darcybench_get_last_error(), "solver must not be NULL"));
  darcybench_solver_destroy(solver);
}

int main(void) {
  void (*const tests[])(void) = {
      test_solves_sequence_with_default_options,
      test_applies_options_and_stopping_criteria,
      test_rebuilds_on_request_and_takes_weights,
      test_rejects_bad_options_and_patterns,
      test_recovers_from_bad_calls,
      test_takes_one_based_column_major_and_scalar_arrays,
      test_rejects_bad_formats_and_wide_indices,
      test_applies_preconditioner_alone,
      test_leaks_no_memory,
      test_runs_two_solvers_on_two_threads,
      test_keeps_last_error_for_each_thread,
  };
  const size_t test_count = sizeof tests / sizeof *tests;
  for (size_t index = 0; index < test_count; ++index) {
    assemble_system(0.1);
    tests[index]();
  }
  printf("%zu passed, 0 failed\n", test_count);
  return 0;
}
