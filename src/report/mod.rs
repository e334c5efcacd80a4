//! Turns results into findings, tables, charts and an HTML page. It runs no case and writes no file.

mod case;
mod document;
mod draw;
mod html;
mod load;
mod markdown;
mod pattern;
mod peers;
mod profile;
mod sections;
mod series;
mod solver_results;
mod statistics;
mod table;
#[cfg(test)]
mod tests;
pub mod text;
mod tuning;
mod workload_results;

pub use document::Report;
pub use draw::{DrawError, Drawing};
pub use html::PAGE_FILE;
pub use load::{LoadError, LoadedResults};
pub use markdown::SUMMARY_FILE;
pub use pattern::draw_pattern;
pub use profile::build_profile_table;
pub use series::BaselineError;
pub use table::Table;
pub use tuning::{build_tuning_table, list_tuning_chart_files, render_tuning_charts};
