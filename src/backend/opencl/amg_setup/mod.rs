//! The AMG set-up of `src/amg/hierarchy.rs` on the device, with a parallel C/F splitting. See `cl/amg_*.cl`.

mod hierarchy;
mod matrices;
mod plan;
mod products;
mod program;
mod splitting;
#[cfg(test)]
pub mod tests;

pub use hierarchy::DeviceHierarchy;
