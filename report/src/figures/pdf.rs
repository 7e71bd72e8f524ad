//! A drawing as a PDF of one page, for LaTeX.
//!
//! Publishers refuse a paper with a font that is not embedded, so each file holds the glyphs that it
//! uses. They come from a font inside the program, so the bytes are the same on every machine.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pdf_writer::types::{CidFontType, FontFlags, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Finish, Name, Pdf, Rect, Ref, Str};
use subsetter::GlyphRemapper;
use ttf_parser::{Face, GlyphId};

use super::drawing::{Anchor, Drawing, Path, Shape, Step, Text, px};

/// The points in a pixel.
const SCALE: f32 = 0.75;

const FONT: Name<'_> = Name(b"F");
const IDENTITY: SystemInfo<'_> =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };

/// It is about as wide as Helvetica, for which the figures are laid out.
static FACE: LazyLock<Face<'static>> =
    LazyLock::new(|| Face::parse(dejavu::sans_condensed::regular(), 0).expect("the built-in font is sound"));

/// A length in the font's own units, in the thousandths of an em that PDF counts.
fn thousandths(length: impl Into<f32>) -> f32 {
    (1000.0 * length.into() / f32::from(FACE.units_per_em())).round()
}

fn advance(glyph: u16) -> f32 {
    thousandths(FACE.glyph_hor_advance(GlyphId(glyph)).unwrap_or_default())
}

/// A page as it is drawn, and the glyphs that it has used.
struct Page {
    content: Content,
    glyphs: GlyphRemapper,
    /// The letter of each glyph, by its number in the file, so that text can be searched and copied.
    letters: BTreeMap<u16, char>,
}

impl Drawing {
    /// A whole PDF file.
    pub(crate) fn pdf(&self) -> Vec<u8> {
        let (width, height) = (SCALE * px(self.width), SCALE * px(self.height));
        let mut page =
            Page { content: Content::new(), glyphs: GlyphRemapper::new(), letters: BTreeMap::new() };
        // The y of a PDF runs upwards.
        page.content
            .transform([SCALE, 0.0, 0.0, -SCALE, 0.0, height])
            .set_line_join(LineJoinStyle::RoundJoin);
        self.shapes.iter().for_each(|shape| page.draw(shape));

        let mut pdf = Pdf::new();
        // Older pdfTeX warns of any later version, and nothing here needs one.
        pdf.set_version(1, 4);
        let mut ids = Ref::new(1);
        let [catalog, pages, only, contents, font] = std::array::from_fn(|_| ids.bump());
        pdf.catalog(catalog).pages(pages);
        pdf.pages(pages).kids([only]).count(1);
        let mut writer = pdf.page(only);
        writer.parent(pages).media_box(Rect::new(0.0, 0.0, width, height)).contents(contents);
        writer.resources().fonts().pair(FONT, font);
        writer.finish();
        page.embed_font(&mut pdf, font, ids);
        pdf.stream(contents, &page.content.finish());
        pdf.finish()
    }
}

