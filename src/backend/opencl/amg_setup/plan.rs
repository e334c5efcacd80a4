//! The launches of `cl/amg_plan.cl`.

use super::DeviceHierarchy;
use crate::amg::MultigridPlan;
use crate::error::Error;
use crate::runtime::opencl::queue::{Argument, arguments};

impl DeviceHierarchy {
    /// `new_to_old` and `old_to_new` are a permutation of the finest level's rows, and its inverse. The plan's columns
    /// stay on the device.
    pub fn into_plan(self, new_to_old: &[u32], old_to_new: &[u32]) -> Result<MultigridPlan, Error> {
        let Self { mut program, finest, levels, columns } = self;
        let coarse_counts = levels.iter().map(|[.., coarse]| coarse.row_count);
        let mut plan = MultigridPlan::from_row_counts(finest.row_count, coarse_counts);
        let matrices = plan.stack_matrices(&finest, levels.iter().map(<[_; 4]>::each_ref));
        let new_to_old = program.scratch.upload_array(new_to_old)?;
        let old_to_new = program.scratch.upload_array(old_to_new)?;
        let first = plan.levels[0];
        let get_row_permutation = |rows| {
            Argument::from([plan.finest, first.interpolation, first.product].contains(&rows).then_some(&new_to_old))
        };

        let row_count = matrices.iter().map(|(_, matrix)| matrix.row_count).sum::<usize>();
        let row_offsets = program.scratch.allocate_array(row_count + 1)?;
        for &(rows, matrix) in &matrices {
            let arguments = arguments![matrix, rows.first, get_row_permutation(rows), &row_offsets];
            program.scratch.launch_kernel("store_row_lengths", matrix.row_count, &arguments)?;
        }
        program.scan_array(&row_offsets, row_count)?;

        let scratch = &mut program.scratch;
        let transfer_count = levels.iter().map(|[interpolation, ..]| 2 * interpolation.entry_count).sum();
        let transfer_values = scratch.allocate_array(transfer_count)?;
        for &(rows, matrix) in &matrices {
            let column_permutation = [plan.finest, first.restriction].contains(&rows).then_some(&old_to_new);
            let arguments = [
                &arguments![matrix, rows.first, get_row_permutation(rows), &row_offsets, column_permutation][..],
                &arguments![finest.entry_count, &transfer_values, &columns],
            ];
            scratch.launch_kernel("stack_entries", matrix.entry_count, &arguments.concat())?;
        }
        plan.row_offsets = scratch.download_array(&row_offsets, row_count + 1)?;
        plan.transfer_values = scratch.download_array(&transfer_values, transfer_count)?;
        plan.device_columns = Some(columns);
        Ok(plan)
    }
}
