//! The mass balance of every cell, and its derivatives.
//!
//! For each component, `residual = pore volume (content - previous content) / time step + outflow + production`.

use rayon::prelude::*;

use super::dual::Dual;
use super::field::{Field, GenerateError};
use super::fluid::{BAR, DAY, State};
use super::permeability::Permeability;
use super::reservoir::Reservoir;
use super::wells::Inflow;
use crate::distributed::RowDistribution;
use crate::matrix::{BlockMatrix, BlockRows, Pattern, ShapeError};

const CELLS_PER_BATCH: usize = 2048;
/// The pressure drop per second between the previous time level and the first iterate.
const PRESSURE_DECLINE_RATE: f64 = 0.01 * BAR / DAY;

/// One Newton system.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct System<M = BlockMatrix> {
    /// The Jacobian. A cell's equations are oil, water and gas; its unknowns are water saturation, pressure, and
    /// free or dissolved gas.
    pub matrix: M,
    /// The mass-balance residual, in surface cubic metres a second.
    pub rhs: Vec<f64>,
}

impl System {
    fn from_all_rows(System { matrix, rhs }: System<BlockRows>) -> Self {
        Self { matrix: BlockMatrix::from_rows(matrix).expect("all rows were generated"), rhs }
    }
}

impl Field {
    /// Builds the field's system.
    pub fn generate(&self) -> Result<System, GenerateError> {
        self.generate_local_rows(RowDistribution::WHOLE).map(System::from_all_rows)
    }

    /// Builds the system with `permeability` and uniform cells of `cell_size` metres instead of the field's geology.
    pub fn generate_with_permeability(
        &self,
        permeability: &Permeability,
        cell_size: [f64; 3],
    ) -> Result<System, GenerateError> {
        if self.grid != permeability.grid() {
            return Err(GenerateError::GridMismatch { field: self.grid, permeability: permeability.grid() });
        }
        let field = self.to_cartesian(cell_size)?;
        field.check_parameters()?;
        let reservoir = Reservoir::with_permeability(&field, permeability, cell_size);
        Ok(System::from_all_rows(assemble_system(&reservoir, &reservoir.states, RowDistribution::WHOLE)?))
    }

    /// Builds the values of this rank's rows only. The right-hand side is zero elsewhere.
    pub(crate) fn generate_local_rows(
        &self,
        distribution: RowDistribution,
    ) -> Result<System<BlockRows>, GenerateError> {
        self.check_parameters()?;
        let reservoir = Reservoir::new(self);
        Ok(assemble_system(&reservoir, &reservoir.states, distribution)?)
    }
}

/// The residual and its Jacobian at `iterate`, in this rank's rows.
pub fn assemble_system(
    reservoir: &Reservoir,
    iterate: &[State],
    distribution: RowDistribution,
) -> Result<System<BlockRows>, ShapeError> {
    let pattern = build_pattern(reservoir)?;
    let size = reservoir.field.block_size;
    let inflows: Vec<Inflow> = reservoir
        .wells
        .iter()
        .map(|well| well.compute_inflow(|cell| reservoir.evaluate_fluid(&iterate[cell])))
        .collect();

    let scalar_rows = distribution.get_scalar_rows(pattern.block_row_count() * size);
    let stored_rows = scalar_rows.start / size..scalar_rows.end / size;
    let cells = stored_rows.clone();
    let mut values = vec![0.0; pattern.block_range(cells.clone()).len() * size * size];
    let mut rhs = vec![0.0; pattern.block_row_count() * size];
    let mut remaining_values = values.as_mut_slice();
    let batches: Vec<&mut [f64]> = (cells.clone().step_by(CELLS_PER_BATCH))
        .map(|first| {
            take_values(
                &mut remaining_values,
                pattern.block_range(first..cells.end.min(first + CELLS_PER_BATCH)).len() * size * size,
            )
        })
        .collect();
    let residuals = rhs[cells.start * size..cells.end * size].par_chunks_mut(CELLS_PER_BATCH * size);
    batches.into_par_iter().zip(residuals).enumerate().for_each(|(batch, (mut values, rhs))| {
        for (cell, residual) in (cells.start + batch * CELLS_PER_BATCH..).zip(rhs.chunks_mut(size)) {
            let columns = pattern.row_columns(cell);
            let mut row =
                RowAssembler { cell, columns, blocks: take_values(&mut values, columns.len() * size * size), residual };
            row.add_accumulation_and_fluxes(reservoir, iterate);
            row.add_wells(reservoir, &inflows);
        }
    });
    Ok(System { matrix: BlockRows::new(pattern.into(), size, stored_rows, values)?, rhs })
}

