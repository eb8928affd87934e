//! The only words of a command line that are ever shown.

/// Programs with the subcommands or flags that may follow their name.
const WITH_SUBCOMMANDS: &[(&str, &str)] = &[
    ("apt apt-get brew dnf winget", "install update upgrade remove search list"),
    ("bundle composer gem", "install update exec test"),
    (
        "cargo",
        "add bench build check clean clippy doc fetch fix fmt install metadata nextest publish run test tree update",
    ),
    ("cmake", "--build --install"),
    ("docker podman", "build compose exec images logs ps pull push run start stop"),
    ("dotnet swift zig flutter dart", "analyze build clean format publish restore run test"),
    ("gh", "api issue pr release repo run workflow"),
    (
        "git",
        "add apply bisect blame branch checkout cherry-pick clean clone commit diff fetch grep init log ls-files \
        merge mv pull push rebase remote reset restore rev-parse revert rm show stash status switch tag worktree",
    ),
    ("go", "build fmt generate get install mod run test vet"),
    ("gradle gradlew mvn mvnw sbt bazel mix", "assemble build check clean compile install package test verify"),
    ("kubectl helm", "apply delete describe exec get install logs rollout upgrade"),
    ("make just ninja rake task", "all build check clean fmt format install lint test"),
    (
        "npm pnpm yarn bun deno",
        "add audit build check ci dev exec fmt install lint publish remove run start test update",
    ),
    ("npx bunx uvx", "biome eslint jest mypy playwright prettier pytest ruff tsc vite vitest"),
    ("pip pip3 uv poetry conda", "add build install list lock pip run show sync uninstall"),
    ("python python3 py", "-c -m --version"),
    ("rg", "--files"),
    ("ruff biome", "check format lint"),
    ("sed", "-n"),
    ("terraform tofu", "apply fmt init plan validate"),
];

const ALONE: &str = "awk bash black cc clang clang++ cmp ctest curl diff du eslint fd find g++ gcc grep java javac jest jq \
    kill mypy node perl php playwright powershell prettier ps psql pwsh pyright pytest rsync rspec ruby rustc rustfmt \
    rustup scp sh shellcheck sleep sort sqlite3 ssh tar tox tsc unzip vite vitest wget xargs xcodebuild zip";

/// Programs that are over at once, and so yield to any other part of the same command line.
const INSTANT: &str = "cat chmod cp cut date dir echo false file get-childitem head ln ls mkdir mv nl printf pwd rm stat \
    tail tee test touch tr tree true uniq wc which";

fn find(list: &'static str, word: &str) -> Option<&'static str> {
    list.split_ascii_whitespace().find(|known| *known == word)
}

pub fn is_instant(program: &str) -> bool {
    find(INSTANT, program).is_some()
}

/// `cargo test`, `pytest`, or `None` for a program that we do not know.
pub fn describe(program: &str, arguments: &[String]) -> Option<String> {
    let Some((program, subcommands)) =
        WITH_SUBCOMMANDS.iter().find_map(|(programs, subcommands)| Some((find(programs, program)?, *subcommands)))
    else {
        return find(ALONE, program).or_else(|| find(INSTANT, program)).map(String::from);
    };
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if let Some(subcommand) = find(subcommands, word) {
            return Some(format!("{program} {subcommand}"));
        } else if matches!(word.as_str(), "-C" | "-c" | "--prefix" | "--filter") {
            words.next();
        } else if !word.starts_with(['-', '+']) {
            break;
        }
    }
    Some(program.into())
}
