! Solves a chain of cells with two unknowns each, in one-based block CSR, and checks the solution.
program solve_chain
  use, intrinsic :: iso_fortran_env, only: real64
  use darcybench
  implicit none
  integer, parameter :: cell_count = 100
  real(real64), parameter :: diagonal(2, 2) = reshape([4.0, 0.5, 1.0, 3.0], [2, 2])
  real(real64), parameter :: neighbour(2, 2) = reshape([-1.0, -0.5, 0.0, -1.0], [2, 2])
  integer :: row_offsets(cell_count + 1), column_indices(3*cell_count), cell, column, block, code
  real(real64) :: values(2, 2, 3*cell_count), expected(2, cell_count), rhs(2, cell_count), x(2, cell_count)
  type(darcybench_solver) :: solver
  type(darcybench_result) :: result

  call random_number(expected)
  rhs = 0
  block = 1
  row_offsets(1) = 1
  do cell = 1, cell_count
    do column = max(cell - 1, 1), min(cell + 1, cell_count)
      column_indices(block) = column
      values(:, :, block) = merge(diagonal, neighbour, column == cell)
      rhs(:, cell) = rhs(:, cell) + matmul(values(:, :, block), expected(:, column))
      block = block + 1
    end do
    row_offsets(cell + 1) = block
  end do

  x = 0
  code = solver%create("tol=1e-10", 2, row_offsets, column_indices)
  if (code == DARCYBENCH_OK) code = solver%update_values(values)
  if (code == DARCYBENCH_OK) code = solver%solve(rhs, x, result)
  call solver%destroy()
  if (code /= DARCYBENCH_OK) error stop darcybench_get_last_error()

  print "(a, i0, a, es7.1)", "Fortran: ", result%iterations, " iterations, error ", sum(abs(x - expected))
  if (.not. sum(abs(x - expected)) < 1e-6) error stop "wrong solution"
end program
