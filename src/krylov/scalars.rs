//! BiCGStab's scalars. They live on the device, so that the host need not wait for them.

use bytemuck::{Pod, Zeroable};

/// An iteration applies the preconditioner and the matrix twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    First,
    Second,
}

/// The number of dot products that one kernel can reduce.
pub const DOTS: usize = 5;

/// After the first SpMV `[(shadow, v)]`; after the second `[(shadow, t), (shadow, s), (t, s), (t, t), (s, s)]`.
pub type Dots = [f64; DOTS];

/// `cl/scalars.cl` has the same fields and the same two updates.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Scalars {
    /// `(shadow, r)`
    pub rho: f64,
    pub alpha: f64,
    pub omega: f64,
    pub beta: f64,
    /// 1 while the last iteration is still to be applied, as `r = s - omega t` and `u += alpha p + omega s`; else 0.
    pub pending: f64,
    /// `(r, r)` by the recurrence.
    pub residual_squared: f64,
    pub target_squared: f64,
    /// A whole iteration also stops below this squared norm, for a residual replacement.
    pub pause_squared: f64,
    pub iterations: u32,
    /// Queued steps do nothing unless this is `RUNNING`.
    pub state: u32,
}

impl Scalars {
    pub const RUNNING: u32 = 0;
    pub const CONVERGED: u32 = 1;
    pub const BREAKDOWN: u32 = 2;

    pub fn update_from_dots(&mut self, half: Half, dots: Dots) {
        match half {
            Half::First => self.update_alpha(dots),
            Half::Second => self.update_omega_and_beta(dots),
        }
    }

    fn update_alpha(&mut self, [shadow_v, ..]: Dots) {
        self.iterations += 1;
        self.pending = 0.0;
        let alpha = self.rho / shadow_v;
        if alpha.is_finite() && alpha != 0.0 {
            self.alpha = alpha;
        } else {
            self.state = Self::BREAKDOWN;
        }
    }

    fn update_omega_and_beta(&mut self, [shadow_t, shadow_s, t_s, t_t, s_s]: Dots) {
        let omega = t_s / t_t;
        let is_converged_at_half = s_s <= self.target_squared;
        self.pending = if s_s.is_finite() { 1.0 } else { 0.0 };
        if is_converged_at_half || !omega.is_finite() || omega == 0.0 {
            self.omega = 0.0;
            self.residual_squared = s_s;
            self.state = if is_converged_at_half { Self::CONVERGED } else { Self::BREAKDOWN };
            return;
        }
        let rho = shadow_s - omega * shadow_t;
        self.beta = rho / self.rho * (self.alpha / omega);
        self.rho = rho;
        self.omega = omega;
        self.residual_squared = (s_s - omega * t_s).max(0.0);
        if self.residual_squared <= self.target_squared.max(self.pause_squared) {
            self.state = Self::CONVERGED;
        }
    }
}
