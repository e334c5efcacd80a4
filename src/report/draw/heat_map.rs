//! Rasters of coloured levels, two to a row.

use plotters::style::RGBColor;

use super::drawing::{DETAIL, Drawing, GRID_COLOUR, LINE_HEIGHT, MARGIN};
use crate::report::text::elide_middle;

const PANEL_SIZE: i32 = 384;
const MAX_CAPTION_LENGTH: usize = 46;
/// From dark to light, so that the order survives colour blindness and grey printing.
const COLOUR_STOPS: [[f64; 3]; 3] = [[25.0, 20.0, 85.0], [0.0, 158.0, 140.0], [250.0, 235.0, 70.0]];

pub struct HeatMap {
    pub captions: [String; 2],
    /// From the top. A cell without a level is grey.
    pub rows: Vec<Vec<Option<u32>>>,
}

fn compute_colour(level: u32, level_count: u32) -> RGBColor {
    let position = 2.0 * (f64::from(level) + 0.5) / f64::from(level_count);
    let (from, to) = (COLOUR_STOPS[position as usize], COLOUR_STOPS[position as usize + 1]);
    let [red, green, blue] =
        [0, 1, 2].map(|channel| (from[channel] + position.fract() * (to[channel] - from[channel])) as u8);
    RGBColor(red, green, blue)
}

/// Levels are below `level_count`. Returns `None` if there is no map.
pub fn draw_heat_maps(title: &str, subtitle: &str, level_count: u32, maps: &[HeatMap]) -> Option<Drawing> {
    maps.first()?;
    let mut drawing = Drawing::new(2 * PANEL_SIZE + 2 * MARGIN, title, subtitle);
    let top = drawing.reserve_height(LINE_HEIGHT) + 4;
    for level in 0..level_count {
        let left = MARGIN + 12 * level as i32;
        drawing.add_rectangle((left, top), (left + 12, top + 12), compute_colour(level, level_count));
    }
    for pair in maps.chunks(2) {
        let top = drawing.reserve_height(2 * LINE_HEIGHT + MARGIN) + MARGIN;
        let mut height = 0;
        for (left, map) in [MARGIN, MARGIN + PANEL_SIZE].into_iter().zip(pair) {
            for (y, caption) in [top, top + LINE_HEIGHT].into_iter().zip(&map.captions) {
                drawing.add_text(&elide_middle(caption, MAX_CAPTION_LENGTH), (left, y + LINE_HEIGHT / 3), DETAIL);
            }
            let extent = map.rows.iter().map(Vec::len).fold(map.rows.len().max(1), usize::max) as i32;
            let to_pixels = |index: usize| index as i32 * (PANEL_SIZE - MARGIN) / extent;
            for (y, row) in map.rows.iter().enumerate() {
                let mut x = 0;
                for run in row.chunk_by(|a, b| a == b) {
                    let colour = run[0].map_or(GRID_COLOUR, |level| compute_colour(level, level_count));
                    let to_point = |x, y| (left + to_pixels(x), top + 2 * LINE_HEIGHT + to_pixels(y));
                    drawing.add_rectangle(to_point(x, y), to_point(x + run.len(), y + 1), colour);
                    x += run.len();
                }
            }
            height = height.max(to_pixels(map.rows.len()));
        }
        drawing.reserve_height(height);
    }
    Some(drawing)
}
