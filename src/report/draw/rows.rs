//! Dot charts and stacked bar charts, with a labelled row for each item.

use itertools::Itertools;
use plotters::style::RGBColor;

use super::drawing::{
    CENTRED, DETAIL, Drawing, FAILURE, FOREGROUND, GRID_COLOUR, LABEL, LINE_HEIGHT, LegendEntry, MARGIN, Marker,
    RIGHT_ALIGNED,
};
use super::scale::{Axis, AxisMap, AxisScale};
use crate::report::statistics::Estimate;
use crate::report::text::{elide_middle, format_count, format_significant};

const STRIPE_COLOUR: RGBColor = RGBColor(245, 245, 245);
const MAX_ROW_COUNT: usize = 128;
const PLOT_WIDTH: i32 = 400;
const MAX_NAME_LENGTH: usize = 44;
const MAX_DETAIL_LENGTH: usize = 64;

pub struct Row<T> {
    pub name: String,
    /// Drawn in grey after the name.
    pub detail: String,
    /// One for each legend entry.
    pub cells: Vec<T>,
}

pub enum Cell {
    Absent,
    /// A marker on the axis, and text in the cell's column.
    Value(Estimate, String),
    /// The same with a hollow marker.
    Extrapolated(Estimate, String),
    Text(String),
    /// The cause becomes a footnote.
    Failed(String),
}

impl Cell {
    fn is_present(&self) -> bool {
        !matches!(self, Self::Absent)
    }

    fn get_value(&self) -> Option<Estimate> {
        if let Self::Value(value, _) | Self::Extrapolated(value, _) = self { Some(*value) } else { None }
    }

    fn format_text(&self, footnotes: &[&String]) -> String {
        match self {
            Self::Absent => String::new(),
            Self::Value(_, text) | Self::Extrapolated(_, text) | Self::Text(text) => text.clone(),
            Self::Failed(cause) => {
                format!("failed [{}]", 1 + footnotes.iter().take_while(|&&note| note != cause).count())
            }
        }
    }
}

/// Markers on one axis, with their values in a column for each legend entry.
pub struct DotChart {
    pub title: String,
    pub subtitle: String,
    pub axis: Axis,
    pub legend: Vec<LegendEntry>,
}

impl DotChart {
    /// Omits empty rows and columns, and returns `None` if all are empty.
    pub fn draw_rows(&self, mut rows: Vec<Row<Cell>>) -> Option<Drawing> {
        rows.retain(|row| row.cells.iter().any(Cell::is_present));
        rows.first()?;
        let (rows, subtitle) = limit_rows(rows, &self.subtitle);
        let iter_column = |column: usize| rows.iter().map(move |row| &row.cells[column]);
        let columns = (0..self.legend.len()).filter(|&column| iter_column(column).any(Cell::is_present)).collect_vec();
        let cells = rows.iter().flat_map(|row| &row.cells);
        let causes = cells.clone().filter_map(|cell| if let Cell::Failed(cause) = cell { Some(cause) } else { None });
        let footnotes = causes.unique().collect_vec();
        let measure_column =
            |&column| estimate_column_width(iter_column(column).map(|cell| cell.format_text(&footnotes)));
        let widths = columns.iter().map(measure_column).collect_vec();

        // Each column's markers have their own vertical offset, so that equal values stay visible.
        let layout = RowLayout::new(&rows, widths.iter().sum(), LINE_HEIGHT.max(10 + 3 * columns.len() as i32));
        let mut drawing = Drawing::new(layout.width, &self.title, &subtitle);
        drawing.add_legend(columns.iter().map(|&column| &self.legend[column]));
        let values = cells.filter_map(Cell::get_value).flat_map(|value| [value.low, value.high]);
        let x_map = self.axis.scale.fit_values(values, (layout.plot_left, layout.plot_left + PLOT_WIDTH));
        let top = layout.draw_frame(&mut drawing, &rows, &x_map, &self.axis.title);

        let mut right = layout.plot_left + PLOT_WIDTH + MARGIN;
        for ((position, &column), width) in (0..).zip(&columns).zip(widths) {
            right += width;
            let (mut marker, _) = self.legend[column];
            drawing.add_marker(marker, (right - 12, top - 12));
            for (row_index, cell) in (0..).zip(iter_column(column)).filter(|(_, cell)| cell.is_present()) {
                let centre = top + row_index * layout.row_height + layout.row_height / 2;
                let style = if matches!(cell, Cell::Failed(_)) { FAILURE } else { RIGHT_ALIGNED };
                drawing.add_text(&cell.format_text(&footnotes), (right, centre), style);
                if let Some(Estimate { value, low, high }) = cell.get_value() {
                    let y = centre + 3 * position - 3 * (columns.len() as i32 - 1) / 2;
                    marker.is_hollow = matches!(cell, Cell::Extrapolated(..));
                    drawing.add_error_bar((x_map.to_pixel(low), y), (x_map.to_pixel(high), y), marker);
                    drawing.add_marker(marker, (x_map.to_pixel(value), y));
                }
            }
        }
        let footer = (1..).zip(&footnotes).map(|(number, cause)| format!("[{number}] {cause}")).join("   ");
        if !footer.is_empty() {
            drawing.add_paragraph(&footer, DETAIL);
        }
        Some(drawing)
    }
}

/// Bars that show each category's percentage of a row's total, with the total beside them.
pub struct StackedBarChart {
    pub title: String,
    pub subtitle: &'static str,
    pub categories: Vec<String>,
}

