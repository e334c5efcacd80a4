//! Predicted times, from sizes alone, so that the decisions based on them repeat. Only their ratios matter.

use crate::matrix::BlockRows;
use crate::preconditioner::Precond;

/// Nanoseconds for one preconditioner.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// One application of the preconditioner, with its SpMV.
    pub application: f64,
    pub factorisation: f64,
    /// CPR's hierarchy.
    pub rebuild: f64,
    /// A whole analysis.
    pub analysis: f64,
}

/// What the times depend on.
#[derive(Clone, Copy, Debug)]
pub struct CostModel {
    block_count: f64,
    /// The work on one block, relative to that at block size 3.
    block_work: f64,
    /// `None` on a GPU.
    thread_count: Option<f64>,
}

/// The speedups of the set-up over one core, with a GPU and its host's cores.
const GPU_REBUILD_SPEEDUP: f64 = 25.0;
const GPU_ANALYSIS_SPEEDUP: f64 = 12.0;
/// The host's set-up scales with this power of the thread count.
const HOST_SCALING_EXPONENT: f64 = 0.7;

impl CostModel {
    pub fn new(matrix: &BlockRows, thread_count: Option<usize>) -> Self {
        Self {
            block_count: matrix.pattern().block_count() as f64,
            block_work: (matrix.block_size().pow(2) + 3) as f64 / 12.0,
            thread_count: thread_count.map(|count| count as f64),
        }
    }

    pub fn is_gpu(&self) -> bool {
        self.thread_count.is_none()
    }

    /// Nanoseconds for each block, measured on Norne; on a GPU, also the latency of the launches and allocations.
    pub fn predict_costs(&self, precond: Precond) -> Costs {
        let Self { block_count, block_work, thread_count } = *self;
        let cpr = f64::from(precond == Precond::Cpr);
        let (application, factorisation) = (8.0 * block_work + 6.0 * cpr, 30.0 * block_work + 20.0 * cpr);
        let (rebuild, analysis) = (200.0, 300.0 + 200.0 * cpr);
        match thread_count {
            Some(count) => {
                let (kernel_scale, host_scale) = (block_count / count, block_count / count.powf(HOST_SCALING_EXPONENT));
                Costs {
                    application: application * kernel_scale,
                    factorisation: factorisation * kernel_scale,
                    rebuild: rebuild * host_scale,
                    analysis: analysis * host_scale,
                }
            }
            None => Costs {
                application: 2e4 + 7e4 * cpr + (application + 6.0 * cpr) * block_count / 220.0,
                factorisation: 1.5e5 + 1.5e5 * cpr + factorisation * block_count / 130.0,
                rebuild: 5e6 + rebuild * block_count / GPU_REBUILD_SPEEDUP,
                analysis: 1e7 + analysis * block_count / GPU_ANALYSIS_SPEEDUP,
            },
        }
    }
}

impl Costs {
    /// Factoring, and a solve that needs `application_count` applications.
    pub fn predict_solve(&self, application_count: f64) -> f64 {
        self.factorisation + application_count * self.application
    }
}
