//! An ablation from the 2013 algorithm to the default settings, one setting at a time.

use itertools::Itertools;

use super::comparison::{MeanSpeedup, Pair, build_case_row, build_speedup_axis, build_speedup_cell};
use super::section::{ChartName, ERROR_BAR_NOTE, Section};
use crate::report::case::{Case, DOUBLE_VARIANT, Phases};
use crate::report::draw::{DotChart, Marker};
use crate::report::solver_results::SolverResults;
use crate::{DeviceKind, Precond, Schedule};

/// Each step's legend label, and the change from the previous step.
const STEPS: [(&str, &str); 5] = [
    ("row by row", ""),
    ("level scheduling, same subdomains", "level scheduling"),
    ("automatic subdomain count", "automatic subdomain count"),
    ("default overlap", "default overlap"),
    ("the defaults (mixed precision)", "mixed precision"),
];

/// One system on one device, with a case for each step that ran.
struct AblationSeries<'a> {
    series_index: usize,
    system_index: usize,
    steps: [Option<&'a Case<'a>>; STEPS.len()],
    baseline: Option<&'a Case<'a>>,
}

impl<'a> AblationSeries<'a> {
    /// `None` if the series has no row-by-row case on the system.
    fn new(results: &'a SolverResults, series_index: usize, system_index: usize) -> Option<Self> {
        let cases = results.iter_cases(series_index, system_index, Precond::Kk);
        let row_cases = cases.filter(|case| case.as_record().is_some_and(|record| record.schedule == Schedule::Rows));
        // The 2013 study used a fixed subdomain count and double precision.
        let first =
            row_cases.min_by_key(|case| (!case.variant.contains("parts="), !case.variant.contains(DOUBLE_VARIANT)))?;
        let select_variant = |variant: &str| results.select_variant(series_index, system_index, Precond::Kk, variant);
        let reset_settings = |names: &[&str]| {
            let settings = first.variant.split(' ');
            select_variant(&settings.filter(|setting| !names.iter().any(|name| setting.starts_with(name))).join(" "))
        };
        let steps = [
            reset_settings(&[]),
            reset_settings(&["schedule"]),
            reset_settings(&["schedule", "parts"]),
            reset_settings(&["schedule", "parts", "overlap", "work-group"]),
            select_variant(""),
        ];
        let baseline = results.get_representative(results.baseline, system_index, Precond::Kk);
        Some(Self { series_index, system_index, steps, baseline })
    }

    /// The case of `step`, unless its settings equal those of the previous step.
    fn get_changed_case(&self, step: usize) -> Option<&'a Case<'a>> {
        let previous = step.checked_sub(1).and_then(|previous| self.steps[previous]);
        self.steps[step].filter(|case| previous.is_none_or(|previous| previous.variant != case.variant))
    }
}

pub fn build_section(results: &SolverResults) -> Section {
    let mut section = Section::new("The 2013 algorithm");
    let indices = results.system_indices().cartesian_product(results.series_indices());
    let ablations = indices.filter_map(|(system, series)| AblationSeries::new(results, series, system)).collect_vec();
    let build_row = |ablation: &AblationSeries| {
        let cells = (0..STEPS.len()).map(|step| build_speedup_cell(ablation.get_changed_case(step), ablation.baseline));
        build_case_row(results, ablation.series_index, ablation.system_index, cells.collect())
    };
    let settings =
        ablations.iter().filter_map(|ablation| Some(&ablation.steps[0]?.variant)).unique().take(3).join("; ");
    let chart = DotChart {
        title: "From the 2013 algorithm to the defaults".into(),
        subtitle: format!(
            "Time to solution with kk. The 2013 study ran the triangular solves row by row in each subdomain, and its \
             GPUs were slower than its CPUs. The first step here uses {settings}. {ERROR_BAR_NOTE}"
        ),
        axis: build_speedup_axis(results.get_label(results.baseline)),
        legend: (0..).map(Marker::new).zip(STEPS.map(|(label, _)| label.into())).collect(),
    };
    section.add_chart(ChartName::Algorithm2013, chart.draw_rows(ablations.iter().map(build_row).collect()));
    for gpu in results.iter_non_baseline().filter(|&series| results.has_kind(series, DeviceKind::Gpu)) {
        let ablations = ablations.iter().filter(|ablation| ablation.series_index == gpu).collect_vec();
        add_findings(&mut section, results, results.get_label(gpu), &ablations);
    }
    section
}

fn add_findings<'a>(section: &mut Section, results: &'a SolverResults, gpu: &str, ablations: &[&AblationSeries<'a>]) {
    let baseline = results.get_label(results.baseline);
    let compute_mean = |get_pair: &dyn Fn(&AblationSeries<'a>) -> Option<Pair<'a>>| {
        MeanSpeedup::new(&ablations.iter().filter_map(|ablation| get_pair(ablation)).collect_vec(), Phases::Compute)
    };
    let Some(mean) = compute_mean(&|ablation| Pair::new(results, ablation.steps[0], ablation.baseline)) else { return };
    let outcome = match mean.count_wins() {
        0 => "loses to",
        win_count if win_count == mean.speedups.len() => "beats",
        _ => "both wins and loses against",
    };
    let (speedup, coverage) = (mean.format_value(), mean.format_coverage());
    let mut finding =
        format!("With the 2013 algorithm, {gpu} {outcome} {baseline}: it is {speedup} as fast ({coverage}).");

    let row_by_row_mean = compute_mean(&|ablation| {
        let baseline = AblationSeries::new(results, results.baseline, ablation.system_index)?;
        Pair::new(results, ablation.steps[0], baseline.steps[0])
    });
    if let Some(mean) = row_by_row_mean {
        let (speedup, coverage) = (mean.format_value(), mean.format_coverage());
        section
            .notes
            .push(format!("With both sides row by row, {gpu} is {speedup} as fast as {baseline} ({coverage})."));
    }
    let mut step_speedups = Vec::new();
    for (step, (_, change)) in STEPS.iter().enumerate().skip(1) {
        let mean =
            compute_mean(&|ablation| Pair::new(results, ablation.get_changed_case(step), ablation.steps[step - 1]));
        let Some((speedup, coverage)) = mean.map(|mean| (mean.format_value(), mean.format_coverage())) else {
            continue;
        };
        section.notes.push(format!("On {gpu}, {change} gives {speedup} over the previous step ({coverage})."));
        step_speedups.push(format!("{change} {speedup}"));
    }
    if !step_speedups.is_empty() {
        finding += &format!(" The speedup of each further step: {}.", step_speedups.join(", "));
    }
    section.findings.push(finding);
}
