//! Draws labels on a picture: an outline around each element, and its number on a tag of the same colour.

use std::convert::Infallible;

use embedded_graphics::mono_font::{MonoFont, MonoTextStyle, ascii};
use embedded_graphics::pixelcolor::BinaryColor;
use embedded_graphics::prelude::{DrawTarget, Drawable, OriginDimensions, Pixel, Point, Size};
use embedded_graphics::text::{Baseline, Text};
use image::RgbImage;

use super::geometry::Rect;
use super::labels::Label;

type Colour = [u8; 3];

/// Dark enough for white digits. Neighbours differ, which ties each tag to its outline.
const COLOURS: [Colour; 6] = [[200, 0, 30], [0, 80, 200], [0, 115, 50], [140, 30, 170], [170, 75, 0], [0, 105, 120]];
const WHITE: Colour = [255; 3];

/// `scale` is the picture's pixels for each CSS pixel.
pub(super) fn labels(image: &mut RgbImage, labels: &[Label], scale: f64) {
    let font = if scale < 0.75 { &ascii::FONT_7X13_BOLD } else { &ascii::FONT_9X15_BOLD };
    let dot = (scale * 0.75).round().max(1.0);
    let bounds = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
    let in_pixels = |rect: Rect| rect.scaled(scale, scale).rounded();
    let coloured = || labels.iter().zip(COLOURS.into_iter().cycle());
    for (label, colour) in coloured() {
        let rect = in_pixels(label.position.shown);
        let width = if scale < 0.75 { 1.0 } else { dot + 1.0 };
        fill(image, Rect { bottom: rect.top + width, ..rect }, colour);
        fill(image, Rect { top: rect.bottom - width, ..rect }, colour);
        fill(image, Rect { right: rect.left + width, ..rect }, colour);
        fill(image, Rect { left: rect.right - width, ..rect }, colour);
    }
    let lines: Vec<_> = (labels.iter().map(|label| label.position))
        .map(|position| in_pixels(if position.first.area() > 0.0 { position.first } else { position.shown }))
        .collect();
    let mut tags = Vec::new();
    for ((label, colour), line) in coloured().zip(&lines) {
        let digits = label.mark.element.number.to_string();
        let width = f64::from(font.character_size.width) * digits.len() as f64 + 2.0;
        let tag = place(width * dot, f64::from(font.baseline + 3) * dot, *line, bounds, &tags, &lines);
        fill(image, tag, colour);
        write(&mut Pen { image, tag, dot }, &digits, font);
        tags.push(tag);
    }
}

/// The spot at an element where a tag hides least: of other tags above all, then of other elements.
fn place(width: f64, height: f64, element: Rect, bounds: Rect, tags: &[Rect], elements: &[Rect]) -> Rect {
    let Rect { left, top, right, bottom } = element;
    let corners = [
        (left, top - height),
        (left - width, top),
        (right, top),
        (right - width, top),
        (left, top),
        (right - width, top - height),
        (left, bottom),
        ((left + right - width) / 2.0, top),
    ];
    let spots = corners.into_iter().enumerate().map(|(rank, (x, y))| {
        let spot = Rect::new(
            x.round().min(bounds.right - width).max(0.0),
            y.min(bounds.bottom - height).max(0.0),
            width,
            height,
        );
        let hidden = |others: &[Rect]| others.iter().map(|other| other.within(spot).area()).sum::<f64>() / spot.area();
        let own = hidden(&[element]);
        // A tag that touches another element could be taken for that one's, so its own element is the better place.
        let margin = Rect::new(spot.left - 3.0, spot.top - 3.0, width + 6.0, height + 6.0);
        let is_neighbour = |other: &&Rect| other.within(margin).area() > 0.0 && other.within(element).area() == 0.0;
        let misleads = own < 0.5 && elements.iter().any(|other| is_neighbour(&other));
        (50.0 * hidden(tags) + if misleads { 2.0 } else { own } + 0.05 * rank as f64, spot)
    });
    spots.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(element, |(_, spot)| spot)
}

fn fill(image: &mut RgbImage, rect: Rect, colour: Colour) {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let (left, right) = (rect.left as usize, (rect.right as usize).min(width));
    if left < right {
        let (run, bytes): (_, &mut [u8]) = (colour.repeat(right - left), image);
        for row in rect.top as usize..(rect.bottom as usize).min(height) {
            bytes[(row * width + left) * 3..][..run.len()].copy_from_slice(&run);
        }
    }
}

fn write(pen: &mut Pen<'_>, digits: &str, font: &MonoFont<'_>) {
    let style = MonoTextStyle::new(font, BinaryColor::On);
    let Ok(_) = Text::with_baseline(digits, Point::new(1, 0), style, Baseline::Top).draw(pen);
}

/// Writes on a tag, with a square of `dot` pixels for each pixel of the font.
struct Pen<'a> {
    image: &'a mut RgbImage,
    tag: Rect,
    dot: f64,
}

impl OriginDimensions for Pen<'_> {
    fn size(&self) -> Size {
        Size::new((self.tag.width() / self.dot) as u32, (self.tag.height() / self.dot) as u32)
    }
}

impl DrawTarget for Pen<'_> {
    type Color = BinaryColor;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<BinaryColor>>>(&mut self, pixels: I) -> Result<(), Infallible> {
        for Pixel(point, _) in pixels {
            let square = Rect::new(point.x.into(), point.y.into(), 1.0, 1.0).scaled(self.dot, self.dot);
            fill(self.image, square.moved(self.tag.left, self.tag.top), WHITE);
        }
        Ok(())
    }
}
