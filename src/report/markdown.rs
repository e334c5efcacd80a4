//! The report as a Markdown summary that links to the chart files.

use itertools::Itertools;

use super::html::PAGE_FILE;
use super::sections::Section;
use super::table::Table;
use super::text::sanitise_text;

/// The file name of the Markdown summary.
pub const SUMMARY_FILE: &str = "report.md";

pub fn render_markdown(sections: &[Section]) -> String {
    let findings = sections.iter().flat_map(|section| &section.findings);
    let mut blocks = vec!["# darcybench report".into(), render_list(findings)];
    for section in sections.iter().filter(|section| section.has_body() && !section.is_html_only) {
        blocks.push(format!("## {}", escape_text(&section.title)));
        for (name, chart) in &section.charts {
            blocks.push(format!("![{}]({name}.svg)", escape_text(&chart.title)));
        }
        if let Some(table) = &section.table {
            blocks.extend([render_table(table), table.notes.iter().map(|note| escape_text(note)).join("\n")]);
        }
        blocks.push(render_list(&section.notes));
    }
    blocks.push(format!("Every case is listed in [{PAGE_FILE}]({PAGE_FILE}).\n"));
    blocks.iter().filter(|block| !block.is_empty()).join("\n\n")
}

fn render_list<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    // An unescaped leading `-` or `+` would start a nested list.
    let render_item = |item: &String| match escape_text(item.trim_start()) {
        text if text.starts_with(['-', '+']) => format!("- \\{text}"),
        text => format!("- {text}"),
    };
    items.into_iter().map(render_item).join("\n")
}

fn render_table(table: &Table) -> String {
    let header = table.columns.iter().map(|column| escape_text(&column.title)).join(" | ");
    let alignments = table.columns.iter().map(|column| if column.is_numeric { "--:" } else { "---" }).join(" | ");
    let rows = table.iter_rows().map(|row| row.map(|(_, cell)| escape_text(cell)).join(" | "));
    [header, alignments].into_iter().chain(rows).map(|line| format!("| {line} |")).join("\n")
}

fn escape_text(text: &str) -> String {
    let mut escaped = String::new();
    for character in sanitise_text(text).chars() {
        if "\\`*_[]<>|&~#$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
