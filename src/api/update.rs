//! Gives an analysis its next matrix, and applies remedies to it.

use std::sync::Arc;
use std::time::Instant;

use super::analysis::{Analysis, FactorTimes};
use super::hierarchy::{UnpermutedHierarchy, create_pressure_system};
use super::matrix_hash::{hash_all_rows, hash_sampled_rows};
use super::remedy::{Remedy, RemedySelector};
use super::scaling::ScaledMatrix;
use super::setup::Setup;
use super::timing::time_call;
use super::{Settings, UpdatePolicy};
use crate::backend::Backend;
use crate::error::Error;
use crate::krylov::Krylov;
use crate::matrix::BlockRows;
use crate::preconditioner::{Precision, Precond};
use crate::runtime::RangeVisitor;
use crate::runtime::ReuseScope;

impl Analysis {
    /// Uploads and factors a matrix on the analysed pattern, after the `requested` remedy or any that is due.
    ///
    /// If it succeeds, `visit` has been called once on each part of the values.
    pub(super) fn set_matrix(
        &mut self,
        matrix: &BlockRows,
        requested: Option<Remedy>,
        visit: Option<&RangeVisitor>,
    ) -> Result<(), Error> {
        self.factorisation = None;
        let previous_hash = std::mem::replace(&mut self.matrix_hash, hash_sampled_rows(matrix));
        let is_new = self.device.ranks.all_reduce_max((self.matrix_hash != previous_hash).into()) > 0.0;
        if is_new {
            self.end_fallbacks();
        }
        let (required, rebuild_count) = (requested.max(self.select_forced_update()), self.rebuild_count);
        // Each of these remedies includes the earlier ones.
        if let Some(due) = self.select_due_update(matrix).filter(|&due| Some(due) > required) {
            self.try_remedy(due, matrix)?;
        }
        if let Some(required) = required.filter(|_| self.rebuild_count == rebuild_count) {
            self.apply_remedy(required, matrix)?;
        }
        self.is_analysed_matrix = false;
        let start = Instant::now();
        self.scaled_matrix = ScaledMatrix::new(matrix, &self.device.ranks);
        let scaling_time = start.elapsed();
        self.upload_and_factor(matrix, visit)?;
        self.factorisation.iter_mut().for_each(|times| times.factor_time += scaling_time);
        Ok(())
    }

    fn end_fallbacks(&mut self) {
        self.resolved.krylov = self.setup.krylov;
        if self.resolved.precision != self.settings.precision && self.precision_policy.record_matrix() {
            (self.resolved.precision, self.backend) = (self.settings.precision, None);
        }
    }

    fn select_forced_update(&self) -> Option<Remedy> {
        let Settings { repartition, rebuild, .. } = self.settings;
        let is_forced = |policy| policy == UpdatePolicy::Always && !self.is_analysed_matrix;
        is_forced(repartition).then_some(Remedy::Repartition).or(is_forced(rebuild).then_some(Remedy::RebuildHierarchy))
    }

    fn select_due_update(&mut self, matrix: &BlockRows) -> Option<Remedy> {
        let due = RemedySelector::new(self, matrix, true).select_by_cost(None);
        if let Some(policy) = &mut self.reuse_policy
            && due.is_none()
            && policy.predict_staleness_loss(None) > policy.get_costs().analysis
        {
            policy.accept_rate();
        }
        due
    }

