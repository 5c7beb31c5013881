//! Users' text in a command that is to be pasted into a shell.

pub fn quoted(text: &str) -> String {
    let is_plain = !text.is_empty()
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=+,:~@".contains(c));
    if is_plain && !text.starts_with('~') {
        text.to_owned()
    } else {
        shlex::try_quote(text).unwrap_or_default().into_owned()
    }
}

/// A glob that matches only this name.
pub fn glob(name: &str) -> String {
    quoted(&glob::Pattern::escape(name))
}
