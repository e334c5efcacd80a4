//! Renders a drawing as SVG and as PNG, with an embedded font.

use std::fmt::Display;

use plotters::prelude::*;
use plotters::style::register_font;
use plotters::style::text_anchor::{Pos, VPos};

use super::drawing::{Drawing, MARGIN, Point, Shape};

/// An SVG viewer uses the first available font; a PNG always uses the first.
const FONT: &str = "DejaVu Sans,Verdana,sans-serif";

/// Embedded in every figure, so that commands can distinguish it from a user's file before replacing it.
const SIGNATURE: &str = "written by darcybench";

/// Up to this height, a PNG has two pixels per unit for high-density screens.
const MAX_HIGH_DENSITY_HEIGHT: i32 = 1000;

/// Corrects the vertical centring of text in the bitmap back end of `plotters`.
const BITMAP_TEXT_OFFSET: i32 = 2;

/// Why a figure could not be drawn.
#[derive(Debug, thiserror::Error)]
#[error("cannot draw a chart: {0}")]
pub struct DrawError(String);

fn to_draw_error(cause: impl Display) -> DrawError {
    DrawError(cause.to_string())
}

/// The SVG and PNG file names of the chart `name`.
pub fn list_chart_files(name: &str) -> [String; 2] {
    ["svg", "png"].map(|extension| format!("{name}.{extension}"))
}

impl Drawing {
    /// The names and contents of the SVG and PNG files.
    pub(crate) fn render_files(&self, name: &str) -> Result<[(String, Vec<u8>); 2], DrawError> {
        let [svg_name, png_name] = list_chart_files(name);
        Ok([(svg_name, self.to_svg()?.into()), (png_name, self.to_png()?)])
    }

    /// The figure as an SVG document.
    pub fn to_svg(&self) -> Result<String, DrawError> {
        let mut document = String::new();
        self.render_shapes(SVGBackend::with_string(&mut document, self.compute_size(1)), 1, 0)?;
        // These attributes only repeat SVG's defaults, on every element.
        Ok(document.replace(" opacity=\"1\"", "").replace(" stroke=\"none\"", "") + &format!("<!-- {SIGNATURE} -->\n"))
    }

    /// The figure as a PNG file.
    pub fn to_png(&self) -> Result<Vec<u8>, DrawError> {
        let scale = if self.bottom <= MAX_HIGH_DENSITY_HEIGHT { 2 } else { 1 };
        let (width, height) = self.compute_size(scale);
        let mut rgb = vec![0; 3 * width as usize * height as usize];
        self.render_shapes(BitMapBackend::with_buffer(&mut rgb, (width, height)), scale, BITMAP_TEXT_OFFSET)?;

        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Balanced);
        // Flat colours compress best unfiltered.
        encoder.set_filter(png::Filter::NoFilter);
        encoder.add_text_chunk("Comment".into(), SIGNATURE.into()).map_err(to_draw_error)?;
        let mut writer = encoder.write_header().map_err(to_draw_error)?;
        writer.write_image_data(&rgb).and_then(|()| writer.finish()).map_err(to_draw_error)?;
        Ok(file)
    }

    fn compute_size(&self, scale: i32) -> (u32, u32) {
        ((self.width * scale) as u32, ((self.bottom + MARGIN) * scale) as u32)
    }

    fn render_shapes(&self, backend: impl DrawingBackend, scale: i32, text_offset: i32) -> Result<(), DrawError> {
        register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| to_draw_error("the embedded font is invalid"))?;
        let area = backend.into_drawing_area();
        let scale_point = |&(x, y): &Point| (x * scale, y * scale);
        let scale_points = |points: &[Point]| points.iter().map(scale_point).collect::<Vec<_>>();
        area.fill(&WHITE).map_err(to_draw_error)?;
        for shape in &self.shapes {
            match shape {
                Shape::Text(text, (x, y), style) => {
                    let font = (FONT, style.size * scale).into_font();
                    let font = font.color(&style.colour).pos(Pos::new(style.anchor, VPos::Center));
                    area.draw_text(text, &font, scale_point(&(*x, y + text_offset)))
                }
                Shape::Rectangle(from, to, colour) => {
                    area.draw(&Rectangle::new([from, to].map(scale_point), colour.filled()))
                }
                Shape::Line(points, colour) => {
                    area.draw(&PathElement::new(scale_points(points), colour.stroke_width(2 * scale as u32)))
                }
                Shape::Polygon(vertices, colour) => area.draw(&Polygon::new(scale_points(vertices), colour.filled())),
            }
            .map_err(to_draw_error)?;
        }
        area.present().map_err(to_draw_error)
    }
}
