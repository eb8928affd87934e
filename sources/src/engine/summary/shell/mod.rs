//! What a command line does, in a POSIX shell or in PowerShell.
//!
//! A file is named only if it is a whole literal operand of a command that was read with certainty, in a folder
//! that is known. Any other word that is shown comes from our own list of programs.

mod folder;
mod invocation;
mod lexer;
mod operands;
#[cfg(test)]
mod tests;
mod word;

use plugins_api::{Activity, Kind};

use self::folder::{Folder, literal_path};
use self::invocation::{Invocation, SHELLS};
use self::lexer::{Command, HereDocument, Joint};
use self::word::{Form, Word};
use super::{longest, patch, programs, without_file};

/// How many shells within shells are looked into.
const DEEPEST: u8 = 3;
const CHANGE_FOLDER: &[&str] = &[
    "cd",
    "chdir",
    "pushd",
    "set-location",
    "push-location",
    "sl",
];
/// After these we no longer know the folder.
const LOSE_FOLDER: &[&str] = &["popd", "pop-location", "source", "."];
/// These do nothing that is worth showing.
const SET_THE_SCENE: &[&str] = &["export", "set", "unset", "for", "done", "fi", "exit", ":"];
/// At the end of a pipe, these say less than its source does.
const FILTERS: &[&str] = &["sed", "sed -n", "awk", "sort", "jq"];

pub fn summarize(command: &str) -> Activity {
    line_activity(command, 0).unwrap_or_else(|| Kind::Running.into())
}

/// For a command that is already a list of words.
pub fn summarize_words(words: &[String]) -> Activity {
    let words = words.iter().map(|word| Word::literal(word)).collect();
    let command = Command {
        words,
        is_certain: true,
        ..Command::default()
    };
    commands_activity(&[command], 0).unwrap_or_else(|| Kind::Running.into())
}

fn line_activity(line: &str, depth: u8) -> Option<Activity> {
    commands_activity(&lexer::commands(line), depth)
}

fn commands_activity(commands: &[Command<'_>], depth: u8) -> Option<Activity> {
    let is_powershell = commands.iter().any(runs_cmdlet);
    let mut folder = Folder::default();
    let mut activities = Vec::new();
    // We read backslashes as POSIX does, so in PowerShell the words may have other edges.
    if is_powershell
        && commands
            .iter()
            .flat_map(all_words)
            .any(|word| word.has_escape)
    {
        folder.forget();
    }
    for (index, command) in commands.iter().enumerate() {
        folder.pass(command.joint);
        if !command.is_certain || all_words(command).any(may_move_files) {
            folder.forget();
        }
        let Some(invocation) = Invocation::find(&command.words) else {
            continue;
        };
        let program = invocation.program.as_str();
        if invocation.is_standard && CHANGE_FOLDER.contains(&program) {
            let next_joint = commands
                .get(index + 1)
                .map(|next| next.joint)
                .unwrap_or_default();
            match invocation.destination() {
                Some(destination) => folder.change(&destination, next_joint),
                None => folder.forget(),
            }
        } else if LOSE_FOLDER.contains(&program) {
            folder.forget();
        } else if !(is_powershell && is_expression(command, &invocation)) {
            let activity = command_activity(command, &invocation, depth);
            let activity =
                activity.filter(|activity| command.joint != Joint::Pipe || !is_filter(activity));
            activities.extend(activity.map(|activity| folder.locate(activity)));
        }
    }
    longest(activities)
}

fn all_words<'a>(command: &'a Command<'_>) -> impl Iterator<Item = &'a Word> {
    command.words.iter().chain(&command.output)
}

fn runs_cmdlet(command: &Command<'_>) -> bool {
    Invocation::find(&command.words)
        .is_some_and(|invocation| programs::is_cmdlet(&invocation.program))
}

/// Code in brackets can change PowerShell's folder, and these variables change where `cd` and `~` lead.
fn may_move_files(word: &Word) -> bool {
    word.form == Form::Computed
        || word.text.starts_with("HOME=")
        || word.text.starts_with("CDPATH=")
}

/// In PowerShell a string or a variable on its own is a value, unless `&` calls it.
fn is_expression(command: &Command<'_>, invocation: &Invocation<'_>) -> bool {
    let is_value = |word: &Word| word.starts_quoted || word.text.starts_with('$');
    invocation.arguments.is_empty()
        && command.joint != Joint::Background
        && command.words.last().is_some_and(is_value)
}

fn is_filter(activity: &Activity) -> bool {
    match (activity.kind, activity.target.as_deref()) {
        (Kind::Running, Some(program)) => {
            programs::is_instant(program) || FILTERS.contains(&program)
        }
        (Kind::Reading | Kind::Searching, _) => true,
        _ => false,
    }
}

/// `None` for a command that only sets the scene.
fn command_activity(
    command: &Command<'_>,
    invocation: &Invocation<'_>,
    depth: u8,
) -> Option<Activity> {
    let program = invocation.program.as_str();
    if !invocation.is_standard {
        // A test in brackets is no literal word, since `[` also opens a pattern.
        return Some(if program == "[" {
            Kind::Running.on(Some("test".into()))
        } else {
            running(invocation)
        });
    }
    if SET_THE_SCENE.contains(&program) {
        return None;
    }
    // The shell opens this file itself, so `env -C` does not move it.
    if let ("cat" | "echo" | "printf", Some(file)) = (program, &command.output)
        && !operands::is_device(file)
    {
        return Some(operands::on_operand(Kind::Editing, file));
    }
    let mut activity = program_activity(command, invocation, depth)?;
    for folder in invocation.folders.iter().rev() {
        activity = match literal_path(folder) {
            Some(folder) => activity.in_folder(&folder),
            None => without_file(activity),
        };
    }
    Some(activity)
}

fn program_activity(
    command: &Command<'_>,
    invocation: &Invocation<'_>,
    depth: u8,
) -> Option<Activity> {
    let Invocation {
        program, arguments, ..
    } = invocation;
    if SHELLS.contains(&program.as_str())
        && depth < DEEPEST
        && let Some(script) = invocation.script()
    {
        let activity = line_activity(&script.text, depth + 1)?;
        return Some(if script.is_literal() {
            activity
        } else {
            without_file(activity)
        });
    }
    let lists_files = arguments.iter().any(|word| word.text == "--files");
    Some(match program.as_str() {
        "apply_patch" | "applypatch" => patch_activity(arguments, command.here_document.as_ref()),
        "rg" | "grep" | "egrep" | "ag" | "findstr" | "select-string" if !lists_files => {
            Kind::Searching.into()
        }
        _ => operands::file_activity(program, arguments).unwrap_or_else(|| running(invocation)),
    })
}

fn running(invocation: &Invocation<'_>) -> Activity {
    let arguments: Vec<&str> = invocation
        .arguments
        .iter()
        .map(|word| word.text.as_str())
        .collect();
    Kind::Running.on(programs::describe(&invocation.program, &arguments))
}

fn patch_activity(arguments: &[Word], here_document: Option<&HereDocument<'_>>) -> Activity {
    match (arguments, here_document) {
        ([text], None) if text.is_literal() => patch(&text.text),
        ([], Some(document)) => {
            // Only whole lines count, and only those before anything that the shell would expand.
            let expands = |line: &str| document.expands && line.contains(['$', '`', '\\']);
            let lines = document.body.split_inclusive('\n');
            patch(
                &lines
                    .take_while(|line| line.ends_with('\n') && !expands(line))
                    .collect::<String>(),
            )
        }
        _ => Kind::Editing.into(),
    }
}
