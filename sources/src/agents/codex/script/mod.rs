//! What a call of one of Codex's tools does, whether made directly or from a code-mode script.
//!
//! Arguments are JSON or JavaScript, and may have been cut short, so they are scanned and never evaluated.

#[cfg(test)]
mod canary;
mod lexer;
#[cfg(test)]
mod tests;
mod value;

use plugins_api::{Activity, Kind};

use self::lexer::{GAP, Token};
use self::value::{List, Object, Value};
use crate::engine::summary::{
    longest, on_file, other_tool, patch, shell, web_search, without_file,
};

/// With the bound on tokens, this keeps the work linear in the script's length.
const MOST_CALLS: usize = 32;

#[derive(Debug, PartialEq)]
pub enum Call {
    Does(Activity),
    /// Waits on a command that an earlier call left running.
    Continues,
    /// Blocks until the user answers.
    Asks,
}

/// A call that the model made directly.
pub fn direct(name: &str, input: &str) -> Call {
    match name {
        "exec" => script(input),
        "apply_patch" if input.trim_start().starts_with("***") => Call::Does(patch(input)),
        _ => {
            let tokens = lexer::tokens(input);
            tool(
                name,
                Value {
                    tokens: &tokens.list,
                    is_certain: tokens.is_complete,
                },
                &[],
            )
        }
    }
}

fn script(source: &str) -> Call {
    let tokens = lexer::tokens(source);
    let script = tokens.list.as_slice();
    let is_understood = tokens.is_complete && !may_rebind_names(script);
    let calls = (0..script.len()).filter_map(|index| match &script[index..] {
        [
            Token::Word("tools"),
            Token::Mark('.'),
            Token::Word(name),
            Token::Mark('('),
            arguments @ ..,
        ] => Some(tool(name, Value::at(arguments).resolve(script), script)),
        _ => None,
    });
    let mut activities = Vec::new();
    let mut otherwise = Call::Does(Kind::Running.into());
    for call in calls.take(MOST_CALLS) {
        match call {
            Call::Does(activity) if is_understood => activities.push(activity),
            Call::Does(activity) => activities.push(without_file(activity)),
            waits => otherwise = waits,
        }
    }
    longest(activities).map_or(otherwise, Call::Does)
}

/// Whether `tools` or a variable may mean something other than it seems to.
fn may_rebind_names(script: &[Token<'_>]) -> bool {
    script.windows(2).any(|pair| match pair {
        [Token::Word("eval" | "with"), Token::Mark('(')]
        | [Token::Mark('.'), Token::Word("tools")] => true,
        [Token::Word("tools"), next] => *next != Token::Mark('.'),
        _ => false,
    })
}

fn tool<'a>(name: &str, argument: Value<'a>, script: &'a [Token<'a>]) -> Call {
    Call::Does(match name {
        "exec_command" | "shell_command" | "shell" | "local_shell" | "container.exec" => {
            let options = argument.object();
            match options.get(&["cmd", "command"]) {
                Some(command) => {
                    locate(command_activity(command.resolve(script)), &options, script)
                }
                None => Kind::Running.into(),
            }
        }
        "apply_patch" => {
            let options = argument.object();
            match options.get(&["input", "patch"]) {
                Some(text) => locate(patch_activity(text.resolve(script)), &options, script),
                None => patch_activity(argument),
            }
        }
        "view_image" | "read_file" => {
            let options = argument.object();
            let path = options
                .get(&["path", "file_path"])
                .and_then(|path| path.resolve(script).literal());
            locate(on_file(Kind::Reading, path), &options, script)
        }
        "grep_files" | "list_dir" | "tool_search" => Kind::Searching.into(),
        "web__run" | "web_search" => web_search(),
        "wait" | "write_stdin" => return Call::Continues,
        "request_user_input" => return Call::Asks,
        "update_plan"
        | "sleep"
        | "request_user_input_async"
        | "send_message_to_user_async"
        | "spawn_agent"
        | "wait_agent"
        | "close_agent"
        | "send_message"
        | "send_input" => Kind::Thinking.into(),
        _ => other_tool(),
    })
}

/// Puts the file of `activity` in the folder that the call runs in, or leaves it out if we do not know that folder.
fn locate<'a>(activity: Activity, options: &Object<'a>, script: &'a [Token<'a>]) -> Activity {
    if !options.is_certain {
        return without_file(activity);
    }
    let Some(folder) = options.get(&["workdir", "cwd"]) else {
        return activity;
    };
    if folder.is_certain && folder.tokens == [Token::Word("null")] {
        return activity;
    }
    match folder.resolve(script).literal() {
        Some("") => activity,
        Some(folder) => activity.in_folder(folder),
        None => without_file(activity),
    }
}

fn command_activity(command: Value<'_>) -> Activity {
    if let Some(line) = command.literal() {
        shell::summarize(line)
    } else if let Some(start) = command.first_text() {
        without_file(shell::summarize(start))
    } else if command.tokens.first() == Some(&Token::Mark('[')) {
        let List { items, is_certain } = command.list();
        let words: Vec<String> = items
            .iter()
            .map_while(|item| item.first_text())
            .map(String::from)
            .collect();
        let activity = shell::summarize_words(&words);
        let is_literal = is_certain && items.iter().all(|item| item.literal().is_some());
        if is_literal {
            activity
        } else {
            without_file(activity)
        }
    } else {
        Kind::Running.into()
    }
}

fn patch_activity(text: Value<'_>) -> Activity {
    match text.tokens {
        [Token::Text(whole)] if text.is_certain => patch(whole),
        [Token::PartialText(partial)] if text.is_certain => {
            // A long patch is cut short, but the lines before its first gap are whole.
            let known = partial.split(GAP).next().unwrap_or_default();
            patch(
                known
                    .rsplit_once('\n')
                    .map_or("", |(whole_lines, _)| whole_lines),
            )
        }
        _ => Kind::Editing.into(),
    }
}
