//! The only words of a command line that are ever shown.

/// Programs with the subcommands or flags that may follow their name.
const WITH_SUBCOMMANDS: &[(&str, &str)] = &[
    (
        "apt apt-get brew dnf winget",
        "install update upgrade remove search list",
    ),
    ("bundle composer gem", "install update exec test"),
    (
        "cargo",
        "add bench build check clean clippy doc fetch fix fmt install metadata nextest publish run test tree update",
    ),
    ("cmake", "--build --install"),
    (
        "docker docker-compose podman",
        "build compose down exec images logs ps pull push run start stop up",
    ),
    (
        "dotnet swift zig flutter dart",
        "analyze build clean format publish restore run test",
    ),
    ("gh", "api issue pr release repo run workflow"),
    (
        "git",
        "add apply bisect blame branch checkout cherry-pick clean clone commit diff fetch grep init log ls-files \
        merge mv pull push rebase remote reset restore rev-parse revert rm show stash status switch tag worktree",
    ),
    ("go", "build fmt generate get install mod run test vet"),
    (
        "gradle gradlew mvn mvnw sbt bazel mix",
        "assemble build check clean compile install package test verify",
    ),
    (
        "kubectl helm",
        "apply delete describe exec get install logs rollout upgrade",
    ),
    (
        "make just ninja nx rake task turbo",
        "all build check clean fmt format install lint test",
    ),
    (
        "npm pnpm yarn bun deno",
        "add audit build check ci dev exec fmt install lint publish remove run start test update",
    ),
    ("mise asdf", "exec install run use"),
    ("next nuxt astro", "build dev lint start"),
    ("nix cabal stack meson", "build develop run test"),
    (
        "npx bunx pnpx uvx",
        "astro biome eslint expo jest mypy next nx playwright prettier prisma pytest ruff tsc tsx turbo vite vitest",
    ),
    (
        "pip pip3 pipx uv poetry pdm conda mamba pixi",
        "add build install list lock pip run show sync uninstall",
    ),
    ("python python3 py", "-c -m --version"),
    (
        "rails",
        "console db:migrate db:seed generate routes runner server test",
    ),
    ("rg", "--files"),
    ("ruff biome", "check format lint"),
    ("sed", "-n"),
    ("terraform tofu", "apply fmt init plan validate"),
];

const ALONE: &str = "\
    adb ansible-playbook awk aws az bash black cc clang clang++ clang-format clang-tidy cmp ctest curl cypress diff \
    dig du elixir esbuild eslint fd ffmpeg find flake8 g++ gcc gcloud gdb gofmt golangci-lint grep gzip hugo java \
    javac jest journalctl jq julia kotlinc latexmk lua magick mocha msbuild mypy mysql node openssl pandoc patch \
    pdflatex pdftotext perl php phpstan phpunit ping playwright powershell pre-commit prettier prisma psql pwsh \
    pylint pyright pytest redis-cli rscript rspec rsync rubocop ruby rustc rustfmt rustup scp sh shellcheck sort \
    sqlite3 ssh swiftlint systemctl tar tmux tox ts-node tsc tsx unzip uvicorn vercel vite vitest webpack wget \
    wrangler wsl xargs xcodebuild xcrun yq zip zsh";

/// Programs that are over at once, and so yield to any other part of the same command line.
const INSTANT: &str = "\
    basename cat chmod column cp cut date df dir dirname echo false file head kill ln ls lsof mkdir mktemp mv nl \
    pgrep pkill printf ps pwd readlink realpath rm rmdir sha256sum shasum stat tail tee test touch tr tree true \
    uname uniq wc which whoami";

/// The cmdlets of PowerShell that are over at once.
const INSTANT_CMDLETS: &str = "\
    add-content convertfrom-json convertto-json copy-item foreach-object format-list format-table get-childitem \
    get-command get-content get-date get-filehash get-item get-location get-process group-object measure-object \
    move-item new-item out-file out-null out-string remove-item rename-item resolve-path select-object select-string \
    set-content sort-object stop-process test-path where-object write-host write-output";

/// The cmdlets of PowerShell that may take a while.
const SLOW_CMDLETS: &str = "\
    compress-archive expand-archive invoke-pester invoke-restmethod invoke-webrequest start-process";

/// Programs that only let time pass, and so yield to any program that does work.
const PAUSES: &str = "sleep start-sleep wait";

fn find(list: &'static str, word: &str) -> Option<&'static str> {
    list.split_ascii_whitespace().find(|known| *known == word)
}

pub fn is_instant(program: &str) -> bool {
    find(INSTANT, program).is_some() || find(INSTANT_CMDLETS, program).is_some()
}

pub fn is_pause(program: &str) -> bool {
    find(PAUSES, program).is_some()
}

pub fn is_cmdlet(program: &str) -> bool {
    find(INSTANT_CMDLETS, program).is_some() || find(SLOW_CMDLETS, program).is_some()
}

/// `cargo test`, `pytest`, or `None` for a program that we do not know.
pub fn describe(program: &str, arguments: &[&str]) -> Option<String> {
    let Some((program, subcommands)) = WITH_SUBCOMMANDS
        .iter()
        .find_map(|(programs, subcommands)| Some((find(programs, program)?, *subcommands)))
    else {
        let lists = [ALONE, INSTANT, INSTANT_CMDLETS, SLOW_CMDLETS, PAUSES];
        return lists
            .iter()
            .find_map(|list| find(list, program))
            .map(String::from);
    };
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if let Some(subcommand) = find(subcommands, word) {
            return Some(format!("{program} {subcommand}"));
        } else if matches!(*word, "-C" | "-c" | "--prefix" | "--filter") {
            words.next();
        } else if !word.starts_with(['-', '+']) {
            break;
        }
    }
    Some(program.into())
}
