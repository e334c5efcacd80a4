//! The native product in tiles: a packed panel of `A` stays in the first-level cache, and a block of `C` in registers.

use std::array::from_fn;

use crate::runtime::cpu::memory::Array;
use crate::workloads::cpu_executor::CpuExecutor;
use crate::workloads::simulation::lanes::{LANE_COUNT, Lanes, load_lanes, multiply_add, store_lanes};

/// A block takes twelve of AVX2's sixteen registers.
const BLOCK_VECTORS: usize = 2;
const BLOCK_ROWS: usize = BLOCK_VECTORS * LANE_COUNT;
const BLOCK_COLUMNS: usize = 6;
const PANEL_DEPTH: usize = 256;
const TILE_ROWS: usize = 4 * BLOCK_ROWS;
const TILE_COLUMNS: usize = 32 * BLOCK_COLUMNS;

type BlockColumn = [Lanes; BLOCK_VECTORS];

#[repr(align(64))]
struct Panel([BlockColumn; PANEL_DEPTH]);

pub fn multiply_tiles(cores: &mut CpuExecutor, [m, n, depth]: [usize; 3], a: &[f32], b: &[f32], c: &Array<f32>) {
    let row_tile_count = m.div_ceil(TILE_ROWS);
    cores.run_kernel(
        row_tile_count * n.div_ceil(TILE_COLUMNS),
        #[inline(always)]
        |task| {
            let (first_row, first_column) =
                (task.index % row_tile_count * TILE_ROWS, task.index / row_tile_count * TILE_COLUMNS);
            let (end_row, end_column) = (m.min(first_row + TILE_ROWS), n.min(first_column + TILE_COLUMNS));
            let mut panel = Panel([BlockColumn::default(); PANEL_DEPTH]);
            for first_k in (0..depth).step_by(PANEL_DEPTH) {
                let panel = &mut panel.0[..PANEL_DEPTH.min(depth - first_k)];
                for i in (first_row..end_row).step_by(BLOCK_ROWS) {
                    for (k, column) in (first_k..).zip(panel.iter_mut()) {
                        *column = load_column(&a[k * m + i..k * m + end_row]);
                    }
                    for j in (first_column..end_column).step_by(BLOCK_COLUMNS) {
                        // A partial block repeats the last column.
                        let columns = from_fn(|offset| &b[(j + offset).min(n - 1) * depth + first_k..][..panel.len()]);
                        for (j, sums) in (j..end_column).zip(multiply_block(panel, columns)) {
                            // SAFETY: each tile belongs to one task.
                            add_column(sums, unsafe { c.get_mut(j * m + i..j * m + end_row) }, first_k == 0);
                        }
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn load_column(values: &[f32]) -> BlockColumn {
    [load_lanes(values), load_lanes(values.get(LANE_COUNT..).unwrap_or_default())]
}

#[inline(always)]
fn add_column(sums: BlockColumn, entries: &mut [f32], is_first_panel: bool) {
    for (sums, entries) in sums.into_iter().zip(entries.chunks_mut(LANE_COUNT)) {
        let previous = if is_first_panel { Lanes::default() } else { load_lanes(entries) };
        store_lanes(from_fn(|lane| previous[lane] + sums[lane]), entries);
    }
}

#[inline(always)]
fn multiply_block(panel: &[BlockColumn], columns: [&[f32]; BLOCK_COLUMNS]) -> [BlockColumn; BLOCK_COLUMNS] {
    let mut block = [BlockColumn::default(); BLOCK_COLUMNS];
    for (k, a) in panel.iter().enumerate() {
        for (sums, column) in block.iter_mut().zip(columns) {
            for (sums, a) in sums.iter_mut().zip(a) {
                *sums = from_fn(|lane| multiply_add(a[lane], column[k], sums[lane]));
            }
        }
    }
    block
}
