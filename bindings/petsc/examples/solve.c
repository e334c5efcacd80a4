/* An ordinary PETSc program, which knows nothing of darcybench. It solves a sequence of synthetic systems with two
 * unknowns in each cell, checks each solution, and exits with 1 if one is wrong. Its options have the prefix flow_. */

#include <petscksp.h>

enum { SIDE = 24, CELL_COUNT = SIDE * SIDE };

/* A five-point stencil. `has_well` couples two distant cells, which changes the pattern. */
static PetscErrorCode assemble_matrix(Mat matrix, PetscReal storage, PetscBool has_well) {
  const PetscScalar diagonal[] = {4 + storage, 0.5, 2, 3}, neighbour[] = {-1, 0, -0.5, -0.25};
  PetscInt first_row, end_row;

  PetscFunctionBeginUser;
  PetscCall(MatGetOwnershipRange(matrix, &first_row, &end_row));
  for (PetscInt cell = first_row / 2; cell < end_row / 2; ++cell) {
    /* PETSc ignores negative indices. */
    const PetscInt columns[] = {cell % SIDE ? cell - 1 : -1, (cell + 1) % SIDE ? cell + 1 : -1, cell - SIDE,
                                cell + SIDE < CELL_COUNT ? cell + SIDE : -1, has_well && !cell ? CELL_COUNT - 1 : -1};
    PetscCall(MatSetValuesBlocked(matrix, 1, &cell, 1, &cell, diagonal, INSERT_VALUES));
    for (int index = 0; index < 5; ++index) {
      PetscCall(MatSetValuesBlocked(matrix, 1, &cell, 1, &columns[index], neighbour, INSERT_VALUES));
    }
  }
  PetscCall(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY));
  PetscFunctionReturn(0);
}

int main(int argc, char **argv) {
  Mat matrix;
  Vec expected, rhs, x;
  KSP ksp;
  PetscReal error, storage = 0.5;
  int exit_code = 0;

  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(PetscOptionsGetReal(NULL, NULL, "-storage", &storage, NULL));
  PetscCall(MatCreate(PETSC_COMM_WORLD, &matrix));
  PetscCall(MatSetSizes(matrix, PETSC_DECIDE, PETSC_DECIDE, 2 * CELL_COUNT, 2 * CELL_COUNT));
  PetscCall(MatSetBlockSize(matrix, 2));
  PetscCall(MatSetFromOptions(matrix));
  PetscCall(MatSetUp(matrix));
  PetscCall(MatSetOption(matrix, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  PetscCall(MatCreateVecs(matrix, &x, &rhs));
  PetscCall(VecDuplicate(x, &expected));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOptionsPrefix(ksp, "flow_"));
  PetscCall(KSPSetTolerances(ksp, 1e-10, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(KSPSetFromOptions(ksp));

  for (int step = 1; step <= 3; ++step) {
    PetscCall(assemble_matrix(matrix, storage * step, (PetscBool)(step == 3)));
    PetscCall(VecSetRandom(expected, NULL));
    PetscCall(MatMult(matrix, expected, rhs));
    PetscCall(KSPSetOperators(ksp, matrix, matrix));
    PetscCall(KSPSolve(ksp, rhs, x));
    PetscCall(VecAXPY(expected, -1, x));
    PetscCall(VecNorm(expected, NORM_2, &error));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "PETSc: step %d, error %.1e\n", step, (double)error));
    if (!(error < 1e-6)) exit_code = 1;
  }

  PetscCall(KSPDestroy(&ksp));
  PetscCall(VecDestroy(&expected));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&rhs));
  PetscCall(MatDestroy(&matrix));
  PetscCall(PetscFinalize());
  return exit_code;
}
