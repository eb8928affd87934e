//! The catalog that `prices update` fetched: how it is stored, and when it replaces the built-in one.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context as _, Result};
use jiff::civil::Date;
use kit::catalog::{self, BUILT_IN, Edition, Table};
use kit::files::{self, Keep, MIB};
use kit::http;
use plugins_api::{Check, Context, PROGRAM, Stamp};
use url::Url;

const DOWNLOAD_LIMITS: http::Limits = http::Limits {
    mebibytes: 32,
    time: Duration::from_secs(60),
};
/// A real table is a fortieth of this.
const LARGEST_TABLE: u64 = MIB;

/// The file as it was when this process last read it.
static LAST_READ: Mutex<Option<Stamp>> = Mutex::new(None);

fn path(context: &Context) -> PathBuf {
    context.state_folder().join("prices.tsv")
}

/// Puts the newer of the stored and the built-in table in use. Unless the file has changed, this is one `stat`.
pub fn refresh(context: &Context) {
    let stamp = Stamp::of_file(&path(context));
    let mut last_read = LAST_READ.lock().unwrap_or_else(PoisonError::into_inner);
    if *last_read == stamp {
        return;
    }
    *last_read = stamp;
    let stored = read(context).ok().flatten();
    // Names from a table are held all over the program, so it is never freed. It is small, and updates are rare.
    let stored = stored.and_then(|text| Table::checked(text.leak()).ok());
    let current = stored.filter(|&table| !is_outdated(table));
    catalog::set_in_use(current.unwrap_or(BUILT_IN));
}

fn is_outdated(stored: Table) -> bool {
    stored.edition().date < BUILT_IN.edition().date
}

fn read(context: &Context) -> Result<Option<String>> {
    match files::read(&path(context), LARGEST_TABLE) {
        Ok(bytes) => Ok(Some(String::from_utf8(bytes).context("it is not text")?)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Downloads the catalog at `url`, stores it and puts it in use. On any failure nothing changes. It blocks.
pub fn update(context: &Context, url: &str, today: Date) -> Result<()> {
    let host = host_of(url).context("pricing.catalog_url is not an http or https address")?;
    let json = http::get(url, DOWNLOAD_LIMITS)
        .with_context(|| format!("the catalog could not be fetched from {host}"))?;
    let edition = Edition {
        source: &host,
        // What was just fetched is no older than this program, whatever the clock says.
        date: today.max(BUILT_IN.edition().date),
    };
    let text = catalog::import(&json, edition, catalog::in_use())
        .with_context(|| format!("the catalog from {host} makes no sense"))?;
    anyhow::ensure!(
        text.len() as u64 <= LARGEST_TABLE,
        "the catalog from {host} lists implausibly many models"
    );
    let path = path(context);
    files::replace(&path, text.as_bytes(), Keep::Derived)
        .with_context(|| format!("{} could not be written", path.display()))?;
    refresh(context);
    Ok(())
}

/// Only the host is stored and shown, as the rest of a mirror's address may hold a token.
fn host_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let is_http = matches!(url.scheme(), "http" | "https");
    url.host_str().filter(|_| is_http).map(String::from)
}

/// `built in, from LiteLLM 1.116.0 on 2027-01-04`.
pub fn describe(table: Table) -> String {
    let Edition { source, date } = table.edition();
    let how = if table == BUILT_IN {
        "built in,"
    } else {
        "fetched"
    };
    format!("{how} from {} on {date}", kit::text::line(source))
}

/// A warning, if there is a stored table that cannot be used.
pub fn damage(context: &Context) -> Option<Check> {
    let error = match read(context) {
        Ok(text) => Table::checked(&text?).err()?,
        Err(error) => error,
    };
    let path = path(context);
    Some(Check::warning(
        format!(
            "{} is ignored, and the built-in prices apply: {error}",
            path.display()
        ),
        format!("run `{PROGRAM} prices update`, or delete the file"),
    ))
}

pub fn check(context: &Context) -> Check {
    damage(context).unwrap_or_else(|| Check::ok(describe(catalog::in_use())))
}
