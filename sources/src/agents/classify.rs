//! Tells an agent's session from its launchers, workers and subcommands. Arguments are read here and not kept.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use jiff::Timestamp;
use kit::text;
use plugins_api::{ProcessInfo, Provider, Surface};

const CODEX_COMMANDS: &str = "a agents app app-server apply archive cloud completion debug delete doctor exec-server features \
    help login logout mcp mcp-server migrate-nfs-db migrate-rollouts plugin queue remote-control sandbox unarchive update";
const CLAUDE_COMMANDS: &str = "agents attach auth auto-mode config daemon doctor install kill logs mcp migrate-installer plugin \
    plugins remote-control respawn rm setup-token stop update upgrade";
const PI_COMMANDS: &str = "config install list remove uninstall update";
const OMP_COMMANDS: &str = "agents auth-broker auth-gateway bench commit completions config daemon gc grep install lsp models \
    plugin ps read search setup shell ssh stats tiny tiny-models token update usage worktree";
/// Options of any of the four whose value could be taken for a subcommand.
const WITH_VALUE: &str = "-c --config -m --model --profile -s --sandbox -a --ask-for-approval -C --cd --cwd --enable --disable \
    --add-dir --permission-mode --settings --session-dir --session --name --approval-mode --provider --agent";

#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub provider: Provider,
    pub surface: Surface,
    pub pid: u32,
    pub parent: u32,
    pub folder: Option<PathBuf>,
    pub started_at: Timestamp,
    pub tty: Option<PathBuf>,
    /// A hash of the arguments, which a launcher shares with what it launches.
    pub signature: u64,
    pub resumes: Option<String>,
    pub session_dir: Option<String>,
    pub profile: Option<String>,
}

impl Agent {
    pub fn new(provider: Provider, process: &ProcessInfo) -> Self {
        let arguments = process.arguments.get(1..).unwrap_or_default();
        let value = |name: &str| {
            let apart = arguments
                .iter()
                .skip_while(|word| *word != name)
                .nth(1)
                .map(String::as_str);
            apart
                .or_else(|| {
                    arguments
                        .iter()
                        .find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
                })
                .map(String::from)
        };
        let path = process
            .executable
            .as_ref()
            .map(|path| path.to_string_lossy().replace('\\', "/"))
            .unwrap_or_default();
        let surface = match () {
            () if path.contains("/Claude/claude-code/") => Surface::Desktop,
            () if path.contains("/extensions/") => Surface::Ide,
            () => Surface::Cli,
        };
        let moved = value("--cd")
            .or_else(|| value("-C"))
            .filter(|_| provider == Provider::Codex);
        Self {
            provider,
            surface,
            pid: process.pid,
            parent: process.parent,
            folder: process.folder.as_ref().map(|folder| {
                folder
                    .join(moved.unwrap_or_default())
                    .components()
                    .collect()
            }),
            started_at: process.started_at,
            tty: process.tty.clone(),
            signature: BuildHasherDefault::<DefaultHasher>::new().hash_one(arguments),
            resumes: value("resume").filter(|id| {
                id.len() == 36 && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
            }),
            session_dir: value("--session-dir"),
            profile: value("--profile"),
        }
    }
}

fn stem(path: &str) -> &str {
    let name = text::basename(path).unwrap_or_default();
    name.strip_suffix(".exe").unwrap_or(name)
}

fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

/// Claude Code's native installer names the executable after its version.
fn is_version(name: &str) -> bool {
    name.contains('.') && name.chars().all(|c| c.is_ascii_digit() || c == '.')
}

/// By the process's short name alone. Only on Linux does a script's title replace its interpreter's name.
pub fn may_be_agent(name: &str) -> bool {
    let name = stem(name);
    matches!(name, "claude" | "pi" | "omp" | "bun")
        || name.starts_with("codex")
        || is_version(name)
        || !cfg!(target_os = "linux") && name == "node"
}

