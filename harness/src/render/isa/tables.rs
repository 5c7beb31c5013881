//! Tables with a row for each function. A figure that differs between sides reads `old -> new`.

use std::collections::{BTreeMap, BTreeSet};

use crate::render::{finish, or_dash, printable, table};
use crate::schema::isa::{Class, FunctionPair, IsaKernel, Mix, Resource};

const COMMONEST: usize = 12;

/// Its heading as `table` takes it, and its cell for a function that has one.
type Column<'a> = (String, Box<dyn Fn(&IsaKernel) -> Option<String> + 'a>);

fn column<'a>(heading: &str, cell: impl Fn(&IsaKernel) -> Option<String> + 'a) -> Column<'a> {
    (heading.to_owned(), Box::new(cell))
}

fn figure<'a>(heading: &str, figure: Resource) -> Column<'a> {
    column(heading, move |function| Some(figure.of(function)?.to_string()))
}

fn sides(rows: &[FunctionPair]) -> impl Iterator<Item = &IsaKernel> {
    rows.iter().flat_map(|row| row.old.iter().chain(&row.new))
}

/// Empty but for GPU code.
pub fn resources(rows: &[FunctionPair]) -> String {
    if sides(rows).all(|function| function.vgprs.is_none()) {
        return String::new();
    }
    let columns = vec![
        figure(">VGPRs", Resource::Vgprs),
        column(">live", |f| Some(f.live_vgprs?.to_string())),
        figure(">AGPRs", Resource::Agprs),
        figure(">SGPRs", Resource::Sgprs),
        column(">spills V/S", |f| Some(format!("{}/{}", f.vgpr_spills?, f.sgpr_spills?))),
        column(">scratch", |f| {
            Some(format!("{}{}", f.scratch_bytes?, if f.dynamic_stack { "+stack" } else { "" }))
        }),
        figure(">LDS", Resource::Lds),
        figure(">wave", Resource::Wave),
        figure(">workgroup", Resource::Workgroup),
        figure(">code", Resource::Code),
        column(">occupancy", |f| {
            Some(f.occupancy.map_or("unknown".to_owned(), |waves| waves.to_string()))
        }),
        column("limited by", |f| Some(f.occupancy_limit?.name().to_owned())),
    ];
    by_function(rows, columns)
}

pub fn mix(rows: &[FunctionPair]) -> String {
    if sides(rows).all(|function| function.mix.is_none()) {
        return String::new();
    }
    let mut columns = vec![
        // A GPU function's size is among its resources.
        column(">code", |f| Some(f.code_bytes.filter(|_| f.vgprs.is_none())?.to_string())),
        column(">instructions", |f| Some(f.mix.as_ref()?.total().to_string())),
    ];
    let count = |function: &IsaKernel, class: Class| Some(function.mix.as_ref()?.count(class));
    for &class in Class::ALL {
        if class == Class::Dot || sides(rows).any(|function| count(function, class) > Some(0)) {
            columns.push(column(&format!(">{}", class.name()), move |f| {
                Some(count(f, class)?.to_string())
            }));
        }
    }
    let in_loop = |mix: &Mix| {
        format!("{} dot in {}, loads {}", mix.count(Class::Dot), mix.total(), mix.loads_in_words())
    };
    columns.push(column("loads x bits", |f| {
        f.mix.as_ref().filter(|m| !m.loads.is_empty()).map(Mix::loads_in_words)
    }));
    columns.push(column("inner loop", move |f| f.inner_loop.as_ref().map(in_loop)));
    by_function(rows, columns)
}

/// Leaves out the columns that no function has.
fn by_function(rows: &[FunctionPair], mut columns: Vec<Column>) -> String {
    columns.retain(|(_, cell)| sides(rows).any(|function| cell(function).is_some()));
    let headings = columns.iter().map(|(heading, _)| heading.as_str());
    let mut all = table(&std::iter::once("function").chain(headings).collect::<Vec<&str>>());
    for row in rows {
        let both = |cell: &dyn Fn(&IsaKernel) -> Option<String>| -> String {
            let mut texts: Vec<String> =
                row.old.iter().chain(&row.new).map(|f| or_dash(cell(f))).collect();
            texts.dedup();
            printable(&texts.join(" -> "))
        };
        let fate = match (&row.old, &row.new) {
            (None, _) => " (added)",
            (_, None) => " (removed)",
            _ => "",
        };
        let name = both(&|function| Some(function.brief_name())) + fate;
        all.add_row(std::iter::once(name).chain(columns.iter().map(|(_, cell)| both(cell))));
    }
    format!("\n{}", finish(&all))
}

fn totals(functions: &[IsaKernel]) -> BTreeMap<&str, u64> {
    let mut totals: BTreeMap<&str, u64> = BTreeMap::new();
    for (mnemonic, count) in functions.iter().flat_map(|f| &f.mix).flat_map(|mix| &mix.instructions)
    {
        *totals.entry(mnemonic).or_default() += count;
    }
    totals
}

pub fn commonest(functions: &[IsaKernel]) -> String {
    let mut counts: Vec<(&str, u64)> = totals(functions).into_iter().collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let words: Vec<String> =
        counts.iter().take(COMMONEST).map(|(name, count)| format!("{name} {count}")).collect();
    if words.is_empty() {
        String::new()
    } else {
        format!("\ncommonest: {}\n", printable(&words.join(", ")))
    }
}

/// Over all functions, the largest change first.
pub fn changed_instructions(old: &[IsaKernel], new: &[IsaKernel]) -> String {
    let (old, new) = (totals(old), totals(new));
    let names: BTreeSet<&str> = old.keys().chain(new.keys()).copied().collect();
    let counts = |name: &str| [&old, &new].map(|side| side.get(name).copied().unwrap_or(0));
    let mut changed: Vec<(&str, [u64; 2])> =
        names.into_iter().map(|name| (name, counts(name))).collect();
    changed.retain(|(_, [before, after])| before != after);
    changed.sort_by_key(|&(_, [before, after])| std::cmp::Reverse(before.abs_diff(after)));
    let mut all = table(&["instruction", ">old", ">new", ">change"]);
    for (name, [before, after]) in changed {
        let change = format!("{:+}", i128::from(after) - i128::from(before));
        all.add_row([printable(name), before.to_string(), after.to_string(), change]);
    }
    if all.is_empty() { String::new() } else { format!("\n{}", finish(&all)) }
}