fn rgb(colour: &str) -> [f32; 3] {
    let channel = |at: usize| colour.get(at..at + 2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
    [1, 3, 5].map(|at| (f32::from(channel(at).unwrap_or_default()) / 0.255).round() / 1000.0)
}

impl Page {
    fn draw(&mut self, shape: &Shape) {
        match shape {
            Shape::Fill { path, .. } | Shape::Stroke { path, .. } if path.0.is_empty() => {}
            Shape::Fill { path, colour } => {
                let [red, green, blue] = rgb(colour);
                self.content.set_fill_rgb(red, green, blue);
                self.trace(path).fill_nonzero();
            }
            Shape::Stroke { path, colour, width, dashes } => {
                let [red, green, blue] = rgb(colour);
                let dashes = dashes.split(' ').filter_map(|length| length.parse().ok());
                self.content
                    .set_stroke_rgb(red, green, blue)
                    .set_line_width(px(*width))
                    .set_dash_pattern(dashes, 0.0);
                self.trace(path).stroke();
            }
            Shape::Text(text) => self.write(text),
            Shape::Moved((x, y), shapes) => {
                self.content.save_state().transform([1.0, 0.0, 0.0, 1.0, px(*x), px(*y)]);
                shapes.iter().for_each(|shape| self.draw(shape));
                self.content.restore_state();
            }
        }
    }

    fn trace(&mut self, path: &Path) -> &mut Content {
        for step in &path.0 {
            match *step {
                Step::Move((x, y)) => self.content.move_to(px(x), px(y)),
                Step::Line((x, y)) => self.content.line_to(px(x), px(y)),
                Step::Curve([a, b, end]) => {
                    self.content.cubic_to(px(a.0), px(a.1), px(b.0), px(b.1), px(end.0), px(end.1))
                }
                Step::Close => self.content.close_path(),
            };
        }
        &mut self.content
    }

    fn write(&mut self, text: &Text) {
        let (mut codes, mut width) = (Vec::new(), 0.0);
        for letter in text.words.chars() {
            let shown = if FACE.glyph_index(letter).is_some() { letter } else { char::REPLACEMENT_CHARACTER };
            let GlyphId(glyph) = FACE.glyph_index(shown).unwrap_or_default();
            let code = self.glyphs.remap(glyph);
            self.letters.insert(code, shown);
            codes.extend(code.to_be_bytes());
            width += f64::from(advance(glyph)) * text.size / 1000.0;
        }
        let back = match text.anchor {
            Anchor::Start => 0.0,
            Anchor::Middle => width / 2.0,
            Anchor::End => width,
        };
        let (sin, cos) = libm::sincos(text.degrees.to_radians());
        let x = text.place.0 - back * cos + text.drop() * sin;
        let y = text.place.1 + back * sin + text.drop() * cos;
        let [sin, cos] = [sin, cos].map(|ratio| ((ratio * 1e4).round() / 1e4) as f32);
        let [red, green, blue] = rgb(text.colour);
        self.content.set_fill_rgb(red, green, blue).begin_text().set_font(FONT, px(text.size));
        self.content.set_text_matrix([cos, -sin, -sin, -cos, px(x), px(y)]).show(Str(&codes)).end_text();
    }

    /// Writes the object `font`, and those that it needs from `ids` on.
    fn embed_font(&self, pdf: &mut Pdf, font: Ref, mut ids: Ref) {
        let [glyphs, descriptor, file, letters] = std::array::from_fn(|_| ids.bump());
        // Subsets of one name are taken for the same when figures are merged into a paper.
        let hash =
            self.glyphs.remapped_gids().fold(0u32, |hash, glyph| hash.wrapping_mul(257) ^ u32::from(glyph));
        let tag: String =
            (0..6).map(|place| char::from(b'A' + (hash / 26u32.pow(place) % 26) as u8)).collect();
        let name = format!("{tag}+DejaVuSansCondensed");
        let name = Name(name.as_bytes());
        let mut writer = pdf.type0_font(font);
        writer
            .base_font(name)
            .encoding_predefined(Name(b"Identity-H"))
            .descendant_font(glyphs)
            .to_unicode(letters);
        writer.finish();

        let mut writer = pdf.cid_font(glyphs);
        writer.subtype(CidFontType::Type2).base_font(name).system_info(IDENTITY).font_descriptor(descriptor);
        writer.cid_to_gid_map_predefined(Name(b"Identity"));
        writer.widths().consecutive(0, self.glyphs.remapped_gids().map(advance));
        writer.finish();

        let bounds = FACE.global_bounding_box();
        let [left, bottom, right, top] =
            [bounds.x_min, bounds.y_min, bounds.x_max, bounds.y_max].map(thousandths);
        let mut writer = pdf.font_descriptor(descriptor);
        writer
            .name(name)
            .flags(FontFlags::SYMBOLIC)
            .bbox(Rect::new(left, bottom, right, top))
            .italic_angle(0.0);
        writer.ascent(thousandths(FACE.ascender())).descent(thousandths(FACE.descender()));
        writer.cap_height(730.0).stem_v(80.0).font_file2(file);
        writer.finish();

        let subset = subsetter::subset(dejavu::sans_condensed::regular(), 0, &self.glyphs);
        let subset = subset.expect("the built-in font is sound");
        pdf.stream(file, &subset).pair(Name(b"Length1"), subset.len() as i32);
        let mut map = UnicodeCmap::new(Name(b"Custom"), IDENTITY);
        self.letters.iter().for_each(|(&code, &letter)| map.pair(code, letter));
        pdf.cmap(letters, &map.finish());
    }
}
