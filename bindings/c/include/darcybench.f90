! darcybench's solver for Fortran 2018, over darcybench.h. docs/fortran.md is the manual.
!
! Indices are one-based. Blocks are values(row, column, block). Each function returns DARCYBENCH_OK or an error code.
module darcybench
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: darcybench_get_last_error

  integer, parameter, public :: DARCYBENCH_OK = 0, DARCYBENCH_NO_SOLUTION = 1, DARCYBENCH_BAD_INPUT = 2, &
                                DARCYBENCH_RESOURCE_FAILURE = 3
  integer, parameter, public :: DARCYBENCH_STATUS_ERROR = 0, DARCYBENCH_STATUS_CONVERGED = 1, &
                                DARCYBENCH_STATUS_MAX_ITERATIONS = 2, DARCYBENCH_STATUS_STAGNATED = 3, &
                                DARCYBENCH_STATUS_DIVERGED = 4, DARCYBENCH_STATUS_BREAKDOWN = 5
  integer(c_int32_t), parameter :: ONE_BASED = 1, COLUMN_MAJOR = 2, SCALAR_CSR = 4

  type, bind(c), public :: darcybench_result
    integer(c_int) :: status
    integer(c_int32_t) :: iterations, failed_iterations, rebuild_count
    real(c_double) :: residual
    character(kind=c_char) :: precond(16)
    real(c_double) :: matrix_copy_ms, factor_ms, vector_copy_ms, solve_ms
    real(c_double) :: total_analyse_ms, total_rebuild_ms, total_compile_ms
  end type

  type, public :: darcybench_solver
    private
    type(c_ptr) :: handle = c_null_ptr
  contains
    generic :: create => create_i32, create_i64
    procedure :: update_values, solve, set_stop, destroy
    procedure, private :: create_i32, create_i64
  end type

  interface
    integer(c_int) function c_create(options, format, block_size, row_count, row_offsets, column_indices, solver) &
      bind(c, name="darcybench_solver_create_i64")
      import
      character(kind=c_char), intent(in) :: options(*)
      integer(c_int32_t), value :: format, block_size
      integer(c_int64_t), value :: row_count
      integer(c_int64_t), intent(in) :: row_offsets(*), column_indices(*)
      type(c_ptr), intent(out) :: solver
    end function

    integer(c_int) function c_update_values(solver, values) bind(c, name="darcybench_solver_update_values")
      import
      type(c_ptr), value :: solver
      real(c_double), intent(in) :: values(*)
    end function

    integer(c_int) function c_solve(solver, rhs, x, result) bind(c, name="darcybench_solver_solve")
      import
      type(c_ptr), value :: solver
      real(c_double), intent(in) :: rhs(*)
      real(c_double), intent(inout) :: x(*)
      type(darcybench_result), intent(out), optional :: result
    end function

    integer(c_int) function c_set_stop(solver, tolerance, absolute_tolerance, max_iterations) &
      bind(c, name="darcybench_solver_set_stop")
      import
      type(c_ptr), value :: solver
      real(c_double), value :: tolerance, absolute_tolerance
      integer(c_int32_t), value :: max_iterations
    end function

    subroutine c_destroy(solver) bind(c, name="darcybench_solver_destroy")
      import
      type(c_ptr), value :: solver
    end subroutine

    type(c_ptr) function c_get_last_error() bind(c, name="darcybench_get_last_error")
      import
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! With is_scalar, the arrays are scalar CSR, and a block_size of 0 is detected from the pattern.
  integer function create_i64(self, options, block_size, row_offsets, column_indices, is_scalar) result(code)
    class(darcybench_solver), intent(inout) :: self
    character(*), intent(in) :: options
    integer, intent(in) :: block_size
    integer(c_int64_t), intent(in) :: row_offsets(:), column_indices(:)
    logical, intent(in), optional :: is_scalar
    integer(c_int32_t) :: layout

    layout = COLUMN_MAJOR
    if (present(is_scalar)) layout = merge(SCALAR_CSR, COLUMN_MAJOR, is_scalar)
    call self%destroy()
    code = c_create(options//c_null_char, ONE_BASED + layout, int(block_size, c_int32_t), &
                    size(row_offsets, kind=c_int64_t) - 1, row_offsets, column_indices, self%handle)
  end function

  integer function create_i32(self, options, block_size, row_offsets, column_indices, is_scalar) result(code)
    class(darcybench_solver), intent(inout) :: self
    character(*), intent(in) :: options
    integer, intent(in) :: block_size
    integer(c_int32_t), intent(in) :: row_offsets(:), column_indices(:)
    logical, intent(in), optional :: is_scalar

    code = self%create_i64(options, block_size, int(row_offsets, c_int64_t), int(column_indices, c_int64_t), is_scalar)
  end function

  integer function update_values(self, values) result(code)
    class(darcybench_solver), intent(inout) :: self
    real(c_double), intent(in) :: values(*)

    code = c_update_values(self%handle, values)
  end function

  ! x is the initial guess, and then the last iterate.
  integer function solve(self, rhs, x, result) result(code)
    class(darcybench_solver), intent(inout) :: self
    real(c_double), intent(in) :: rhs(*)
    real(c_double), intent(inout) :: x(*)
    type(darcybench_result), intent(out), optional :: result

    code = c_solve(self%handle, rhs, x, result)
  end function

  integer function set_stop(self, tolerance, absolute_tolerance, max_iterations) result(code)
    class(darcybench_solver), intent(inout) :: self
    real(c_double), intent(in) :: tolerance, absolute_tolerance
    integer, intent(in) :: max_iterations

    code = c_set_stop(self%handle, tolerance, absolute_tolerance, int(max_iterations, c_int32_t))
  end function

  subroutine destroy(self)
    class(darcybench_solver), intent(inout) :: self

    call c_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  ! The message of the calling thread's last failed call.
  function darcybench_get_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: characters(:)

    call c_f_pointer(c_get_last_error(), characters, [c_strlen(c_get_last_error())])
    message = transfer(characters, repeat(" ", size(characters)))
  end function
end module
