//! The delta-Eddington reflectance and transmittance of each layer of an atmosphere's columns.

mod atmosphere;
mod cpu;
mod definition;
mod optics;
mod reference;
#[cfg(test)]
mod tests;

pub(super) use definition::DEFINITION;
