"""Prints as JSON lbmpy's milliseconds per step, with and without its walls, for each streaming pattern.

Arguments: a .npy file of solid voxels, the step count and the thread count. With no solid voxel the case is the driven
cavity. Otherwise it is a medium, whose periodic copies are left out in lbmpy's favour.
"""

import json
import sys
import time
from typing import Any

import lbmpy  # type: ignore[import-not-found]
import numpy as np
import pystencils  # type: ignore[import-not-found]
from lbmpy import advanced_streaming, boundaries
from numpy.typing import NDArray

RUN_COUNT = 3


def create_kernel_config(thread_count: int) -> Any:
    config = pystencils.CreateKernelConfig(target=pystencils.Target.CurrentCPU, default_dtype="float32")
    config.cpu.openmp.enable = True
    config.cpu.openmp.num_threads = thread_count
    config.cpu.vectorize.enable = True
    config.cpu.vectorize.assume_inner_stride_one = True
    return config


def add_walls(walls: Any, is_solid: NDArray[np.bool_]) -> None:
    if is_solid.any():
        with_ghosts = np.pad(is_solid, 1, mode="wrap")
        walls.set_boundary(boundaries.NoSlip(), mask_callback=lambda *_: with_ghosts)
        return
    for side in "WESNB":
        walls.set_boundary(boundaries.NoSlip(), pystencils.slicing.slice_from_direction(side, 3))
    lid = boundaries.UBB((0.1, 0, 0), data_type="float32")
    walls.set_boundary(lid, pystencils.slicing.slice_from_direction("T", 3))


def time_pattern(pattern: str, is_solid: NDArray[np.bool_], step_count: int, thread_count: int) -> dict[str, float]:
    arrays = pystencils.create_data_handling(is_solid.shape, default_layout="fzyx")
    names = ["source", "target"] if pattern == "pull" else ["source"]
    fields = [arrays.add_array(name, values_per_cell=19, dtype="float32", alignment=64) for name in names]
    for name in names:
        arrays.fill(name, 1e-3, ghost_layers=True)
    timesteps = advanced_streaming.get_timesteps(pattern)
    kernels = []
    for timestep in timesteps:
        scheme = lbmpy.LBMConfig(
            stencil=lbmpy.LBStencil(lbmpy.Stencil.D3Q19),
            method=lbmpy.Method.TRT,
            relaxation_rate=1.2,
            streaming_pattern=pattern,
            timestep=timestep,
        )
        layout = lbmpy.LBMOptimisation(
            symbolic_field=fields[0],
            symbolic_temporary_field=fields[-1] if pattern == "pull" else None,
            cse_global=True,
        )
        config = create_kernel_config(thread_count)
        kernels.append(lbmpy.create_lb_function(lbm_config=scheme, lbm_optimisation=layout, config=config))
    walls = boundaries.LatticeBoltzmannBoundaryHandling(
        kernels[0].method, arrays, "source", streaming_pattern=pattern, openmp=thread_count, default_dtype="float32"
    )
    add_walls(walls, is_solid)

    def time_steps(has_walls: bool) -> float:
        start = time.perf_counter()
        for step in range(step_count):
            arrays.run_kernel(kernels[step % len(kernels)])
            if pattern == "pull":
                arrays.swap(*names)
            if has_walls:
                walls(prev_timestep=timesteps[step % len(timesteps)])
        return 1e3 * (time.perf_counter() - start) / step_count

    cases = {"with walls": True, "without walls": False}
    return {name: min(time_steps(has_walls) for _ in range(RUN_COUNT)) for name, has_walls in cases.items()}


def main() -> None:
    is_solid, step_count, thread_count = np.load(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    patterns = ["pull", "aa", "esopull"]
    print(json.dumps({pattern: time_pattern(pattern, is_solid, step_count, thread_count) for pattern in patterns}))


if __name__ == "__main__":
    main()
