/* What the KSP and the PC share: a darcybench solver that follows a PETSc matrix. */
#pragma once

#include <darcybench.h>
#include <petscksp.h>

#if !defined(PETSC_USE_REAL_DOUBLE) || defined(PETSC_USE_COMPLEX)
#error "darcybench needs a PETSc with real, double-precision scalars"
#endif
#if PETSC_VERSION_LT(3, 19, 0)
#define PETSC_SUCCESS 0
#endif
#if PETSC_VERSION_LT(3, 23, 0)
typedef PetscOptionItems *OptionItems;
#else
typedef PetscOptionItems OptionItems;
#endif

/* All functions are collective. On several ranks, rank 0 gathers the system and solves it. */
typedef struct {
  /* The KSP or the PC. */
  PetscObject owner;
  char options[1024];
  /* NULL on other ranks than 0. */
  darcybench_solver *solver;
  /* The matrix of the last update; `matrix_id` is 0 if the next one must create a solver. */
  PetscObjectId matrix_id;
  PetscObjectState pattern_state, values_state;
  PetscLogDouble entry_count;
  PCFailedReason failed_reason;
  /* NULL for a sequential matrix. */
  Mat *gathered_matrix;
  VecScatter scatter;
  Vec gathered_input, gathered_output;
} Session;

typedef struct {
  double tolerance, absolute_tolerance;
  int32_t max_iterations;
} StopCriteria;

/* Reads -PREFIX{kind}_darcybench_NAME for each of the library's options. */
PetscErrorCode read_session_options(Session *session, const char *kind, OptionItems PetscOptionsObject);
PetscErrorCode view_session(const Session *session, PetscViewer viewer);
/* Factors `matrix` unless it is unchanged. A singular pivot or a non-finite value only sets `failed_reason`. */
PetscErrorCode update_session(Session *session, Mat matrix);
/* `x` is the initial guess, and then the last iterate. */
PetscErrorCode solve_system(Session *session, Vec rhs, Vec x, StopCriteria stop, darcybench_result *result);
PetscErrorCode apply_preconditioner(Session *session, Vec input, Vec output);
/* Frees all but the options. */
PetscErrorCode reset_session(Session *session);

PetscErrorCode create_ksp(KSP ksp);
PetscErrorCode create_pc(PC pc);
