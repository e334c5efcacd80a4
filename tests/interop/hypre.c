/* Usage: hypre MATRIX.mtx RHS.mtx INPUT_DIRECTORY OUTPUT_DIRECTORY
 * Checks that hypre reads that system from `text` and `binary` in INPUT_DIRECTORY, and has hypre write it to
 * OUTPUT_DIRECTORY in those forms and as GEOS does. The binary form needs hypre 2.30. */

#include <HYPRE.h>
#include <HYPRE_IJ_mv.h>
#include <_hypre_parcsr_mv.h>

#include "market.h"

#define HAS_BINARY_FORM (HYPRE_RELEASE_NUMBER >= 23000)

/* The result is valid until the next call. */
static const char *join_path(const char *directory, const char *name) {
    static char path[1024];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    return path;
}

/* Compares this rank's rows, which are split as darcybench has split them. */
static void check_system(const System *system, HYPRE_IJMatrix matrix, HYPRE_IJVector rhs) {
    HYPRE_BigInt first_row, last_row, first_column, last_column;
    HYPRE_IJMatrixGetLocalRange(matrix, &first_row, &last_row, &first_column, &last_column);
    hypre_ParCSRMatrix *object;
    HYPRE_IJMatrixGetObject(matrix, (void **)&object);
    hypre_ParCSRMatrixSetNumNonzeros(object);
    REQUIRE(hypre_ParCSRMatrixGlobalNumRows(object) == system->row_count);
    REQUIRE(hypre_ParCSRMatrixNumNonzeros(object) == system->entry_count);
    for (const Entry *entry = system->entries; entry < system->entries + system->entry_count; ++entry) {
        HYPRE_BigInt row = entry->row, column = entry->column;
        HYPRE_Int column_count = 1;
        double value, rhs_value;
        if (row < first_row || row > last_row) continue;
        HYPRE_IJMatrixGetValues(matrix, 1, &column_count, &row, &column, &value);
        HYPRE_IJVectorGetValues(rhs, 1, &row, &rhs_value);
        REQUIRE(value == entry->value && rhs_value == system->rhs[row]);
    }
}

int main(int argument_count, char **arguments) {
    REQUIRE(argument_count == 5);
    const System system = read_market_system(arguments[1], arguments[2]);
    const char *input = arguments[3], *output = arguments[4];
    int rank, rank_count;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    HYPRE_Init();

    HYPRE_IJMatrix matrix;
    HYPRE_IJVector rhs;
    HYPRE_IJMatrixRead(join_path(input, "text"), MPI_COMM_WORLD, HYPRE_PARCSR, &matrix);
    HYPRE_IJVectorRead(join_path(input, "text_b"), MPI_COMM_WORLD, HYPRE_PARCSR, &rhs);
    REQUIRE(HYPRE_GetError() == 0);
    check_system(&system, matrix, rhs);
#if HAS_BINARY_FORM
    HYPRE_IJMatrixReadBinary(join_path(input, "binary"), MPI_COMM_WORLD, HYPRE_PARCSR, &matrix);
    HYPRE_IJVectorReadBinary(join_path(input, "binary_b"), MPI_COMM_WORLD, HYPRE_PARCSR, &rhs);
    REQUIRE(HYPRE_GetError() == 0);
    check_system(&system, matrix, rhs);
#endif

    /* This split may cut through a cell. */
    const HYPRE_BigInt first_row = system.row_count * rank / rank_count;
    const HYPRE_BigInt last_row = system.row_count * (rank + 1) / rank_count - 1;
    HYPRE_IJMatrixCreate(MPI_COMM_WORLD, first_row, last_row, first_row, last_row, &matrix);
    HYPRE_IJMatrixSetObjectType(matrix, HYPRE_PARCSR);
    HYPRE_IJMatrixInitialize(matrix);
    HYPRE_IJVectorCreate(MPI_COMM_WORLD, first_row, last_row, &rhs);
    HYPRE_IJVectorSetObjectType(rhs, HYPRE_PARCSR);
    HYPRE_IJVectorInitialize(rhs);
    for (const Entry *entry = system.entries; entry < system.entries + system.entry_count; ++entry) {
        HYPRE_BigInt row = entry->row, column = entry->column;
        HYPRE_Int column_count = 1;
        if (row < first_row || row > last_row) continue;
        HYPRE_IJMatrixSetValues(matrix, 1, &column_count, &row, &column, &entry->value);
        HYPRE_IJVectorSetValues(rhs, 1, &row, &system.rhs[row]);
    }
    HYPRE_IJMatrixAssemble(matrix);
    HYPRE_IJVectorAssemble(rhs);

    hypre_ParCSRMatrix *matrix_object;
    hypre_ParVector *rhs_object;
    HYPRE_IJMatrixGetObject(matrix, (void **)&matrix_object);
    HYPRE_IJVectorGetObject(rhs, (void **)&rhs_object);
    HYPRE_IJMatrixPrint(matrix, join_path(output, "IJ.out.A"));
    HYPRE_IJVectorPrint(rhs, join_path(output, "IJ.out.b"));
    hypre_ParCSRMatrixPrintIJ(matrix_object, 1, 1, join_path(output, "geos_mat_000001_00.mtx"));
    hypre_ParVectorPrint(rhs_object, join_path(output, "geos_rhs_000001_00.mtx"));
#if HAS_BINARY_FORM
    HYPRE_IJMatrixPrintBinary(matrix, join_path(output, "binary.A"));
    HYPRE_IJVectorPrintBinary(rhs, join_path(output, "binary.b"));
#endif
    REQUIRE(HYPRE_GetError() == 0);
    HYPRE_Finalize();
    return MPI_Finalize();
}
