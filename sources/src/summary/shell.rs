//! What a shell command line does.

use plugins_api::{Activity, Kind, text};

use super::{longest, on_file, patch, programs};

/// Nothing that we show is further into a command than this.
const LOOKED_AT: usize = 16 << 10;
const DEEPEST: u8 = 3;

pub fn summarize(command: &str) -> Activity {
    line(command, 0).unwrap_or_else(|| Kind::Running.into())
}

/// For a command that is already a list of words.
pub fn summarize_words(words: &[String]) -> Activity {
    simple(words, 0).unwrap_or_else(|| Kind::Running.into())
}

/// One command of a line, without its redirections.
#[derive(Default)]
struct Part {
    text: String,
    /// It reads the output of the part before.
    piped: bool,
    /// It follows a `)`, so its words are further arguments and no command.
    continues: bool,
    /// Where `>` or `>>` sends its output, still quoted.
    writes: Option<String>,
}

fn line(command: &str, depth: u8) -> Option<Activity> {
    let command = &command[..command.floor_char_boundary(LOOKED_AT)];
    let activities = split(command).into_iter().filter(|part| !part.continues).filter_map(|part| {
        let Some(words_of_part) = words(&part.text) else { return Some(Kind::Running.into()) };
        let program = words_of_part.first().map(String::as_str);
        let target = part.writes.as_deref().and_then(words).and_then(|words| words.into_iter().next());
        match (program, target) {
            (Some("apply_patch" | "applypatch"), _) => Some(patch(command)),
            (Some("cat" | "echo" | "printf"), Some(file)) if !file.starts_with("/dev/") => {
                Some(file_operand(Kind::Editing, &file))
            }
            // The filters of a pipeline say less than its source does.
            _ => simple(&words_of_part, depth).filter(|activity| !part.piped || !is_filter(activity)),
        }
    });
    longest(activities)
}

/// A backslash before a letter is a Windows path's separator far more often than an escape. Taking it for one
/// never moves the edge of a word.
fn words(text: &str) -> Option<Vec<String>> {
    let next = text.chars().skip(1).chain([' ']);
    let mut escaped = false;
    let slashed = text.chars().zip(next).map(|(c, next)| {
        escaped = c == '\\' && !escaped;
        if escaped && (next.is_alphanumeric() || next == '.' || next == '_') { '/' } else { c }
    });
    shlex::split(&slashed.collect::<String>())
}

fn is_filter(activity: &Activity) -> bool {
    let program = activity.target.as_deref().unwrap_or("");
    activity.kind != Kind::Running
        || programs::is_instant(program)
        || matches!(program, "sed" | "sed -n" | "awk" | "sort" | "jq")
}

/// Splits at unquoted operators, and leaves out comments and the bodies of here-documents.
fn split(command: &str) -> Vec<Part> {
    let (mut parts, mut part) = (Vec::new(), Part::default());
    // The word being read is the operand of a redirection; true if of `>` or `>>` on standard output.
    let mut redirect: Option<(bool, String)> = None;
    let (mut quote, mut escaped, mut here_document) = (None, false, false);
    let mut characters = command.chars().chain(['\n']).peekable();
    while let Some(c) = characters.next() {
        if !escaped && opens_other_quoting(c, quote, characters.clone()) {
            // Only the program and its subcommand are certain from here on.
            let text = part.text.split(['"', '\'', '$']).next().unwrap_or_default().into();
            parts.push(Part { text, writes: None, ..part });
            return parts;
        }
        let literal =
            std::mem::take(&mut escaped) || quote.is_some_and(|quote| c != quote && (c != '\\' || quote == '\''));
        if !literal && quote.is_none() && (c.is_whitespace() || ";&|()<>".contains(c)) {
            if let Some((output, word)) = redirect.take_if(|(_, word)| !word.is_empty() || !c.is_whitespace()) {
                part.writes = part.writes.take().or(output.then_some(word));
            }
            match c {
                '<' | '>' => {
                    let descriptor = part.text.ends_with(" 2");
                    part.text.truncate(part.text.len() - usize::from(descriptor));
                    here_document |= characters.next_if_eq(&c).is_some() && c == '<';
                    let duplicates = characters.next_if_eq(&'&').is_some();
                    redirect = Some((c == '>' && !descriptor && !duplicates, String::new()));
                }
                ';' | '&' | '|' | '(' | ')' | '\n' => {
                    let doubled = matches!(c, '&' | '|') && characters.next_if_eq(&c).is_some();
                    parts.push(std::mem::replace(
                        &mut part,
                        Part { piped: c == '|' && !doubled, continues: c == ')', ..Part::default() },
                    ));
                    // Telling where a here-document ends is not worth the risk of showing a word of it.
                    if c == '\n' && here_document {
                        return parts;
                    }
                }
                _ => part.text.push(' '),
            }
            continue;
        }
        let text = redirect.as_mut().map_or(&mut part.text, |(_, word)| word);
        if !literal {
            match c {
                '#' if quote.is_none() && (text.is_empty() || text.ends_with(' ')) => {
                    while characters.next_if(|&c| c != '\n').is_some() {}
                    continue;
                }
                '\\' => escaped = true,
                '\'' | '"' => quote = if quote.is_some() { None } else { Some(c) },
                _ => {}
            }
        }
        text.push(c);
    }
    parts.push(part);
    parts
}

