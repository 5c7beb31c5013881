//! Machine-code figures as text.

mod statistics;
mod tables;

use anstyle::{AnsiColor, Style};

pub use statistics::csv;

use crate::render::printable;
use crate::schema::isa::{Contrast, FunctionPair, Inspection, IsaKernel, IsaReport, Listing};

pub fn report(report: &IsaReport, with_assembly: bool) -> String {
    let mut sections: Vec<String> = match &report.contrasts[..] {
        [] => report.inspections.iter().map(inspection).collect(),
        contrasts => contrasts.iter().map(contrast).collect(),
    };
    if with_assembly {
        sections.extend(report.inspections.iter().map(assembly));
    }
    sections.push(remarks(report));
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

/// The notes, then how kernel.toml's expectations fared.
pub fn remarks(report: &IsaReport) -> String {
    let mut lines: Vec<String> =
        report.notes.iter().map(|note| printable(&format!("note: {note}"))).collect();
    let held = || report.inspections.iter().filter(|inspection| inspection.has_expectations);
    for Inspection { source, compiler, violations, .. } in held() {
        let is_one_of_two =
            held().any(|other| other.source == *source && other.compiler != *compiler);
        let by: String =
            compiler.iter().filter(|_| is_one_of_two).map(|name| format!(" ({name})")).collect();
        lines.extend(violations.iter().map(|text| printable(&format!("{source}{by}: {text}"))));
    }
    let (all, failed) = (held().count(), held().filter(|i| !i.violations.is_empty()).count());
    if all > 0 {
        let (word, colour) =
            if failed == 0 { ("PASS", AnsiColor::Green) } else { ("FAIL", AnsiColor::Red) };
        let style = colour.on_default().bold();
        lines.push(format!(
            "{style}{word}{style:#}: {} of {all} builds meet their expectations",
            all - failed
        ));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

fn title(inspection: &Inspection) -> String {
    let Inspection { source, arch, compiler, .. } = inspection;
    let by: String = compiler.iter().map(|name| format!(", by {name}")).collect();
    printable(&format!("{source} for {arch}{by}"))
}

fn inspection(inspection: &Inspection) -> String {
    let unchanged = |f: &IsaKernel| FunctionPair { old: Some(f.clone()), new: Some(f.clone()) };
    let rows: Vec<FunctionPair> = inspection.functions.iter().map(unchanged).collect();
    format!(
        "{}\n{}{}{}",
        title(inspection),
        tables::resources(&rows),
        tables::mix(&rows),
        tables::commonest(&inspection.functions)
    )
}

fn contrast(contrast: &Contrast) -> String {
    let Contrast { old, new, functions, regressions, assembly_diff } = contrast;
    let against = match &old.revision {
        Some(name) if old.functions.is_empty() => format!("{name}, which lacks it"),
        Some(name) => name.clone(),
        None => title(old),
    };
    let mut text = format!("old: {}\nnew: {}\n", printable(&against), title(new));
    text += &(tables::resources(functions) + &tables::mix(functions));
    text += &tables::changed_instructions(&old.functions, &new.functions);
    match assembly_diff.as_deref() {
        Some("") => text += "\nthe assembly is the same\n",
        Some(diff) => text += &format!("\n{}", diff.lines().map(diff_line).collect::<String>()),
        None => {}
    }
    if !regressions.is_empty() {
        text += "\n";
    }
    text + &regressions
        .iter()
        .map(|line| printable(&format!("worse: {line}")) + "\n")
        .collect::<String>()
}

fn diff_line(line: &str) -> String {
    let style = match line.chars().next() {
        _ if line.starts_with("--- ") || line.starts_with("+++ ") => Style::new().bold(),
        Some('-') => AnsiColor::Red.on_default(),
        Some('+') => AnsiColor::Green.on_default(),
        Some('@') => AnsiColor::Cyan.on_default(),
        _ => Style::new(),
    };
    format!("{style}{}{style:#}\n", printable(line))
}

fn assembly(inspection: &Inspection) -> String {
    let function = |listing: &Listing| -> String {
        let body: String = listing.text.lines().map(|line| printable(line) + "\n").collect();
        format!("\n{}:\n{body}", printable(&listing.name))
    };
    format!(
        "; {}\n{}",
        title(inspection),
        inspection.listings.iter().map(function).collect::<String>()
    )
}