impl StackedBarChart {
    /// The cells are in milliseconds. Returns `None` if there is no row.
    pub fn draw_rows(&self, rows: Vec<Row<f64>>) -> Option<Drawing> {
        rows.first()?;
        let (rows, subtitle) = limit_rows(rows, self.subtitle);
        let sum_cells = |row: &Row<f64>| row.cells.iter().sum::<f64>();
        let format_total = |row: &Row<f64>| format!("{} ms", format_significant(sum_cells(row)));
        let layout = RowLayout::new(&rows, estimate_column_width(rows.iter().map(format_total)), LINE_HEIGHT);
        let mut drawing = Drawing::new(layout.width, &self.title, &subtitle);
        drawing.add_legend(&(0..).map(Marker::new).zip(self.categories.iter().cloned()).collect_vec());
        let x_map =
            AxisScale::Linear.fit_values([100.0].into_iter(), (layout.plot_left, layout.plot_left + PLOT_WIDTH));
        let top = layout.draw_frame(&mut drawing, &rows, &x_map, "share of the time, in legend order (%)");
        for (row_index, row) in (0..).zip(&rows) {
            let y = top + row_index * LINE_HEIGHT;
            let mut cumulative_percent = 0.0;
            for (category, time_ms) in row.cells.iter().enumerate() {
                let left = x_map.to_pixel(cumulative_percent);
                cumulative_percent += 100.0 * time_ms / sum_cells(row);
                let right = x_map.to_pixel(cumulative_percent);
                if right > left {
                    drawing.add_rectangle(
                        (left, y + 3),
                        (right, y + LINE_HEIGHT - 3),
                        Marker::new(category).get_colour(),
                    );
                }
            }
            drawing.add_text(&format_total(row), (layout.width - MARGIN - 4, y + LINE_HEIGHT / 2), RIGHT_ALIGNED);
        }
        Some(drawing)
    }
}

/// At most `max_count` items at a constant stride, ending with the last.
pub fn sample_evenly<T>(items: Vec<T>, max_count: usize) -> Vec<T> {
    let stride = items.len().div_ceil(max_count).max(1);
    let skipped_count = items.len().saturating_sub(1) % stride;
    items.into_iter().skip(skipped_count).step_by(stride).collect()
}

/// Samples the rows of a chart that would be too tall, and says so in the subtitle.
fn limit_rows<T>(rows: Vec<Row<T>>, subtitle: &str) -> (Vec<Row<T>>, String) {
    let total_count = rows.len();
    if total_count <= MAX_ROW_COUNT {
        return (rows, subtitle.into());
    }
    // A system's rows stay together: a stride over single rows could skip one device on every system.
    let groups = rows.into_iter().chunk_by(|row| row.name.clone());
    let groups = groups.into_iter().map(|(_, group)| sample_evenly(group.collect(), MAX_ROW_COUNT)).collect_vec();
    let max_group_size = groups.iter().map(Vec::len).max().unwrap_or(1);
    let rows = sample_evenly(groups, MAX_ROW_COUNT / max_group_size).into_iter().flatten().collect_vec();
    let notice =
        format!(" An even sample of {} of {} rows; the tables list every case.", rows.len(), format_count(total_count));
    (rows, format!("{subtitle}{notice}"))
}

/// Includes the gap after the column.
fn estimate_column_width(texts: impl Iterator<Item = String>) -> i32 {
    texts.map(|text| LABEL.estimate_width(&text)).max().unwrap_or(0) + MARGIN
}

/// The columns of both charts: names, details, the plot area and values.
struct RowLayout {
    detail_left: i32,
    plot_left: i32,
    width: i32,
    row_height: i32,
}

impl RowLayout {
    fn new<T>(rows: &[Row<T>], values_width: i32, row_height: i32) -> Self {
        let name_width = estimate_column_width(rows.iter().map(|row| elide_middle(&row.name, MAX_NAME_LENGTH)));
        let detail_width = estimate_column_width(rows.iter().map(|row| elide_middle(&row.detail, MAX_DETAIL_LENGTH)));
        let detail_left = MARGIN + 4 + name_width;
        let plot_left = detail_left + detail_width + 8;
        Self { detail_left, plot_left, width: plot_left + PLOT_WIDTH + values_width + 2 * MARGIN + 4, row_height }
    }

    /// Draws the row labels and the axis, and returns the top of the first row.
    fn draw_frame<T>(&self, drawing: &mut Drawing, rows: &[Row<T>], x_map: &AxisMap, axis_title: &str) -> i32 {
        let height = self.row_height;
        let top = drawing.reserve_height(rows.len() as i32 * height + 4 * LINE_HEIGHT) + 30;
        let bottom = top + rows.len() as i32 * height;
        for (row_index, row) in (0..).zip(rows) {
            let y = top + row_index * height;
            if row_index % 2 == 0 {
                drawing.add_rectangle((MARGIN, y), (self.width - MARGIN, y + height), STRIPE_COLOUR);
            }
            drawing.add_text(&elide_middle(&row.name, MAX_NAME_LENGTH), (MARGIN + 4, y + height / 2), LABEL);
            drawing.add_text(&elide_middle(&row.detail, MAX_DETAIL_LENGTH), (self.detail_left, y + height / 2), DETAIL);
        }
        for (x, label) in x_map.compute_ticks() {
            drawing.add_rectangle((x, top), (x + 1, bottom), GRID_COLOUR);
            // Labelled at the top too, since the bottom of a tall chart is off screen.
            drawing.add_text(&label, (x, top - 12), CENTRED);
            drawing.add_text(&label, (x, bottom + 12), CENTRED);
        }
        if let Some(x) = x_map.find_parity_pixel() {
            drawing.add_rectangle((x - 1, top - 3), (x + 1, bottom + 3), FOREGROUND);
        }
        drawing.add_text(axis_title, (self.plot_left + PLOT_WIDTH / 2, bottom + 32), CENTRED);
        top
    }
}
