//! A tuning run as a table and as charts.

use itertools::Itertools;

use super::draw::{Axis, AxisScale, Curve, DrawError, Drawing, Marker, Plot, list_chart_files};
use super::table::{Table, TableBuilder};
use super::text::{format_count, format_record_label, format_significant};
use crate::measure::Record;
use crate::tune::{Candidate, Tuning};

type Quantity = fn(&Tuning, &Candidate) -> Option<f64>;

const TIME_TITLE: &str = "time to solution (ms)";
/// The file name, axis title and quantity of each chart against the subdomain count.
const SUBDOMAIN_CHARTS: [(&str, &str, Quantity); 4] = [
    ("parts-time", TIME_TITLE, estimate_time_ms),
    ("parts-iterations", "iterations", |_, candidate| Some(candidate.record.iterations as f64)),
    ("parts-iteration-time", "time per iteration (ms)", |_, candidate| candidate.record.iteration_ms),
    ("parts-memory", "device memory (MB)", |_, candidate| get_memory_mb(candidate)),
];
const WORK_GROUP_CHART: &str = "work-group-time";

/// The candidate's relative time over all its right-hand sides, scaled by the default's time on the first.
fn estimate_time_ms(tuning: &Tuning, candidate: &Candidate) -> Option<f64> {
    let default_ms = tuning.candidates[0].record.time_to_solution_ms();
    let scaled_ms = candidate.relative_time.zip(default_ms).map(|(ratio, default_ms)| ratio * default_ms);
    scaled_ms.or(candidate.record.time_to_solution_ms())
}

fn get_memory_mb(candidate: &Candidate) -> Option<f64> {
    Some(candidate.record.device_bytes? as f64 / 1e6)
}

/// A row for each candidate, in run order.
pub fn build_tuning_table(tuning: &Tuning) -> Table {
    TableBuilder::new(&tuning.candidates)
        .with_text("precond", |row| row.choice.precond.to_string())
        .with_number("parts", |row| format_count(row.choice.parts))
        .with_number("overlap", |row| (row.choice.overlap > 0).then(|| row.choice.overlap.to_string()))
        .with_number("threshold", |row| (row.choice.overlap > 0).then(|| row.choice.overlap_threshold.to_string()))
        .with_number("work-group", |row| row.record.work_group.map(format_count))
        .with_number("iterations", |row| format_count(row.record.iterations))
        .with_number("ms", |row| estimate_time_ms(tuning, row).map(format_significant))
        .with_number("MB", |row| get_memory_mb(row).map(format_significant))
        .with_number("right-hand sides", |row| format_count(row.right_hand_sides))
        .with_number("relative time", |row| row.relative_time.map(|ratio| format!("{ratio:.2}")))
        .with_text("standing", |row| row.standing.to_string())
        .with_text("error", |row| row.record.error.clone())
        .into_table()
}

/// The file names and contents of each chart that has data.
pub fn render_tuning_charts(tuning: &Tuning) -> Result<Vec<(String, Vec<u8>)>, DrawError> {
    let Some(best) = &tuning.best else { return Ok(Vec::new()) };
    let charts = TuningCharts { tuning, best };
    let drawings = SUBDOMAIN_CHARTS.map(|(name, title, quantity)| (name, charts.draw_subdomain_chart(title, quantity)));
    let drawings = drawings.into_iter().chain([(WORK_GROUP_CHART, charts.draw_work_group_chart())]);
    drawings.filter_map(|(name, drawing)| Some(drawing?.render_files(name))).flatten_ok().collect()
}

/// Every file name that the tuning charts can have.
pub fn list_tuning_chart_files() -> impl Iterator<Item = String> {
    SUBDOMAIN_CHARTS.map(|(name, ..)| name).into_iter().chain([WORK_GROUP_CHART]).flat_map(list_chart_files)
}

