//! What a call of one of Codex's tools does, whether made directly or from a code-mode script.
//!
//! Arguments are JSON or JavaScript, and may have been cut short, so they are scanned and never evaluated.

use plugins_api::{Activity, Kind};

use super::{longest, on_file, other_tool, patch, shell, web_search};

#[derive(Debug, PartialEq)]
pub enum Call {
    Does(Activity),
    /// Waits on a command that an earlier call left running.
    Continues,
    /// Blocks until the user answers.
    Asks,
}

#[derive(PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Text(String),
    Mark(char),
}

impl Token<'_> {
    fn is_key(&self, keys: &[&str]) -> bool {
        match self {
            Self::Word(word) => keys.contains(word),
            Self::Text(text) => keys.contains(&text.as_str()),
            Self::Mark(_) => false,
        }
    }

    fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

/// A call that the model made directly.
pub fn direct(name: &str, input: &str) -> Call {
    match name {
        "exec" => script(input),
        "apply_patch" if input.trim_start().starts_with("***") => Call::Does(patch(input)),
        _ => {
            let tokens = tokens(input);
            tool(name, &tokens, &tokens)
        }
    }
}

fn script(source: &str) -> Call {
    /// With the bound on tokens, this keeps the work linear in the script's length.
    const MOST_CALLS: usize = 32;
    let tokens = tokens(source);
    let calls = tokens.windows(4).enumerate().filter_map(|(index, window)| match window {
        [Token::Word("tools"), Token::Mark('.'), Token::Word(name), Token::Mark('(')] => {
            let rest = &tokens[index + 4..];
            let end = rest.iter().position(|token| *token == Token::Word("tools")).unwrap_or(rest.len());
            Some(tool(name, &rest[..end], &tokens))
        }
        _ => None,
    });
    let (mut activities, mut otherwise) = (Vec::new(), Call::Does(Kind::Running.into()));
    for call in calls.take(MOST_CALLS) {
        match call {
            Call::Does(activity) => activities.push(activity),
            waits => otherwise = waits,
        }
    }
    longest(activities).map_or(otherwise, Call::Does)
}

