#include "session.h"

#include <petsc/private/petscimpl.h>

#if defined(PETSC_USE_64BIT_INDICES)
#define create_with_petsc_indices(options, format, block_size, row_count, row_offsets, column_indices, solver) \
  darcybench_solver_create_i64(options, format, block_size, row_count, (const int64_t *)row_offsets,           \
                               (const int64_t *)column_indices, solver)
#else
#define create_with_petsc_indices darcybench_solver_create_i32
#endif

enum { MAX_BLOCK_SIZE = 8 };

/* The return code and the message of a call on rank 0. */
typedef struct {
  int code;
  char message[1024];
} Outcome;

static MPI_Comm get_communicator(const Session *session) { return PetscObjectComm(session->owner); }

static PetscErrorCode broadcast_outcome(const Session *session, Outcome *outcome) {
  PetscFunctionBegin;
  if (outcome->code) PetscCall(PetscStrncpy(outcome->message, darcybench_get_last_error(), sizeof outcome->message));
  PetscCallMPI(MPI_Bcast(outcome, sizeof *outcome, MPI_BYTE, 0, get_communicator(session)));
  PetscCheck(outcome->code != DARCYBENCH_RESOURCE_FAILURE, get_communicator(session), PETSC_ERR_LIB, "darcybench: %s",
             outcome->message);
  if (outcome->code) PetscCall(PetscInfo(session->owner, "darcybench: %s\n", outcome->message));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode read_session_options(Session *session, const char *kind, OptionItems PetscOptionsObject) {
  static const char *const names[] = {
      "device",   "threads",        "work_group", "precond", "krylov",      "precision", "parts",  "overlap",
      "schedule", "pressure_index", "weights",    "rebuild", "repartition", "repair",    "record", "overlap_threshold",
  };
  char options[sizeof session->options] = "";
  PetscBool is_unchanged;

  PetscFunctionBegin;
  PetscOptionsHeadBegin(PetscOptionsObject, "darcybench options");
  for (size_t index = 0; index < PETSC_STATIC_ARRAY_LENGTH(names); ++index) {
    char option[64], value[sizeof options] = "";
    PetscBool is_set;
    PetscCall(PetscSNPrintf(option, sizeof option, "-%s_darcybench_%s", kind, names[index]));
    PetscCall(PetscOptionsString(option, "As in `darcybench solve --help`", NULL, "", value, sizeof value, &is_set));
    if (!is_set) continue;
    const size_t length = strlen(options), capacity = sizeof options - length;
    PetscCheck((size_t)snprintf(options + length, capacity, " %s=%s", names[index], value) < capacity,
               get_communicator(session), PETSC_ERR_ARG_SIZ, "darcybench's options exceed %zu bytes", sizeof options);
  }
  PetscOptionsHeadEnd();
  PetscCall(PetscStrcmp(options, session->options, &is_unchanged));
  if (!is_unchanged) session->matrix_id = 0;
  PetscCall(PetscArraycpy(session->options, options, sizeof options));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode view_session(const Session *session, PetscViewer viewer) {
  PetscBool is_ascii;

  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)viewer, PETSCVIEWERASCII, &is_ascii));
  if (is_ascii) PetscCall(PetscViewerASCIIPrintf(viewer, "  options:%s\n", *session->options ? session->options : " none"));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode reset_session(Session *session) {
  PetscFunctionBegin;
  darcybench_solver_destroy(session->solver);
  session->solver = NULL;
  session->matrix_id = 0;
  if (session->gathered_matrix) PetscCall(MatDestroySubMatrices(1, &session->gathered_matrix));
  PetscCall(VecScatterDestroy(&session->scatter));
  PetscCall(VecDestroy(&session->gathered_input));
  PetscCall(VecDestroy(&session->gathered_output));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Copies all rows to rank 0. */
static PetscErrorCode gather_matrix(Session *session, Mat matrix) {
  const MatReuse reuse = session->gathered_matrix ? MAT_REUSE_MATRIX : MAT_INITIAL_MATRIX;
  PetscInt row_count;
  IS rows;

  PetscFunctionBegin;
  if (!session->scatter) {
    Vec vector;
    PetscCall(MatCreateVecs(matrix, &vector, NULL));
    PetscCall(VecScatterCreateToZero(vector, &session->scatter, &session->gathered_input));
    PetscCall(VecDuplicate(session->gathered_input, &session->gathered_output));
    PetscCall(VecDestroy(&vector));
  }
  PetscCall(VecGetSize(session->gathered_input, &row_count));
  PetscCall(ISCreateStride(PETSC_COMM_SELF, row_count, 0, 1, &rows));
  PetscCall(MatCreateSubMatrices(matrix, 1, &rows, &rows, reuse, &session->gathered_matrix));
  PetscCall(ISDestroy(&rows));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode create_solver(Session *session, Mat sequential, PetscBool is_baij, PetscInt block_size, int *code) {
  const PetscInt *row_offsets, *column_indices;
  PetscInt row_count;
  PetscBool is_done;

  PetscFunctionBegin;
  /* An AIJ matrix has block size 1 unless its owner has set one. */
  if (!is_baij && (block_size == 1 || block_size > MAX_BLOCK_SIZE)) block_size = 0;
  PetscCall(MatGetRowIJ(sequential, 0, PETSC_FALSE, is_baij, &row_count, &row_offsets, &column_indices, &is_done));
  PetscCheck(is_done, PETSC_COMM_SELF, PETSC_ERR_SUP, "darcybench cannot read this matrix's pattern");
  *code = create_with_petsc_indices(session->options, is_baij ? DARCYBENCH_COLUMN_MAJOR : DARCYBENCH_SCALAR_CSR,
                                    (int32_t)block_size, row_count, row_offsets, column_indices, &session->solver);
  PetscCall(MatRestoreRowIJ(sequential, 0, PETSC_FALSE, is_baij, &row_count, &row_offsets, &column_indices, &is_done));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode update_values(Session *session, Mat sequential, PetscBool is_baij, int *code) {
  PetscFunctionBegin;
  if (is_baij) {
    PetscScalar *values;
    PetscObjectState state;
    PetscCall(PetscObjectStateGet((PetscObject)sequential, &state));
    PetscCall(MatSeqBAIJGetArray(sequential, &values));
    *code = darcybench_solver_update_values(session->solver, values);
    PetscCall(MatSeqBAIJRestoreArray(sequential, &values));
    /* BAIJ has no read-only access, and a new state would make each solve repeat the set-up. */
    ((PetscObject)sequential)->state = state;
  } else {
    const PetscScalar *values;
    PetscCall(MatSeqAIJGetArrayRead(sequential, &values));
    *code = darcybench_solver_update_values(session->solver, values);
    PetscCall(MatSeqAIJRestoreArrayRead(sequential, &values));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode update_session(Session *session, Mat matrix) {
  const MPI_Comm communicator = get_communicator(session);
  PetscObjectId id;
  PetscObjectState pattern_state, values_state;
  PetscBool is_aij, is_baij, is_parallel;
  PetscInt row_count, column_count, block_size;
  PetscMPIInt rank;
  MatInfo info;
  Outcome outcome = {0};

  PetscFunctionBegin;
  PetscCall(PetscObjectGetId((PetscObject)matrix, &id));
  PetscCall(MatGetNonzeroState(matrix, &pattern_state));
  PetscCall(PetscObjectStateGet((PetscObject)matrix, &values_state));
  if (id == session->matrix_id && values_state == session->values_state) PetscFunctionReturn(PETSC_SUCCESS);

  PetscCall(PetscObjectBaseTypeCompareAny((PetscObject)matrix, &is_aij, MATSEQAIJ, MATMPIAIJ, ""));
  PetscCall(PetscObjectBaseTypeCompareAny((PetscObject)matrix, &is_baij, MATSEQBAIJ, MATMPIBAIJ, ""));
  PetscCall(PetscObjectBaseTypeCompareAny((PetscObject)matrix, &is_parallel, MATMPIAIJ, MATMPIBAIJ, ""));
  PetscCheck(is_aij || is_baij, communicator, PETSC_ERR_SUP,
             "darcybench needs an AIJ or BAIJ matrix, got %s; for a matrix-free operator, use -pc_type darcybench",
             ((PetscObject)matrix)->type_name);
  PetscCall(MatGetSize(matrix, &row_count, &column_count));
  PetscCheck(row_count == column_count, communicator, PETSC_ERR_ARG_SIZ,
             "darcybench needs a square matrix, got %" PetscInt_FMT " x %" PetscInt_FMT, row_count, column_count);
  PetscCall(MatGetBlockSize(matrix, &block_size));
  PetscCallMPI(MPI_Comm_rank(communicator, &rank));

  /* MatSetValuesBlocked can add blocks to a BAIJ matrix without changing its nonzero state. */
  PetscCall(MatGetInfo(matrix, MAT_GLOBAL_SUM, &info));
  const int is_new_pattern =
      id != session->matrix_id || pattern_state != session->pattern_state || info.nz_used != session->entry_count;
  if (is_new_pattern) PetscCall(reset_session(session));
  if (is_parallel) PetscCall(gather_matrix(session, matrix));
  const Mat sequential = is_parallel ? session->gathered_matrix[0] : matrix;
  /* A rank's block under PCBJACOBI may have no rows. */
  if (is_new_pattern && row_count > 0) {
    if (rank == 0) PetscCall(create_solver(session, sequential, is_baij, block_size, &outcome.code));
    PetscCall(broadcast_outcome(session, &outcome));
    PetscCheck(!outcome.code, communicator, PETSC_ERR_ARG_WRONG, "darcybench: %s", outcome.message);
  }
  if (session->solver) PetscCall(update_values(session, sequential, is_baij, &outcome.code));
  PetscCall(broadcast_outcome(session, &outcome));
  session->failed_reason = outcome.code == DARCYBENCH_OK            ? PC_NOERROR
                           : outcome.code == DARCYBENCH_NO_SOLUTION ? PC_FACTOR_NUMERIC_ZEROPIVOT
                                                                    : PC_FACTOR_OTHER;
  session->matrix_id = id;
  session->pattern_state = pattern_state;
  session->values_state = values_state;
  session->entry_count = info.nz_used;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode scatter_vector(const Session *session, Vec source, Vec target, ScatterMode mode) {
  PetscFunctionBegin;
  PetscCall(VecScatterBegin(session->scatter, source, target, INSERT_VALUES, mode));
  PetscCall(VecScatterEnd(session->scatter, source, target, INSERT_VALUES, mode));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Solves if there is a `result`, and else applies the preconditioner. */
static PetscErrorCode run_on_vectors(Session *session, Vec input, Vec output, darcybench_result *result, Outcome *outcome) {
  const Vec whole_input = session->scatter ? session->gathered_input : input;
  const Vec whole_output = session->scatter ? session->gathered_output : output;
  const PetscScalar *input_values;
  PetscScalar *output_values;

  PetscFunctionBegin;
  if (session->scatter) PetscCall(scatter_vector(session, input, whole_input, SCATTER_FORWARD));
  if (session->scatter && result) PetscCall(scatter_vector(session, output, whole_output, SCATTER_FORWARD));
  PetscCall(VecGetArrayRead(whole_input, &input_values));
  PetscCall(VecGetArray(whole_output, &output_values));
  if (session->solver && !outcome->code) {
    outcome->code = result ? darcybench_solver_solve(session->solver, input_values, output_values, result)
                           : darcybench_solver_apply_preconditioner(session->solver, input_values, output_values);
  }
  PetscCall(VecRestoreArray(whole_output, &output_values));
  PetscCall(VecRestoreArrayRead(whole_input, &input_values));
  if (session->scatter) PetscCall(scatter_vector(session, whole_output, output, SCATTER_REVERSE));
  PetscCall(broadcast_outcome(session, outcome));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_system(Session *session, Vec rhs, Vec x, StopCriteria stop, darcybench_result *result) {
  Outcome outcome = {0};

  PetscFunctionBegin;
  *result = (darcybench_result){.status = DARCYBENCH_STATUS_CONVERGED};
  if (session->solver) {
    outcome.code = darcybench_solver_set_stop(session->solver, stop.tolerance, stop.absolute_tolerance, stop.max_iterations);
  }
  PetscCall(run_on_vectors(session, rhs, x, result, &outcome));
  PetscCheck(outcome.code != DARCYBENCH_BAD_INPUT, get_communicator(session), PETSC_ERR_ARG_WRONG, "darcybench: %s",
             outcome.message);
  PetscCallMPI(MPI_Bcast(result, sizeof *result, MPI_BYTE, 0, get_communicator(session)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode apply_preconditioner(Session *session, Vec input, Vec output) {
  Outcome outcome = {0};

  PetscFunctionBegin;
  PetscCall(run_on_vectors(session, input, output, NULL, &outcome));
  /* PETSc's preconditioners report a failed set-up, or an input that is not finite, through their output. */
  if (outcome.code) PetscCall(VecSet(output, INFINITY));
  PetscFunctionReturn(PETSC_SUCCESS);
}
