fn main() -> std::process::ExitCode {
    codex_discord_presence::main()
}
