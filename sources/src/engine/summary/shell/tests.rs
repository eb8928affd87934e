//! Command lines, and what is shown for them.

use super::*;

/// Each command line, and what is shown for it.
const COMMANDS: &[(&str, &str)] = &[
    ("cargo test --workspace SECRET", "Running cargo test"),
    (
        "cargo +nightly clippy 2>&1 | tail -n 20",
        "Running cargo clippy",
    ),
    (
        "cd src && LC_ALL=C python3 -c \"import SECRET\"",
        "Running python3 -c",
    ),
    ("git -C SECRET status", "Running git status"),
    ("git SECRET", "Running git"),
    ("rg --files | head", "Running rg --files"),
    ("rg -n SECRET src", "Searching"),
    ("sed -n '1,40p' src/lib.rs", "Reading lib.rs"),
    ("sed -n '/SECRET/p'", "Running sed -n"),
    ("sed -n -e SECRET -e SECRET", "Running sed -n"),
    (
        "sed -i '' 's/a/SECRET/' 'my notes.md'",
        "Editing my notes.md",
    ),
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
    (
        "apply_patch <<'E'\n*** Begin Patch\n*** Add File: a/b.rs\n+SECRET\nE",
        "Editing b.rs",
    ),
    (
        r"Get-Content -Raw C:\work\SECRET\main.rs",
        "Reading main.rs",
    ),
    (
        "curl -H 'Authorization: SECRET' https://SECRET",
        "Running curl",
    ),
    ("./SECRET.sh --go", "Running command"),
    ("cat 'SECRET", "Running command"),
    (
        r#"sed -i "s/\"a\":\"b\"/\"a\":\"Bearer SECRET\"/" cfg.json"#,
        "Editing cfg.json",
    ),
    (
        "sed -i \\\n 's/a:\\s.*/a: SECRET/' cfg.yml",
        "Editing cfg.yml",
    ),
    ("sed -i .bak 's/a/SECRET/' cfg", "Running sed"),
    ("less +/SECRET log", "Running command"),
    (
        "printf %s \"$(cat <<'E'\n{\"a -> SECRET b\"}\nE\n)\" > out",
        "Running printf",
    ),
    (
        "git commit -m \"$(cat <<'E'\n\" ; cat SECRET\nE\n)\"",
        "Running git commit",
    ),
    (
        "cd \"$(git rev-parse --show-toplevel)\" && cargo test",
        "Running cargo test",
    ),
    (r"echo $'a\' ; cat SECRET ; \''", "Running echo"),
    ("echo $(date) head SECRET", "Running echo"),
    ("", "Running command"),
];

#[test]
fn commands_are_summarized() {
    for &(command, shown) in COMMANDS {
        assert_eq!(summarize(command).to_string(), shown, "{command}");
    }
}

#[test]
fn quoted_and_here_document_text_never_shows() {
    let mut dice = fastrand::Rng::with_seed(3);
    let pieces = [
        "cat ", "SECRET", " ", ";", "|", "&&", ">", "<<", "\n", "(", ")", "#", "-n ", "sed ", "é",
        "$", "\\", "\"",
    ];
    for _ in 0..20_000 {
        let noise: String = (0..dice.usize(1..12))
            .map(|_| *dice.choice(&pieces).unwrap())
            .collect();
        summarize(&format!("{noise}'{noise}"));
        for command in [
            format!("echo '{noise}'"),
            format!("grep -e '{noise}' ."),
            format!("cat <<'E'\n{noise}\nE"),
        ] {
            assert!(
                !summarize(&command).to_string().contains("SECRET"),
                "{command}"
            );
        }
    }
}

fn check(cases: &[(&str, &str)]) {
    for (command, shown) in cases {
        assert_eq!(summarize(command).to_string(), *shown, "{command}");
    }
}

#[test]
fn the_part_that_matters_is_shown() {
    check(&[
        ("sleep 2; cargo test", "Running cargo test"),
        ("sleep 2; ls src", "Running sleep"),
        (
            "kill 4242 && sleep 1 && npx next build 2>&1 | tail -15",
            "Running npx next",
        ),
        ("mise run lint 2>&1 | tail -20", "Running mise run"),
        ("bin/rails db:migrate", "Running rails db:migrate"),
        (
            "source .venv/bin/activate && pytest -k $SECRET",
            "Running pytest",
        ),
        ("[[ -f SECRET ]] && make", "Running make"),
        ("[ -f a.rs ] && tail -40 a.rs", "Reading a.rs"),
        (
            "cat > a.py <<'E'\nSECRET\nE\npython3 a.py",
            "Running python3",
        ),
        ("for f in a b; do cat $f; done", "Reading"),
        (r"find . -name SECRET -exec wc {} \;", "Running find"),
    ]);
}

