//! Text tables for the terminal, HTML and Markdown.

use std::fmt;

use comfy_table::{CellAlignment, presets};
use itertools::Itertools;

use super::text::sanitise_text;

/// Columns of text with notes below. `Display` formats it for a terminal.
#[derive(Default)]
pub struct Table {
    pub(super) columns: Vec<Column>,
    pub(super) notes: Vec<String>,
}

pub(super) struct Column {
    pub title: String,
    pub is_numeric: bool,
    pub cells: Vec<String>,
}

impl Table {
    /// Adds a left-aligned column, unless all its cells are empty.
    pub fn with_text_column(self, title: &str, cells: impl Iterator<Item = String>) -> Self {
        self.with_column(title, false, cells)
    }

    /// Adds a right-aligned column, unless all its cells are empty.
    pub fn with_numeric_column(self, title: &str, cells: impl Iterator<Item = String>) -> Self {
        self.with_column(title, true, cells)
    }

    fn with_column(mut self, title: &str, is_numeric: bool, cells: impl Iterator<Item = String>) -> Self {
        let cells: Vec<_> = cells.map(|cell| sanitise_text(&cell)).collect();
        if cells.iter().any(|cell| !cell.is_empty()) {
            self.columns.push(Column { title: sanitise_text(title), is_numeric, cells });
        }
        self
    }

    pub(super) fn iter_rows(&self) -> impl Iterator<Item = impl Iterator<Item = (&Column, &str)>> {
        let row_count = self.columns.first().map_or(0, |column| column.cells.len());
        (0..row_count).map(|row| self.columns.iter().map(move |column| (column, column.cells[row].as_str())))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(self.columns.iter().map(|column| &column.title));
        table.add_rows(self.iter_rows().map(|row| row.map(|(_, cell)| cell)));
        for (layout, column) in table.column_iter_mut().zip(&self.columns) {
            layout.set_padding((0, 2));
            layout.set_cell_alignment(if column.is_numeric { CellAlignment::Right } else { CellAlignment::Left });
        }
        formatter.write_str(&table.trim_fmt())?;
        if !self.notes.is_empty() {
            write!(formatter, "\n\n{}", self.notes.iter().map(|note| sanitise_text(note)).join("\n"))?;
        }
        Ok(())
    }
}

/// Builds a table with a row for each item. A column's function returns a `String`, or `None` for an empty cell.
pub(super) struct TableBuilder<'a, T> {
    items: Vec<&'a T>,
    table: Table,
}

impl<'a, T> TableBuilder<'a, T> {
    pub fn new(items: impl IntoIterator<Item = &'a T>) -> Self {
        Self { items: items.into_iter().collect(), table: Table::default() }
    }

    pub fn with_text<C: Into<Option<String>>>(mut self, title: &str, cell: impl Fn(&'a T) -> C) -> Self {
        self.table =
            self.table.with_text_column(title, self.items.iter().map(|item| cell(item).into().unwrap_or_default()));
        self
    }

    pub fn with_number<C: Into<Option<String>>>(mut self, title: &str, cell: impl Fn(&'a T) -> C) -> Self {
        self.table =
            self.table.with_numeric_column(title, self.items.iter().map(|item| cell(item).into().unwrap_or_default()));
        self
    }

    pub fn with_notes(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.table.notes.extend(notes);
        self
    }

    pub fn into_table(self) -> Table {
        self.table
    }
}
