//! The back-end traits, each method as a list of launches that were bound beforehand.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::LaunchConfig;
use super::context::{COMBINED_TERMS, KernelContext, Launch};
use super::halo::HaloExchange;
use super::spmv::SpmvMatrix;
use super::stages::Stages;
use super::vectors::{UpdateVariant, VectorLaunches, Vectors, count_dots};
use crate::amg::PressureStage;
use crate::backend::layout::{Layout, StoragePrecision};
use crate::backend::{Backend, LocalBackend, Operation};
use crate::distributed::HaloMode;
use crate::error::{Error, MAX_BLOCK_SIZE};
use crate::krylov::{BicgstabKernels, DOTS, Dots, Half, Kernels, Scalars, TrueResidual, Update, Vector};
use crate::matrix::{BlockRows, Pattern};
use crate::runtime::RangeVisitor;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::Argument;

struct OpenClBackend {
    context: KernelContext,
    matrix: SpmvMatrix,
    vectors: Vectors,
    stages: Stages,
    halo: Option<HaloExchange>,
    vector_launches: VectorLaunches,
    /// By half.
    fused_spmv: [Launch; 2],
    plain_spmv: Launch,
    residual: Launch,
    /// The host's copy of the partial sums.
    partials: Vec<f64>,
    /// The half whose dot products are not yet in the scalars.
    pending_dots: Option<Half>,
    /// The iteration count, and the length of a running profile, when the scalars were last read or written.
    iterations: u32,
    profiled_launch_count: usize,
}

/// Allocates a back end for a layout in `config`'s SpMV format. Also returns the compile time.
pub fn create_backend(
    device: &'static OpenClDevice,
    config: LaunchConfig,
    layout: Arc<Layout>,
    pattern: &Pattern,
    hierarchy: Option<&PressureStage>,
    precision: StoragePrecision,
) -> Result<(Box<dyn LocalBackend>, Duration), Error> {
    let mut context = KernelContext::new(device, config, Arc::clone(&layout), precision)?;
    let matrix = SpmvMatrix::new(&mut context, pattern)?;
    let vectors = Vectors::new(&mut context, matrix.grid.group_count)?;
    let mut stages = Stages::new(&mut context, &matrix)?;
    match hierarchy {
        Some(hierarchy) => stages.replace_hierarchy(&mut context, &matrix, &vectors, hierarchy)?,
        None => stages.bind_apply_stages(&context, &matrix, &vectors)?,
    }
    let halo = layout.border.as_ref().map(|border| HaloExchange::new(&mut context, &border.halo)).transpose()?;
    context.queue.finish_commands()?;
    let bind_spmv = |half| matrix.bind_spmv(&context, &vectors, half);
    let mut backend = OpenClBackend {
        vector_launches: VectorLaunches::new(&context, &vectors)?,
        fused_spmv: [bind_spmv(Some(Half::First))?, bind_spmv(Some(Half::Second))?],
        plain_spmv: bind_spmv(None)?,
        partials: vec![0.0; vectors.partial_count],
        residual: matrix.bind_residual(&context, &vectors)?,
        pending_dots: None,
        iterations: 0,
        profiled_launch_count: 0,
        context,
        matrix,
        vectors,
        stages,
        halo,
    };
    let start = Instant::now();
    backend.warm_up_kernels()?;
    let compile_time = backend.context.queue.compile_time + start.elapsed();
    Ok((Box::new(backend), compile_time))
}

impl OpenClBackend {
    /// Drivers finish compiling a kernel at its first launch, so each runs on zeros before anything is timed.
    fn warm_up_kernels(&mut self) -> Result<(), Error> {
        for weights in [Some(&[0.0; MAX_BLOCK_SIZE][..self.context.layout.block_size]), None] {
            self.stages.run_setup_stages(&mut self.context, &self.vectors, weights)?;
        }
        let (stage_count, queue) = (self.count_stages(), &mut self.context.queue);
        // All update variants launch the same kernels.
        self.stages.run_apply_stages(queue, UpdateVariant::new(Update::Direction), 0..stage_count)?;
        queue.enqueue_launches(self.fused_spmv.iter().chain([&self.residual]).chain(self.vector_launches.iter()))?;
        queue.finish_commands()
    }

    fn count_stages(&self) -> usize {
        self.context.layout.precond.get_apply_stages().len()
    }

    /// Adds up the partial sums that `group_count` groups have stored for each of `dots`.
    fn sum_partials(&mut self, group_count: usize, dots: &mut [f64]) -> Result<(), Error> {
        let partials = &mut self.partials[..dots.len() * group_count];
        self.context.queue.read_buffer(&self.vectors.partials, partials)?;
        for (dot, partials) in dots.iter_mut().zip(partials.chunks(group_count)) {
            // Four sums, so that the additions overlap.
            let (chunks, remainder) = partials.as_chunks::<4>();
            let sums = chunks.iter().fold([0.0; 4], |sums, chunk| std::array::from_fn(|k| sums[k] + chunk[k]));
            *dot = sums.iter().chain(remainder).sum();
        }
        Ok(())
    }

