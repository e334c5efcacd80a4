//! The extension module `darcybench._native`. The Python package converts its arguments; `_native.pyi` has its types.

mod arrays;
mod errors;
mod signals;
mod solver;
mod systems;
mod threads;

#[pyo3::pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::solver::NativeSolver;
    #[pymodule_export]
    use super::systems::{generate_system, load_records_json, read_system};
}
