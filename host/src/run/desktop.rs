//! Starts from a desktop. Finder and Explorer open a terminal by themselves; Linux file managers do not.

/// Starts this program again in a new terminal if it was double-clicked. Returns whether it did.
#[cfg(target_os = "linux")]
pub fn reopen_in_terminal() -> bool {
    use std::os::unix::fs::FileTypeExt;

    use plugins_api::variable;

    const GUARD: &str = "CODEX_PRESENCE_TERMINAL_RELAUNCHED";
    const TERMINALS: [(&str, &[&str]); 8] = [
        ("x-terminal-emulator", &["-e"]),
        ("gnome-terminal", &["--"]),
        ("konsole", &["-e"]),
        ("xfce4-terminal", &["-x"]),
        ("alacritty", &["-e"]),
        ("kitty", &[]),
        ("wezterm", &["start", "--"]),
        ("xterm", &["-e"]),
    ];
    let any = |names: &[&str]| names.iter().any(|name| variable(name).is_some());
    // Launchers set these. A shell may have inherited them, but then there is a controlling terminal.
    let launched = any(&[
        "DESKTOP_STARTUP_ID",
        "XDG_ACTIVATION_TOKEN",
        "GIO_LAUNCHED_DESKTOP_FILE_PID",
    ]);
    let redirected = std::fs::metadata("/proc/self/fd/1")
        .is_ok_and(|output| output.is_file() || output.file_type().is_fifo());
    let from_desktop = launched
        && any(&["DISPLAY", "WAYLAND_DISPLAY"])
        && std::env::args_os().len() == 1
        && std::env::var_os(GUARD).is_none()
        && !redirected
        && std::fs::File::open("/dev/tty").is_err();
    let Some(own) = std::env::current_exe().ok().filter(|_| from_desktop) else {
        return false;
    };
    TERMINALS.iter().any(|(terminal, flags)| {
        std::process::Command::new(terminal)
            .args(*flags)
            .arg(&own)
            .env(GUARD, "1")
            .spawn()
            .is_ok()
    })
}

#[cfg(not(target_os = "linux"))]
pub fn reopen_in_terminal() -> bool {
    false
}

/// Closes the console window that Windows opens for a logon entry.
#[cfg_attr(windows, allow(unsafe_code))]
pub fn leave_console() {
    #[cfg(windows)]
    {
        use std::io::{IsTerminal, stderr, stdin, stdout};

        use windows_sys::Win32::System::Console::{
            FreeConsole, STD_ERROR_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
        };

        // The console's handles are closed with it, and the next files that we open would get their numbers.
        for (stream, is_console) in [
            (STD_INPUT_HANDLE, stdin().is_terminal()),
            (STD_OUTPUT_HANDLE, stdout().is_terminal()),
            (STD_ERROR_HANDLE, stderr().is_terminal()),
        ] {
            if is_console {
                // SAFETY: std asks for the handle at each use, and treats a write to a null one as done.
                unsafe { SetStdHandle(stream, std::ptr::null_mut()) };
            }
        }
        // SAFETY: it takes no arguments.
        unsafe { FreeConsole() };
    }
}

/// After a double click on Windows, the window would close before an error could be read.
#[cfg_attr(windows, allow(unsafe_code))]
pub fn hold_window_open() {
    #[cfg(windows)]
    {
        use std::io::IsTerminal;

        let mut pids = [0; 2];
        // SAFETY: the buffer holds as many pids as we say.
        let sharing = unsafe {
            windows_sys::Win32::System::Console::GetConsoleProcessList(pids.as_mut_ptr(), 2)
        };
        if sharing == 1 && std::env::args_os().len() == 1 && std::io::stdin().is_terminal() {
            eprintln!("Press Enter to close this window.");
            std::io::stdin().read_line(&mut String::new()).ok();
        }
    }
}