fn format_method(Candidate { choice, .. }: &Candidate) -> String {
    match choice.overlap {
        0 if choice.precond.has_overlap() => format!("{}, no overlap", choice.precond),
        0 => choice.precond.to_string(),
        overlap => format!("{}, overlap {overlap}, threshold {}", choice.precond, choice.overlap_threshold),
    }
}

struct TuningCharts<'a> {
    tuning: &'a Tuning,
    best: &'a Candidate,
}

impl<'a> TuningCharts<'a> {
    fn format_subtitle(&self) -> String {
        let record @ Record { matrix, tol, .. } = &self.best.record;
        format!(
            "{} on {}, tolerance {tol:e}, with one right-hand side; time to solution is measured on several.",
            format_record_label(matrix, record),
            record.format_device()
        )
    }

    /// A curve for each distinct label among `candidates`, then the selected candidate.
    fn build_curves(
        &self,
        candidates: impl Iterator<Item = (String, &'a Candidate)>,
        get_x: fn(&Candidate) -> Option<usize>,
        get_y: Quantity,
    ) -> Vec<Curve> {
        let groups = candidates.into_group_map().into_iter().sorted_by(|a, b| a.0.cmp(&b.0));
        let groups = (1..).map(Marker::new_hollow).zip(groups);
        let mut curves = Vec::new();
        for (marker, (label, members)) in groups.chain([(Marker::new(0), ("selected".into(), vec![self.best]))]) {
            let mut curve = Curve::new(marker, label, Vec::new());
            for candidate in members.into_iter().sorted_by_key(|candidate| get_x(candidate)) {
                let Some(x) = get_x(candidate) else { continue };
                match candidate.record.time_to_solution_ms().and(get_y(self.tuning, candidate)) {
                    Some(y) => curve.points.push((x as f64, y.into())),
                    None => curve.failures.push(x as f64),
                }
            }
            curves.push(curve);
        }
        curves
    }

    fn has_default_work_group(&self, candidate: &Candidate) -> bool {
        candidate.choice.work_group == self.tuning.candidates[0].choice.work_group
    }

    fn draw_subdomain_chart(&self, y_title: &str, quantity: Quantity) -> Option<Drawing> {
        let candidates = self.tuning.candidates.iter().filter(|candidate| self.has_default_work_group(candidate));
        let candidates = candidates.map(|candidate| (format_method(candidate), candidate));
        let unit_count = self.tuning.compute_units;
        let plot = Plot {
            title: format!("Effect of the subdomain count on {y_title}"),
            subtitle: format!("{} Dashes mark multiples of the {unit_count} compute units.", self.format_subtitle()),
            x_axis: Axis::new(AxisScale::Log2, "subdomains"),
            y_axis: Axis::new(AxisScale::Linear, y_title),
            x_guides: (0..24).map(|power| ((unit_count << power) as f64, format!("{}×", 1 << power))).collect(),
            ..Plot::default()
        };
        plot.draw_lines(self.build_curves(candidates, |candidate| Some(candidate.choice.parts), quantity))
    }

    fn draw_work_group_chart(&self) -> Option<Drawing> {
        let format_label =
            |candidate: &Candidate| format!("{}, {} subdomains", format_method(candidate), candidate.choice.parts);
        let resized = self.tuning.candidates.iter().rfind(|candidate| !self.has_default_work_group(candidate))?;
        let candidates = self.tuning.candidates.iter().map(|candidate| (format_label(candidate), candidate));
        let candidates = candidates.filter(|(label, _)| *label == format_label(resized));
        let plot = Plot {
            title: "Effect of the work-group size on time to solution".into(),
            subtitle: self.format_subtitle(),
            x_axis: Axis::new(AxisScale::Log2, "work-items per group"),
            y_axis: Axis::new(AxisScale::Linear, TIME_TITLE),
            ..Plot::default()
        };
        plot.draw_lines(self.build_curves(candidates, |candidate| candidate.record.work_group, estimate_time_ms))
    }
}
