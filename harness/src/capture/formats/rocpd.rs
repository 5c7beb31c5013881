//! rocpd, the SQLite database of rocprofv3 and rocprof-sys.
//!
//! The tables of the process's environment and host are never opened. The ready-made `kernels`
//! view joins nine tables for every row, so the few that matter are joined here instead.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags, Row};

use super::devices;
use crate::capture::clock::Clock;
use crate::capture::gathered::{FileKind, Gathered, file_kind};
use crate::capture::pass::Passes;
use crate::reported::cells::quoted;
use crate::schema::capture::CapturedGpu;

const SCHEMA: &str = "3";

/// Rows are identified by their run and their id in it.
type ById<T> = HashMap<(usize, i64), T>;

pub fn read(path: &Path, gathered: &mut Gathered) -> Result<FileKind> {
    read_database(path, gathered).map_err(|error| {
        if error.is::<rusqlite::Error>() {
            error.context("the database is cut off, damaged or in use; copy or capture it again")
        } else {
            error
        }
    })
}

fn read_database(path: &Path, gathered: &mut Gathered) -> Result<FileKind> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    // An absolute path cannot be taken for a URI.
    let database = Connection::open_with_flags(std::path::absolute(path)?, flags)?;
    let holds = |query: &str| database.prepare(query)?.exists([]);
    if !holds("SELECT 1 FROM sqlite_master WHERE name = 'rocpd_kernel_dispatch'")? {
        let why = "a database, but not rocpd; for rocprof v1, import results.csv";
        return Ok(FileKind::Other(why.to_owned()));
    }
    let query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    let size: i64 = database.query_row(query, [], |row| row.get(0))?;
    let journalled = holds("SELECT 1 FROM pragma_journal_mode WHERE journal_mode = 'wal'")?;
    ensure!(
        journalled || path.metadata()?.len() >= size as u64,
        "the database is cut off; copy or capture it again"
    );
    let query = "SELECT CAST(value AS TEXT) FROM rocpd_metadata WHERE tag = 'schema_version'";
    each(&database, query, |row| {
        let version = text(row, 0)?;
        ensure!(
            version.split('.').next() == Some(SCHEMA),
            "rocpd schema {} is not the known {SCHEMA}; convert the file with \
             `rocpd convert -i FILE --output-format csv`",
            quoted(version)
        );
        Ok(())
    })?;
    let query = "SELECT logical_index, name, product_name FROM rocpd_info_agent WHERE type = 'GPU'";
    each(&database, query, |row| {
        let index = row.get::<_, Option<i64>>(0)?.map(|index| index as u64);
        let arch = text(row, 1)?.to_owned();
        let gpu = CapturedGpu { index, arch, product: row.get(2)?, compute_units: None };
        devices::add(&mut gathered.capture.devices, gpu);
        Ok(())
    })?;
    let counted = holds("SELECT 1 FROM rocpd_pmc_event")?;
    let rows = read_dispatches(&database, counted, gathered)?;
    Ok(file_kind("rocpd database", rows))
}

fn read_dispatches(database: &Connection, counted: bool, gathered: &mut Gathered) -> Result<u64> {
    let mut passes = Passes::default();
    let mut kernels = ById::new();
    let query = "SELECT guid, id, coalesce(nullif(display_name, ''), kernel_name) \
                       FROM rocpd_info_kernel_symbol";
    each(database, query, |row| {
        let run = passes.id(text(row, 0)?);
        kernels.insert((run, row.get(1)?), passes.all[run].kernel(text(row, 2)?));
        Ok(())
    })?;
    let mut clock = Clock::default();
    let mut events = ById::new();
    let select = |axes: &str| {
        format!(
            r#"SELECT guid, kernel_id, start, "end", event_id, {axes} FROM rocpd_kernel_dispatch"#
        )
    };
    let mut query = select("grid_size_x, grid_size_y, grid_size_z");
    if database.prepare(&query).is_err() {
        query = select("NULL, NULL, NULL");
    }
    let rows = each(database, &query, |row| {
        let run = passes.id(text(row, 0)?);
        let kernel = *(kernels.get(&(run, row.get(1)?)))
            .context("a dispatch's kernel is not in the database; capture it again")?;
        let (start, end): (i64, i64) = (row.get(2)?, row.get(3)?);
        let grid = || Some([row.get(5).ok()?, row.get(6).ok()?, row.get(7).ok()?]);
        passes.all[run].tallies[kernel].dispatch(clock.span(start as u64, end as u64)?, grid());
        if counted && let Some(event) = row.get(4)? {
            events.insert((run, event), kernel);
        }
        Ok(())
    })?;
    clock.finish(false, &mut gathered.capture.notes)?;
    if counted {
        read_counters(database, &events, &mut passes)?;
    }
    gathered.passes.append(&mut passes.all);
    Ok(rows)
}

/// Values of events that are no dispatch, such as power samples, are left out.
fn read_counters(database: &Connection, events: &ById<usize>, passes: &mut Passes) -> Result<u64> {
    let mut names = ById::new();
    each(database, "SELECT guid, id, name FROM rocpd_info_pmc", |row| {
        names.insert((passes.id(text(row, 0)?), row.get(1)?), text(row, 2)?.to_owned());
        Ok(())
    })?;
    // The order keeps one dispatch's hardware instances together.
    let query = "SELECT guid, event_id, pmc_id, value FROM rocpd_pmc_event \
                       WHERE event_id IS NOT NULL AND value IS NOT NULL ORDER BY event_id";
    each(database, query, |row| {
        let (run, event) = (passes.id(text(row, 0)?), row.get(1)?);
        if let Some(&kernel) = events.get(&(run, event))
            && let Some(name) = names.get(&(run, row.get(2)?))
        {
            let pass = &mut passes.all[run];
            let counter = pass.counters.id(name);
            pass.count(kernel, counter, (0, event as u64), row.get(3)?);
        }
        Ok(())
    })
}

fn each(
    database: &Connection,
    query: &str,
    mut visit: impl FnMut(&Row<'_>) -> Result<()>,
) -> Result<u64> {
    let mut statement = database.prepare(query)?;
    let mut rows = statement.query([])?;
    let mut count: u64 = 0;
    while let Some(row) = rows.next()? {
        visit(row)?;
        count += 1;
    }
    Ok(count)
}

fn text<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a str> {
    Ok(row.get_ref(column)?.as_str_or_null()?.unwrap_or(""))
}
