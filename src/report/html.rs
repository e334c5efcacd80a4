//! The report as one self-contained HTML file.

use html_escape::encode_text;

use super::draw::DrawError;
use super::sections::Section;
use super::table::{Column, Table};
use super::text::sanitise_text;

/// The file name of the HTML page.
pub const PAGE_FILE: &str = "report.html";

const STYLE: &str = include_str!("page.css");

/// A wider chart scrolls horizontally on a narrow screen, since scaling would make its text illegible.
const MAX_SCALED_WIDTH: i32 = 800;

pub fn render_html(sections: &[Section]) -> Result<String, DrawError> {
    let findings = render_list(sections.iter().flat_map(|section| &section.findings));
    let (mut navigation, mut body) = (String::new(), String::new());
    for (number, section) in (1..).zip(sections.iter().filter(|section| section.has_body())) {
        let title = escape_text(&section.title);
        navigation += &format!("<a href=\"#section-{number}\">{title}</a>\n");
        body += &format!("<h2 id=\"section-{number}\">{title}</h2>\n");
        for (_, chart) in &section.charts {
            let class = if chart.width > MAX_SCALED_WIDTH { r#" class="wide""# } else { "" };
            body += &format!("<figure{class}>{}</figure>\n", chart.to_svg()?);
        }
        body.extend(section.table.iter().map(render_table));
        body += &render_list(&section.notes);
    }
    Ok(format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>darcybench report</title>
<style>
{STYLE}</style>
</head>
<body>
<h1>darcybench report</h1>
<h2>Findings</h2>
{findings}<nav>
{navigation}</nav>
{body}</body>
</html>
"#
    ))
}

fn render_table(table: &Table) -> String {
    let header: String = table.columns.iter().map(|column| render_cell("th", column, &column.title)).collect();
    let mut rows = String::new();
    for row in table.iter_rows() {
        let cells: String = row.map(|(column, text)| render_cell("td", column, text)).collect();
        rows += &format!("<tr>{cells}</tr>\n");
    }
    let notes = render_list(&table.notes);
    format!(
        "<div class=\"wide\"><table>\n<thead><tr>{header}</tr></thead>\n<tbody>\n{rows}</tbody>\n</table></div>\n{notes}"
    )
}

fn render_cell(tag: &str, column: &Column, text: &str) -> String {
    let class = if column.is_numeric { r#" class="number""# } else { "" };
    format!("<{tag}{class}>{}</{tag}>", encode_text(text))
}

fn render_list<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    let items: String = items.into_iter().map(|item| format!("<li>{}</li>\n", escape_text(item))).collect();
    if items.is_empty() { items } else { format!("<ul>\n{items}</ul>\n") }
}

fn escape_text(text: &str) -> String {
    encode_text(&sanitise_text(text)).into()
}
