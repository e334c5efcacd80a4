//! A layout's memory footprint, and the memory traffic of each operation.

use super::cycle_windows::estimate_padded_entries;
use super::ilu_plan::IluPlan;
use super::storage_precision::StoragePrecision;
use super::system::Layout;
use super::triangular_solve::BLOCKS_PER_TASK;
use crate::amg::PressureStage;
use crate::backend::Operation;
use crate::partition::ABSENT;

/// An allowance for padding, scalars and partial sums.
const SMALL_BUFFER_BYTES: usize = 1 << 18;
const INDEX_BYTES: usize = 4;
const SLOT_BYTES: usize = 2;
/// An upper bound on the CPU's slice indices and padded rows of `P`, for each row of a hierarchy's plan.
const HIERARCHY_ROW_BYTES: usize = 20;

impl Layout {
    /// The host memory that the CPU kernels read in place: the input matrix and this layout's indices.
    pub fn count_host_bytes(&self) -> usize {
        let ilu = self.get_ilu().map_or(0, |ilu| {
            let edges: usize =
                ilu.decomposition.subdomains.iter().map(|subdomain| size_of_val(subdomain.edges())).sum();
            let tasks = ilu.subdomains.iter().map(|subdomain| &subdomain.tasks);
            edges
                + ilu.count_plan_bytes()
                + tasks.map(|tasks| size_of_val(&*tasks.slots) + size_of_val(&*tasks.edge_indices)).sum::<usize>()
        });
        let spmv = size_of_val(&*self.spmv.column_indices) + size_of_val(&*self.spmv.source_indices);
        self.count_input_bytes() + spmv + ilu + self.get_fsai().map_or(0, |fsai| fsai.count_index_bytes())
    }

    /// An upper bound on the memory of any back end that factors `concurrent_subdomains` at a time, or for `None` as OpenCL does,
    /// and refreshes `row_buffer_count` rows of the hierarchy at a time.
    pub fn estimate_device_bytes(
        &self,
        hierarchy: Option<&PressureStage>,
        precision: StoragePrecision,
        concurrent_subdomains: Option<usize>,
        row_buffer_count: usize,
    ) -> u64 {
        let (block_size, block_length) = (self.block_size, self.block_size.pow(2));
        let block_bytes = block_length * precision.matrix_bytes;
        let spmv = self.spmv.column_indices.len() * (block_bytes + 8) + self.block_row_count() * (block_bytes + 24);
        let vectors = self.unknown_count() * ((10 + self.basis_size) * 8 + precision.matrix_bytes);
        let ilu = self.get_ilu().map_or(0, |ilu| {
            let tasks = ilu.compute_task_offsets()[ilu.subdomains.len()]
                * (BLOCKS_PER_TASK * block_length * precision.factor_bytes + 40);
            let edges: usize = ilu.decomposition.subdomains.iter().map(|subdomain| 20 * subdomain.edges().len()).sum();
            let rows = ilu.decomposition.count_rows() * (block_bytes + 8 * block_size + 20);
            let overlap = self.count_overlap_rows() * (8 * block_size + 16);
            let triangle_edge_count: usize = ilu.plans.iter().map(IluPlan::count_triangle_edges).sum();
            let scratch_blocks =
                concurrent_subdomains.map_or(ilu.count_launch_scratch_blocks(self.block_count), |count| {
                    count.min(ilu.subdomains.len()) * (ilu.find_max_row_count() + 2 * ilu.find_max_scratch_edge_count())
                });
            tasks
                + edges
                + ilu.count_plan_bytes()
                + rows
                + overlap
                + scratch_blocks * 8 * block_length
                + 16 * triangle_edge_count
        });
        let pressure = hierarchy.map_or(0, |hierarchy| {
            let multigrid = &hierarchy.multigrid;
            let value_count = multigrid.entry_count() + (self.block_count + self.block_row_count()) * block_size;
            count_hierarchy_bytes(hierarchy)
                + value_count * precision.matrix_bytes
                + 8 * (multigrid.vector_storage_length + 2 * row_buffer_count * multigrid.max_product_columns)
                + estimate_padded_entries(multigrid) * (precision.matrix_bytes + INDEX_BYTES)
                + multigrid.row_offsets.len() * HIERARCHY_ROW_BYTES
        });
        let fsai = self.get_fsai().map_or(0, |fsai| fsai.count_index_bytes() + fsai.column_indices.len() * block_bytes);
        (self.count_input_bytes() + spmv + vectors + ilu + pressure + fsai + SMALL_BUFFER_BYTES) as u64
    }

