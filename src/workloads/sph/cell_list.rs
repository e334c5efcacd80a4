//! Sorts the particles by cell, on the native back end.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::tank::{Particle, Tank};
use crate::Error;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::workloads::cpu_executor::CpuExecutor;

const PARTICLES_PER_TASK: usize = 1024;

pub struct CellList {
    tank: Tank,
    /// Zero between sorts.
    counts: Array<u32>,
    /// The sorted index of each cell's first particle.
    offsets: Array<u32>,
    /// Each particle's cell, and its order of arrival there.
    arrivals: Array<[u32; 2]>,
    /// The particles' numbers, by cell.
    members: Array<u32>,
}

impl CellList {
    pub fn new(tank: Tank, particle_count: usize, allocator: &mut Allocator) -> Result<Self, Error> {
        Ok(Self {
            tank,
            counts: allocator.allocate_zeroed(tank.cell_count())?,
            offsets: allocator.allocate_zeroed(tank.cell_count())?,
            arrivals: allocator.allocate_zeroed(particle_count)?,
            members: allocator.allocate_zeroed(particle_count)?,
        })
    }

    /// A counting sort in four launches, which passes each particle to `store` with its sorted index. Ordering each cell
    /// by particle number makes the result independent of the threads' timing.
    pub fn sort_particles(
        &mut self,
        cores: &mut CpuExecutor,
        particles: &[Particle],
        store: impl Fn(usize, &Particle) + Sync,
    ) {
        let Self { tank, counts, offsets, arrivals, members } = self;
        let (count, task_count) = (particles.len(), particles.len().div_ceil(PARTICLES_PER_TASK));
        cores.run_kernel(task_count, |task| {
            for index in task.get_range(PARTICLES_PER_TASK, count) {
                let cell = tank.find_cell(particles[index].position);
                // SAFETY: the cell exists, and this launch accesses counts only atomically. The arrival is the task's.
                unsafe {
                    let rank = AtomicU32::from_ptr(counts.as_ptr().add(cell)).fetch_add(1, Relaxed);
                    *arrivals.as_ptr().add(index) = [cell as u32, rank];
                }
            }
        });
        cores.run_kernel(1, |_| {
            let (cells, mut total) = (0..tank.cell_count(), 0);
            // SAFETY: this is the only task.
            for (count, offset) in unsafe { counts.get_mut(cells.clone()).iter_mut().zip(offsets.get_mut(cells)) } {
                *offset = total;
                total += std::mem::take(count);
            }
        });
        let (offsets, arrivals) = (&*offsets.as_mut_slice(), &*arrivals.as_mut_slice());
        cores.run_kernel(task_count, |task| {
            for index in task.get_range(PARTICLES_PER_TASK, count) {
                let [cell, rank] = arrivals[index];
                // SAFETY: each particle has its own position below `count`.
                unsafe {
                    *members.as_ptr().add((offsets[cell as usize] + rank) as usize) = particles[index].number as u32
                };
            }
        });
        let members = &*members.as_mut_slice();
        cores.run_kernel(task_count, |task| {
            for index in task.get_range(PARTICLES_PER_TASK, count) {
                let (cell, number) = (arrivals[index][0] as usize, particles[index].number as u32);
                let (first, end) = (offsets[cell] as usize, offsets[cell + 1] as usize);
                store(first + members[first..end].iter().filter(|&&other| other < number).count(), &particles[index]);
            }
        });
    }

    /// The sorted particles in each of the nine rows of three cells around `position`.
    #[inline(always)]
    pub fn find_neighbour_ranges(&self, position: [f32; 3]) -> [Range<usize>; 9] {
        let [row_length, row_count, _] = self.tank.cell_counts.map(|count| count as usize);
        let corner = self.tank.find_cell(position) - 1 - row_length * (1 + row_count);
        std::array::from_fn(|row| {
            let first = corner + row_length * (row % 3 + row_count * (row / 3));
            // SAFETY: only a sort writes the offsets, and it borrows `self` exclusively.
            let offsets = unsafe { self.offsets.get(first..first + 4) };
            offsets[0] as usize..offsets[3] as usize
        })
    }
}
