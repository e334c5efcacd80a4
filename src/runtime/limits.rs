//! A device's measured peak rates.

use std::time::Duration;

/// What a device can do at best, as measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// Bytes a second in the triad `a = b + s c`, on arrays larger than the caches.
    pub bandwidth: f64,
    /// The latency of an empty launch.
    pub launch: Duration,
}
