//! Chart layout and rendering, independent of what the data means.

mod drawing;
mod heat_map;
mod plot;
mod render;
mod rows;
mod scale;

pub use drawing::Drawing;
pub(super) use drawing::{FOREGROUND, GRID_COLOUR, LegendEntry, MARGIN, Marker, PALETTE};
pub(super) use heat_map::{HeatMap, draw_heat_maps};
pub(super) use plot::{Curve, Plot};
pub use render::DrawError;
pub(super) use render::list_chart_files;
pub(super) use rows::{Cell, DotChart, Row, StackedBarChart, sample_evenly};
pub(super) use scale::{Axis, AxisScale};
