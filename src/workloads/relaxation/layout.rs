//! The memory layout of the grid: colour by colour, so that every kernel reads and writes contiguously.

use bytemuck::{Pod, Zeroable};

use super::Ordering;

/// The number of values in a cache line. The interior points of a row start at or next to a multiple of it.
const ALIGNMENT: usize = 8;

/// A contiguous run of points of one colour. Their neighbours in each direction are contiguous too.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct PointRun {
    pub first: u32,
    pub count: u32,
    pub neighbours: [u32; 4],
}

impl PointRun {
    pub fn split_chunks(self, length: usize) -> impl Iterator<Item = Self> {
        (0..self.count).step_by(length).map(move |offset| Self {
            first: self.first + offset,
            count: (self.count - offset).min(length as u32),
            neighbours: self.neighbours.map(|first| first + offset),
        })
    }
}

/// The grid, including its zero boundary. Interior coordinates start at 1.
#[derive(Clone, Copy)]
pub struct Layout {
    pub ordering: Ordering,
    pub dimensions: [usize; 2],
    /// The stride between stored rows.
    pub pitch: usize,
    /// The stride between the two colours.
    colour_stride: usize,
}

impl Layout {
    pub fn new(ordering: Ordering, dimensions: [usize; 2]) -> Self {
        let [width, height] = dimensions.map(|points| points + 2);
        let (width, height) = match ordering {
            Ordering::Natural => (width, height),
            Ordering::RedBlack | Ordering::Lines => (width.div_ceil(2), height),
            Ordering::Diagonal => (width, height.div_ceil(2)),
        };
        let pitch = width.next_multiple_of(ALIGNMENT);
        Self { ordering, dimensions, pitch, colour_stride: pitch * height }
    }

    /// The number of stored values, including boundary and padding.
    pub fn storage_length(&self) -> usize {
        ALIGNMENT + self.colour_stride * if self.ordering == Ordering::Natural { 1 } else { 2 }
    }

    /// A point's colour, and its index in an array.
    fn locate_point(&self, x: usize, y: usize) -> (usize, usize) {
        let (colour, row, column) = match self.ordering {
            Ordering::Natural => (0, y, x),
            Ordering::RedBlack => ((x + y) % 2, y, x / 2),
            Ordering::Diagonal => ((y + 1) % 2, y / 2, x),
            Ordering::Lines => ((x + 1) % 2, y, x / 2),
        };
        (colour, ALIGNMENT - 1 + colour * self.colour_stride + row * self.pitch + column)
    }

    /// The points of one colour in one row, if it has any.
    pub fn find_run(&self, colour: usize, y: usize) -> Option<PointRun> {
        let width = self.dimensions[0];
        let x = (1..=width.min(2)).find(|&x| self.locate_point(x, y).0 == colour)?;
        let stride = if self.locate_point(x + 1, y).0 == colour { 1 } else { 2 };
        let index =
            |[dx, dy]: [isize; 2]| self.locate_point(x.wrapping_add_signed(dx), y.wrapping_add_signed(dy)).1 as u32;
        let count = (width + 1 - x).div_ceil(stride) as u32;
        Some(PointRun { first: index([0, 0]), count, neighbours: self.ordering.stencil_offsets().map(index) })
    }

    fn iter_indices(&self) -> impl Iterator<Item = usize> {
        (1..=self.dimensions[1]).flat_map(move |y| (1..=self.dimensions[0]).map(move |x| self.locate_point(x, y).1))
    }

    /// Converts from row-major order to this layout.
    pub fn scatter_values(&self, values: &[f64]) -> Vec<f64> {
        let mut array = vec![0.0; self.storage_length()];
        self.iter_indices().enumerate().for_each(|(point, index)| array[index] = values[point]);
        array
    }

    pub fn gather_values(&self, array: &[f64]) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.dimensions[0] * self.dimensions[1]);
        self.iter_indices().for_each(|index| values.push(array[index]));
        values
    }
}