    fn read_dots(&mut self, dot_count: usize, group_count: usize) -> Result<Dots, Error> {
        let mut dots = [0.0; DOTS];
        self.sum_partials(group_count, &mut dots[..dot_count]).map(|()| dots)
    }

    fn read_vector_dots(&mut self, dot_count: usize) -> Result<Dots, Error> {
        self.read_dots(dot_count, self.context.get_vector_grid().group_count)
    }

    /// Of the iterations queued since the last call only `active_count` found work, so a profile drops the rest.
    fn drop_idle_launches(&mut self, active_count: usize) {
        let queue = &mut self.context.queue;
        let new_labels = queue.iter_profiled_labels().enumerate().skip(self.profiled_launch_count);
        let first_idle = new_labels.filter(|&(_, label)| label == Operation::Direction).nth(active_count);
        queue.truncate_profile(first_idle.map_or(usize::MAX, |(index, _)| index));
        self.profiled_launch_count = queue.iter_profiled_labels().count();
    }
}

impl Kernels for OpenClBackend {
    fn apply_preconditioner(&mut self, input: Vector, output: Vector) -> Result<(), Error> {
        if !self.context.layout.is_preconditioned() {
            return self.copy_vector(input, output);
        }
        self.stages.set_unchanged_offsets(self.vectors.get_unchanged_offsets(input, output))?;
        self.update_and_precondition(UpdateVariant::UNCHANGED.update)
    }

    fn multiply_matrix(&mut self, input: Vector, output: Vector) -> Result<(), Error> {
        self.plain_spmv.set_argument(SpmvMatrix::OFFSETS_ARGUMENT, self.vectors.get_spmv_offsets(input, output))?;
        self.context.queue.enqueue_launch(&self.plain_spmv)
    }

    fn compute_dots(&mut self, vector: Vector, dots: &mut [f64]) -> Result<(), Error> {
        let KernelContext { queue, layout, config, .. } = &mut self.context;
        let batch_count = dots.len().div_ceil(DOTS);
        let range_count = config.count_dot_ranges(layout.unknown_count(), batch_count);
        let launch = self.vector_launches.compute_basis_dots.as_mut().expect("the method has reserved a basis");
        launch.set_argument(1, self.vectors.get_basis_offsets(vector, None, 0))?;
        launch.set_argument(2, dots.len().into())?;
        launch.set_group_count(batch_count * range_count);
        queue.enqueue_launch(launch)?;
        self.sum_partials(range_count, dots)
    }

    fn combine_vectors(
        &mut self,
        output: Vector,
        scale: f64,
        input: Vector,
        first_basis: usize,
        coefficients: &[f64],
    ) -> Result<(), Error> {
        let (terms, remaining_terms) = coefficients.split_at(coefficients.len().min(COMBINED_TERMS));
        let mut values = [0.0; 1 + COMBINED_TERMS];
        values[0] = scale;
        values[1..=terms.len()].copy_from_slice(terms);
        let launch = &mut self.vector_launches.combine_vectors;
        launch.set_argument(1, self.vectors.get_basis_offsets(input, Some(output), first_basis))?;
        launch.set_argument(2, terms.len().into())?;
        launch.set_argument(3, Argument::Bytes(bytemuck::bytes_of(&values)))?;
        self.context.queue.enqueue_launch(launch)?;
        match remaining_terms {
            [] => Ok(()),
            _ => self.combine_vectors(output, 1.0, output, first_basis + terms.len(), remaining_terms),
        }
    }

    fn reset_solution(&mut self) -> Result<f64, Error> {
        self.context.queue.enqueue_launch(&self.vector_launches.reset_solution)?;
        Ok(self.read_vector_dots(1)?[0])
    }

    fn upload_solution(&mut self, solution: &[f64]) -> Result<(), Error> {
        self.context.queue.write_buffer(&self.vectors.x, solution)
    }

    fn update_solution(&mut self, correction: Vector) -> Result<(), Error> {
        let launch = &mut self.vector_launches.update_solution;
        launch.set_argument(2, self.vectors.get_buffer(correction).into())?;
        self.context.queue.enqueue_launch(launch)
    }

    fn compute_residual(&mut self, _: &BlockRows) -> Result<TrueResidual, Error> {
        self.context.queue.enqueue_launch(&self.residual)?;
        self.read_vector_dots(2).map(|[squared_norm, rho, ..]| TrueResidual { squared_norm, rho })
    }
}

impl BicgstabKernels for OpenClBackend {
    fn restart_recurrence(&mut self, scale: f64) -> Result<(), Error> {
        let launch = &mut self.vector_launches.restart_recurrence;
        launch.set_argument(0, Argument::Double(scale))?;
        self.context.queue.enqueue_launch(launch)
    }

