/* -ksp_type darcybench: the whole solve, with darcybench's own Krylov method and preconditioner. */

#include <petsc/private/kspimpl.h>

#include "session.h"

/* The library's lower bound on a relative tolerance. */
static const double MIN_TOLERANCE = 1e-100;

static PetscErrorCode record_residual(KSP ksp, PetscInt iteration, PetscReal norm) {
  PetscFunctionBegin;
  ksp->its = iteration;
  ksp->rnorm = norm;
  PetscCall(KSPLogResidualHistory(ksp, norm));
  PetscCall(KSPMonitor(ksp, iteration, norm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static KSPConvergedReason to_converged_reason(KSP ksp, darcybench_status status) {
  switch (status) {
    case DARCYBENCH_STATUS_CONVERGED: return ksp->rnorm < ksp->abstol ? KSP_CONVERGED_ATOL : KSP_CONVERGED_RTOL;
    case DARCYBENCH_STATUS_MAX_ITERATIONS: return ksp->normtype == KSP_NORM_NONE ? KSP_CONVERGED_ITS : KSP_DIVERGED_ITS;
    case DARCYBENCH_STATUS_DIVERGED: return KSP_DIVERGED_DTOL;
    case DARCYBENCH_STATUS_ERROR: return KSP_DIVERGED_PC_FAILED;
    default: return KSP_DIVERGED_BREAKDOWN;
  }
}

static PetscErrorCode solve_ksp(KSP ksp) {
  Session *session = ksp->data;
  const StopCriteria stop = {PetscMax(ksp->rtol, MIN_TOLERANCE), ksp->abstol, (int32_t)PetscMin(ksp->max_it, INT32_MAX)};
  darcybench_result result;
  Mat matrix;
  MatNullSpace null_space;
  PetscReal rhs_norm, initial_norm;

  PetscFunctionBegin;
  PetscCheck(!ksp->transpose_solve, PetscObjectComm((PetscObject)ksp), PETSC_ERR_SUP,
             "darcybench has no transposed solve; use KSPSetUseExplicitTranspose()");
  PetscCall(KSPGetOperators(ksp, &matrix, NULL));
  PetscCall(update_session(session, matrix));
  PetscCall(VecNorm(ksp->vec_rhs, NORM_2, &rhs_norm));
  initial_norm = rhs_norm;
  if (!ksp->guess_zero) {
    Vec residual;
    PetscCall(KSPBuildResidual(ksp, NULL, NULL, &residual));
    PetscCall(VecNorm(residual, NORM_2, &initial_norm));
    PetscCall(VecDestroy(&residual));
  }
  PetscCall(record_residual(ksp, 0, initial_norm));
  if (session->failed_reason || PetscIsInfOrNanReal(initial_norm)) {
    /* The PC stays unmarked: PCNONE never clears a failure, and PETSc would then spoil every later solve. */
    ksp->reason = session->failed_reason ? KSP_DIVERGED_PC_FAILED : KSP_DIVERGED_NANORINF;
    PetscFunctionReturn(PETSC_SUCCESS);
  }

  PetscCall(solve_system(session, ksp->vec_rhs, ksp->vec_sol, stop, &result));
  PetscCall(MatGetNullSpace(matrix, &null_space));
  if (null_space) PetscCall(MatNullSpaceRemove(null_space, ksp->vec_sol));
  if (result.iterations > 0) PetscCall(record_residual(ksp, result.iterations, result.residual * rhs_norm));
  ksp->reason = to_converged_reason(ksp, result.status);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc would set up the PC next, though the solve never applies it. */
static PetscErrorCode set_up_ksp(KSP ksp) {
  PC pc;

  PetscFunctionBegin;
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCSetType(pc, PCNONE));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_ksp_options(KSP ksp, OptionItems items) { return read_session_options(ksp->data, "ksp", items); }

static PetscErrorCode view_ksp(KSP ksp, PetscViewer viewer) { return view_session(ksp->data, viewer); }

static PetscErrorCode reset_ksp(KSP ksp) { return reset_session(ksp->data); }

static PetscErrorCode destroy_ksp(KSP ksp) {
  PetscFunctionBegin;
  PetscCall(reset_ksp(ksp));
  PetscCall(PetscFree(ksp->data));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode create_ksp(KSP ksp) {
  Session *session;

  PetscFunctionBegin;
  PetscCall(PetscNew(&session));
  session->owner = (PetscObject)ksp;
  ksp->data = session;
  ksp->ops->setup = set_up_ksp;
  ksp->ops->solve = solve_ksp;
  ksp->ops->setfromoptions = read_ksp_options;
  ksp->ops->view = view_ksp;
  ksp->ops->reset = reset_ksp;
  ksp->ops->destroy = destroy_ksp;
  ksp->ops->buildsolution = KSPBuildSolutionDefault;
  ksp->ops->buildresidual = KSPBuildResidualDefault;
  /* The PC is the identity, so all sides and norms are the same. */
  for (PCSide side = PC_LEFT; side <= PC_RIGHT; ++side) {
    PetscCall(KSPSetSupportedNorm(ksp, KSP_NORM_UNPRECONDITIONED, side, side == PC_RIGHT ? 4 : 3));
    PetscCall(KSPSetSupportedNorm(ksp, KSP_NORM_PRECONDITIONED, side, 2));
    PetscCall(KSPSetSupportedNorm(ksp, KSP_NORM_NONE, side, 1));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
