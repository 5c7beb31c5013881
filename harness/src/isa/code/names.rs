//! Symbols as people read them.

use cpp_demangle::{DemangleOptions, Symbol};

/// Without return type, parameters or anonymous namespaces.
pub fn readable(symbol: &str) -> String {
    let options =
        DemangleOptions::new().no_params().no_return_type().hide_expression_literal_types();
    // gcc marks the parts and copies that it makes of a function, as in `.cold` and `.isra.0`.
    let (mangled, suffix) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
    // Without this check a C function named `f` would be read as the type `float`.
    let parsed = Symbol::new(mangled).ok().filter(|_| mangled.starts_with("_Z"));
    match parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok()) {
        Some(name) => name.replace("(anonymous namespace)::", "").replace(" >", ">") + suffix,
        None => symbol.to_owned(),
    }
}
