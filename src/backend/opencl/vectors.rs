//! The vectors of a solve on the device, and the launches of `cl/vectors.cl`, `cl/basis.cl` and `cl/scalars.cl`.

use super::context::{COMBINED_TERMS, KernelContext, Launch};
use crate::backend::Operation;
use crate::error::Error;
use crate::krylov::{DOTS, Half, Scalars, Update, Vector};
use crate::preconditioner::Precond;
use crate::runtime::opencl::arena::{BufferArena, Contents};
use crate::runtime::opencl::queue::{Argument, Buffer, arguments};

/// Vectors in one buffer lie a multiple of this many entries apart.
const VECTOR_ALIGNMENT: usize = 32;

/// An update, as the kernels are bound for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct UpdateVariant {
    pub update: Update,
    /// The half whose dot products it first reduces into the scalars.
    pub pending_dots: Option<Half>,
}

impl UpdateVariant {
    pub const ALL: [Self; 6] = [
        Self::new(Update::Direction),
        Self { update: Update::Direction, pending_dots: Some(Half::Second) },
        Self::new(Update::HalfStep),
        Self { update: Update::HalfStep, pending_dots: Some(Half::First) },
        Self::new(Update::Correction),
        Self::UNCHANGED,
    ];
    pub const UNCHANGED: Self = Self::new(Update::Unchanged(Vector::Correction));
    /// The index of `UpdateOffsets` among the arguments of each of the preconditioner's kernels.
    pub const OFFSETS_ARGUMENT: usize = 5;

    pub const fn new(update: Update) -> Self {
        Self { update, pending_dots: None }
    }

    /// Its index in [`Self::ALL`].
    pub fn to_index(self) -> usize {
        Self::ALL.iter().position(|&variant| variant == self).expect("the halves alternate")
    }

    pub fn to_operation(self) -> Operation {
        Operation::from_update(self.update)
    }

    /// Its code in `cl/vectors.cl`.
    pub fn to_code(self) -> usize {
        match self.update {
            Update::Direction => 0,
            Update::HalfStep => 1,
            Update::Correction => 2,
            Update::Unchanged(_) => 3,
        }
    }
}

pub fn count_dots(half: Option<Half>) -> usize {
    half.map_or(0, |half| if half == Half::First { 1 } else { DOTS })
}

pub struct Vectors {
    /// Holds every buffer that an iteration writes.
    arena: BufferArena,
    pub b: Buffer,
    pub x: Buffer,
    r: Buffer,
    pub s: Buffer,
    u: Buffer,
    p: Buffer,
    v: Buffer,
    pub t: Buffer,
    /// Empty without a preconditioner.
    z: Buffer,
    basis: Buffer,
    /// The terms that subdomains add to their overlap cells.
    overlap: Buffer,
    pub shadow: Buffer,
    /// As each half uses them. An update reads the other half's, so that no group reads what another writes.
    scalars: [Buffer; 2],
    /// Zeros, and a sink for scalars that nothing reads.
    idle_scalars: [Buffer; 2],
    pub old_to_new: Buffer,
    /// Each group's partial sums of the dot products.
    pub partials: Buffer,
    /// The length of `partials`.
    pub partial_count: usize,
    is_preconditioned: bool,
    p_stride: usize,
    basis_stride: usize,
    pub spmv_group_count: usize,
    /// The host then sets the scalars before each half.
    has_halo: bool,
}

impl Vectors {
    pub fn new(context: &mut KernelContext, spmv_group_count: usize) -> Result<Self, Error> {
        let dot_group_count = context.config.count_dot_ranges(usize::MAX, 1).max(context.layout.basis_size);
        let partial_count = DOTS * spmv_group_count.max(context.get_vector_grid().group_count).max(dot_group_count);
        let KernelContext { queue, layout, precision, .. } = context;
        let bytes = 8 * layout.unknown_count();
        let basis_stride = layout.unknown_count().next_multiple_of(VECTOR_ALIGNMENT);
        // CPR updates the vectors in a launch of their own.
        let updates_overlap = layout.count_overlap_rows() > 0 && layout.precond != Precond::Cpr;
        let p_stride = if updates_overlap { basis_stride } else { 0 };
        let get_optional_bytes = |is_needed: bool| if is_needed { bytes } else { 0 };
        let added_row_count =
            if layout.get_ilu().is_some_and(|ilu| ilu.has_overlap_sums()) { layout.count_overlap_rows() } else { 0 };
        let [u, s, v, t] = [bytes; 4];
        let (r, p, z) =
            (get_optional_bytes(updates_overlap), 8 * p_stride + bytes, get_optional_bytes(layout.is_preconditioned()));
        let (overlap, shadow) =
            (8 * layout.block_size * added_row_count, precision.matrix_bytes * layout.unknown_count());
        let (partials, scalars) = (8 * partial_count, size_of::<Scalars>());
        let basis = 8 * basis_stride * layout.basis_size;
        let sizes = [u, r, s, p, v, t, z, overlap, shadow, partials, scalars, scalars, scalars, scalars, basis];
        let (arena, [u, r, s, p, v, t, z, overlap, shadow, partials, first, second, zeros, sink, basis]) =
            BufferArena::new(queue, sizes.map(Contents::Zeros))?;
        Ok(Self {
            arena,
            b: queue.allocate_zeroed(bytes)?,
            x: queue.allocate_zeroed(bytes)?,
            r: if updates_overlap { r } else { s.clone() },
            s,
            u,
            p,
            v,
            t,
            z,
            basis,
            overlap,
            shadow,
            scalars: [first, second],
            idle_scalars: [zeros, sink],
            old_to_new: queue.upload_slice(&layout.permutation.old_to_new)?,
            partials,
            partial_count,
            is_preconditioned: layout.is_preconditioned(),
            p_stride,
            basis_stride,
            spmv_group_count,
            has_halo: layout.border.is_some(),
        })
    }

