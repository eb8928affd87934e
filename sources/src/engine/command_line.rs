//! Reads an agent's command line, to tell its sessions from its subcommands and workers.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use kit::text;
use plugins_api::{Launch, ProcessInfo, Surface};

/// No agent runs a session with one of these.
const INFORMATIONAL: &str = "--help -h --version -V -v";

/// The name of a program or script, without its folder and `.exe`.
pub fn program_name(path: &str) -> &str {
    let name = text::basename(path).unwrap_or_default();
    name.strip_suffix(".exe").unwrap_or(name)
}

/// Node renames its main thread, which on Linux is the process's short name, in ways that vary by version.
pub fn is_node(name: &str) -> bool {
    matches!(
        program_name(name),
        "node" | "node-MainThread" | "MainThread"
    )
}

/// `list` holds words with spaces between them.
pub fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

pub struct CommandLine<'a> {
    /// The program, or the script that node or bun runs, with `/` between its parts.
    pub program: String,
    /// The process's executable, in the same form; empty if unknown.
    pub executable: String,
    pub is_script: bool,
    arguments: &'a [String],
}

impl<'a> CommandLine<'a> {
    pub fn of(process: &'a ProcessInfo) -> Option<Self> {
        let (mut program, mut arguments) = process.arguments.split_first()?;
        let is_script = matches!(program_name(program), "node" | "bun");
        if is_script {
            let index = arguments
                .iter()
                .position(|word| !word.starts_with('-') && word != "run")?;
            (program, arguments) = arguments[index..].split_first()?;
        }
        let executable = process
            .executable
            .as_ref()
            .map(|path| path.to_string_lossy().replace('\\', "/"));
        Some(Self {
            program: program.replace('\\', "/"),
            executable: executable.unwrap_or_default(),
            is_script,
            arguments,
        })
    }

    pub fn name(&self) -> &str {
        program_name(&self.program)
    }

    /// What follows `--` is a prompt.
    fn own_arguments(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.arguments
            .iter()
            .map(String::as_str)
            .take_while(|word| *word != "--")
    }

    /// The word after `option`, or the end of `option=value`.
    pub fn value_of(&self, option: &str) -> Option<&'a str> {
        let apart = self
            .own_arguments()
            .skip_while(|word| *word != option)
            .nth(1);
        apart.or_else(|| {
            self.own_arguments()
                .find_map(|word| word.strip_prefix(option)?.strip_prefix('='))
        })
    }

    /// The first word that is neither an option nor the value of one of `options_with_value`.
    pub fn subcommand(&self, options_with_value: &str) -> Option<&'a str> {
        let mut words = self.own_arguments();
        loop {
            let word = words.next()?;
            if !word.starts_with('-') {
                return Some(word);
            }
            if is_listed(options_with_value, word) {
                words.next();
            }
        }
    }

    /// Whether it only prints help or a version, or has an argument that starts with one of `beginnings`.
    pub fn is_chore(&self, beginnings: &str) -> bool {
        let begins = |word: &str| {
            beginnings
                .split_ascii_whitespace()
                .any(|start| word.starts_with(start))
        };
        self.own_arguments()
            .any(|word| is_listed(INFORMATIONAL, word) || begins(word))
    }

    /// A launch that keeps the values of `options`.
    pub fn launch(&self, options: &[&'static str]) -> Launch {
        let value = |&option: &&'static str| Some((option, self.value_of(option)?.to_owned()));
        Launch {
            surface: if self.executable.contains("/extensions/") {
                Surface::Ide
            } else {
                Surface::Cli
            },
            signature: BuildHasherDefault::<DefaultHasher>::new().hash_one(self.arguments),
            options: options.iter().filter_map(value).collect(),
            ..Launch::default()
        }
    }
}
