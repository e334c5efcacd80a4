//! Selects the kernels' instruction set, block size and storage types.

use std::sync::Arc;

use super::state::CpuBackend;
use crate::backend::LocalBackend;
use crate::backend::layout::{Layout, StoragePrecision};
use crate::error::Error;
use crate::matrix::dense::with_block_size;
use crate::runtime::cpu::simd::{BlockAccumulator, Isa, Portable};
use crate::runtime::cpu::storage_scalar::Bfloat16;

type BackendResult = Result<Box<dyn LocalBackend>, Error>;

/// Allocates a back end for `layout`, whose SpMV shape must be block CSR.
pub fn create_backend(layout: Arc<Layout>, precision: StoragePrecision, thread_count: usize) -> BackendResult {
    #[cfg(target_arch = "x86_64")]
    if crate::runtime::cpu::InstructionSet::detect().has_avx2() {
        use crate::runtime::cpu::avx2::{Avx2, Avx2Accumulator, WideAvx2Accumulator};
        let create = match layout.block_size {
            1 => create_typed_backend::<Avx2, [f64; 1], 1>,
            size @ 2..=4 => with_block_size!(size, B => create_typed_backend::<Avx2, Avx2Accumulator<B>, B>, 2 3 4),
            size => with_block_size!(size, B => create_typed_backend::<Avx2, WideAvx2Accumulator<B>, B>, 5 6 7 8),
        };
        return create(layout, precision, thread_count);
    }
    create_portable_backend(layout, precision, thread_count)
}

fn create_portable_backend(layout: Arc<Layout>, precision: StoragePrecision, thread_count: usize) -> BackendResult {
    let create = with_block_size!(layout.block_size, B => create_typed_backend::<Portable, [f64; B], B>);
    create(layout, precision, thread_count)
}

/// `S` must use no instructions beyond `I`.
fn create_typed_backend<I: Isa, S: BlockAccumulator<B>, const B: usize>(
    layout: Arc<Layout>,
    precision: StoragePrecision,
    thread_count: usize,
) -> BackendResult {
    Ok(if precision.factor_bytes == 8 {
        Box::new(CpuBackend::<I, S, f64, f64, B>::new(layout, thread_count)?)
    } else if const { B == 1 } {
        Box::new(CpuBackend::<I, S, f64, f32, B>::new(layout, thread_count)?)
    } else {
        Box::new(CpuBackend::<I, S, f32, Bfloat16, B>::new(layout, thread_count)?)
    })
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;
    use crate::amg::{PressureStage, PressureSystem};
    use crate::backend::layout::{FsaiLayout, LayoutOptions, PreconditionerLayout, RowPermutation};
    use crate::generate::Field;
    use crate::krylov::Vector;
    use crate::matrix::{BlockMatrix, Pattern};
    use crate::partition::{CouplingGraph, DomainDecomposition, Overlap, Partition, Schedule};
    use crate::preconditioner::{Precision, Precond};

    /// A diagonally dominant matrix with dense, non-symmetric blocks.
    fn create_matrix(pattern: &Pattern, block_size: usize) -> BlockMatrix {
        let mut values = Vec::new();
        for row in 0..pattern.block_row_count() {
            let columns = pattern.row_columns(row);
            for (&column, i, j) in iproduct!(columns, 0..block_size, 0..block_size) {
                let diagonal = if column as usize == row { 1.5 * columns.len() as f64 } else { -1.0 };
                values.push(f64::from(i == j) * diagonal + 0.05 * (values.len() as f64).sin());
            }
        }
        BlockMatrix::new(pattern.clone(), block_size, values).unwrap()
    }

    fn create_layout(matrix: &BlockMatrix, precond: Precond) -> Arc<Layout> {
        let (pattern, row_count) = (matrix.pattern(), matrix.block_row_count());
        let partition = Partition::from_ranges(row_count, 3);
        let permutation = RowPermutation::new(pattern, Some(&partition), row_count);
        let overlap = Overlap { variant: precond.to_schwarz_variant(), depth: 1, threshold: 0.0 };
        let couplings = CouplingGraph::with_pressure_index(matrix, 0);
        let decomposition = precond
            .has_ilu()
            .then(|| DomainDecomposition::new(pattern, &couplings, partition, overlap, Schedule::Levels));
        let options = LayoutOptions {
            block_size: matrix.block_size(),
            precond,
            pressure_index: 0,
            basis_size: 0,
            opencl_spmv_shape: None,
        };
        let mut layout = Layout::new(pattern, permutation, decomposition, None, options);
        if precond == Precond::Ainv {
            layout.preconditioner = PreconditionerLayout::Fsai(Arc::new(FsaiLayout::new(matrix, &layout.permutation)));
        }
        Arc::new(layout)
    }

    /// `A M^-1 rhs`
    fn apply_operator(
        backend: &mut dyn LocalBackend,
        layout: &Layout,
        matrix: &BlockMatrix,
        rhs: &[f64],
    ) -> Result<Vec<f64>, Error> {
        if layout.precond == Precond::Cpr {
            let hierarchy = PressureSystem::new(matrix, layout.pressure_index, None).build_hierarchy();
            let RowPermutation { new_to_old, old_to_new, .. } = &layout.permutation;
            backend.replace_hierarchy(Arc::new(PressureStage::new(
                matrix.pattern(),
                hierarchy,
                new_to_old,
                old_to_new,
            )))?;
        }
        backend.factor_matrix(matrix, None)?;
        backend.upload_rhs(rhs)?;
        backend.reset_solution()?;
        backend.apply_preconditioner(Vector::Residual, Vector::Preconditioned)?;
        backend.multiply_matrix(Vector::Preconditioned, Vector::Correction)?;
        backend.update_solution(Vector::Correction)?;
        let mut result = vec![0.0; rhs.len()];
        backend.download_solution(&mut result)?;
        Ok(result)
    }

    fn compute_relative_error(actual: &[f64], expected: &[f64]) -> f64 {
        let squared_error: f64 = actual.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
        (squared_error / expected.iter().map(|value| value * value).sum::<f64>()).sqrt()
    }

    /// On a processor with AVX2, no other test reaches the portable kernels.
    #[test]
    fn matches_portable_kernels_with_detected_instruction_set() {
        let system = Field::new([9, 8, 7], 3, 1).generate().unwrap();
        for (block_size, precond) in iproduct!(1..=8, [Precond::Kk, Precond::Ras, Precond::Cpr, Precond::Ainv]) {
            let matrix = create_matrix(system.matrix.pattern(), block_size);
            let layout = create_layout(&matrix, precond);
            let rhs: Vec<f64> = (0..matrix.block_row_count() * block_size).map(|index| (index as f64).cos()).collect();
            for precision in [Precision::Mixed, Precision::Double] {
                let [detected, portable] = [create_backend, create_portable_backend].map(|create| {
                    let mut backend =
                        create(Arc::clone(&layout), StoragePrecision::new(precision, block_size), 2).unwrap();
                    apply_operator(&mut *backend, &layout, &matrix, &rhs).unwrap()
                });
                let case = format!("block size {block_size}, {precond}, {precision}");
                let (error, residual) =
                    (compute_relative_error(&portable, &detected), compute_relative_error(&portable, &rhs));
                assert!(error < 1e-13, "{case}: the kernels differ by {error}");
                assert!(residual < 0.2, "{case}: |A M^-1 b - b| / |b| = {residual}");
            }
        }
    }
}
