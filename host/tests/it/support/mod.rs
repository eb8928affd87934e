pub mod discord;
mod http;
#[cfg(target_os = "linux")]
pub mod recording;
pub mod rollout;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use discord::{Behaviour, Discord};
pub use http::{Received, Server};
use jiff::{SignedDuration, Timestamp};
use kit::files::list;
pub use rollout::Rollout;
pub use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_codex-discord-presence");
/// Far longer than anything should take: these tests check what happens, and benchmarks how fast.
pub const PATIENCE: Duration = Duration::from_secs(40);

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .into()
}

pub fn fixtures(name: &str) -> PathBuf {
    repository().join("fixtures").join(name)
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = list(folder)
        .flat_map(|path| {
            if path.is_dir() {
                files_below(&path)
            } else {
                vec![path]
            }
        })
        .collect();
    found.sort();
    found
}

pub fn set_modified(path: &Path, time: Timestamp) {
    fs::File::options()
        .write(true)
        .open(path)
        .unwrap()
        .set_modified(time.try_into().unwrap())
        .unwrap();
}

pub fn ago(seconds: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_secs(seconds)
}

pub fn pause(seconds: f64) {
    std::thread::sleep(Duration::from_secs_f64(seconds));
}

/// Looks again and again until `accept` is satisfied, and shows the last look if it never is.
#[track_caller]
pub fn eventually<T: std::fmt::Debug>(
    mut look: impl FnMut() -> T,
    accept: impl Fn(&T) -> bool,
) -> T {
    let began = Instant::now();
    loop {
        let seen = look();
        if accept(&seen) {
            return seen;
        }
        assert!(began.elapsed() < PATIENCE, "gave up; last saw {seen:#?}");
        pause(0.05);
    }
}

/// Moves every time in a recorded value.
pub fn shift(value: &mut Value, by: SignedDuration) {
    match value {
        Value::String(text) => {
            *text = text
                .parse::<Timestamp>()
                .map_or(text.clone(), |time| (time + by).to_string())
        }
        Value::Number(number) => match number.as_i64() {
            Some(seconds @ 1_700_000_000..1_900_000_000) => *value = json!(seconds + by.as_secs()),
            Some(milliseconds @ 1_700_000_000_000..1_900_000_000_000) => {
                *value = json!(milliseconds + by.as_millis() as i64)
            }
            _ => {}
        },
        Value::Array(items) => items.iter_mut().for_each(|item| shift(item, by)),
        Value::Object(map) => map.values_mut().for_each(|item| shift(item, by)),
        _ => {}
    }
}

pub fn shift_lines(text: &str, by: SignedDuration) -> String {
    let values = serde_json::Deserializer::from_str(text)
        .into_iter::<Value>()
        .map(Result::unwrap);
    let shifted = |mut value| {
        shift(&mut value, by);
        format!("{value}\n")
    };
    values.map(shifted).collect()
}

