//! The grid, rock, state and wells that a field's parameters generate.

use super::field::Field;
use super::fluid::{Fluid, State};
use super::grid::Grid;
use super::permeability::Permeability;
use super::rock::{self, Rock};
use super::state;
use super::wells::{self, Well};

pub struct Reservoir<'a> {
    pub field: &'a Field,
    pub grid: Grid,
    pub rocks: Vec<Rock>,
    /// The first Newton iterate of the time step.
    pub states: Vec<State>,
    pub wells: Vec<Well>,
    /// Sorted triples of cell, well and the perforation's index in the well.
    perforations: Vec<(usize, usize, usize)>,
}

impl<'a> Reservoir<'a> {
    pub fn new(field: &'a Field) -> Self {
        let grid = Grid::new(field);
        let rocks = rock::generate_rocks(field, &grid);
        Self::with_rocks(field, grid, rocks)
    }

    /// `field` must have no inactive cells.
    pub fn with_permeability(field: &'a Field, permeability: &Permeability, cell_size: [f64; 3]) -> Self {
        let grid = Grid::new(field);
        let rocks = rock::create_rocks_from_permeability(field, &grid, permeability, cell_size);
        Self::with_rocks(field, grid, rocks)
    }

    fn with_rocks(field: &'a Field, grid: Grid, rocks: Vec<Rock>) -> Self {
        let states = state::generate_states(field, &grid, &rocks);
        let wells = wells::generate_wells(field, &grid, &rocks, &states);
        let mut perforations = Vec::new();
        for (well_index, well) in wells.iter().enumerate() {
            perforations.extend(
                well.perforations.iter().enumerate().map(|(index, perforation)| (perforation.cell, well_index, index)),
            );
        }
        perforations.sort_unstable();
        Self { field, grid, rocks, states, wells, perforations }
    }

    #[inline(always)]
    pub fn evaluate_fluid(&self, state: &State) -> Fluid {
        Fluid::new(state, self.field.fluids.oil_viscosity)
    }

    /// Yields the well and the perforation's index for each perforation of `cell`.
    pub fn iter_perforations(&self, cell: usize) -> impl Iterator<Item = (usize, usize)> {
        let tail = &self.perforations[self.perforations.partition_point(|perforation| perforation.0 < cell)..];
        tail.iter().take_while(move |perforation| perforation.0 == cell).map(|&(_, well, index)| (well, index))
    }
}
