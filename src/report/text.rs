//! Formatting of numbers and names.

use crate::measure::Record;

/// Three significant digits, or all integer digits if there are more.
pub fn format_significant(value: f64) -> String {
    let decimal_count = if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) };
    format!("{value:.*}", decimal_count as usize)
}

/// `value` with thousands separators.
pub fn format_count(value: usize) -> String {
    indicatif::HumanCount(value as u64).to_string()
}

/// `value` followed by `noun`, which takes an `s` in the plural.
pub fn format_quantity(value: usize, noun: &str) -> String {
    format!("{} {noun}{}", format_count(value), if value == 1 { "" } else { "s" })
}

pub(super) fn format_ratio(ratio: f64) -> String {
    format_significant(ratio) + "×"
}

/// `name`, marked if the system is synthetic.
pub fn format_system_label(name: &str, is_synthetic: bool) -> String {
    if is_synthetic && !name.contains("synthetic") { format!("{name} (synthetic)") } else { name.into() }
}

/// `name`, marked if the record's system is synthetic or its right-hand side is seeded.
pub(super) fn format_record_label(name: &str, record: &Record) -> String {
    format_system_label(name, record.synthetic) + if has_seeded_rhs(record) { " (seeded)" } else { "" }
}

/// The preconditioner that ran: `cpr`, or `auto (cpr)` if `auto` chose it.
pub(super) fn format_precond(record: &Record) -> String {
    if record.precond_auto { format!("auto ({})", record.precond) } else { record.precond.to_string() }
}

pub(super) fn has_seeded_rhs(record: &Record) -> bool {
    record.rhs.starts_with("seeded:")
}

/// Replaces control characters and characters that XML forbids with U+FFFD.
pub fn sanitise_text(text: &str) -> String {
    text.replace(|character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

/// Truncates `text` to `max_length` characters in the middle, since related names differ at their ends.
pub(super) fn elide_middle(text: &str, max_length: usize) -> String {
    let characters: Vec<char> = text.chars().collect();
    if characters.len() <= max_length {
        return text.into();
    }
    let head_end = max_length / 3;
    let tail_start = characters.len() - (max_length - head_end - 1);
    characters[..head_end].iter().chain(&['…']).chain(&characters[tail_start..]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_three_significant_digits() {
        assert_eq!(
            [0.0, 0.012345, 1.0, 45.67, 12345.6].map(format_significant),
            ["0", "0.0123", "1.00", "45.7", "12346"]
        );
    }

    #[test]
    fn elides_middle_of_long_names() {
        assert_eq!(elide_middle("Ålesund_field_step_12", 12), "Åles…step_12");
        assert_eq!(elide_middle("norne", 12), "norne");
    }
}
