//! What a user may have meant by a rule's path.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use glob::Pattern;
use plugins_api::split_drive;
use unicode_width::UnicodeWidthChar;

const HOME_VARIABLES: [&str; 5] = [
    "$home",
    "${home}",
    "%userprofile%",
    "$env:userprofile",
    "${env:userprofile}",
];

/// Each way to read `written`: as it stands, and as a shell would. Each starts at a root, at `~` or at `**`.
pub fn readings(written: &str) -> Result<Vec<String>> {
    ensure!(
        !written.trim().contains(char::is_control),
        "it holds a control character; write \\\\ or / for a backslash"
    );
    let written = written
        .trim_start_matches(|c: char| c.is_whitespace() || c.width() == Some(0))
        .trim_end();
    let plain_quotes = written.replace(['“', '”'], "\"").replace(['‘', '’'], "'");
    let words = shlex::split(&plain_quotes).unwrap_or_default();
    // Quotes as Windows uses them, where a backslash is no escape.
    let unquoted = plain_quotes.replace('"', "");
    let mut candidates = vec![
        written.to_owned(),
        unquoted,
        plain_quotes.trim_matches('\'').into(),
        words.join(" "),
    ];
    candidates.extend(listed_paths(&plain_quotes));
    // `acme/*` is meant for the project `acme` too.
    let parents: Vec<String> = candidates
        .iter()
        .map(|path| without_catch_all(path).into())
        .collect();
    candidates.extend(parents);
    let mut readings = Vec::new();
    for reading in candidates
        .iter()
        .map(|candidate| with_tilde(candidate))
        .filter(|reading| is_anchored(reading))
    {
        if !readings.contains(&reading) {
            readings.push(reading);
        }
    }
    match readings.first() {
        Some(first) => {
            check(first).map_err(|cause| anyhow::anyhow!("found \"{written}\"; {cause}"))?
        }
        None => {
            bail!("found \"{written}\", expected a path that starts with /, ~/, a drive or **/")
        }
    }
    Ok(readings)
}

/// The paths of a rule that holds several, as `~/a, ~/b` does.
pub fn listed_paths(written: &str) -> Vec<String> {
    let spaced = written.replace([',', ';'], " ").replace(":~", " ~");
    let words = shlex::split(&spaced).unwrap_or_default();
    let is_list = words.len() > 1 && words.iter().all(|word| is_anchored(&with_tilde(word)));
    if is_list { words } else { Vec::new() }
}

fn without_catch_all(path: &str) -> &str {
    match path.trim_end_matches(['/', '\\']).rsplit_once(['/', '\\']) {
        Some((parent, "*" | "*.*")) => parent,
        _ => path,
    }
}

fn with_tilde(path: &str) -> String {
    let (first, rest) = path.split_at(path.find(['/', '\\']).unwrap_or(path.len()));
    let is_home = HOME_VARIABLES
        .iter()
        .any(|variable| first.eq_ignore_ascii_case(variable));
    if is_home {
        format!("~{rest}")
    } else {
        path.into()
    }
}

fn is_anchored(path: &str) -> bool {
    let first = path.split(['/', '\\']).next().unwrap_or_default();
    !path.is_empty() && (matches!(first, "" | "~" | "**") || split_drive(path).is_some())
}

/// A path that could match nothing must not pass for a rule.
fn check(path: &str) -> Result<()> {
    let opens_variable =
        |rest: &str| rest.starts_with(|c: char| c.is_ascii_alphabetic() || "_{(".contains(c));
    let is_name =
        |text: &str| text.len() > 2 && text.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    let has_windows_variable = path.rsplit('%').skip(1).any(is_name);
    ensure!(
        !path.split('$').skip(1).any(opens_variable) && !has_windows_variable,
        "variables other than the home folder are not known here: write the path out, or ? for a $ or % in a name"
    );
    let in_braces = path
        .split('{')
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('}')?.0));
    ensure!(
        !in_braces
            .into_iter()
            .any(|inside| inside.contains(',') || inside.contains("..")),
        "{{a,b}} needs a rule for each"
    );
    ensure!(
        Pattern::new(&with_literal_brackets(&path.replace('\\', "/"))).is_ok(),
        "** must stand alone between slashes"
    );
    Ok(())
}

/// A pattern in which `[old]` means itself.
pub fn with_literal_brackets(pattern: &str) -> String {
    pattern.replace('[', "[[]")
}

/// The path to write in a rule for `folder`: from `~` if it is in `home`, with `?` for what a rule cannot hold.
pub fn rule_path_for(folder: &str, home: &Path) -> String {
    let path = match Path::new(folder).strip_prefix(home) {
        Ok(below) if below.as_os_str().is_empty() => "~".into(),
        Ok(below) => format!("~/{}", below.display()),
        Err(_) => folder.to_owned(),
    };
    if readings(&path).is_ok() {
        return path;
    }
    path.replace(|c: char| c.is_control() || "$%{}*".contains(c), "?")
}
