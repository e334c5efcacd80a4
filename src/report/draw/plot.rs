//! Scatter and line plots.

use super::drawing::{
    CENTRED, Drawing, FAILURE, FOREGROUND, GRID_COLOUR, LABEL, LINE_HEIGHT, LegendEntry, MARGIN, Marker, RIGHT_ALIGNED,
    Shape,
};
use super::scale::Axis;
use crate::report::statistics::Estimate;

const WIDTH: i32 = 760;
const HEIGHT: i32 = 300;
const LEFT: i32 = 72;
const FAILURE_SPACING: i32 = 4;
const MAX_MARKERS_PER_LINE: usize = 8;

pub struct Curve {
    pub legend: LegendEntry,
    pub points: Vec<(f64, Estimate)>,
    /// The x values of failed cases.
    pub failures: Vec<f64>,
}

impl Curve {
    pub fn new(marker: Marker, label: impl Into<String>, points: Vec<(f64, Estimate)>) -> Self {
        Self { legend: (marker, label.into()), points, failures: Vec::new() }
    }
}

#[derive(Default)]
pub struct Plot {
    pub title: String,
    pub subtitle: String,
    pub x_axis: Axis,
    pub y_axis: Axis,
    /// Labelled vertical dashed lines. Those outside the data's range are omitted.
    pub x_guides: Vec<(f64, String)>,
    /// A labelled horizontal dashed line, which the y axis always includes.
    pub y_guide: Option<(f64, String)>,
}

impl Plot {
    /// Returns `None` if no curve has a point.
    pub fn draw_points(&self, curves: Vec<Curve>) -> Option<Drawing> {
        self.draw_curves(curves, false)
    }

    /// Returns `None` if no curve has a point.
    pub fn draw_lines(&self, curves: Vec<Curve>) -> Option<Drawing> {
        self.draw_curves(curves, true)
    }

    fn draw_curves(&self, mut curves: Vec<Curve>, has_lines: bool) -> Option<Drawing> {
        curves.retain(|curve| !curve.points.is_empty() || !curve.failures.is_empty());
        curves.iter().find(|curve| !curve.points.is_empty())?;
        let mut drawing = Drawing::new(WIDTH, &self.title, &self.subtitle);
        drawing.add_legend(curves.iter().map(|curve| &curve.legend));
        let failing: Vec<_> = curves.iter().filter(|curve| !curve.failures.is_empty()).collect();
        // Failures are drawn in a strip below the plot, at a different offset for each curve.
        let strip_height = if failing.is_empty() { 0 } else { LINE_HEIGHT + FAILURE_SPACING * failing.len() as i32 };
        let top = drawing.reserve_height(HEIGHT + strip_height + 4 * LINE_HEIGHT) + 2 * LINE_HEIGHT;
        let (right, bottom) = (WIDTH - 2 * MARGIN, top + HEIGHT);
        let points = curves.iter().flat_map(|curve| &curve.points);
        let x_values = points.clone().map(|(x, _)| x).chain(failing.iter().flat_map(|curve| &curve.failures));
        let y_values = points.flat_map(|(_, y)| [y.low, y.high]).chain(self.y_guide.as_ref().map(|(y, _)| *y));
        let x_map = self.x_axis.scale.fit_values(x_values.copied(), (LEFT, right));
        let y_map = self.y_axis.scale.fit_values(y_values, (bottom, top));

        drawing.add_text(&self.y_axis.title, (MARGIN, top - LINE_HEIGHT), LABEL);
        drawing.add_text(&self.x_axis.title, ((LEFT + right) / 2, bottom + strip_height + 33), CENTRED);
        for (x, label) in x_map.compute_ticks() {
            drawing.add_rectangle((x, top), (x + 1, bottom + strip_height), GRID_COLOUR);
            drawing.add_text(&label, (x, bottom + strip_height + 14), CENTRED);
        }
        for (y, label) in y_map.compute_ticks() {
            drawing.add_rectangle((LEFT, y), (right, y + 1), GRID_COLOUR);
            drawing.add_text(&label, (LEFT - 10, y), RIGHT_ALIGNED);
        }
        for (value, label) in self.x_guides.iter().filter(|(value, _)| x_map.is_in_range(*value)) {
            let x = x_map.to_pixel(*value);
            (top + LINE_HEIGHT..bottom)
                .step_by(10)
                .for_each(|y| drawing.add_rectangle((x, y), (x + 1, y + 4), FOREGROUND));
            drawing.add_text(label, (x, top + LINE_HEIGHT / 2), CENTRED);
        }
        if let Some((value, label)) = &self.y_guide {
            let y = y_map.to_pixel(*value);
            (LEFT..right).step_by(10).for_each(|x| drawing.add_rectangle((x, y - 1), (x + 5, y + 1), FOREGROUND));
            drawing.add_text(label, (LEFT + 6, y - LINE_HEIGHT / 2 - 2), LABEL);
        }
        if let Some(y) = y_map.find_parity_pixel() {
            drawing.add_rectangle((LEFT - 3, y - 1), (right, y + 1), FOREGROUND);
        }
        if strip_height > 0 {
            drawing.add_text("failed", (LEFT - 10, bottom + strip_height / 2 + 6), FAILURE);
        }
        for (index, Curve { legend: (marker, _), failures, .. }) in (0..).zip(failing) {
            let y = bottom + LINE_HEIGHT - 2 + index * FAILURE_SPACING;
            failures.iter().for_each(|&x| drawing.add_marker(*marker, (x_map.to_pixel(x), y)));
        }
        for Curve { legend: (marker, _), points, .. } in &curves {
            let mut marker_stride = 1;
            if has_lines {
                let mut path: Vec<_> =
                    points.iter().map(|(x, y)| (x_map.to_pixel(*x), y_map.to_pixel(y.value))).collect();
                path.dedup_by_key(|(x, _)| *x);
                drawing.shapes.push(Shape::Line(path, marker.get_colour()));
                marker_stride = points.len().div_ceil(MAX_MARKERS_PER_LINE).max(1);
            }
            for (x, y) in points.iter().rev().step_by(marker_stride) {
                let x = x_map.to_pixel(*x);
                drawing.add_error_bar((x, y_map.to_pixel(y.low)), (x, y_map.to_pixel(y.high)), *marker);
                drawing.add_marker(*marker, (x, y_map.to_pixel(y.value)));
            }
        }
        Some(drawing)
    }
}
