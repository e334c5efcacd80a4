"""Runs a synthetic waterflood in open-DARTS with its own CPR and with darcybench, and compares the results.

pip install open-darts ./bindings/python
python bindings/python/examples/open_darts.py [--grid 40 40 8] [--days 100]
"""

import argparse
import contextlib
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

# First, since open-DARTS needs its own libstdc++, and NumPy would load the system's.
import darts.engines  # noqa: F401

# isort: split
import numpy as np
from darts.engines import redirect_darts_output, well_control_iface
from darts.linear_solvers import LinearSolver, PythonLinearSolver, PythonLinearSolverSpec
from darts.models.darts_model import DartsModel
from darts.physics.base.physics import PhysicsBase
from darts.physics.dead_oil import DeadOilProperties
from darts.physics.properties.basic import ConstFunc, PhaseRelPerm
from darts.physics.properties.density import DensityBasic
from darts.reservoirs.struct_reservoir import StructReservoir
from scipy.ndimage import gaussian_filter
from scipy.sparse import bsr_array

import darcybench

# The return codes of open-DARTS's linear solvers.
CONVERGED, FAILED, USABLE = 0, 2, 3


class DarcybenchSolver(PythonLinearSolver):  # type: ignore[misc]
    """With `DarcybenchSpec`, all that another model needs."""

    def setup(self, rows: Any, cols: Any, block_size: int) -> None:
        self.solver: darcybench.Solver | None = None

    def solve(self, rows: Any, cols: Any, vals: Any, block_size: int, rhs: Any, sol: Any) -> tuple[int, int, float]:
        A = bsr_array((vals.reshape(-1, block_size, block_size), cols, rows), shape=(len(rhs), len(rhs)))
        try:
            if self.solver is None:
                self.solver = darcybench.Solver(A, device="cpu", threads=1)
            result = self.solver.update_and_solve(A, rhs, rtol=self.tolerance, maxiter=self.max_iterations)
        except (darcybench.SingularPivotError, darcybench.InvalidInputError) as error:
            # open-DARTS then cuts the time step.
            print(f"darcybench: {error}", file=sys.stderr)
            return FAILED, 0, np.inf
        sol[:] = result.x
        code = CONVERGED if result.status == "converged" else USABLE if result.residual < 1 else FAILED
        return code, result.iterations + result.failed_iterations, result.residual


class DarcybenchSpec(PythonLinearSolverSpec):  # type: ignore[misc]
    def build(self, block_size: int) -> DarcybenchSolver:
        return DarcybenchSolver(tolerance=self.tolerance, max_iterations=self.max_iterations)


class TimedLinearSolver(LinearSolver):  # type: ignore[misc]
    """Times either solver at the call that the Newton loop makes."""

    cpu_seconds = 0.0

    def _solve_linear_equation(self) -> Any:
        start = time.process_time()
        outcome = super()._solve_linear_equation()
        self.cpu_seconds += time.process_time() - start
        return outcome


class Waterflood(DartsModel):  # type: ignore[misc]
    """A quarter five-spot of water and dead oil, in log-normal permeability."""

    def __init__(self, grid: list[int]) -> None:
        super().__init__()
        self.grid = grid
        self.linear_solver = TimedLinearSolver(model=self)
        noise = gaussian_filter(np.random.default_rng(1).standard_normal(grid[::-1]), sigma=(0.5, 3, 3))
        permeability = 100 * np.exp(2 * noise / noise.std()).ravel()
        rock = {"permx": permeability, "permy": permeability, "permz": permeability / 10, "poro": 0.2}
        self.reservoir = StructReservoir(self.timer, *grid, dx=10, dy=10, dz=2, start_z=2000, **rock)

        phases, components = ["water", "oil"], ["w", "o"]
        fluid = DeadOilProperties(phases, components, Mw=np.ones(2), eps_z=1e-9, temperature=1.0)
        fluid.density_ev = {"water": DensityBasic(1014, compr=1e-5), "oil": DensityBasic(800, compr=5e-4)}
        fluid.viscosity_ev = {"water": ConstFunc(0.5), "oil": ConstFunc(3.0)}
        fluid.rel_perm_ev = {"water": PhaseRelPerm("wat", 0.1, 0.1), "oil": PhaseRelPerm("oil", 0.1, 0.1)}
        self.physics = PhysicsBase(components, phases, self.timer, axes_step=[2.0, 0.005], axes_origin=[0.0, 1e-9])
        self.physics.add_property_region(fluid)

    def set_wells(self) -> None:
        for name, column in [("injector", (1, 1)), ("producer", self.grid[:2])]:
            self.reservoir.add_well(name)
            for layer in range(1, self.grid[2] + 1):
                self.reservoir.add_perforation(name, res_cell_idx=(*column, layer))

    def set_initial_conditions(self) -> None:
        self.physics.set_initial_conditions_from_array(self.reservoir.mesh, {"pressure": 200.0, "w": 0.15})

    def set_well_controls(self) -> None:
        injector, producer = (well.control for well in self.reservoir.wells)
        self.physics.set_well_controls(injector, well_control_iface.BHP, True, 300.0, inj_composition=[1 - 1e-8])
        self.physics.set_well_controls(producer, well_control_iface.BHP, False, 150.0)

    def set_solver(self) -> None:
        super().set_solver()
        self.ts_control.dt_first, self.ts_control.dt_max = 0.01, 10.0


@dataclass
class RunResult:
    # Pressure and water fraction, for each cell.
    state: Any
    statistics: Any
    linear_solve_seconds: float


def run_model(grid: list[int], days: float, spec: Any) -> RunResult:
    """A `spec` of `None` keeps open-DARTS's default, FGMRES with CPR."""
    model = Waterflood(grid)
    model.linear_solver.spec = spec
    model.init(verbose=0)
    model.set_output()
    model.run(days, save_well_data=False, save_well_data_after_run=False, save_reservoir_data=False, verbose=0)
    state = np.array(model.physics.engine.X).reshape(-1, 2)
    return RunResult(state, model.nonlinear_solver.stats, model.linear_solver.cpu_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compares open-DARTS's CPR with darcybench on a synthetic waterflood.")
    parser.add_argument("--grid", type=int, nargs=3, default=[40, 40, 8], metavar=("NX", "NY", "NZ"))
    parser.add_argument("--days", type=float, default=100)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        redirect_darts_output("darts.log")
        native, ours = (run_model(arguments.grid, arguments.days, spec) for spec in [None, DarcybenchSpec()])
    for name, run in [("open-DARTS CPR", native), ("darcybench", ours)]:
        print(
            f"{name}: {run.statistics.n_timesteps_total} time steps, {run.statistics.n_newton_total} Newton and "
            f"{run.statistics.n_linear_total} linear iterations, {run.linear_solve_seconds:.2f} CPU s of linear solves"
        )
    pressure_difference, fraction_difference = np.abs(ours.state - native.state).max(axis=0)
    print(f"largest differences: {pressure_difference:.1e} bar, {fraction_difference:.1e} in water fraction")
    if not (pressure_difference < 1e-2 and fraction_difference < 1e-4):
        sys.exit("the results differ")


if __name__ == "__main__":
    main()