    fn write_scalars(&mut self, scalars: Scalars) -> Result<(), Error> {
        self.iterations = scalars.iterations;
        let launch = &mut self.vector_launches.write_scalars;
        launch.set_argument(0, Argument::Bytes(bytemuck::bytes_of(&scalars)))?;
        self.context.queue.enqueue_launch(launch)
    }

    fn read_scalars(&mut self) -> Result<Scalars, Error> {
        let queue = &mut self.context.queue;
        queue.enqueue_launches(
            self.pending_dots.take().map(|half| &self.vector_launches.update_scalars[half as usize]),
        )?;
        let scalars: Scalars = queue.read_value(self.vectors.get_scalars(Half::Second))?;
        self.drop_idle_launches((scalars.iterations - self.iterations) as usize);
        self.iterations = scalars.iterations;
        Ok(scalars)
    }

    fn update_and_precondition(&mut self, update: Update) -> Result<(), Error> {
        let (variant, stage_count) =
            (UpdateVariant { update, pending_dots: self.pending_dots.take() }, self.count_stages());
        self.stages.run_apply_stages(&mut self.context.queue, variant, 0..stage_count)
    }

    fn multiply_and_reduce(&mut self, half: Half) -> Result<(), Error> {
        self.context.queue.enqueue_launch(&self.fused_spmv[half as usize])?;
        self.pending_dots = self.context.options.fuses_scalars.then_some(half);
        match self.pending_dots {
            Some(_) => Ok(()),
            None => self.context.queue.enqueue_launch(&self.vector_launches.update_scalars[half as usize]),
        }
    }
}

impl Backend for OpenClBackend {
    fn upload_matrix(&mut self, matrix: &BlockRows) -> Result<(), Error> {
        self.context.queue.write_buffer(&self.matrix.input_matrix, matrix.values())
    }

    fn upload_and_visit(&mut self, matrix: &BlockRows, visit: &RangeVisitor) -> Result<(), Error> {
        self.context.queue.write_and_visit(&self.matrix.input_matrix, matrix.values(), visit)
    }

    fn run_host_tasks(&mut self, task_count: usize, run_task: &(dyn Fn(usize) + Sync)) -> Result<(), Error> {
        self.context.queue.run_host_tasks(task_count, run_task)
    }

    fn factor_matrix(&mut self, _: &BlockRows, weights: Option<&[f64]>) -> Result<(), Error> {
        self.stages.run_setup_stages(&mut self.context, &self.vectors, weights)?;
        self.stages.check_pivots(&self.context.queue)
    }

    fn replace_hierarchy(&mut self, hierarchy: Arc<PressureStage>) -> Result<(), Error> {
        self.stages.replace_hierarchy(&mut self.context, &self.matrix, &self.vectors, &hierarchy)
    }

    fn upload_rhs(&mut self, rhs: &[f64]) -> Result<(), Error> {
        self.context.queue.write_buffer(&self.vectors.b, rhs)
    }

    fn download_solution(&mut self, solution: &mut [f64]) -> Result<(), Error> {
        self.context.queue.read_buffer(&self.vectors.x, solution)
    }

    fn device_bytes(&self) -> u64 {
        self.context.queue.allocated_bytes
    }

    fn start_profile(&mut self) -> Result<(), Error> {
        self.profiled_launch_count = 0;
        self.context.queue.start_profile()
    }

    fn finish_profile(&mut self) -> Result<Vec<(Operation, Duration)>, Error> {
        self.context.queue.finish_profile()
    }
}

const HAS_HALO: &str = "only ranks exchange halos";

impl LocalBackend for OpenClBackend {
    fn run_stages(&mut self, update: Update, stages: Range<usize>) -> Result<(), Error> {
        self.stages.run_apply_stages(&mut self.context.queue, UpdateVariant::new(update), stages)?;
        self.context.queue.flush_commands()
    }

    fn multiply_and_dot(&mut self, half: Half) -> Result<Dots, Error> {
        self.context.queue.enqueue_launch(&self.fused_spmv[half as usize])?;
        self.read_dots(count_dots(Some(half)), self.vectors.spmv_group_count)
    }

    fn pack_halo(&mut self, vector: Vector, mode: HaloMode, values: &mut [f64]) -> Result<(), Error> {
        self.halo.as_mut().expect(HAS_HALO).pack_halo(
            &mut self.context.queue,
            self.vectors.get_buffer(vector),
            mode,
            values,
        )
    }

    fn unpack_halo(&mut self, vector: Vector, mode: HaloMode, values: &[f64]) -> Result<(), Error> {
        self.halo.as_mut().expect(HAS_HALO).unpack_halo(
            &mut self.context.queue,
            self.vectors.get_buffer(vector),
            mode,
            values,
        )
    }
}
