//! The native kernel of the lattice gas.

use std::array::from_fn;

use super::lattice::{DIRECTION_COUNT, Lattice};
use crate::Error;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::workloads::cpu_executor::CpuExecutor;
use crate::workloads::simulation::NativeKernels;
use crate::workloads::simulation::lanes::{LANE_COUNT, Lanes, store_lanes};

const WORDS_PER_TASK: usize = 512;

struct CpuKernels {
    lattice: Lattice,
    states: [Array<u32>; 2],
}

pub fn create_kernels(lattice: Lattice, allocator: &mut Allocator) -> Result<Box<dyn NativeKernels>, Error> {
    let states =
        [allocator.allocate_zeroed(lattice.state_length())?, allocator.allocate_zeroed(lattice.state_length())?];
    Ok(Box::new(CpuKernels { lattice, states }))
}

/// The words of a periodic row from `first + shift`, where `shift` is -1, 0 or 1. Lanes past the row are arbitrary.
#[inline(always)]
fn load_shifted(row: &[u32], first: usize, shift: isize) -> Lanes<u32> {
    let load_from = |start: usize| row.get(start..).and_then(<[u32]>::first_chunk::<LANE_COUNT>);
    let (before, after) = (|| row[row.len() - 1].rotate_left(1), || row[0].rotate_right(1));
    if let Some(words) = load_from(first.wrapping_add_signed(shift)) {
        return *words;
    }
    match load_from(first) {
        Some(words) if shift < 0 => from_fn(|lane| if lane == 0 { before() } else { words[lane - 1] }),
        Some(words) => from_fn(|lane| if lane == LANE_COUNT - 1 { after() } else { words[lane + 1] }),
        None => from_fn(|lane| {
            (first + lane)
                .checked_add_signed(shift)
                .map_or_else(before, |index| row.get(index).copied().unwrap_or_else(after))
        }),
    }
}

#[inline(always)]
fn collide_word(n: [u32; DIRECTION_COUNT], [chirality, push]: [u32; 2]) -> [u32; DIRECTION_COUNT] {
    let select = |mask: u32, set: u32, clear: u32| mask & set | !mask & clear;
    let [d0, d1, d2] = [n[0] ^ n[3], n[1] ^ n[4], n[2] ^ n[5]];
    let rotates = !(d0 | d1 | d2) | d0 & d1 & d2 & (n[0] ^ n[1]) & (n[1] ^ n[2]);
    let mut out = from_fn(|k| select(rotates, select(chirality, n[(k + 5) % 6], n[(k + 1) % 6]), n[k]));
    let pushed = push & out[3] & !out[0];
    out[0] ^= pushed;
    out[3] ^= pushed;
    out
}

#[inline(always)]
fn update_row(lattice: Lattice, state: &[u32], y: usize, targets: [&mut [u32]; DIRECTION_COUNT]) {
    let Lattice { width, height, .. } = lattice;
    let (below, above) = (y.checked_sub(1).unwrap_or(height - 1), if y + 1 == height { 0 } else { y + 1 });
    let (step, odd) = (state[state.len() - 1], (y % 2) as isize);
    // The rows and columns from which each direction arrives.
    let (rows, shifts) = ([y, below, below, y, above, above], [-1, odd - 1, odd, 1, odd, odd - 1]);
    let sources: [_; DIRECTION_COUNT] = from_fn(|k| &state[(k * height + rows[k]) * width..][..width]);
    for vector in 0..width.div_ceil(LANE_COUNT) {
        // The last vector overlaps the one before it.
        let first = (vector * LANE_COUNT).min(width.saturating_sub(LANE_COUNT));
        let mut lanes = [[0; LANE_COUNT]; DIRECTION_COUNT];
        for k in 0..DIRECTION_COUNT {
            lanes[k] = load_shifted(sources[k], first, shifts[k]);
        }
        if lattice.is_wall(y) {
            lanes = from_fn(|k| lanes[(k + 3) % 6]);
        } else {
            for lane in 0..LANE_COUNT {
                let out = collide_word(
                    from_fn(|k| lanes[k][lane]),
                    lattice.draw_random_masks(y * width + first + lane, step),
                );
                (0..DIRECTION_COUNT).for_each(|k| lanes[k][lane] = out[k]);
            }
        }
        for k in 0..DIRECTION_COUNT {
            store_lanes(lanes[k], &mut targets[k][first..]);
        }
    }
}

impl NativeKernels for CpuKernels {
    fn upload_input(&mut self, _: &mut CpuExecutor, input: &[u32]) {
        self.states[0].as_mut_slice().copy_from_slice(input);
    }

    fn run_cycle(&mut self, cores: &mut CpuExecutor) {
        let lattice @ Lattice { width, height, .. } = self.lattice;
        let (rows_per_task, step_index) = (WORDS_PER_TASK.div_ceil(width), lattice.state_length() - 1);
        for _ in 0..2 {
            let [source, target] = &mut self.states;
            let source = &*source.as_mut_slice();
            target.as_mut_slice()[step_index] = source[step_index].wrapping_add(1);
            cores.run_kernel(
                height.div_ceil(rows_per_task),
                #[inline(always)]
                |task| {
                    for y in task.get_range(rows_per_task, height) {
                        // SAFETY: each row belongs to one task.
                        let targets = from_fn(|k| unsafe {
                            target.get_mut((k * height + y) * width..(k * height + y + 1) * width)
                        });
                        update_row(lattice, source, y, targets);
                    }
                },
            );
            self.states.swap(0, 1);
        }
    }

    fn download_output(&mut self, _: &mut CpuExecutor, output: &mut [u32]) {
        output.copy_from_slice(self.states[0].as_mut_slice());
    }
}
