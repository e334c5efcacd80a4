//! Writes the arrays of all subdomains to the device as one, without joining them on the host.

use std::ops::Range;

use bytemuck::Pod;

use super::context::Queue;
use crate::error::Error;
use crate::runtime::opencl::queue::Buffer;
use crate::runtime::parallel::compute_offsets;

/// The offsets of consecutive segments in an array.
pub struct Segments(Vec<usize>);

impl Segments {
    pub fn from_lengths(lengths: impl IntoIterator<Item = usize>) -> Self {
        Self(compute_offsets(lengths))
    }

    /// The segment count gives the total length.
    pub fn get_offset(&self, segment: usize) -> usize {
        self.0[segment]
    }

    pub fn total_length(&self) -> usize {
        self.0[self.0.len() - 1]
    }

    /// `get_element(segment, index)` gives each element of each segment.
    pub fn upload_elements<T: Pod + Send + Sync>(
        &self,
        queue: &mut Queue,
        get_element: impl Fn(usize, usize) -> T + Sync,
    ) -> Result<Buffer, Error> {
        queue.upload_generated(self.total_length(), |range, chunk| self.fill_range(range, chunk, &get_element))
    }

    /// As [`Self::upload_elements`], to the start of `buffer`.
    pub fn write_elements<T: Pod + Send + Sync>(
        &self,
        queue: &Queue,
        buffer: &Buffer,
        get_element: impl Fn(usize, usize) -> T + Sync,
    ) -> Result<(), Error> {
        queue.write_generated(buffer, self.total_length(), |range, chunk| self.fill_range(range, chunk, &get_element))
    }

    fn fill_range<T>(&self, range: Range<usize>, chunk: &mut [T], get_element: impl Fn(usize, usize) -> T) {
        let first_segment = self.0.partition_point(|&offset| offset <= range.start) - 1;
        let segments = self.0.array_windows().enumerate().skip(first_segment);
        for (segment, &[start, end]) in segments.take_while(|(_, [start, _])| *start < range.end) {
            let (first, end) = (start.max(range.start), end.min(range.end));
            for (element, index) in chunk[first - range.start..end - range.start].iter_mut().zip(first - start..) {
                *element = get_element(segment, index);
            }
        }
    }
}