    /// The buffer that holds `vector`; for a basis vector, the whole basis.
    pub fn get_buffer(&self, vector: Vector) -> &Buffer {
        match vector {
            Vector::Residual => &self.s,
            Vector::Preconditioned if self.is_preconditioned => &self.z,
            Vector::Correction | Vector::Preconditioned => &self.u,
            Vector::Product(Half::First) => &self.v,
            Vector::Product(Half::Second) => &self.t,
            Vector::Basis(_) => &self.basis,
        }
    }

    /// The vector's byte offset in the arena.
    fn get_offset(&self, vector: Vector) -> usize {
        let basis_index = if let Vector::Basis(index) = vector { index } else { 0 };
        self.get_buffer(vector).offset + 8 * self.basis_stride * basis_index
    }

    /// Between iterations, the scalars are those of the second half.
    pub fn get_scalars(&self, half: Half) -> &Buffer {
        &self.scalars[half as usize]
    }

    /// The scalars that an update reads, and those that it writes.
    fn get_update_scalars(&self, variant: UpdateVariant) -> [&Buffer; 2] {
        let [first, second] = &self.scalars;
        match variant.update {
            Update::Unchanged(_) => self.idle_scalars.each_ref(),
            Update::HalfStep if !self.has_halo => [first, second],
            _ => [second, first],
        }
    }

    /// `UPDATE_PARAMETERS` of `cl/vectors.cl`.
    pub fn get_update_arguments(&self, variant: UpdateVariant) -> Vec<Argument<'_>> {
        let counts =
            arguments![variant.to_code(), count_dots(variant.pending_dots), self.spmv_group_count, self.p_stride];
        let (arena, offsets) =
            (self.arena.get_arguments(&[])[0], self.get_update_offsets(variant, self.u.offset, self.z.offset));
        [&counts[..], &[arena, offsets]].concat()
    }

    /// The `UpdateOffsets` with which the preconditioner takes `input` as it is, and writes `output`.
    pub fn get_unchanged_offsets(&self, input: Vector, output: Vector) -> Argument<'_> {
        self.get_update_offsets(UpdateVariant::UNCHANGED, self.get_offset(input), self.get_offset(output))
    }

    fn get_update_offsets(&self, variant: UpdateVariant, u: usize, z: usize) -> Argument<'_> {
        let [input_scalars, output_scalars] = self.get_update_scalars(variant).map(|buffer| buffer.offset);
        let [partials, r, s, p, v, t, overlap] =
            [&self.partials, &self.r, &self.s, &self.p, &self.v, &self.t, &self.overlap].map(|buffer| buffer.offset);
        Argument::from_offsets(&[partials, input_scalars, output_scalars, u, r, s, p, v, t, z, overlap])
    }

    /// The arena and the `SpmvOffsets` of `cl/spmv.cl`, for one of BiCGStab's two SpMVs.
    pub fn get_spmv_arguments(&self, half: Half) -> [Argument<'_>; 2] {
        let unpreconditioned = if half == Half::First { &self.p } else { &self.s };
        let input = if self.is_preconditioned { &self.z } else { unpreconditioned };
        let output = self.get_buffer(Vector::Product(half));
        self.arena.get_arguments(&[self.get_scalars(half), input, output, &self.s, &self.shadow, &self.partials])
    }

    /// The `SpmvOffsets` of a plain SpMV.
    pub fn get_spmv_offsets(&self, input: Vector, output: Vector) -> Argument<'_> {
        let [scalars, shadow, partials] =
            [&self.idle_scalars[0], &self.shadow, &self.partials].map(|buffer| buffer.offset);
        Argument::from_offsets(&[
            scalars,
            self.get_offset(input),
            self.get_offset(output),
            self.s.offset,
            shadow,
            partials,
        ])
    }

    /// The `BasisOffsets` of `cl/basis.cl`. Without `output`, it is the partial sums.
    pub fn get_basis_offsets(&self, vector: Vector, output: Option<Vector>, first_basis: usize) -> Argument<'_> {
        let output = output.map_or(self.partials.offset, |output| self.get_offset(output));
        let basis = self.get_offset(Vector::Basis(first_basis));
        Argument::from_offsets(&[self.get_offset(vector), output, basis, self.basis_stride])
    }

    pub fn bind_update(&self, context: &KernelContext, variant: UpdateVariant) -> Result<Launch, Error> {
        let arguments = [&self.get_update_arguments(variant)[..], &arguments![context.layout.unknown_count()]].concat();
        context.queue.bind_kernel("update_vectors", variant.to_operation(), context.get_vector_grid(), &arguments)
    }
}