/// Whether quotes stop pairing up simply: in `$'…'`, or in a substitution with quotes or a here-document of its own.
fn opens_other_quoting(c: char, quote: Option<char>, mut rest: impl Iterator<Item = char>) -> bool {
    let end = match (quote, c, rest.next()) {
        (None, '$', Some('\'')) => return true,
        (Some('"'), '$', Some('(')) => ')',
        (Some('"'), '`', _) => '`',
        _ => return false,
    };
    rest.take(200).find(|&c| c == end || "\"'<(".contains(c)) != Some(end)
}

/// `None` for what only sets the scene, such as `cd`.
fn simple(words: &[String], depth: u8) -> Option<Activity> {
    const PREFIXES: &[&str] =
        &["sudo", "env", "time", "nice", "nohup", "exec", "command", "timeout", "do", "then", "else", "if", "!", "{"];
    let leads_in = |word: &String| {
        let timeout = word.starts_with(|c: char| c.is_ascii_digit()) && words[0] == "timeout";
        PREFIXES.contains(&word.as_str()) || word.contains('=') || timeout
    };
    let (program, arguments) = words[words.iter().position(|word| !leads_in(word))?..].split_first()?;
    let program = text::basename(program)?.to_ascii_lowercase();
    let program = program.strip_suffix(".exe").or(program.strip_suffix(".cmd")).unwrap_or(&program);
    let has = |test: fn(&str) -> bool| arguments.iter().any(|word| test(word));
    let file = match program {
        "cd" | "pushd" | "popd" | "export" | "set" | "unset" | "source" | "." | "for" | "done" | "fi" | "}" => {
            return None;
        }
        "bash" | "sh" | "zsh" | "pwsh" | "powershell" if depth < DEEPEST => {
            let runs = |word: &String| matches!(word.to_ascii_lowercase().as_str(), "-c" | "-lc" | "-command");
            if let Some(script) = arguments.iter().skip_while(|word| !runs(word)).nth(1) {
                return line(script, depth + 1);
            }
            None
        }
        "apply_patch" => return Some(patch(arguments.first().map_or("", String::as_str))),
        "rg" | "grep" | "ag" | "select-string" if !has(|word| word == "--files") => {
            return Some(Kind::Searching.into());
        }
        "cat" | "less" | "more" => operands(arguments, &[], "AbeEnNsStTuv").next().map(|file| (Kind::Reading, file)),
        "head" | "tail" => operands(arguments, &["-n", "-c"], "fFqv").next().map(|file| (Kind::Reading, file)),
        "nl" => operands(arguments, &["-b", "-w", "-v"], "bat").next().map(|file| (Kind::Reading, file)),
        "get-content" => {
            let operands = operands(arguments, &["-TotalCount", "-Tail", "-Encoding"], "RawLiteralPath");
            operands.into_iter().next().map(|file| (Kind::Reading, file))
        }
        "sed" => {
            // The script, then the file. With any other operands, such as BSD's `-i .bak`, we cannot tell which is which.
            let file = match operands(arguments, &[], "nEri").filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
                [script, file] if !script.starts_with(['.', '$']) => Some(file),
                _ => None,
            };
            let kind = if has(|word| word == "-i") { Kind::Editing } else { Kind::Reading };
            file.filter(|_| has(|word| matches!(word, "-n" | "-i"))).map(|file| (kind, file))
        }
        _ => None,
    };
    Some(file.map_or_else(
        || Kind::Running.on(programs::describe(program, arguments)),
        |(kind, file)| file_operand(kind, file),
    ))
}