pub fn classify(name: &str, process: &ProcessInfo) -> Option<Agent> {
    let (program, mut arguments) = process.arguments.split_first()?;
    let path = process
        .executable
        .as_ref()
        .map(|path| path.to_string_lossy().replace('\\', "/"))
        .unwrap_or_default();
    let (provider, commands) = match stem(program) {
        "codex" => (Provider::Codex, CODEX_COMMANDS),
        release if release.starts_with("codex-x86_64") || release.starts_with("codex-aarch64") => {
            (Provider::Codex, CODEX_COMMANDS)
        }
        // On Windows the desktop app has the same name as the agent.
        "claude" if !path.contains("/AnthropicClaude/") && !path.contains("/WindowsApps/") => {
            (Provider::Claude, CLAUDE_COMMANDS)
        }
        version if is_version(version) && path.contains("/claude/versions/") => {
            (Provider::Claude, CLAUDE_COMMANDS)
        }
        "pi" => (Provider::Pi, PI_COMMANDS),
        "omp" => (Provider::Omp, OMP_COMMANDS),
        "bun" | "node" => {
            let index = arguments
                .iter()
                .position(|word| !word.starts_with('-') && word != "run")?;
            let script = arguments[index].replace('\\', "/");
            arguments = &arguments[index + 1..];
            match () {
                () if stem(name) == "omp"
                    || stem(&script) == "omp"
                    || script.contains("/@oh-my-pi/pi-coding-agent/") =>
                {
                    (Provider::Omp, OMP_COMMANDS)
                }
                () if script.contains("/pi-coding-agent/dist/") => (Provider::Pi, PI_COMMANDS),
                () => return None,
            }
        }
        _ => return None,
    };
    let own = &arguments[..arguments
        .iter()
        .position(|word| word == "--")
        .unwrap_or(arguments.len())];
    let is_chore = |word: &String| {
        listed(
            "--help -h --version -V -v --smoke-test --claude-in-chrome-mcp --chrome-native-host",
            word,
        ) || ["__omp_worker_", "--codex-run-as", "--type=", "--bg-"]
            .iter()
            .any(|start| word.starts_with(start))
    };
    let mut words = own.iter();
    let mut command = words.next();
    while let Some(option) = command.filter(|word| word.starts_with('-')) {
        command = words.nth(usize::from(listed(WITH_VALUE, option)));
    }
    (!own.iter().any(is_chore) && !command.is_some_and(|word| listed(commands, word)))
        .then(|| Agent::new(provider, process))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sessions_count() {
        for (arguments, provider) in [
            (
                &["/opt/my tools/codex", "explain --help to me"][..],
                Some(Provider::Codex),
            ),
            (
                &["codex", "-m", "update", "exec", "login"],
                Some(Provider::Codex),
            ),
            (&["codex", "-c", "a=b", "app-server"], None),
            (&["codex", "login"], None),
            (&["codex", "--version"], None),
            (&["codex-code-mode-host"], None),
            (&["node", "/usr/bin/codex"], None),
            (&["claude", "mcp", "serve"], None),
            (&["claude bg-spare", "--bg-spare"], None),
            (&["claude", "-p", "update the docs"], Some(Provider::Claude)),
            (&["pi"], Some(Provider::Pi)),
            (
                &[
                    "node.exe",
                    r"C:\npm\node_modules\@earendil-works\pi-coding-agent\dist\cli.js",
                ],
                Some(Provider::Pi),
            ),
            (
                &["bun", "/home/a/.bun/bin/omp", "--profile", "stats"],
                Some(Provider::Omp),
            ),
            (&["bun", "/home/a/.bun/bin/omp", "stats"], None),
            (&["bun", "build.ts", "omp"], None),
            (&["omp daemon broker"], None),
        ] {
            let process = ProcessInfo {
                arguments: arguments.iter().map(|word| word.to_string()).collect(),
                ..ProcessInfo::default()
            };
            assert_eq!(
                classify("any", &process).map(|agent| agent.provider),
                provider,
                "{arguments:?}"
            );
        }
    }
}
