use plugins_api::config::{FolderRule, RuleMode};

use super::credentials::holds_credentials;
use super::*;

fn covers(rule: &str, folder: &str) -> bool {
    let rule = Rule::new(&FolderRule {
        path: rule.into(),
        mode: RuleMode::Hide,
        alias: None,
    });
    ComparablePath::meanings(folder)
        .iter()
        .any(|name| rule.covers(name, &[ComparablePath::new("/data/ada")]))
}

#[test]
fn a_rule_covers_its_folder_and_all_below_however_it_is_written() {
    for (rule, folder, covered) in [
        ("~/clients/**", "/data/ada/clients", true),
        ("~/clients/", "/data/ada/clients/a/b", true),
        ("~/clients", "/data/ada/clients-old", false),
        ("~/clients", "/data/bob/clients", false),
        ("~/clients", "/home/ada/clients/x", true),
        ("~/clients", r"C:\home\ada\clients\x", true),
        ("~/c*/secret", "/data/ada/code/secret/x", true),
        ("~/c*/secret", "/data/ada/code/x/secret", false),
        ("**/secret", "/secret/x", true),
        ("**/[old] work", "/srv/a/[old] work/x", true),
        ("/srv/[ab]", "/srv/a/x", true),
        ("$HOME/clients", "/data/ada/clients", true),
        (
            r#""%USERPROFILE%\My Clients""#,
            r"C:\Users\Ada\My Clients",
            true,
        ),
        ("~/a, ~/b", "/data/ada/a", true),
        ("~/a;~/b:~/c", "/data/ada/b", true),
        ("~/acme/**/*", "/data/ada/acme", true),
        ("/srv/Ada's work", "/srv/Ada's work", true),
        (r"C:\Code\**", "/mnt/c/code/x", true),
        (r"C:\Code", r"D:\Code", false),
        (r"\\nas\work", r"\\?\UNC\nas\work\x", true),
        (
            r"\\wsl$\Ubuntu\srv",
            r"\\?\UNC\wsl.localhost\Ubuntu\srv\x",
            true,
        ),
        ("/**", "/anything", true),
    ] {
        assert_eq!(covers(rule, folder), covered, "{rule} on {folder}");
    }
}

#[test]
fn a_rule_that_cannot_be_understood_is_refused_and_any_folder_can_have_one() {
    for rule in [
        "clients",
        "",
        "~ada/x",
        "~/$USER/x",
        r"C:\%WORK%\x",
        "~/{a,b}",
        "~/a**",
        "C:\tmp",
    ] {
        assert!(readings(rule).is_err(), "{rule}");
    }
    for folder in [
        "/srv/$work",
        "/srv/{a,b}",
        "/srv/a**",
        "/srv/a\nb",
        "/srv/[x",
        "/srv/%abc%",
        "/data/ada/x ",
    ] {
        assert!(
            covers(&rule_path_for(folder, "/data/ada".as_ref()), folder),
            "{folder}"
        );
    }
}

/// Each name, in spellings that mean the same folder.
const NAMES: [&[&str]; 6] = [
    &[
        "clients",
        "Clients",
        "CLIENTS",
        "clients\u{200b}",
        "clients ",
    ],
    &["Müller", "Mu\u{308}ller", "MÜLLER"],
    &["My Work", "my work", "My\u{a0}Work"],
    &["[old] work", "[OLD] work"],
    &["한글", "\u{1112}\u{1161}\u{11ab}\u{1100}\u{1173}\u{11af}"],
    &["straße", "STRASSE"],
];

fn spell(
    dice: &mut fastrand::Rng,
    start: &str,
    names: &[usize],
    dress: impl Fn(&str) -> String,
) -> String {
    let separator = if start.contains('\\') {
        "\\"
    } else {
        *dice.choice(&["/", "//", "/./", "/x/../"]).unwrap()
    };
    let parts = names
        .iter()
        .map(|&name| format!("{separator}{}", dress(dice.choice(NAMES[name]).unwrap())));
    start.to_owned() + &parts.collect::<String>()
}

#[test]
fn any_spelling_of_a_rule_covers_any_spelling_of_its_folder_and_no_other() {
    let mut dice = fastrand::Rng::with_seed(10);
    let systems: [[&[&str]; 2]; 2] = [
        [
            &["~", "$HOME", "/home/ada", r"\\wsl$\U\home\ada"],
            &["/home/ada", r"C:\home\ada", r"\\?\UNC\wsl$\U\home\ada"],
        ],
        [
            &["~", r"C:\Users\Ada", "c:/users/ada", "/mnt/c/Users/Ada"],
            &[r"\\?\C:\Users\Ada", "/mnt/c/Users/Ada"],
        ],
    ];
    for _ in 0..3000 {
        let [rule_starts, folder_starts] = *dice.choice(&systems).unwrap();
        let mut names: Vec<usize> = (0..dice.usize(1..4))
            .map(|_| dice.usize(..NAMES.len()))
            .collect();
        let (start, quoting) = (*dice.choice(rule_starts).unwrap(), dice.u8(..4));
        let rule = spell(&mut dice, start, &names, |name| match quoting {
            1 => format!("\"{name}\""),
            2 if !start.contains('\\') => format!("'{name}'"),
            3 if !start.contains('\\') => name.trim().replace(' ', r"\ ").replace('[', r"\["),
            _ => name.trim().into(),
        }) + dice.choice(["", "/", "/**"]).unwrap();
        let start = *dice.choice(folder_starts).unwrap();
        let folder = spell(&mut dice, start, &names, str::to_owned)
            + dice.choice(["", "/", "/src"]).unwrap();
        assert!(covers(&rule, &folder), "{rule} on {folder}");
        let changed = dice.usize(..names.len());
        names[changed] = (names[changed] + 1) % NAMES.len();
        let other = spell(&mut dice, start, &names, str::to_owned);
        assert!(!covers(&rule, &other), "{rule} on {other}");
    }
}

#[test]
fn files_of_credentials_are_told_from_code_about_them() {
    let holds = |path: &str| holds_credentials(&ComparablePath::new(path));
    for path in [
        ".env.production",
        "prod.env",
        "a.PEM",
        "a.key.bak",
        "server.pem~",
        "prod.env.local",
        "deploy_key",
        "id_ed25519",
        "/a/.ssh/config",
        "client_secret_1.json",
    ] {
        assert!(holds(path), "{path}");
    }
    for path in [
        "environment.rs",
        "secrets.rs",
        "src/secrets/mod.rs",
        "user.key.ts",
        "keys.md",
        "package.json",
        "Makefile",
        "token.rs",
    ] {
        assert!(!holds(path), "{path}");
    }
}
