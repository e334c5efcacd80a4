//! Result records as CSV.

use std::io;

use crate::measure::Record;

/// The file name of a study's or a report's CSV export.
pub const RESULTS_FILE: &str = "results.csv";

/// Serialises one row per record, escaping text that a spreadsheet would evaluate.
pub fn to_csv(records: impl IntoIterator<Item = Record>) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for mut record in records {
        let Record { matrix, rhs, device, driver, host, processor, error, warning, .. } = &mut record;
        [matrix, rhs, device, driver, host, processor].into_iter().chain(error).chain(warning).for_each(escape_formula);
        // darcybench generates these fields, but `report` may have read them from an untrusted file.
        let Record { workload, fingerprint, device_id, variant, chosen, version, command, method, .. } = &mut record;
        [workload, fingerprint, device_id, variant, chosen, version, command]
            .into_iter()
            .chain(method)
            .for_each(escape_formula);
        writer.serialize(record)?;
    }
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

/// Prefixes an apostrophe if a spreadsheet would parse `text` as a formula.
fn escape_formula(text: &mut String) {
    if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r', '\n']) {
        text.insert(0, '\'');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_and_parse(record: Record) -> Record {
        let csv = to_csv([record]).unwrap();
        csv::Reader::from_reader(&csv[..]).deserialize().next().unwrap().unwrap()
    }

    #[test]
    fn round_trips_quotes_commas_and_newlines() {
        let record = Record::create_example("a \"field\", north\nside", "cpu", 0.1);
        assert_eq!(write_and_parse(record.clone()), record);
    }

    #[test]
    fn escapes_formula_prefixes() {
        for name in ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\tA"] {
            let row = write_and_parse(Record::create_example(name, name, 1.0));
            assert!([row.matrix, row.device, row.device_id].iter().all(|cell| *cell == format!("'{name}")));
        }
    }
}