fn tool(name: &str, arguments: &[Token<'_>], script: &[Token<'_>]) -> Call {
    Call::Does(match name {
        "exec_command" | "shell_command" | "shell" | "local_shell" | "container.exec" => {
            match value(&["cmd", "command"], arguments, script) {
                [Token::Text(command), ..] => shell::summarize(command),
                [Token::Mark('['), rest @ ..] => {
                    let words = rest.iter().filter(|token| **token != Token::Mark(',')).map_while(Token::text);
                    shell::summarize_words(&words.map(String::from).collect::<Vec<_>>())
                }
                _ => Kind::Running.into(),
            }
        }
        "apply_patch" => {
            let mut patches = arguments.iter().chain(script).filter_map(Token::text);
            patch(patches.find(|text| text.contains("*** ") && text.contains(" File:")).unwrap_or(""))
        }
        "view_image" | "read_file" => {
            let path = value(&["path", "file_path"], arguments, script).first().and_then(Token::text);
            on_file(Kind::Reading, path.filter(|path| !path.contains("${")))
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

/// The tokens from the value of an argument on, following one plain variable to where it is set.
fn value<'t, 's>(keys: &[&str], arguments: &'t [Token<'s>], script: &'t [Token<'s>]) -> &'t [Token<'s>] {
    let names_it = |around: &[Token<'_>]| matches!(around, [Token::Mark('{' | ','), key, Token::Mark(':' | ',' | '}')] if key.is_key(keys));
    let Some(key) = arguments.windows(3).position(names_it).map(|before| before + 1) else { return &[] };
    let given = if arguments[key + 1] == Token::Mark(':') { &arguments[key + 2..] } else { &arguments[key..] };
    let Some(variable @ Token::Word(_)) = given.first() else { return given };
    let set = script.windows(2).position(|pair| pair[0] == *variable && pair[1] == Token::Mark('='));
    set.map_or(&[], |index| &script[index + 2..])
}

fn tokens(mut source: &str) -> Vec<Token<'_>> {
    const MOST_TOKENS: usize = 4096;
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let mut tokens = Vec::new();
    while let Some(first) = source.chars().next().filter(|_| tokens.len() < MOST_TOKENS) {
        if let Some(end) =
            [("//", "\n"), ("/*", "*/")].iter().find_map(|(start, end)| source.starts_with(start).then_some(end))
        {
            source = source.split_once(end).map_or("", |(_, rest)| rest);
        } else if is_word(first) {
            let (word, rest) = source.split_at(source.find(|c| !is_word(c)).unwrap_or(source.len()));
            tokens.push(Token::Word(word));
            source = rest;
        } else {
            source = &source[first.len_utf8()..];
            match first {
                '`' if tokens.ends_with(&[Token::Word("String"), Token::Mark('.'), Token::Word("raw")]) => {
                    let (raw, rest) = source.split_once('`').unwrap_or((source, ""));
                    tokens.splice(tokens.len() - 3.., [Token::Text(raw.into())]);
                    source = rest;
                }
                '"' | '\'' | '`' => tokens.push(Token::Text(literal(&mut source, first))),
                _ if first.is_whitespace() => {}
                _ => tokens.push(Token::Mark(first)),
            }
        }
    }
    tokens
}

/// Reads a string literal up to its closing quote, or to the end of a text that was cut short.
fn literal(source: &mut &str, quote: char) -> String {
    let mut units: Vec<u16> = Vec::new();
    let mut characters = source.chars();
    while let Some(c) = characters.next().filter(|&c| c != quote) {
        let c = match c {
            '\\' => match characters.next() {
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some('u') => {
                    let digits = characters.as_str().get(..4).and_then(|digits| u16::from_str_radix(digits, 16).ok());
                    units.extend(digits.inspect(|_| _ = characters.nth(3)));
                    continue;
                }
                other => other.unwrap_or('\\'),
            },
            _ => c,
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    *source = characters.as_str();
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_summarized() {
        for (name, input, shown) in [
            ("exec_command", r#"{"cmd": "cat caf\u00e9.txt"}"#, "Reading café.txt"),
            ("shell", r#"{"command": ["bash", "-lc", "cargo test"]}"#, "Running cargo test"),
            ("shell_command", r#"{"workdir": "cmd", "command": "git push SECRET"#, "Running git push"),
            ("apply_patch", "*** Begin Patch\n*** Delete File: a/b.md\n*** End Patch", "Editing b.md"),
            ("lookup", r#"{"cmd": "cat SECRET"}"#, "Running a tool"),
            ("exec", r#"text(await tools.exec_command({"cmd":'npm test', workdir: "SECRET"}))"#, "Running npm test"),
            ("exec", "const cmd = `go vet`; await tools.exec_command({ cmd })", "Running go vet"),
            ("exec", "await tools.exec_command({cmd: `cat ${SECRET}`})", "Reading"),
            (
                "exec",
                "// tools.exec_command({cmd:'cat SECRET'})\nawait tools.web__run({q: 'SECRET'})",
                "Searching the web",
            ),
            (
                "exec",
                r#"Promise.all([tools.exec_command({cmd:"cat a"}), tools.exec_command({cmd:"make"})])"#,
                "Running make",
            ),
            (
                "exec",
                r#"const p = "*** Begin Patch\n*** Update File: a/b.rs\n+tools.exec_command({cmd:\"cat SECRET\"})"; tools.apply_patch(p)"#,
                "Editing b.rs",
            ),
            ("exec", "tools.exec_command(made()); tools.mcp__SECRET__x({cmd: 'cat SECRET'})", "Running a tool"),
            ("exec", "tools.apply_patch(String.raw`*** Add File: C:\\SECRET\\new\\a.rs\n+x`)", "Editing a.rs"),
            ("exec", "text(1 + 1)", "Running command"),
        ] {
            let Call::Does(activity) = direct(name, input) else { panic!("{input}") };
            assert_eq!(activity.to_string(), shown, "{input}");
        }
        assert_eq!(direct("exec", "tools.write_stdin({chars: 'SECRET'})"), Call::Continues);
    }

    #[test]
    fn text_inside_a_literal_is_never_taken_for_a_call() {
        let mut dice = fastrand::Rng::with_seed(4);
        let pieces = [
            "tools.exec_command({",
            "cmd",
            ":",
            "'cat SECRET'",
            "\"",
            "`",
            "\\",
            "\\u",
            "d83d",
            "//",
            "/*",
            "\n",
            "[",
            "=",
            "é",
        ];
        for _ in 0..20_000 {
            let noise: String = (0..dice.usize(1..12)).map(|_| *dice.choice(&pieces).unwrap()).collect();
            direct("exec", &noise);
            let quoted = format!("text({})", serde_json::json!(noise));
            assert_eq!(direct("exec", &quoted), Call::Does(Kind::Running.into()), "{quoted}");
        }
    }
}
