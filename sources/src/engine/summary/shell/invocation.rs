//! Finds the program of a command behind its assignments and wrappers, and the script that a shell is given.

use kit::text;

use super::folder::{is_relative, literal_path};
use super::word::Word;

pub const SHELLS: &[&str] = &["bash", "sh", "zsh", "dash", "pwsh", "powershell"];
const SYSTEM_FOLDERS: &[&str] = &[
    "",
    "/bin/",
    "/usr/bin/",
    "/usr/local/bin/",
    "/opt/homebrew/bin/",
];

pub struct Invocation<'a> {
    /// The program's basename in lower case, without the extension that Windows gives it.
    pub program: String,
    /// It is the system's program of that name. A project's own `./head` takes other arguments.
    pub is_standard: bool,
    pub arguments: &'a [Word],
    /// The folders that `env -C` enters, in order.
    pub folders: Vec<&'a Word>,
    /// An assignment or another program stands before it.
    pub is_wrapped: bool,
}

impl<'a> Invocation<'a> {
    /// `None` if the words run no program.
    pub fn find(words: &'a [Word]) -> Option<Self> {
        let mut rest = words;
        let mut folders = Vec::new();
        loop {
            let (first, arguments) = rest.split_first()?;
            let (program, is_standard) = program_of(first);
            rest = match (program.as_str(), arguments) {
                _ if is_assignment(first) || first.is_keyword(&["!"]) => arguments,
                // This is how PowerShell assigns the output of a command.
                (_, [equals, command @ ..])
                    if first.text.starts_with('$') && equals.is_keyword(&["="]) =>
                {
                    command
                }
                ("env", [option, folder, command @ ..])
                    if is_standard && option.is_keyword(&["-C", "--chdir"]) =>
                {
                    folders.push(folder);
                    command
                }
                ("timeout", [limit, command @ ..]) if is_standard && is_duration(limit) => command,
                ("sudo" | "env" | "time" | "nice" | "nohup" | "exec" | "command", [_, ..])
                    if is_standard =>
                {
                    arguments
                }
                _ => {
                    let is_wrapped = rest.len() < words.len();
                    return Some(Self {
                        program,
                        is_standard,
                        arguments,
                        folders,
                        is_wrapped,
                    });
                }
            };
        }
    }

    /// The script of `bash -c` or `pwsh -Command`. After the name of a script file, `-c` is that file's own option.
    pub fn script(&self) -> Option<&'a Word> {
        let is_powershell = matches!(self.program.as_str(), "pwsh" | "powershell");
        if is_powershell {
            powershell_script(self.arguments)
        } else {
            posix_script(self.arguments)
        }
    }

    /// Where `cd` or one of its kin goes, if that is one literal path.
    pub fn destination(&self) -> Option<String> {
        let is_label = |word: &Word| {
            matches!(
                word.text.to_ascii_lowercase().as_str(),
                "--" | "-path" | "-literalpath"
            )
        };
        match self.arguments {
            _ if self.is_wrapped => None,
            [folder] => literal_path(folder),
            [label, folder] if is_label(label) => literal_path(folder),
            _ => None,
        }
    }
}

/// The name of the program in `word`, and whether it is the system's own.
fn program_of(word: &Word) -> (String, bool) {
    let path = word.text.replace('\\', "/").to_ascii_lowercase();
    let basename = text::basename(&path).unwrap_or_default();
    let name = [".exe", ".cmd", ".bat"]
        .iter()
        .find_map(|extension| basename.strip_suffix(extension));
    let name = name.unwrap_or(basename);
    let in_system_folder = path
        .strip_suffix(basename)
        .is_some_and(|folder| SYSTEM_FOLDERS.contains(&folder));
    // Shells are installed in many places, and agents start them by their whole path.
    let is_installed_shell = SHELLS.contains(&name) && !is_relative(&path);
    (
        name.into(),
        word.is_literal() && (in_system_folder || is_installed_shell),
    )
}

fn is_assignment(word: &Word) -> bool {
    let Some((name, _)) = word.text.split_once('=') else {
        return false;
    };
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name && !word.starts_quoted
}

fn is_duration(word: &Word) -> bool {
    word.is_literal() && word.text.starts_with(|first: char| first.is_ascii_digit())
}

fn posix_script(arguments: &[Word]) -> Option<&Word> {
    let mut takes_script = false;
    for word in arguments {
        match word.text.strip_prefix('-') {
            None if takes_script => return Some(word),
            Some("-login" | "-noprofile" | "-norc") => {}
            Some(letters)
                if !letters.is_empty()
                    && letters.chars().all(|letter| "ceilux".contains(letter)) =>
            {
                takes_script |= letters.contains('c');
            }
            _ => return None,
        }
    }
    None
}

fn powershell_script(mut arguments: &[Word]) -> Option<&Word> {
    loop {
        let (option, rest) = arguments.split_first()?;
        arguments = match (option.text.to_ascii_lowercase().as_str(), rest) {
            ("-command" | "-c", [script]) => return Some(script),
            ("-noprofile" | "-nologo" | "-noninteractive", _) => rest,
            ("-executionpolicy", [_, rest @ ..]) => rest,
            _ => return None,
        };
    }
}
