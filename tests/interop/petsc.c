/* Usage: petsc MATRIX.mtx RHS.mtx BLOCK_SIZE INPUT OUTPUT
 * Checks that PETSc loads that system and block size from INPUT, and has PETSc write the system to OUTPUT. */

#include <petscmat.h>

#include "market.h"

int main(int argument_count, char **arguments) {
    REQUIRE(argument_count == 6);
    const System system = read_market_system(arguments[1], arguments[2]);
    const PetscInt block_size = atoi(arguments[3]);
    PetscCall(PetscInitializeNoArguments());

    Mat matrix, loaded_matrix;
    Vec rhs, loaded_rhs;
    PetscInt first_row, end_row, loaded_block_size;
    PetscCall(MatCreateBAIJ(PETSC_COMM_WORLD, block_size, PETSC_DECIDE, PETSC_DECIDE, system.row_count, system.row_count,
                            32, NULL, 32, NULL, &matrix));
    PetscCall(MatSetOption(matrix, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
    PetscCall(MatCreateVecs(matrix, NULL, &rhs));
    PetscCall(MatGetOwnershipRange(matrix, &first_row, &end_row));
    for (const Entry *entry = system.entries; entry < system.entries + system.entry_count; ++entry) {
        if (entry->row < first_row || entry->row >= end_row) continue;
        PetscCall(MatSetValue(matrix, entry->row, entry->column, entry->value, INSERT_VALUES));
    }
    for (PetscInt row = first_row; row < end_row; ++row) PetscCall(VecSetValue(rhs, row, system.rhs[row], INSERT_VALUES));
    PetscCall(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY));
    PetscCall(VecAssemblyBegin(rhs));
    PetscCall(VecAssemblyEnd(rhs));

    PetscViewer viewer;
    PetscBool is_equal_matrix, is_equal_rhs;
    PetscCall(PetscViewerBinaryOpen(PETSC_COMM_WORLD, arguments[4], FILE_MODE_READ, &viewer));
    PetscCall(MatCreate(PETSC_COMM_WORLD, &loaded_matrix));
    PetscCall(MatSetType(loaded_matrix, MATBAIJ));
    PetscCall(MatLoad(loaded_matrix, viewer));
    PetscCall(MatCreateVecs(loaded_matrix, NULL, &loaded_rhs));
    PetscCall(VecLoad(loaded_rhs, viewer));
    PetscCall(PetscViewerDestroy(&viewer));
    PetscCall(MatGetBlockSize(loaded_matrix, &loaded_block_size));
    PetscCall(MatEqual(matrix, loaded_matrix, &is_equal_matrix));
    PetscCall(VecEqual(rhs, loaded_rhs, &is_equal_rhs));
    REQUIRE(loaded_block_size == block_size && is_equal_matrix && is_equal_rhs);

    PetscCall(PetscViewerBinaryOpen(PETSC_COMM_WORLD, arguments[5], FILE_MODE_WRITE, &viewer));
    PetscCall(MatView(matrix, viewer));
    PetscCall(VecView(rhs, viewer));
    PetscCall(PetscViewerDestroy(&viewer));
    return PetscFinalize();
}
