/* -pc_type darcybench: the preconditioner alone, under any of PETSc's Krylov methods. */

#include <petsc/private/pcimpl.h>

#include "session.h"

static PetscErrorCode set_up_pc(PC pc) {
  Session *session = pc->data;

  PetscFunctionBegin;
  PetscCall(update_session(session, pc->pmat));
  pc->failedreason = session->failed_reason;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode apply_pc(PC pc, Vec input, Vec output) { return apply_preconditioner(pc->data, input, output); }

static PetscErrorCode read_pc_options(PC pc, OptionItems items) { return read_session_options(pc->data, "pc", items); }

static PetscErrorCode view_pc(PC pc, PetscViewer viewer) { return view_session(pc->data, viewer); }

static PetscErrorCode reset_pc(PC pc) { return reset_session(pc->data); }

static PetscErrorCode destroy_pc(PC pc) {
  PetscFunctionBegin;
  PetscCall(reset_pc(pc));
  PetscCall(PetscFree(pc->data));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode create_pc(PC pc) {
  Session *session;

  PetscFunctionBegin;
  PetscCall(PetscNew(&session));
  session->owner = (PetscObject)pc;
  pc->data = session;
  pc->ops->setup = set_up_pc;
  pc->ops->apply = apply_pc;
  pc->ops->setfromoptions = read_pc_options;
  pc->ops->view = view_pc;
  pc->ops->reset = reset_pc;
  pc->ops->destroy = destroy_pc;
  PetscFunctionReturn(PETSC_SUCCESS);
}