#[test]
fn powershell_is_summarized() {
    check(&[
        (
            "Get-ChildItem -Force | Select-Object Name,Length",
            "Running get-childitem",
        ),
        (
            r"Get-Content src\cart.rs | Select-Object -First 40",
            "Reading cart.rs",
        ),
        (
            "if (Test-Path notes.md) { Get-Content notes.md } else { 'missing' }",
            "Reading notes.md",
        ),
        (
            "$lines = Get-Content -LiteralPath 'a b.rs'; $lines[0..40]",
            "Reading a b.rs",
        ),
        ("(Get-Content a.rs)[10..20]", "Reading a.rs"),
        (
            "Get-Content a.rs | ForEach-Object { \"SECRET $_\" }",
            "Reading a.rs",
        ),
        ("Set-Content -Value SECRET -Path a.txt", "Editing a.txt"),
        (
            "$env:CI='SECRET'; Start-Sleep 2; npm.cmd test",
            "Running npm test",
        ),
        ("@'\ncat SECRET\n'@ | python -", "Running python"),
        (
            r"& 'C:\Program Files\PowerShell\7\pwsh.exe' -NoProfile -Command 'gc a.rs'",
            "Reading a.rs",
        ),
    ]);
}

#[test]
fn what_is_not_understood_is_a_plain_command() {
    for command in [
        r#"tags=(cat "Project SECRET")"#,
        "tags=(\ncat SECRET\n)",
        "cat $(echo SECRET)",
        "cat `echo SECRET`",
        "cat {SECRET,b}",
        "cat <(echo SECRET)",
        "show() { cat SECRET; }",
        "cat ()\n{ cat SECRET; }",
        "function show {\ncat SECRET\n}",
        "case $x in\ncat) cat SECRET;; esac",
        "[[ a &&\ncat SECRET ]]",
        "((cat SECRET))",
        "alias cat=echo\ncat SECRET",
        "cat SECRET/",
        "Get-Content Env:SECRET",
        "<#\nGet-Content SECRET\n#>",
        "echo “a; cat SECRET; ”",
        "echo --% ; cat SECRET",
        r#"Write-Host "a\" "; Get-Content SECRET; b\""#,
    ] {
        assert_eq!(summarize(command), Kind::Running.into(), "{command}");
    }
}

#[test]
fn an_argument_is_not_taken_for_a_file() {
    check(&[
        (r#"bash notify.sh -c "more SECRET""#, "Running bash"),
        ("pwsh -File a.ps1 -Command 'cat SECRET'", "Running pwsh"),
        ("./head SECRET", "Running head"),
        ("cat SECRET*", "Reading"),
        ("head $OPTIONS SECRET", "Reading"),
        ("nl -d SECRET a.rs", "Running nl"),
        ("nl -s SECRET a.rs", "Reading a.rs"),
        ("less -p SECRET a.rs", "Running command"),
        ("Get-Content -Delimiter SECRET a.rs", "Running get-content"),
        ("Set-Content SECRET -Path a.rs", "Running set-content"),
        ("sed -n 1p -e SECRET", "Running sed -n"),
        ("sed -i bak SECRET", "Running sed"),
        ("cat 2> SECRET", "Running cat"),
        (
            "apply_patch <<E\n*** Begin Patch\n*** Add File: $SECRET\nE",
            "Editing",
        ),
        ("echo '\n*** Add File: SECRET\n'; apply_patch", "Editing"),
    ]);
}

#[test]
fn a_file_is_named_with_its_real_path_or_not_at_all() {
    for (command, path) in [
        ("cat src/a.rs", Some("src/a.rs")),
        ("cd x && cd y && cat a", Some("x/y/a")),
        ("cd x; pushd ~/y\ncat a", Some("~/y/a")),
        ("cd x && cat /y/a", Some("/y/a")),
        ("mkdir x && cd x &&\necho > a", Some("x/a")),
        ("(cd x && cat a)", Some("x/a")),
        (
            r"Set-Location -Path C:\x; Get-Content y\a",
            Some("C:/x/y/a"),
        ),
        ("cd x && env -C y bash -lc 'cd z; cat a'", Some("x/y/z/a")),
        ("env -C x echo > a", Some("a")),
        ("cd \"$X\" && cat a", None),
        ("env -C $X cat a", None),
        ("cd -; cat a", None),
        ("cd; cat a", None),
        ("source x; cat a", None),
        ("pushd x; popd; cat a", None),
        ("test -d x && cd x; cat a", None),
        ("true || cd x && cat a", None),
        ("cd x || cat a", None),
        ("cd x && ls & cat a", None),
        ("(cd x); cat a", None),
        ("if true; then ls; cd x; fi; cat a", None),
        ("if (true) then cd x; fi; cat a", None),
        ("! cd x && cat a", None),
        ("HOME=/x; cat ~/a", None),
        ("cat '~/a'", None),
    ] {
        let activity = summarize(command);
        assert_eq!(activity.path.as_deref(), path, "{command}");
        assert_eq!(
            activity.target.is_some() && activity.kind != Kind::Running,
            path.is_some(),
            "{command}"
        );
    }
}

#[test]
fn long_and_deep_lines_name_only_what_is_surely_whole() {
    let filler = "x".repeat(32 << 10);
    check(&[
        (
            &format!("echo {}; cat SECRET", &filler[..6000]),
            "Running command",
        ),
        (&format!("cat > a.md <<'E'\n{filler}"), "Editing a.md"),
        (&"( ".repeat(50_000), "Running command"),
        (&format!("make {}", "\"$(".repeat(50_000)), "Running make"),
    ]);
}
