//! A matrix's values: shared, or a caller's that are read in place for the length of one call.

use std::ops::Deref;
use std::sync::Arc;

#[derive(Debug)]
pub enum Values {
    /// All finite.
    Shared(Arc<Vec<f64>>),
    /// Unchecked, and valid only inside `BlockRows::with_borrowed_values`.
    Borrowed(&'static [f64]),
}

impl Clone for Values {
    /// A clone owns its values, so no borrow outlives its call.
    fn clone(&self) -> Self {
        Self::Shared(match self {
            Self::Shared(values) => Arc::clone(values),
            Self::Borrowed(values) => Arc::new(values.to_vec()),
        })
    }
}

impl Deref for Values {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        match self {
            Self::Shared(values) => values,
            Self::Borrowed(values) => values,
        }
    }
}

impl PartialEq for Values {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}