    /// The back end, and the scaled matrix whose factors it holds. It factors again after a remedy.
    pub(super) fn get_factored_backend<'a>(
        &'a mut self,
        matrix: &'a BlockRows,
    ) -> Result<(&'a mut dyn Backend, &'a BlockRows), Error> {
        if self.backend.is_none() || self.factorisation.is_none() {
            self.upload_and_factor(matrix, None)?;
        }
        Ok((self.backend.as_deref_mut().expect("it has just been created"), self.scaled_matrix.get_matrix(matrix)))
    }

    fn upload_and_factor(&mut self, matrix: &BlockRows, visit: Option<&RangeVisitor>) -> Result<(), Error> {
        let (start, compile_time) = (Instant::now(), self.compile_time);
        self.ensure_backend()?;
        let (backend, scaled_matrix) =
            (self.backend.as_deref_mut().expect("it has just been created"), self.scaled_matrix.get_matrix(matrix));
        match visit {
            Some(visit) => backend.upload_and_visit(scaled_matrix, visit),
            None => backend.upload_matrix(scaled_matrix),
        }?;
        // It includes the allocations and index arrays of a new back end.
        let upload_time = start.elapsed().saturating_sub(self.compile_time - compile_time);
        let ((), factor_time) = time_call(|| self.factor_uploaded_matrix(matrix))?;
        self.factorisation = Some(FactorTimes { upload_time, factor_time });
        Ok(())
    }

    pub(super) fn factor_uploaded_matrix(&mut self, matrix: &BlockRows) -> Result<(), Error> {
        let backend = self.backend.as_deref_mut().expect("the matrix has been uploaded to it");
        let matrix = self.scaled_matrix.get_matrix(matrix);
        self.resolved.with_weights(matrix, &self.given_weights, |weights| backend.factor_matrix(matrix, weights))
    }

    /// Applies a remedy that the caller has not asked for. If a new set-up fails, as for lack of memory, the previous
    /// one serves on.
    pub(super) fn try_remedy(&mut self, remedy: Remedy, matrix: &BlockRows) -> Result<(), Error> {
        let result = self.apply_remedy(remedy, matrix);
        if result.is_ok() || remedy == Remedy::UseDoublePrecision {
            return result;
        }
        matrix.check_borrowed_values()?;
        if remedy == Remedy::SwitchPrecond {
            self.settings.precond = self.resolved.precond;
        }
        self.record_setup(matrix);
        Ok(())
    }

    fn apply_remedy(&mut self, remedy: Remedy, matrix: &BlockRows) -> Result<(), Error> {
        matrix.check_borrowed_values()?;
        let (start, compile_time) = (Instant::now(), self.compile_time);
        match (remedy, &self.reuse_policy) {
            (Remedy::UseBicgstab, _) => {
                self.resolved.krylov = Krylov::Bicgstab;
                return Ok(());
            }
            (Remedy::UseDoublePrecision, _) => return self.switch_to_double(),
            (Remedy::RebuildHierarchy, _) if self.resolved.precond != Precond::Cpr => return Ok(()),
            (Remedy::RebuildHierarchy, _) => self.rebuild_hierarchy(matrix)?,
            (Remedy::SwitchPrecond, Some(policy)) => self.repeat_analysis(matrix, policy.get_alternative())?,
            (Remedy::Repartition | Remedy::SwitchPrecond, _) => self.repeat_analysis(matrix, self.resolved.precond)?,
        }
        self.record_setup(matrix);
        self.resolved.krylov = self.setup.krylov;
        self.rebuild_time += start.elapsed().saturating_sub(self.compile_time - compile_time);
        self.rebuild_count += 1;
        Ok(())
    }

    pub(super) fn record_setup(&mut self, matrix: &BlockRows) {
        if let Some(policy) = &mut self.reuse_policy {
            policy.record_setup(self.resolved.precond);
            let full_hash = self.device.host_threads.run_parallel(|| hash_all_rows(matrix));
            self.setup_hashes = [hash_sampled_rows(matrix), full_hash];
        }
    }

    /// Replaces the back end by one in double precision. If that does not fit, later matrices get the previous precision.
    fn switch_to_double(&mut self) -> Result<(), Error> {
        let previous = std::mem::replace(&mut self.resolved.precision, Precision::Double);
        (self.backend, self.factorisation) = (None, None);
        self.precision_policy.record_fallback();
        self.ensure_backend().inspect_err(|_| self.resolved.precision = previous)
    }

    /// Builds CPR's hierarchy from `matrix`. The subdomains, the threads and all other buffers stay.
    fn rebuild_hierarchy(&mut self, matrix: &BlockRows) -> Result<(), Error> {
        let (layout, previous) = (&self.setup.layout, (self.setup.hierarchy.clone(), self.resolved));
        self.resolved.weights = Some(self.settings.weights.resolve(matrix, layout.pressure_index));
        let Self { device, settings, resolved, given_weights, .. } = &*self;
        let launch_config = self.setup.launch_config;
        let hierarchy = device.host_threads.run_parallel(|| {
            let _scope = ReuseScope::enter();
            let system = create_pressure_system(matrix, resolved, given_weights);
            UnpermutedHierarchy::new(device, launch_config, settings, system)?
                .permute_cells(matrix, &layout.permutation)
        });
        let hierarchy = hierarchy.inspect_err(|_| self.resolved = previous.1)?;
        (self.setup.hierarchy, self.factorisation) = (Some(Arc::clone(&hierarchy)), None);
        if let Some(mut backend) = self.backend.take() {
            // After a failure the next back end is created with the previous hierarchy, which is known to fit.
            let result = self.check_memory_estimate().and_then(|()| backend.replace_hierarchy(hierarchy));
            result.inspect_err(|_| (self.setup.hierarchy, self.resolved) = previous)?;
            self.backend = Some(backend);
        }
        Ok(())
    }

    /// Analyses `matrix` afresh. After a failure the previous analysis stays.
    fn repeat_analysis(&mut self, matrix: &BlockRows, precond: Precond) -> Result<(), Error> {
        (self.backend, self.factorisation) = (None, None);
        // The pressure unknown stays, so that the caller's weights and a compiled program remain valid.
        let (precision, pressure_index) = (self.resolved.precision, self.resolved.pressure_index);
        let settings = Settings { precond, precision, pressure_index, ..self.settings.clone() };
        let (resolved, setup) = Setup::new(&self.device, matrix, &settings, &self.given_weights)?;
        self.compile_time += setup.compile_time;
        let previous = (std::mem::replace(&mut self.resolved, resolved), std::mem::replace(&mut self.setup, setup));
        self.ensure_backend().inspect_err(|_| (self.resolved, self.setup) = previous)
    }
}
