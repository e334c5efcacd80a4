//! A rank's halo exchange on the device, and the launches of `cl/halo.cl`.

use std::ops::Range;

use super::context::{KernelContext, Launch, Queue};
use super::vectors::{UpdateVariant, Vectors};
use crate::backend::Operation;
use crate::distributed::{CellLists, Halo, HaloMode, Route};
use crate::error::Error;
use crate::runtime::opencl::queue::{Buffer, arguments};

pub struct HaloExchange {
    message_buffer: Buffer,
    /// By [`HaloMode`].
    routes: [RouteLaunches; 2],
}

/// Argument 0 of each, the vector, is set before each use.
struct RouteLaunches {
    pack: Vec<Launch>,
    unpack: Vec<Launch>,
}

/// The `TRANSFER_*` codes of `cl/halo.cl`.
#[derive(Clone, Copy)]
enum Transfer {
    Pack,
    Replace,
    Add,
}

impl HaloExchange {
    pub fn new(context: &mut KernelContext, halo: &Halo) -> Result<Self, Error> {
        let message_buffer = context.queue.allocate_zeroed(8 * halo.max_cell_count() * context.layout.block_size)?;
        let mut bind_route = |route: &Route, unpacking| {
            let pack = bind_transfers(context, &route.sent, Transfer::Pack, &message_buffer)?;
            let unpack = bind_transfers(context, &route.received, unpacking, &message_buffer)?;
            Ok::<_, Error>(RouteLaunches { pack, unpack })
        };
        let routes = [bind_route(&halo.copy, Transfer::Replace)?, bind_route(&halo.sum, Transfer::Add)?];
        Ok(Self { message_buffer, routes })
    }

    /// Updates the halo cells. This may precede the triangular solves, which do not read the vectors that it writes.
    pub fn bind_update(context: &KernelContext, vectors: &Vectors, variant: UpdateVariant) -> Result<Launch, Error> {
        let layout = &context.layout;
        let first = layout.owned_row_count() * layout.block_size;
        let count = layout.unknown_count() - first;
        let tracked_count =
            layout.border.as_ref().map_or(0, |border| border.replicated_ghost_count) * layout.block_size;
        let arguments = [&vectors.get_update_arguments(variant)[..], &arguments![first, count, tracked_count]].concat();
        context.queue.bind_kernel("update_halo", Operation::Overlap, context.config.choose_grid(count), &arguments)
    }

    pub fn pack_halo(
        &mut self,
        queue: &mut Queue,
        vector: &Buffer,
        mode: HaloMode,
        values: &mut [f64],
    ) -> Result<(), Error> {
        if values.is_empty() {
            return Ok(());
        }
        run_transfers(queue, &mut self.routes[mode as usize].pack, vector)?;
        queue.read_buffer(&self.message_buffer, values)
    }

    pub fn unpack_halo(
        &mut self,
        queue: &mut Queue,
        vector: &Buffer,
        mode: HaloMode,
        values: &[f64],
    ) -> Result<(), Error> {
        queue.write_buffer(&self.message_buffer, values)?;
        run_transfers(queue, &mut self.routes[mode as usize].unpack, vector)
    }
}

/// Several ranks may add to one cell, so each rank's terms get a separate launch.
fn bind_transfers(
    context: &mut KernelContext,
    lists: &CellLists,
    transfer: Transfer,
    message_buffer: &Buffer,
) -> Result<Vec<Launch>, Error> {
    let ranges: Vec<Range<usize>> = match transfer {
        Transfer::Add => lists.iter_ranges().map(|(_, range)| range).collect(),
        _ => Some(0..lists.cells.len()).filter(|all| !all.is_empty()).into_iter().collect(),
    };
    let (cell_indices, block_size) = (context.queue.upload_slice(&lists.cells)?, context.layout.block_size);
    let bind_range = |range: Range<usize>| {
        let (first, count) = (range.start * block_size, range.len() * block_size);
        let arguments = arguments![message_buffer, transfer as u32, &cell_indices, first, count, message_buffer];
        context.queue.bind_kernel("transfer_halo", Operation::Overlap, context.config.choose_grid(count), &arguments)
    };
    ranges.into_iter().map(bind_range).collect()
}

fn run_transfers(queue: &mut Queue, launches: &mut [Launch], vector: &Buffer) -> Result<(), Error> {
    launches
        .iter_mut()
        .try_for_each(|launch| launch.set_argument(0, vector.into()).and_then(|()| queue.enqueue_launch(launch)))
}
