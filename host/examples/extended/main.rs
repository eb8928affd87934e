//! The program with more plugins linked in: the two that `CONTRIBUTING.md` walks through, and some that misbehave.
//! The tests run it.

mod card_file;
mod extra_root;
mod faulty;

// So that the examples read as they would inside `sources`.
use sources::codex_roots;

fn main() -> std::process::ExitCode {
    codex_discord_presence::main()
}
