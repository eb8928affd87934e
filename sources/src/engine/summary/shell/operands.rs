//! Which argument of a program is the file that it reads or edits.

use plugins_api::{Activity, Kind};

use super::folder::literal_path;
use super::word::{Form, Word};
use crate::engine::summary::on_file;

/// The options that we know of a program. After any other we cannot tell a file from the option's value.
struct Usage {
    programs: &'static [&'static str],
    kind: Kind,
    flags: &'static [&'static str],
    with_value: &'static [&'static str],
}

const POSIX_PROGRAMS: &[Usage] = &[
    Usage {
        programs: &["cat"],
        kind: Kind::Reading,
        flags: &["-A", "-b", "-n", "-s", "-v", "-vet"],
        with_value: &[],
    },
    Usage {
        programs: &["less"],
        kind: Kind::Reading,
        flags: &["-N", "-R", "-S"],
        with_value: &[],
    },
    Usage {
        programs: &["more"],
        kind: Kind::Reading,
        flags: &[],
        with_value: &[],
    },
    Usage {
        programs: &["head", "tail"],
        kind: Kind::Reading,
        flags: &["-f", "-F", "-q", "-v"],
        with_value: &["-n", "-c", "--lines", "--bytes"],
    },
    Usage {
        programs: &["nl"],
        kind: Kind::Reading,
        flags: &[],
        with_value: &["-b", "-n", "-s", "-v", "-w"],
    },
];

/// `-Path` counts as a flag, which leaves its value as the only operand.
const CMDLETS: &[Usage] = &[
    Usage {
        programs: &["get-content", "gc"],
        kind: Kind::Reading,
        flags: &["-path", "-literalpath", "-raw", "-wait", "-force"],
        with_value: &[
            "-totalcount",
            "-head",
            "-first",
            "-tail",
            "-last",
            "-encoding",
            "-erroraction",
        ],
    },
    Usage {
        programs: &["set-content", "add-content", "out-file"],
        kind: Kind::Editing,
        flags: &[
            "-path",
            "-literalpath",
            "-filepath",
            "-nonewline",
            "-append",
            "-force",
        ],
        with_value: &["-value", "-encoding"],
    },
];

/// `None` if the program does not work on a file, or if we cannot tell which argument is the file.
pub fn file_activity(program: &str, arguments: &[Word]) -> Option<Activity> {
    let usage_in = |usages: &'static [Usage]| {
        usages
            .iter()
            .find(|usage| usage.programs.contains(&program))
    };
    let (kind, file) = if program == "sed" {
        sed_file(arguments)?
    } else if let Some(usage) = usage_in(CMDLETS) {
        (usage.kind, cmdlet_file(usage, arguments)?)
    } else {
        let usage = usage_in(POSIX_PROGRAMS)?;
        (usage.kind, posix_file(usage, arguments)?)
    };
    // Any argument that the shell expands may turn into options, or into no word at all.
    Some(match arguments.iter().map(|word| word.form).max()? {
        Form::Literal => on_operand(kind, file),
        Form::Expanded => kind.into(),
        Form::Computed => Kind::Running.into(),
    })
}

pub fn on_operand(kind: Kind, file: &Word) -> Activity {
    if file.form == Form::Expanded {
        return kind.into();
    }
    match literal_path(file) {
        Some(path) if !path.ends_with('/') && !path.contains('=') && !is_device(file) => {
            on_file(kind, Some(&path))
        }
        _ => Kind::Running.into(),
    }
}

pub fn is_device(file: &Word) -> bool {
    let path = file.text.to_ascii_lowercase();
    path.starts_with("/dev/") || path.starts_with("/proc/") || path == "$null" || path == "nul"
}

fn posix_file<'a>(usage: &Usage, arguments: &'a [Word]) -> Option<&'a Word> {
    let mut first_file = None;
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        let text = word.text.as_str();
        if text == "--" {
            return first_file.or(words.next());
        } else if !text.starts_with(['-', '+']) {
            first_file.get_or_insert(word);
        } else if usage.with_value.contains(&text) {
            words.next()?;
        } else if !usage.flags.contains(&text) && !holds_its_value(usage, text) {
            return None;
        }
    }
    first_file
}

/// Whether an option is whole in one word, as `-n40`, `--lines=40` and `-40` are.
fn holds_its_value(usage: &Usage, option: &str) -> bool {
    let is_count = usage.with_value.contains(&"--lines") && option[1..].parse::<u32>().is_ok();
    is_count || usage.with_value.iter().any(|name| option.starts_with(name))
}

fn cmdlet_file<'a>(usage: &Usage, arguments: &'a [Word]) -> Option<&'a Word> {
    let mut operands = Vec::new();
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        let option = word.text.to_ascii_lowercase();
        // PowerShell takes the long dashes for hyphens too.
        if !option.starts_with(['-', '–', '—', '―']) {
            operands.push(word);
        } else if word.starts_quoted {
            return None;
        } else if usage.with_value.contains(&option.as_str()) {
            // After a comma, the next word belongs to the same value.
            words
                .next()
                .filter(|value| !value.text.starts_with('-') && !value.text.ends_with(','))?;
        } else if !usage.flags.contains(&option.as_str()) {
            return None;
        }
    }
    if let [file] = operands[..] {
        Some(file)
    } else {
        None
    }
}

/// Knows only options, one script and one file, in that order. GNU and BSD disagree on most other shapes.
fn sed_file(arguments: &[Word]) -> Option<(Kind, &Word)> {
    let [options @ .., script, file] = arguments else {
        return None;
    };
    let mut options: Vec<&str> = options.iter().map(|word| word.text.as_str()).collect();
    options.retain(|option| !matches!(*option, "-E" | "-r"));
    let kind = match options.strip_suffix(&["-e"]).unwrap_or(&options) {
        ["-n" | "-nE" | "-En" | "-ne"] => Kind::Reading,
        ["-i" | "-i.bak" | "-Ei"] | ["-i", ""] => Kind::Editing,
        _ => return None,
    };
    if is_sed_script(&script.text) && !file.text.starts_with('-') {
        Some((kind, file))
    } else {
        None
    }
}

/// Whether a text starts with an address or a substitution, which the suffix of BSD's `-i` does not.
fn is_sed_script(text: &str) -> bool {
    let substitutes = text
        .strip_prefix('s')
        .is_some_and(|rest| rest.starts_with(['/', '|', '#', '@', ',', ':']));
    substitutes
        || text.starts_with(|first: char| first.is_ascii_digit() || first == '/' || first == '$')
}
