//! A figure as a list of shapes, with the colours, text styles and markers that all charts share.

use plotters::style::text_anchor::HPos;
use plotters::style::{RGBColor, WHITE};

use crate::report::text::{elide_middle, sanitise_text};

/// The Okabe-Ito colours, which are safe for the common kinds of colour blindness, and a grey.
pub const PALETTE: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(110, 110, 110),
    RGBColor(240, 228, 66),
];
pub const FOREGROUND: RGBColor = RGBColor(26, 26, 26);
pub const GRID_COLOUR: RGBColor = RGBColor(215, 215, 215);

const TITLE: TextStyle = TextStyle { size: 21, ..LABEL };
pub const LABEL: TextStyle = TextStyle { size: 15, colour: FOREGROUND, anchor: HPos::Left };
pub const DETAIL: TextStyle = TextStyle { colour: RGBColor(90, 90, 90), ..LABEL };
pub const CENTRED: TextStyle = TextStyle { anchor: HPos::Center, ..LABEL };
pub const RIGHT_ALIGNED: TextStyle = TextStyle { anchor: HPos::Right, ..LABEL };
pub const FAILURE: TextStyle = TextStyle { colour: RGBColor(170, 40, 0), ..RIGHT_ALIGNED };

pub const MARGIN: i32 = 16;
pub const LINE_HEIGHT: i32 = 19;
const MAX_LEGEND_LABEL_LENGTH: usize = 84;

/// SVG user units from the top left corner.
pub type Point = (i32, i32);

/// Text is centred vertically on its point.
#[derive(Clone, Copy)]
pub struct TextStyle {
    pub size: i32,
    pub colour: RGBColor,
    pub anchor: HPos,
}

impl TextStyle {
    /// Uses an average glyph width, since an SVG viewer may substitute the font.
    pub fn estimate_width(&self, text: &str) -> i32 {
        text.chars().count() as i32 * self.size * 52 / 100
    }
}

pub enum Shape {
    Text(String, Point, TextStyle),
    Rectangle(Point, Point, RGBColor),
    Line(Vec<Point>, RGBColor),
    Polygon(Vec<Point>, RGBColor),
}

/// A series' colour and outline, so that colour is never the only distinction.
#[derive(Clone, Copy)]
pub struct Marker {
    index: usize,
    pub is_hollow: bool,
}

impl Marker {
    pub fn new(index: usize) -> Self {
        Self { index, is_hollow: false }
    }

    pub fn new_hollow(index: usize) -> Self {
        Self { index, is_hollow: true }
    }

    pub fn get_colour(self) -> RGBColor {
        PALETTE[self.index % PALETTE.len()]
    }

    /// The vertices of the outline and of its hole. Seven outlines and eight colours give 56 distinct markers.
    fn get_outlines(self) -> [&'static [Point]; 2] {
        const SQUARE_HOLE: &[Point] = &[(-2, -2), (2, -2), (2, 2), (-2, 2)];
        match self.index % 7 {
            0 => [&[(-4, -4), (4, -4), (4, 4), (-4, 4)], SQUARE_HOLE],
            1 => [&[(0, -6), (6, 5), (-6, 5)], &[(0, -2), (3, 3), (-3, 3)]],
            2 => [&[(-2, -5), (2, -5), (5, -2), (5, 2), (2, 5), (-2, 5), (-5, 2), (-5, -2)], SQUARE_HOLE],
            3 => [&[(0, -6), (6, 0), (0, 6), (-6, 0)], &[(0, -3), (3, 0), (0, 3), (-3, 0)]],
            4 => [&[(0, 6), (6, -5), (-6, -5)], &[(0, 2), (3, -3), (-3, -3)]],
            5 => [&[(6, 0), (-5, 6), (-5, -6)], &[(2, 0), (-3, 3), (-3, -3)]],
            _ => [&[(-6, 0), (5, 6), (5, -6)], &[(-2, 0), (3, 3), (3, -3)]],
        }
    }
}

pub type LegendEntry = (Marker, String);

/// A figure of fixed width whose height grows with its contents.
pub struct Drawing {
    pub(crate) title: String,
    pub(crate) width: i32,
    /// The y coordinate of the next element.
    pub(super) bottom: i32,
    pub(super) shapes: Vec<Shape>,
}

impl Drawing {
    pub(crate) fn new(width: i32, title: &str, subtitle: &str) -> Self {
        let mut drawing = Self { title: title.into(), width, bottom: MARGIN, shapes: Vec::new() };
        drawing.add_paragraph(title, TITLE);
        drawing.add_paragraph(subtitle, DETAIL);
        drawing
    }

    pub(super) fn add_paragraph(&mut self, text: &str, style: TextStyle) {
        let line_length = (self.width - 2 * MARGIN) * 100 / style.estimate_width(&"x".repeat(100));
        for line in textwrap::wrap(&sanitise_text(text), line_length as usize) {
            self.add_text(&line, (MARGIN, self.bottom + style.size / 2), style);
            self.bottom += style.size + 4;
        }
    }

    pub(super) fn add_legend<'a>(&mut self, entries: impl IntoIterator<Item = &'a LegendEntry>) {
        let mut x = MARGIN;
        self.bottom += 4 + LINE_HEIGHT;
        for (marker, label) in entries {
            let label = elide_middle(label, MAX_LEGEND_LABEL_LENGTH);
            let width = 20 + LABEL.estimate_width(&label);
            if x > MARGIN && x + width > self.width - MARGIN {
                (x, self.bottom) = (MARGIN, self.bottom + LINE_HEIGHT);
            }
            self.add_marker(*marker, (x + 6, self.bottom - LINE_HEIGHT / 2));
            self.add_text(&label, (x + 18, self.bottom - LINE_HEIGHT / 2), LABEL);
            x += width + MARGIN;
        }
    }

    /// Extends the figure by `height`, and returns the top of the new area.
    pub(crate) fn reserve_height(&mut self, height: i32) -> i32 {
        self.bottom += height;
        self.bottom - height
    }

    pub(super) fn add_text(&mut self, text: &str, position: Point, style: TextStyle) {
        self.shapes.push(Shape::Text(sanitise_text(text), position, style));
    }

    pub(crate) fn add_rectangle(&mut self, from: Point, to: Point, colour: RGBColor) {
        self.shapes.push(Shape::Rectangle(from, to, colour));
    }

    pub(super) fn add_marker(&mut self, marker: Marker, (x, y): Point) {
        let translate = |vertices: &[Point]| vertices.iter().map(|(dx, dy)| (x + dx, y + dy)).collect();
        let [outline, hole] = marker.get_outlines().map(translate);
        self.shapes.push(Shape::Polygon(outline, marker.get_colour()));
        if marker.is_hollow {
            self.shapes.push(Shape::Polygon(hole, WHITE));
        }
    }

    /// Omits an error bar that the marker would cover.
    pub(super) fn add_error_bar(&mut self, from: Point, to: Point, marker: Marker) {
        if (from.0 - to.0).abs() + (from.1 - to.1).abs() > 6 {
            self.shapes.push(Shape::Line(vec![from, to], marker.get_colour()));
        }
    }
}
