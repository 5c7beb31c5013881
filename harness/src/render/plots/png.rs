//! An SVG file as PNG, in a font that the binary carries, so that the machine needs none.

use anyhow::{Context, Result};
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Font, FontData, FontKey, FontResolver, Options, Resolvers, Tree};

/// A picture narrower than this is drawn at twice its size.
const LEAST_WIDTH: u32 = 1000;
const BOLD: FontKey = FontKey(1);

struct DejaVu;

impl FontResolver for DejaVu {
    fn select_font(&self, font: &Font) -> Option<FontKey> {
        Some(if font.weight() > 500 { BOLD } else { FontKey(0) })
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, key: FontKey) -> Option<FontData> {
        let file = if key == BOLD { dejavu::sans::bold() } else { dejavu::sans::regular() };
        Some(FontData::new(file, 0))
    }
}

pub fn png(svg: &str) -> Result<Vec<u8>> {
    let resolvers = Resolvers { font: &DejaVu, ..Resolvers::default() };
    let tree = Tree::from_str(svg, &Options::default(), &resolvers)?;
    let size = tree.size().to_int_size();
    let scale = if size.width() < LEAST_WIDTH { 2 } else { 1 };
    let mut pixels = Pixmap::new(scale * size.width(), scale * size.height())
        .context("the picture is too large for PNG; write it as .svg")?;
    resvg::render(&tree, Transform::from_scale(scale as f32, scale as f32), &mut pixels.as_mut());
    Ok(pixels.encode_png()?)
}
