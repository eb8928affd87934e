//! Generates command lines and scripts from a grammar, with a canary everywhere but in a literal file operand.

use fastrand::Rng;
use plugins_api::Activity;

use crate::agents::codex::script::{self, Call};
use crate::engine::summary::shell;

const CANARY: &str = "CANARY";
const ROUNDS: usize = 4000;

/// A symbol such as `‹line›`, and the forms that it can take. The first form must not lead back to the symbol.
///
/// `‹'line›`, `‹"line›` and `‹js line›` quote the text of a symbol for a POSIX shell or for JavaScript.
type Rule = (&'static str, &'static [&'static str]);

const SHELL: &[Rule] = &[
    (
        "line",
        &[
            "‹command›",
            "‹command›",
            "‹command›‹joint›‹line›",
            "‹compound›",
            "‹compound›‹joint›‹line›",
        ],
    ),
    (
        "joint",
        &["; ", " && ", " || ", " | ", "\n", " # ‹bait line›\n"],
    ),
    (
        "compound",
        &[
            "( ‹line› )",
            "{ ‹line›; }",
            "if ‹line›; then ‹line›; else ‹line›; fi",
            "for x in ‹bait words›; do ‹line›; done",
            "case CANARY in\ncat|CANARY) ‹line›;; esac",
            "ls() { ‹bait›; }",
            "function ls {\n‹bait›\n}",
            "if (Test-Path CANARY) { Get-Content plain.rs } else { 'cat CANARY' }",
            "{ cat <<'END'\n‹bait›\nEND\n}",
            "{ cat > plain.rs <<END\n END\n‹bait›\nEND\n}",
            "[[ a && ‹bait words› ]]",
            "(( ‹bait words› ))",
        ],
    ),
    (
        "command",
        &[
            "‹wrapper›‹reader› plain.rs‹redirection›",
            "‹wrapper›‹reader› ‹expanded›‹redirection›",
            "‹wrapper›‹program› ‹argument› ‹argument›‹redirection›",
            "‹wrapper›‹reader› ‹option› CANARY plain.rs",
            "sed -n ‹option› 1p -e CANARY",
            "sed -i s/a/CANARY/ plain.rs",
            "tags=(‹bait words›)",
            "tags+=(\n‹bait words›\n)",
            "cd ‹argument›",
            "bash -lc ‹'line›",
            "sh -c ‹\"line› CANARY",
            "bash notify.sh -c ‹'bait›",
        ],
    ),
    (
        "wrapper",
        &[
            "",
            "",
            "A=‹'bait› ",
            "A=‹\"bait› ",
            "env -C CANARY ",
            "timeout 5 ",
            "sudo -u CANARY ",
        ],
    ),
    (
        "reader",
        &[
            "cat",
            "head -n 5",
            "tail -20",
            "nl -ba",
            "less",
            "sed -n 1,9p",
            "Get-Content -Raw",
        ],
    ),
    (
        "option",
        &["--unknown", "-d", "-p", "-e", "-Filter", "$OPTION"],
    ),
    (
        "program",
        &["echo", "echo", "ls", "rg", "git", "CANARY", "./cat"],
    ),
    (
        "redirection",
        &[
            "",
            "",
            " 2>CANARY",
            " <<< ‹argument›",
            " 2>&1",
            " >&CANARY",
            " > ‹expanded›",
        ],
    ),
    (
        "argument",
        &[
            "CANARY",
            "‹'bait›",
            "‹\"bait›",
            "‹expanded›",
            "\\; ‹bait words›",
            "a\\\n ‹bait words›",
            "a#b",
        ],
    ),
    (
        "expanded",
        &[
            "$CANARY",
            "CANARY*",
            "{CANARY,b}",
            "CANARY[0-9]",
            "~CANARY",
            "\"${x:-CANARY}\"",
            "${x:-; ‹bait words›; }",
            "$(‹line›)CANARY",
            "\"$(echo ‹argument›)/CANARY\"",
            "`echo ; ‹bait words›`",
            "<(echo ‹argument›)",
            "$'\\'; ‹bait words›; \\''",
        ],
    ),
    // Bait would name the canary if it were taken for a command, so it goes only where it is none.
    ("bait", &["‹bait words›", "‹bait line›", "a\n‹bait›\n"]),
    (
        "bait line",
        &[
            "‹bait words›",
            "‹noise›; ‹bait words›; ‹noise›",
            "echo > CANARY",
        ],
    ),
    ("bait words", &["‹reader› CANARY"]),
    (
        "noise",
        &["", "'", "\"", ")", "}", "\\", "`", "$(", "#", "é"],
    ),
];

const SCRIPT: &[Rule] = &[
    (
        "script",
        &[
            "‹statement›",
            "‹statement›;\n‹script›",
            "{ ‹script› }",
            "if (a) { ‹script› } else { ‹script› }",
        ],
    ),
    (
        "statement",
        &[
            "await tools.exec_command({cmd: ‹js line›‹options›})",
            "text(await tools.exec_command({cmd: ‹computed›‹options›}))",
            "tools.exec_command({cmd: ‹js bait›, ‹override›})",
            "let cmd = ‹js bait›; cmd += a; tools.exec_command({cmd})",
            "const name = ‹js bait›; list.map((name) => tools.exec_command({cmd: name}))",
            "const args = {cmd: ‹js bait›}; change(args); tools.exec_command(args)",
            "tools.apply_patch(`*** Begin Patch\\n*** Add File: CANARY${a}\\n`)",
            "tools.apply_patch(‹js patch› + a)",
            "text(‹js patch›); tools.apply_patch(a)",
            "text(‹js bait call›)",
            "text(`${a} ${`‹bait call›`}`)",
            "// ‹bait call›\n",
            "/* ‹bait call› */",
            "a = /[/]‹bait call›/",
            "if (a) /‹bait call›/.test(b)",
        ],
    ),
    (
        "options",
        &[
            "",
            ", workdir: '/CANARY'",
            ", justification: ‹js bait›",
            ", env: {cmd: ‹js bait›}",
        ],
    ),
    ("override", &["...rest", "cmd: other", "[key]: other"]),
    (
        "computed",
        &[
            "‹js bait› + a",
            "a + ‹computed›",
            "`‹bait words›${a}`",
            "‹js bait›.slice(3)",
            "[‹computed›].join(' ')",
        ],
    ),
    ("bait call", &["tools.exec_command({cmd: '‹bait words›'})"]),
    ("patch", &["*** Begin Patch\n*** Update File: CANARY"]),
];

struct Generator(Rng);

impl Generator {
    fn generate(&mut self, symbol: &str, depth: u8) -> String {
        if let Some(symbol) = symbol.strip_prefix('\'') {
            return format!("'{}'", self.generate(symbol, depth).replace('\'', r"'\''"));
        }
        if let Some(symbol) = symbol.strip_prefix('"') {
            let text = self.generate(symbol, depth);
            return format!(
                "\"{}\"",
                text.replace('\\', r"\\")
                    .replace('"', "\\\"")
                    .replace('$', r"\$")
                    .replace('`', r"\`")
            );
        }
        if let Some(symbol) = symbol.strip_prefix("js ") {
            return serde_json::json!(self.generate(symbol, depth)).to_string();
        }
        let (_, forms) = SHELL
            .iter()
            .chain(SCRIPT)
            .find(|(name, _)| *name == symbol)
            .expect(symbol);
        let mut form = if depth == 0 {
            forms[0]
        } else {
            forms[self.0.usize(..forms.len())]
        };
        let mut text = String::new();
        while let Some((before, rest)) = form.split_once('‹') {
            let (inner, after) = rest.split_once('›').unwrap();
            text += before;
            text += &self.generate(inner, depth.saturating_sub(1));
            form = after;
        }
        text + form
    }
}

fn script_activity(source: &str) -> Activity {
    let Call::Does(activity) = script::direct("exec", source) else {
        panic!("{source}")
    };
    activity
}

/// Whether the activity names a file, which may only be the one literal operand of the grammar.
fn names_plain_file(activity: &Activity, input: &str) -> bool {
    let target = activity.target.as_deref().unwrap_or_default();
    assert!(
        !target.to_uppercase().contains(CANARY),
        "{activity} from:\n{input}"
    );
    assert_eq!(
        activity.path.is_some(),
        target == "plain.rs",
        "{activity} from:\n{input}"
    );
    activity.path.is_some()
}

#[test]
fn a_command_line_shows_only_literal_operands() {
    let mut generator = Generator(Rng::with_seed(5));
    let lines = (0..ROUNDS).map(|_| generator.generate("line", 6));
    let named = lines
        .filter(|line| names_plain_file(&shell::summarize(line), line))
        .count();
    assert!(named > ROUNDS / 50, "only {named} lines named their file");
}

#[test]
fn a_script_shows_only_literal_operands_wherever_it_is_cut() {
    let mut generator = Generator(Rng::with_seed(6));
    let mut named = 0;
    for _ in 0..ROUNDS {
        let source = generator.generate("script", 6);
        let cut = &source[..source.floor_char_boundary(generator.0.usize(..source.len()))];
        names_plain_file(&script_activity(cut), cut);
        if names_plain_file(&script_activity(&source), &source) {
            named += 1;
        }
    }
    assert!(
        named > ROUNDS / 500,
        "only {named} scripts named their file"
    );
}

#[test]
fn a_literal_operand_is_named() {
    let mut generator = Generator(Rng::with_seed(7));
    for _ in 0..200 {
        let reader = generator.generate("reader", 1);
        let line = format!(
            "cd src && {reader} {CANARY} # {}",
            generator.generate("bait line", 3)
        );
        let source = format!(
            "await tools.exec_command({})",
            serde_json::json!({"cmd": line, "workdir": "/shop"})
        );
        assert_eq!(
            shell::summarize(&line).target.as_deref(),
            Some(CANARY),
            "{line}"
        );
        assert_eq!(
            script_activity(&source).path,
            Some(format!("/shop/src/{CANARY}")),
            "{source}"
        );
    }
}
