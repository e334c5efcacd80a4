//! The rendered files: escaping, completeness and size.

use super::*;

#[test]
fn escapes_markup_in_names() {
    let study = create_results([create_record("<script>&\u{1b}|[x](y)", "<b>", 1.0)], "");
    for name in [PAGE_FILE, "speedup-kk.svg"] {
        let text = render_file(&study, name);
        assert_contains_all(&text, &["&lt;script&gt;&amp;", "&lt;b&gt;"]);
        assert!(["<script", "<b>", "<i>", "\u{1b}"].iter().all(|markup| !text.contains(markup)), "{name}");
    }
    assert_contains_all(&render_file(&study, SUMMARY_FILE), &["\\<script\\>\\&\u{fffd}\\|\\[x\\](y)"]);
}

#[test]
fn renders_report_without_baseline_record() {
    let cases = [create_record("a", "gpu", 1.0).into()];
    let report = Report::new(&cases, "cpu", &[]);
    assert_eq!(report.build_table().columns.pop().unwrap().cells, ["-"]);
    assert!(report.render_files().unwrap().iter().any(|(name, _)| name == "speedup-kk.png"));
}

#[test]
fn bounds_chart_size_for_many_systems() {
    let records = (1..=1000).flat_map(|index| create_record_pair(&format!("system-{index}"), index, 1.0));
    let records = records.flat_map(|record| [Record { precond: Precond::Cpr, ..record.clone() }, record]);
    let sections = Report::from_loaded(&create_results(records, ""), None).unwrap().build_sections();
    for (name, chart) in sections.iter().flat_map(|section| &section.charts) {
        let svg = chart.to_svg().unwrap();
        let height: usize = svg.split("height=\"").nth(1).unwrap().split('"').next().unwrap().parse().unwrap();
        assert!(height <= 3000 && chart.width <= 2000, "{name} is {} by {height}", chart.width);
        if name == "speedup-kk" {
            assert_contains_all(&svg, &["125 of 1,000", "system-1000"]);
        } else if name == "preconditioners" {
            assert_contains_all(&svg, &["126 of 2,000", "\ncpu\n", "\ngpu\n"]);
        }
    }
}

#[test]
fn keeps_page_size_linear_in_identical_files() {
    let measure_page = |file_count| {
        let copies =
            (0..file_count).map(|index| Record { matrix: format!("copy-{index}"), ..create_record("a", "cpu", 1.0) });
        render_file(&create_results(copies, ""), PAGE_FILE).len()
    };
    assert!(measure_page(1000) <= 10 * measure_page(100));
}

#[test]
fn tabulates_workload_without_own_section() {
    let record = Record { workload: "stencil".into(), status: Status::Completed, ..create_record("grid", "cpu", 12.0) };
    assert_contains_all(&render_summary(&create_results([record], ""), None), &["## stencil", "| 12.0 | 1.20 |"]);
}
