#include "session.h"

/* -dll_append calls this function, whose name it derives from the library's file name. */
__attribute__((visibility("default"))) PetscErrorCode PetscDLLibraryRegister_darcybench_petsc(void) {
  PetscFunctionBegin;
  PetscCall(KSPRegister("darcybench", create_ksp));
  PetscCall(PCRegister("darcybench", create_pc));
  PetscFunctionReturn(PETSC_SUCCESS);
}
