//! The one look that every terminal table shares.

use comfy_table::{Attribute, Cell, CellAlignment, Table, presets};

/// A borderless table. A heading that starts with `>` marks a right-aligned column.
pub fn table(headings: &[&str]) -> Table {
    let mut table = Table::new();
    // Colour is always written here and stripped on the way out where it is not wanted.
    table.load_style(presets::NOTHING).force_no_tty().enforce_styling().style_text_only();
    table.set_header(
        headings
            .iter()
            .map(|text| Cell::new(text.trim_start_matches('>')).add_attribute(Attribute::Bold)),
    );
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}

pub fn finish(table: &Table) -> String {
    table.trim_fmt() + "\n"
}

/// A figure, or a dash where it was not measured.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// Users' text with control characters made visible, so that it cannot drive the terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}
