//! Writes rollouts with the line shapes of Codex 0.177.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Home, Value, ago, finish, fixtures, json, merge, read_json};

pub struct Rollout {
    pub id: String,
    pub path: PathBuf,
    pub file: File,
    /// Lines are stamped this many seconds ago.
    pub age: i64,
    total: u64,
}

impl Rollout {
    /// A session in `/code/<project>` whose turn has begun.
    pub fn new(home: &Home, project: &str) -> Self {
        Self::with(&home.codex, 0, json!({"cwd": format!("/code/{project}")}))
    }

    pub fn with(codex_home: &Path, age: i64, own: Value) -> Self {
        let (time, milliseconds) = (ago(age), format!("{:012x}", ago(age).as_millisecond()));
        let id = format!(
            "{}-{}-7000-8000-{:012x}",
            &milliseconds[..8],
            &milliseconds[8..],
            fastrand::u64(..1 << 48)
        );
        let mut header = json!({"id": id, "cwd": "/code/shop", "originator": "codex-tui", "source": "cli", "cli_version": "0.177.4", "git": {"branch": "main"}});
        merge(&mut header, own);
        let id = header["id"].as_str().unwrap().to_owned();
        let path = codex_home.join(format!(
            "sessions/{}-{id}.jsonl",
            time.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S")
        ));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let file = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .unwrap();
        let mut rollout = Self {
            id,
            path,
            file,
            age,
            total: 0,
        };
        rollout.line("session_meta", header).start();
        rollout
    }

    pub fn line(&mut self, kind: &str, payload: Value) -> &mut Self {
        let line = json!({"timestamp": ago(self.age), "type": kind, "payload": payload});
        self.file.write_all(format!("{line}\n").as_bytes()).unwrap();
        self
    }

    pub fn start(&mut self) -> &mut Self {
        self.line(
            "event_msg",
            json!({"type": "task_started", "turn_id": "f", "model_context_window": 258_400}),
        );
        self.line(
            "turn_context",
            json!({"model": "gpt-6.3-astra", "effort": "high"}),
        )
    }

    pub fn finish(&mut self) -> &mut Self {
        self.line("event_msg", json!({"type": "task_complete"}))
    }

    pub fn script(&mut self, source: &str) -> &mut Self {
        self.line(
            "response_item",
            json!({"type": "custom_tool_call", "call_id": "call", "name": "exec", "input": source}),
        )
    }

    pub fn run(&mut self, command: &str) -> &mut Self {
        self.script(&format!(
            "await tools.exec_command({})",
            json!({"cmd": command})
        ))
    }

    /// Runs the hook that Codex runs when it asks for an approval.
    pub fn ask_approval(&mut self, home: &Home) -> &mut Self {
        let mut payload = read_json(fixtures("hooks/permission-request-bash.json"));
        payload["session_id"] = self.id.clone().into();
        finish(&mut home.command(&["hook"]), payload.to_string().as_bytes());
        self
    }

    pub fn edit(&mut self, file: &str) -> &mut Self {
        self.script(&format!(
            "await tools.apply_patch({})",
            json!(format!("*** Begin Patch\n*** Update File: {file}\n"))
        ))
    }

    pub fn output(&mut self, text: &str) -> &mut Self {
        self.line(
            "response_item",
            json!({"type": "custom_tool_call_output", "call_id": "call", "output": text}),
        )
    }

    pub fn record(&mut self, model: &str, input: u64, output: u64) -> &mut Self {
        self.total += input + output;
        let usage =
            json!({"input_tokens": input, "output_tokens": output, "total_tokens": input + output});
        self.line(
            "token_usage_record",
            json!({"response_id": format!("resp{}", self.total), "model": model, "usage": usage}),
        )
    }

    pub fn limits(&mut self, own: Value) -> &mut Self {
        let window = |used: f64, minutes: i64| json!({"used_percent": used, "window_minutes": minutes, "resets_at": ago(-minutes * 30).as_second()});
        let mut limits = json!({"limit_id": "codex", "primary": window(12.0, 300), "secondary": window(34.0, 10_080), "plan_type": "pro"});
        merge(&mut limits, own);
        self.line(
            "event_msg",
            json!({"type": "token_count", "info": null, "rate_limits": limits}),
        )
    }

    /// One response of 21.2K tokens and $0.18, with the usual limits.
    pub fn respond(&mut self) -> &mut Self {
        self.record("gpt-6.3-astra", 21_000, 200).limits(json!({}))
    }

    pub fn lock_path(&self) -> PathBuf {
        self.path
            .ancestors()
            .nth(5)
            .unwrap()
            .join(format!("thread-writer-locks/{}.lock", self.id))
    }

    /// Holds the writer lock from another process, as Codex does, until that is dropped or killed.
    #[cfg(target_os = "linux")]
    pub fn hold_lock(&self) -> super::Running {
        super::write(self.lock_path(), "");
        let mut holder = std::process::Command::new("flock");
        holder
            .arg("--no-fork")
            .arg(self.lock_path())
            .args(["sh", "-c", "echo; exec sleep 600"])
            .stdout(std::process::Stdio::piped());
        let mut holder = holder.spawn().unwrap();
        std::io::Read::read_exact(holder.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        super::Running(holder)
    }

    /// Here the holder must be named as Codex is. Our own `hook` command stands in, since it waits for its input,
    /// and the locked file is its output.
    #[cfg(not(target_os = "linux"))]
    pub fn hold_lock(&self) -> super::Running {
        let folder = self.lock_path().parent().unwrap().to_owned();
        let name = format!(
            "codex-{}{}",
            fastrand::u32(..),
            std::env::consts::EXE_SUFFIX
        );
        let program = folder.with_file_name(name);
        fs::copy(super::BINARY, &program).unwrap();
        fs::create_dir_all(&folder).unwrap();
        let lock = File::create(self.lock_path()).unwrap();
        lock.lock().unwrap();
        let mut holder = std::process::Command::new(program);
        holder
            .arg("hook")
            .env("CODEX_HOME", folder.parent().unwrap())
            .stdin(std::process::Stdio::piped())
            .stdout(lock);
        super::Running(holder.spawn().unwrap())
    }
}
