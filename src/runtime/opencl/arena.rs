//! Several arrays in one allocation.
//!
//! A launch costs driver time for each buffer argument: on NVIDIA 4.5 us, plus 0.3 us per buffer. Up to about 200,000
//! unknowns that exceeds the kernels' run time. So the kernels of an iteration take the whole arena and the offsets of
//! its sub-buffers. Other kernels take sub-buffers directly; OpenCL forbids using both in one kernel.

use super::queue::{Argument, Buffer, Queue};
use crate::error::Error;

/// The initial contents of a sub-buffer.
#[derive(Clone, Copy)]
pub enum Contents<'a> {
    /// This many zero bytes.
    Zeros(usize),
    Bytes(&'a [u8]),
}

impl<'a> Contents<'a> {
    pub fn from_slice<T: bytemuck::Pod>(values: &'a [T]) -> Self {
        Self::Bytes(bytemuck::cast_slice(values))
    }
}

pub struct BufferArena(Buffer);

impl BufferArena {
    /// Returns the arena and its sub-buffers.
    pub fn new<const N: usize>(
        queue: &mut Queue<impl Copy>,
        contents: [Contents; N],
    ) -> Result<(Self, [Buffer; N]), Error> {
        let sizes = contents.map(|contents| match contents {
            Contents::Zeros(bytes) => queue.pad_sub_buffer_size(bytes),
            Contents::Bytes(bytes) => queue.pad_sub_buffer_size(bytes.len()),
        });
        let parent = queue.allocate_zeroed(sizes.iter().sum())?;
        let mut sub_buffers = Vec::new();
        for (index, contents) in contents.into_iter().enumerate() {
            sub_buffers.push(parent.create_sub_buffer(sizes[..index].iter().sum(), sizes[index])?);
            if let Contents::Bytes(bytes) = contents {
                queue.write_buffer(&sub_buffers[index], bytes)?;
            }
        }
        Ok((Self(parent), std::array::from_fn(|index| sub_buffers[index].clone())))
    }

    /// The arena, and a struct with the offsets of `sub_buffers`.
    pub fn get_arguments(&self, sub_buffers: &[&Buffer]) -> [Argument<'_>; 2] {
        let offsets: Vec<usize> = sub_buffers.iter().map(|sub_buffer| sub_buffer.offset).collect();
        [Argument::Global(&self.0), Argument::from_offsets(&offsets)]
    }
}