fn merge(base: &mut Value, more: Value) {
    match (base.as_object_mut(), more) {
        (Some(base), Value::Object(more)) => more
            .into_iter()
            .for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value)),
        (_, more) => *base = more,
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn finish(command: &mut Command, input: &[u8]) -> Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output {
        code: output.status.code().unwrap_or(-1),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

/// A process that is killed when the test ends.
pub struct Running(pub Child);

impl Running {
    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn is_alive(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually(|| self.0.try_wait().unwrap(), Option::is_some)
            .unwrap()
            .code()
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// A scratch home. The program sees neither this machine's Discord nor its agents.
pub struct Home {
    _folder: tempfile::TempDir,
    pub path: PathBuf,
    pub codex: PathBuf,
    pub binary: PathBuf,
    pub variables: Vec<(&'static str, String)>,
}

impl Drop for Home {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("The program's log:\n{}", self.log());
        }
    }
}

impl Home {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = dunce::canonicalize(folder.path()).unwrap();
        let home = Self {
            codex: path.join(".codex"),
            path,
            _folder: folder,
            binary: BINARY.into(),
            variables: Vec::new(),
        };
        fs::create_dir_all(home.codex.join("sessions")).unwrap();
        fs::create_dir(home.path.join("bin")).unwrap();
        home.configure(json!({}));
        home
    }

    pub fn with(config: Value) -> Self {
        let home = Self::new();
        home.configure(config);
        home
    }

    /// Runs the example that has more plugins.
    pub fn extended(mut self) -> Self {
        self.binary = env!("CARGO_BIN_EXE_extended").into();
        self
    }

    pub fn config_path(&self) -> PathBuf {
        self.codex.join("discord-presence-config.json")
    }

    pub fn socket(&self) -> PathBuf {
        let name = self.path.file_name().unwrap().to_str().unwrap();
        if cfg!(windows) {
            format!(r"\\.\pipe\fake-discord{name}").into()
        } else {
            self.path.join("discord")
        }
    }

    pub fn config(&self, own: Value) -> Value {
        let agents =
            json!({"proc_root": self.path.join("proc"), "enabled": cfg!(target_os = "linux")});
        let mut config = json!({"discord": {"socket": self.socket()}, "plugins": {"agents": agents, "wsl": {"enabled": false}, "windows": {"enabled": false}}});
        merge(&mut config, own);
        config
    }

    pub fn configure(&self, own: Value) {
        write(self.path.join("draft"), format!("{:#}", self.config(own)));
        fs::rename(self.path.join("draft"), self.config_path()).unwrap();
    }

    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let home = self.path.to_str().unwrap();
        let path = if cfg!(windows) {
            format!(r"{home}\bin;C:\windows\system32")
        } else {
            format!("{home}/bin:/usr/bin:/bin")
        };
        let folders = ["HOME", "USERPROFILE", "XDG_RUNTIME_DIR", "TMPDIR", "TEMP"]
            .map(|name| (name, home.to_owned()));
        let system = ["SystemRoot", "PATHEXT", "ComSpec"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var(name).ok()?)));
        folders
            .into_iter()
            .chain(system)
            .chain([("PATH", path), ("TZ", "UTC".into())])
            .chain(self.variables.clone())
            .collect()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .args(arguments)
            .env_clear()
            .envs(self.environment())
            .current_dir(&self.path);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        finish(&mut self.command(arguments), b"")
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert_eq!(
            (output.code, &*output.err),
            (0, ""),
            "{arguments:?}: {}",
            output.out
        );
        output.out
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ok(arguments)).unwrap()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.json(&["status", "--json"])
    }

    /// The value at a JSON pointer into `status --json`.
    #[track_caller]
    pub fn get(&self, pointer: &str) -> Value {
        self.status().pointer(pointer).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn await_status(&self, pointer: &str, wanted: impl Into<Value>) -> Value {
        let wanted = wanted.into();
        eventually(
            || self.status(),
            |status| *status.pointer(pointer).unwrap_or(&Value::Null) == wanted,
        )
    }

    /// Its output goes to [`Self::log`].
    pub fn spawn(&self, arguments: &[&str]) -> Running {
        let log = fs::File::options()
            .create(true)
            .append(true)
            .open(self.path.join("log"))
            .unwrap();
        Running(
            self.command(arguments)
                .stdin(Stdio::null())
                .stdout(log.try_clone().unwrap())
                .stderr(log)
                .spawn()
                .unwrap(),
        )
    }

    /// Returns once the instance answers.
    #[track_caller]
    pub fn start(&self, arguments: &[&str]) -> Running {
        let running = self.spawn(arguments);
        self.await_instance(running.pid());
        running
    }

    #[track_caller]
    pub fn await_instance(&self, pid: u32) {
        // The note that names an instance comes a moment before its socket does.
        self.await_status("/running/pid", pid);
        pause(0.1);
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path.join("log")).unwrap_or_default()
    }

    /// A stand-in program on the home's PATH.
    #[cfg(unix)]
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.path.join("bin").join(name);
        // Written by another process: a descriptor of ours could leak into a parallel test's child, and make it busy.
        let copy = finish(
            Command::new("sh")
                .args(["-c", r#"cat > "$0" && chmod +x "$0""#])
                .arg(&path),
            format!("#!/bin/sh\n{body}\n").as_bytes(),
        );
        assert_eq!(copy.code, 0);
        path
    }
}
