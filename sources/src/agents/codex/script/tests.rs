//! Calls and scripts, and what is shown for them.

use super::*;

/// Each tool's name and input, and what is shown for them.
const CALLS: &[(&str, &str, &str)] = &[
    (
        "exec_command",
        r#"{"cmd": "cat caf\u00e9.txt"}"#,
        "Reading café.txt",
    ),
    (
        "shell",
        r#"{"command": ["bash", "-lc", "cargo test"]}"#,
        "Running cargo test",
    ),
    (
        "shell_command",
        r#"{"workdir": "cmd", "command": "git push SECRET"#,
        "Running git push",
    ),
    (
        "apply_patch",
        "*** Begin Patch\n*** Delete File: a/b.md\n*** End Patch",
        "Editing b.md",
    ),
    ("lookup", r#"{"cmd": "cat SECRET"}"#, "Running a tool"),
    (
        "exec",
        r#"text(await tools.exec_command({"cmd":'npm test', workdir: "SECRET"}))"#,
        "Running npm test",
    ),
    (
        "exec",
        "const cmd = `go vet`; await tools.exec_command({ cmd })",
        "Running go vet",
    ),
    (
        "exec",
        "await tools.exec_command({cmd: `cat ${SECRET}`})",
        "Reading",
    ),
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
    (
        "exec",
        "tools.exec_command(made()); tools.mcp__SECRET__x({cmd: 'cat SECRET'})",
        "Running a tool",
    ),
    (
        "exec",
        "tools.apply_patch(String.raw`*** Add File: C:\\SECRET\\new\\a.rs\n+x`)",
        "Editing a.rs",
    ),
    ("exec", "text(1 + 1)", "Running command"),
];

#[test]
fn calls_are_summarized() {
    for &(name, input, shown) in CALLS {
        let Call::Does(activity) = direct(name, input) else {
            panic!("{input}")
        };
        assert_eq!(activity.to_string(), shown, "{input}");
    }
    assert_eq!(
        direct("exec", "tools.write_stdin({chars: 'SECRET'})"),
        Call::Continues
    );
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
        let noise: String = (0..dice.usize(1..12))
            .map(|_| *dice.choice(&pieces).unwrap())
            .collect();
        direct("exec", &noise);
        let quoted = format!("text({})", serde_json::json!(noise));
        assert_eq!(
            direct("exec", &quoted),
            Call::Does(Kind::Running.into()),
            "{quoted}"
        );
    }
}

fn activity(name: &str, input: &str) -> Activity {
    let Call::Does(activity) = direct(name, input) else {
        panic!("{input}")
    };
    activity
}

#[test]
fn a_command_that_is_not_one_literal_names_no_file() {
    for script in [
        r#"tools.exec_command({cmd: "cat /home/SECRET/" + name})"#,
        r#"tools.exec_command({cmd: "cat SECRET".replace(a, b)})"#,
        "tools.exec_command({cmd: `cat SECRET ${`${a}`}`.trim(), ...rest}); tools.x.y",
        "tools.exec_command({cmd: ['cat', 'SECRET' + a]})",
        "tools.exec_command({cmd: 'cat SECRET', ...rest})",
        "tools.exec_command({cmd: 'cat SECRET', workdir})",
        "tools.exec_command({cmd: 'cat SECRET'",
        "let cmd = 'cat SECRET'; cmd = other; tools.exec_command({cmd})",
        "const cmd = 'cat SECRET'; list.map(cmd => tools.exec_command({cmd}))",
        "const cmd = 'cat SECRET'\n  + name; tools.exec_command({cmd})",
        "const args = {cmd: 'cat SECRET'}; args.cmd += a; tools.exec_command(args)",
        "const pattern = /tools.exec_command({cmd: 'cat SECRET'})/",
        "if (a) /tools.exec_command({cmd: 'cat SECRET'})/.test(b)",
        "/*/ tools.exec_command({cmd: 'cat SECRET'}) */",
        "const tools = mine; tools.exec_command({cmd: 'cat SECRET'})",
        "tools.apply_patch('*** Begin Patch\\n*** Add File: SECRET' + name)",
        "tools.apply_patch('*** Begin Patch\\n*** Add File: SECRET",
        "tools.apply_patch(`*** Begin Patch\\n*** Add File: SECRET${name}\\n`)",
        "text('*** Add File: SECRET'); tools.apply_patch(made())",
        "tools.view_image({path: 'SECRET' + name})",
    ] {
        assert_eq!(activity("exec", script).target, None, "{script}");
    }
}

#[test]
fn a_program_is_shown_even_if_its_arguments_are_not_known() {
    for (script, shown) in [
        (
            r#"const args={cmd:"cargo run -q"}; await tools.exec_command(args);"#,
            "Running cargo run",
        ),
        (
            "tools.exec_command({cmd: 'cargo test ' + name, workdir})",
            "Running cargo test",
        ),
        (
            "tools.exec_command({cmd: `cd ${folder} && make`})",
            "Running make",
        ),
    ] {
        assert_eq!(activity("exec", script).to_string(), shown, "{script}");
    }
}

#[test]
fn a_file_is_placed_in_the_folder_of_its_call() {
    for (name, input, path) in [
        (
            "exec_command",
            r#"{"cmd": "cd y && cat a", "workdir": "/x"}"#,
            "/x/y/a",
        ),
        ("exec_command", r#"{"cmd": "cat a", "workdir": null}"#, "a"),
        ("shell", r#"{"cwd": "x", "command": ["cat", "a"]}"#, "x/a"),
        (
            "apply_patch",
            r#"{"input": "*** Begin Patch\n*** Add File: x/a\n"}"#,
            "x/a",
        ),
        (
            "exec",
            "const workdir = '/x'\nawait tools.exec_command({cmd: 'cat a', workdir,})",
            "/x/a",
        ),
        (
            "exec",
            "text((await tools.exec_command({cmd: 'cat a'})).output.split(/['/]/))",
            "a",
        ),
        (
            "exec",
            "tools.apply_patch('*** Begin Patch\\n*** Add File: x/a\\n+cut sh",
            "x/a",
        ),
    ] {
        assert_eq!(activity(name, input).path.as_deref(), Some(path), "{input}");
    }
}
