//! A matrix's sparsity pattern, permuted and coloured by subdomain.

use itertools::Itertools;
use plotters::style::{RGBColor, WHITE};

use super::draw::{Drawing, FOREGROUND, GRID_COLOUR, MARGIN, PALETTE};
use super::text::{elide_middle, format_count};
use crate::matrix::Pattern;
use crate::partition::{ABSENT, DomainDecomposition};

/// The side length of the plot area.
const PLOT_SIZE: usize = 720;
/// The maximum number of bins per side, so that the file size does not grow with the matrix.
const MAX_BIN_COUNT: usize = 360;
/// Subdomains cycle through this many palette colours; the next, grey, would look like a dropped block.
const SUBDOMAIN_COLOUR_COUNT: usize = 6;
const DROPPED_COLOUR: RGBColor = RGBColor(185, 185, 185);

/// How the preconditioner treats a block. A bin shows the maximum over its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum BlockKind {
    Empty,
    Dropped,
    Overlap,
    Interior(u8),
}

/// Draws `pattern` with the subdomains and overlap of `plan`.
pub fn draw_pattern(name: &str, pattern: &Pattern, plan: &DomainDecomposition) -> Drawing {
    let cell_count = pattern.block_row_count();
    let bin_count = cell_count.min(MAX_BIN_COUNT);
    let subtitle = format!(
        "{} cells in {} subdomains, ordered by subdomain; overlap adds {:.1}% to the rows. Coloured blocks are inside a \
         subdomain. Black blocks couple two subdomains and are kept by an overlap. Grey blocks are dropped by the \
         preconditioner. A square spans up to {} cells per side, and shows the first of these kinds that it contains.",
        format_count(cell_count),
        format_count(plan.subdomains.len()),
        100.0 * (plan.count_rows() as f64 / cell_count as f64 - 1.0),
        format_count(cell_count.div_ceil(bin_count)),
    );
    let title = format!("Sparsity pattern of {}", elide_middle(name, 40));
    let mut drawing = Drawing::new(PLOT_SIZE as i32 + 2 * MARGIN, &title, &subtitle);
    let top = drawing.reserve_height(PLOT_SIZE as i32 + 8) + 8;
    let get_corner =
        |x: usize, y: usize| (MARGIN + (x * PLOT_SIZE / bin_count) as i32, top + (y * PLOT_SIZE / bin_count) as i32);
    let ((left, _), (right, bottom)) = (get_corner(0, 0), get_corner(bin_count, bin_count));
    drawing.add_rectangle((left - 2, top - 2), (right + 2, bottom + 2), GRID_COLOUR);
    drawing.add_rectangle((left - 1, top - 1), (right + 1, bottom + 1), WHITE);
    for (y, row) in classify_bins(pattern, plan, bin_count).chunks(bin_count).enumerate() {
        let mut x = 0;
        for (length, kind) in row.iter().dedup_with_count() {
            let colour = match kind {
                BlockKind::Empty => None,
                BlockKind::Dropped => Some(DROPPED_COLOUR),
                BlockKind::Overlap => Some(FOREGROUND),
                BlockKind::Interior(colour) => Some(PALETTE[usize::from(*colour)]),
            };
            if let Some(colour) = colour {
                drawing.add_rectangle(get_corner(x, y), get_corner(x + length, y + 1), colour);
            }
            x += length;
        }
    }
    drawing
}

/// `bin_count` by `bin_count` bins in row-major order.
fn classify_bins(pattern: &Pattern, plan: &DomainDecomposition, bin_count: usize) -> Vec<BlockKind> {
    let mut is_kept = vec![false; pattern.block_count()];
    for edge in plan.subdomains.iter().flat_map(|subdomain| subdomain.edges()) {
        for block in [edge.lower_block, edge.upper_block].into_iter().filter(|&block| block != ABSENT) {
            is_kept[block as usize] = true;
        }
    }
    let mut bin_indices = vec![0; pattern.block_row_count()];
    for (permuted_index, cell) in plan.partition.group_cells().into_iter().flatten().enumerate() {
        bin_indices[cell as usize] = permuted_index * bin_count / pattern.block_row_count();
    }
    let subdomain_indices = plan.partition.cell_to_subdomain();
    let mut bins = vec![BlockKind::Empty; bin_count * bin_count];
    for row in 0..pattern.block_row_count() {
        for (block, &column) in pattern.row_range(row).zip(pattern.row_columns(row)) {
            let kind = match (subdomain_indices[row] == subdomain_indices[column as usize], is_kept[block]) {
                (true, _) => BlockKind::Interior((subdomain_indices[row] as usize % SUBDOMAIN_COLOUR_COUNT) as u8),
                (false, true) => BlockKind::Overlap,
                (false, false) => BlockKind::Dropped,
            };
            let bin = &mut bins[bin_indices[row] * bin_count + bin_indices[column as usize]];
            *bin = kind.max(*bin);
        }
    }
    bins
}

#[cfg(test)]
mod tests {
    use super::BlockKind::{Dropped, Interior};
    use super::*;
    use crate::BlockMatrix;
    use crate::partition::{CouplingGraph, Overlap, Partition, Schedule, SchwarzVariant};

    #[test]
    fn keeps_coupling_blocks_only_with_overlap() {
        let matrix = BlockMatrix::from_block_csr(1, &[0, 2, 4], &[0, 1, 0, 1], &[2.0, -1.0, -1.0, 2.0]).unwrap();
        for (depth, expected) in [(0, Dropped), (1, BlockKind::Overlap)] {
            let overlap = Overlap { variant: SchwarzVariant::KaporinKonshin, depth, threshold: 0.0 };
            let plan = DomainDecomposition::new(
                matrix.pattern(),
                &CouplingGraph::from_matrix(&matrix),
                Partition::from_ranges(2, 2),
                overlap,
                Schedule::Levels,
            );
            assert_eq!(classify_bins(matrix.pattern(), &plan, 2), [Interior(0), expected, expected, Interior(1)]);
        }
    }
}