/// The launches on the vectors alone. The arguments that vary are set before each use.
pub struct VectorLaunches {
    pub reset_solution: Launch,
    /// Argument 0 is the scale.
    pub restart_recurrence: Launch,
    /// Argument 2 is the correction.
    pub update_solution: Launch,
    /// Arguments 1 and 2 are the offsets and the count. `None` without a basis.
    pub compute_basis_dots: Option<Launch>,
    /// Arguments 1 to 3 are the offsets, the count and the coefficients.
    pub combine_vectors: Launch,
    /// Argument 0 is the values.
    pub write_scalars: Launch,
    /// By half.
    pub update_scalars: [Launch; 2],
}

impl VectorLaunches {
    pub fn new(context: &KernelContext, vectors: &Vectors) -> Result<Self, Error> {
        let Vectors { b, x, s, u, p, v, t, shadow, old_to_new, partials, .. } = vectors;
        let KernelContext { queue, layout, config, .. } = context;
        let (unknown_count, grid, single_group) =
            (layout.unknown_count(), context.get_vector_grid(), config.get_single_group_grid());
        let bind_scalar_update = |half| {
            let arguments =
                arguments![count_dots(Some(half)), vectors.spmv_group_count, partials, vectors.get_scalars(half)];
            queue.bind_kernel("update_scalars", Operation::Scalars, single_group, &arguments)
        };
        let [arena, _] = vectors.arena.get_arguments(&[]);
        let offsets = vectors.get_basis_offsets(Vector::Correction, Some(Vector::Correction), 0);
        let zeros = [0; size_of::<Scalars>()];
        let (scalars, coefficients) = (Argument::Bytes(&zeros), Argument::Bytes(&[0; 8 * (1 + COMBINED_TERMS)]));
        let restart = arguments![Argument::Double(0.0), unknown_count, s, shadow, u, p, vectors.p_stride, v, t];
        let dots = arguments![
            arena,
            vectors.get_basis_offsets(Vector::Correction, None, 0),
            1u32,
            layout.owned_row_count() * layout.block_size
        ];
        let combination = arguments![arena, offsets, 0u32, coefficients, unknown_count];
        Ok(Self {
            reset_solution: queue.bind_kernel(
                "reset_solution",
                Operation::Start,
                grid,
                &arguments![unknown_count, old_to_new, b, x, s, partials],
            )?,
            restart_recurrence: queue.bind_kernel("restart_recurrence", Operation::Start, grid, &restart)?,
            update_solution: queue.bind_kernel(
                "update_solution",
                Operation::Correction,
                grid,
                &arguments![unknown_count, old_to_new, u, x, u],
            )?,
            compute_basis_dots: (layout.basis_size > 0)
                .then(|| queue.bind_kernel("compute_basis_dots", Operation::Orthogonalisation, grid, &dots))
                .transpose()?,
            combine_vectors: queue.bind_kernel("combine_vectors", Operation::Orthogonalisation, grid, &combination)?,
            write_scalars: queue.bind_kernel(
                "write_scalars",
                Operation::Scalars,
                single_group,
                &arguments![scalars, vectors.get_scalars(Half::Second)],
            )?,
            update_scalars: [bind_scalar_update(Half::First)?, bind_scalar_update(Half::Second)?],
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Launch> {
        let vector_launches = [&self.update_solution, &self.reset_solution, &self.restart_recurrence];
        let basis_launches = self.compute_basis_dots.iter().chain([&self.combine_vectors]);
        let scalar_launches = self.update_scalars.iter().chain([&self.write_scalars]);
        vector_launches.into_iter().chain(basis_launches).chain(scalar_launches)
    }
}