/// The words that are neither options nor their values. They end at an option that we do not know, since the
/// word after it might be its value.
fn operands<'a>(arguments: &'a [String], with_value: &'a [&str], letters: &'a str) -> impl Iterator<Item = &'a str> {
    let mut words = arguments.iter().map(String::as_str);
    std::iter::from_fn(move || {
        loop {
            let word = words.next()?;
            let Some(option) = word.strip_prefix('-') else { return Some(word).filter(|word| !word.starts_with('+')) };
            let attached = with_value.iter().any(|name| word.starts_with(name));
            if with_value.contains(&word) {
                words.next();
            } else if word != "--" && !attached && !option.chars().all(|c| c.is_ascii_digit() || letters.contains(c)) {
                return None;
            }
        }
    })
}

/// A word that the shell would expand is not yet a file's name.
fn file_operand(kind: Kind, word: &str) -> Activity {
    let expands =
        word.contains(['$', '`']) || text::basename(word).is_some_and(|name| name.contains(['*', '?', '{', '=']));
    on_file(kind, (!expands).then_some(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_summarized() {
        for (command, shown) in [
            ("cargo test --workspace SECRET", "Running cargo test"),
            ("cargo +nightly clippy 2>&1 | tail -n 20", "Running cargo clippy"),
            ("cd src && LC_ALL=C python3 -c \"import SECRET\"", "Running python3 -c"),
            ("git -C SECRET status", "Running git status"),
            ("git SECRET", "Running git"),
            ("rg --files | head", "Running rg --files"),
            ("rg -n SECRET src", "Searching"),
            ("sed -n '1,40p' src/lib.rs", "Reading lib.rs"),
            ("sed -n '/SECRET/p'", "Running sed -n"),
            ("sed -n -e SECRET -e SECRET", "Running sed -n"),
            ("sed -i '' 's/a/SECRET/' 'my notes.md'", "Editing my notes.md"),
            ("nl -ba src/app.rs | sed -n '1,9p'", "Reading app.rs"),
            ("head -n 3 src/lib.rs 2>/dev/null", "Reading lib.rs"),
            ("tail --pid SECRET x", "Running tail"),
            ("cat $SECRET", "Reading"),
            ("cat <<< SECRET", "Running cat"),
            ("cat <<SECRET\ncat SECRET\nSECRET", "Running cat"),
            ("cat > docs/a.md <<'EOF'\ncat SECRET\nEOF", "Editing a.md"),
            ("echo 'x > SECRET; cat SECRET' # cat SECRET", "Running echo"),
            ("echo SECRET >&2", "Running echo"),
            ("echo \"a \\\" ; cat SECRET\"", "Running echo"),
            ("bash -lc 'ls; timeout 60 npm test'", "Running npm test"),
            ("apply_patch <<'E'\n*** Begin Patch\n*** Add File: a/b.rs\n+SECRET\nE", "Editing b.rs"),
            (r"Get-Content -Raw C:\work\SECRET\main.rs", "Reading main.rs"),
            ("curl -H 'Authorization: SECRET' https://SECRET", "Running curl"),
            ("./SECRET.sh --go", "Running command"),
            ("cat 'SECRET", "Running command"),
            (r#"sed -i "s/\"a\":\"b\"/\"a\":\"Bearer SECRET\"/" cfg.json"#, "Editing cfg.json"),
            ("sed -i \\\n 's/a:\\s.*/a: SECRET/' cfg.yml", "Editing cfg.yml"),
            ("sed -i .bak 's/a/SECRET/' cfg", "Running sed"),
            ("less +/SECRET log", "Running command"),
            ("printf %s \"$(cat <<'E'\n{\"a -> SECRET b\"}\nE\n)\" > out", "Running printf"),
            ("git commit -m \"$(cat <<'E'\n\" ; cat SECRET\nE\n)\"", "Running git commit"),
            ("cd \"$(git rev-parse --show-toplevel)\" && cargo test", "Running cargo test"),
            (r"echo $'a\' ; cat SECRET ; \''", "Running echo"),
            ("echo $(date) head SECRET", "Running echo"),
            ("", "Running command"),
        ] {
            assert_eq!(summarize(command).to_string(), shown, "{command}");
        }
    }

    #[test]
    fn quoted_and_here_document_text_never_shows() {
        let mut dice = fastrand::Rng::with_seed(3);
        let pieces = [
            "cat ", "SECRET", " ", ";", "|", "&&", ">", "<<", "\n", "(", ")", "#", "-n ", "sed ", "é", "$", "\\", "\"",
        ];
        for _ in 0..20_000 {
            let noise: String = (0..dice.usize(1..12)).map(|_| *dice.choice(&pieces).unwrap()).collect();
            summarize(&format!("{noise}'{noise}"));
            for command in [format!("echo '{noise}'"), format!("grep -e '{noise}' ."), format!("cat <<'E'\n{noise}\nE")]
            {
                assert!(!summarize(&command).to_string().contains("SECRET"), "{command}");
            }
        }
    }
}
