/* Solves a chain of cells with two unknowns each, in block CSR, and checks the solution. */

#include <math.h>
#include <stdio.h>
#include <string.h>

#include <darcybench.h>

enum { CELL_COUNT = 100 };

int main(void) {
  static const double diagonal[2][2] = {{4, 1}, {0.5, 3}}, neighbour[2][2] = {{-1, 0}, {-0.5, -1}};
  static int32_t row_offsets[CELL_COUNT + 1], column_indices[3 * CELL_COUNT];
  static double values[3 * CELL_COUNT][2][2], rhs[CELL_COUNT][2], x[CELL_COUNT][2];

  /* The solution is to be (1, 2) in every cell. */
  int32_t block = 0;
  for (int32_t cell = 0; cell < CELL_COUNT; ++cell) {
    for (int32_t column = cell > 0 ? cell - 1 : 0; column <= cell + 1 && column < CELL_COUNT; ++column, ++block) {
      column_indices[block] = column;
      memcpy(values[block], column == cell ? diagonal : neighbour, sizeof diagonal);
      for (int row = 0; row < 2; ++row) rhs[cell][row] += values[block][row][0] + 2 * values[block][row][1];
    }
    row_offsets[cell + 1] = block;
  }

  darcybench_solver *solver;
  darcybench_result result;
  const int has_failed = darcybench_solver_create("tol=1e-10", 2, CELL_COUNT, row_offsets, column_indices, &solver) ||
                         darcybench_solver_update_values(solver, (double *)values) ||
                         darcybench_solver_solve(solver, (double *)rhs, (double *)x, &result);
  darcybench_solver_destroy(solver);
  if (has_failed) {
    fprintf(stderr, "%s\n", darcybench_get_last_error());
    return 1;
  }

  double error = 0;
  for (int cell = 0; cell < CELL_COUNT; ++cell) error += fabs(x[cell][0] - 1) + fabs(x[cell][1] - 2);
  printf("C: %d iterations, error %.1e\n", result.iterations, error);
  return error < 1e-6 ? 0 : 1;
}