fn take_values<'a>(values: &mut &'a mut [f64], count: usize) -> &'a mut [f64] {
    values.split_off_mut(..count).expect("the pattern counted these values")
}

/// A cell is coupled to its neighbours, and to all cells that share a rate-controlled well with it.
pub fn build_pattern(reservoir: &Reservoir) -> Result<Pattern, ShapeError> {
    let cells = reservoir.grid.cell_count();
    let batches: Vec<(Vec<u32>, Vec<u32>)> = (0..cells.div_ceil(CELLS_PER_BATCH))
        .into_par_iter()
        .map(|batch| {
            let (mut lengths, mut columns, mut row) = (Vec::new(), Vec::new(), Vec::new());
            for cell in (batch * CELLS_PER_BATCH..cells).take(CELLS_PER_BATCH) {
                row.push(cell as u32);
                reservoir.grid.visit_faces(cell, |other, _| row.push(other as u32));
                let wells = reservoir.iter_perforations(cell).map(|(well, _)| &reservoir.wells[well]);
                for well in wells.filter(|well| well.rate.is_some()) {
                    row.extend(well.perforations.iter().map(|perforation| perforation.cell as u32));
                }
                row.sort_unstable();
                row.dedup();
                lengths.push(row.len() as u32);
                columns.append(&mut row);
            }
            (lengths, columns)
        })
        .collect();
    let (lengths, columns): (Vec<_>, Vec<_>) = batches.into_iter().unzip();
    let mut row_offsets = vec![0];
    row_offsets.extend(lengths.iter().flatten().scan(0, |end, length| {
        *end += length;
        Some(*end)
    }));
    Pattern::new(row_offsets, columns.concat())
}

/// The equations of one cell. With block size 2 the gas terms are dropped.
struct RowAssembler<'a> {
    cell: usize,
    columns: &'a [u32],
    blocks: &'a mut [f64],
    residual: &'a mut [f64],
}

impl RowAssembler<'_> {
    fn add_accumulation_and_fluxes(&mut self, reservoir: &Reservoir, iterate: &[State]) {
        let (rock, fluid) = (&reservoir.rocks[self.cell], reservoir.evaluate_fluid(&iterate[self.cell]));
        let time_step = reservoir.field.fluids.time_step * DAY;
        let mut previous = reservoir.states[self.cell];
        previous.unknowns[1] += PRESSURE_DECLINE_RATE * time_step;
        let (current, initial) =
            (fluid.compute_accumulation(), reservoir.evaluate_fluid(&previous).compute_accumulation());
        let mut balance =
            [0, 1, 2].map(|phase| (current[phase] - initial[phase].to_constant()) * (rock.pore_volume / time_step));

        reservoir.grid.visit_faces(self.cell, |other, face| {
            let other_rock = &reservoir.rocks[other];
            let (depth_difference, transmissibility) =
                (other_rock.depth - rock.depth, rock.compute_transmissibility(other_rock, face));
            let [local_flux, neighbour_flux] =
                fluid.compute_flux(&reservoir.evaluate_fluid(&iterate[other]), depth_difference, transmissibility);
            balance = [0, 1, 2].map(|phase| balance[phase] + local_flux[phase]);
            self.add_block(other, neighbour_flux.map(|flow| flow.derivatives));
        });
        self.add_diagonal_terms(balance);
    }

    fn add_wells(&mut self, reservoir: &Reservoir, inflows: &[Inflow]) {
        for (well, index) in reservoir.iter_perforations(self.cell) {
            let inflow = &inflows[well];
            self.add_diagonal_terms(inflow.flows[index]);
            for (other, derivatives) in reservoir.wells[well].perforations.iter().zip(&inflow.pressure_derivatives) {
                self.add_block(
                    other.cell,
                    inflow.productivities[index]
                        .map(|productivity| derivatives.map(|derivative| -productivity * derivative)),
                );
            }
        }
    }

    fn add_diagonal_terms(&mut self, terms: [Dual; 3]) {
        self.residual.iter_mut().zip(terms).for_each(|(residual, term)| *residual += term.value);
        self.add_block(self.cell, terms.map(|term| term.derivatives));
    }

    fn add_block(&mut self, column: usize, block: [[f64; 3]; 3]) {
        let size = self.residual.len();
        let position = self.columns.partition_point(|&other| (other as usize) < column);
        for (equation, derivatives) in block.iter().enumerate().take(size) {
            let values = &mut self.blocks[(position * size + equation) * size..][..size];
            values.iter_mut().zip(derivatives).for_each(|(value, derivative)| *value += derivative);
        }
    }
}