    /// The minimum memory traffic of one call of `operation`: no padding, and each vector entry counted once.
    /// `zero_count` is the number of zero entries in the matrix's off-diagonal blocks.
    pub fn count_operation_bytes(
        &self,
        operation: Operation,
        hierarchy: Option<&PressureStage>,
        precision: StoragePrecision,
        zero_count: usize,
    ) -> u64 {
        let block_length = self.block_size.pow(2);
        let vector = self.unknown_count() * 8;
        let shadow = self.unknown_count() * precision.matrix_bytes;
        let input_matrix = self.count_input_bytes();
        let entry_count = self.block_count * block_length - if self.has_nonzero_masks() { zero_count } else { 0 };
        let spmv_matrix =
            entry_count * precision.matrix_bytes + (self.block_count - self.block_row_count()) * INDEX_BYTES;
        let overlap = self.count_overlap_rows() * (self.block_size * 8 + INDEX_BYTES);
        let factors = self.get_ilu().map_or(0, |ilu| {
            let edge_indices = ilu.subdomains.iter().flat_map(|subdomain| subdomain.tasks.edge_indices.as_flattened());
            let block_count = edge_indices.filter(|&&index| index != ABSENT).count();
            block_count * (block_length * precision.factor_bytes + SLOT_BYTES)
                + ilu.decomposition.count_rows() * block_length * precision.matrix_bytes
        });
        // Unpreconditioned, there is no z: the SpMV reads p and s directly.
        let z = if self.is_preconditioned() { vector } else { 0 };
        let triangular_solves = if self.get_ilu().is_some() { z + factors + overlap } else { 0 };
        let fsai = self
            .get_fsai()
            .map_or(0, |fsai| fsai.column_indices.len() * (block_length * precision.matrix_bytes + INDEX_BYTES));
        let pressure_columns = self.block_count * self.block_size * precision.matrix_bytes;
        let entry_bytes = precision.matrix_bytes + INDEX_BYTES;
        let levels = hierarchy.map_or(0, |hierarchy| hierarchy.multigrid.entry_count() * entry_bytes);
        let cycle = hierarchy.map_or(0, |PressureStage { multigrid, .. }| {
            let step_bytes = multigrid.cycle_steps.iter().map(|step| {
                let row_bytes = INDEX_BYTES + 8 * (3 + step.weighted_vector_count as usize);
                multigrid.get_entry_range(step.matrix).len() * entry_bytes + step.matrix.count as usize * row_bytes
            });
            step_bytes.sum()
        });
        // A vector update is fused with the restriction under CPR, and otherwise with the triangular solves.
        let fused_stage = if hierarchy.is_some() { shadow + 8 * self.block_row_count() } else { triangular_solves };
        let bytes = match operation {
            Operation::Refresh => input_matrix + pressure_columns + levels,
            Operation::Pressure => cycle + pressure_columns + self.block_count * INDEX_BYTES + 2 * vector,
            Operation::Sweeps => vector + triangular_solves + 8 * self.block_row_count(),
            Operation::Inverse => fsai + 4 * vector + 2 * self.block_row_count() * INDEX_BYTES,
            Operation::Pack => input_matrix + spmv_matrix,
            Operation::Factor => input_matrix + factors + fsai,
            Operation::Start => 3 * vector,
            Operation::Direction => 8 * vector + fused_stage,
            Operation::HalfStep => 3 * vector + fused_stage,
            Operation::Precondition => vector + fused_stage,
            Operation::Orthogonalisation => 2 * vector,
            Operation::Overlap => overlap,
            Operation::FirstProduct => spmv_matrix + 2 * vector + shadow,
            Operation::SecondProduct => spmv_matrix + 2 * vector + z + shadow,
            Operation::Scalars | Operation::Communication => 0,
            Operation::Correction => 4 * vector + if hierarchy.is_some() { 0 } else { factors / 2 },
            Operation::Residual => input_matrix + 3 * vector + shadow,
        };
        bytes as u64
    }

    /// The input matrix's values and column indices.
    fn count_input_bytes(&self) -> usize {
        self.block_count * (self.block_size.pow(2) * 8 + INDEX_BYTES)
    }
}

/// The bytes of a hierarchy's indices and interpolation weights.
pub fn count_hierarchy_bytes(PressureStage { scales, multigrid, .. }: &PressureStage) -> usize {
    4 * (scales.len() + multigrid.row_offsets.len() + multigrid.column_indices.len() + multigrid.transfer_values.len())
}
