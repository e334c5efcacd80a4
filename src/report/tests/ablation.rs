//! The steps from the 2013 study's algorithm to the defaults.

use super::*;

#[test]
fn reports_ablation_steps_and_keeps_default_representative() {
    let create_variant = |chosen: &str, schedule, parts, ms| Record {
        chosen: format!("{chosen}precision=double"),
        overlap_threshold: Some(0.0),
        precision: Precision::Double,
        schedule,
        parts: Some(parts),
        ..create_record("a", "gpu", ms)
    };
    let records = [
        create_record("a", "cpu", 8.0),
        create_variant("schedule=rows parts=112 overlap-threshold=0 ", Schedule::Rows, 112, 40.0),
        create_variant("parts=112 overlap-threshold=0 ", Schedule::Levels, 112, 4.0),
        create_variant("overlap-threshold=0 ", Schedule::Levels, 900, 1.0),
        Record { overlap_threshold: Some(0.1), ..create_variant("", Schedule::Levels, 900, 0.5) },
        Record { parts: Some(900), ..create_record("a", "gpu", 2.0) },
    ];
    let expected = [
        "gpu is 4.00× as fast",
        "gpu loses to cpu: it is 0.200×",
        "level scheduling 10.0×, automatic subdomain count 4.00×, default overlap 2.00×, mixed precision 0.250×",
    ];
    assert_contains_all(&render_summary(&create_results(records, ""), None), &expected);
}

#[test]
fn reports_ablation_loss_despite_winning_mean() {
    let create_row_by_row = |name, ms| Record {
        chosen: "schedule=rows".into(),
        schedule: Schedule::Rows,
        ..create_record(name, "gpu", ms)
    };
    let records = [
        create_record("a", "cpu", 8.0),
        create_row_by_row("a", 1.0),
        create_record("b", "cpu", 8.0),
        create_row_by_row("b", 16.0),
    ];
    assert_contains_all(
        &render_summary(&create_results(records, ""), None),
        &["gpu both wins and loses against cpu: it is 2.00×"],
    );
}
