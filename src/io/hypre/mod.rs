//! hypre's IJ formats. Each rank writes its consecutive rows to a file of its own, with global indices.

pub mod binary;
pub mod rank_files;
pub mod text;
