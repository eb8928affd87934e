//! Raises a top-level window on Windows. A tab cannot be chosen by pid.

#![allow(unsafe_code)]

use anyhow::{Result, ensure};
use plugins_api::ProcessInfo;
use windows_sys::Win32::Foundation::{HWND, LPARAM};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    EnumWindows, GA_ROOTOWNER, GetAncestor, GetClassNameW, GetWindowTextW,
    GetWindowThreadProcessId, IsIconic, IsWindowVisible, SW_RESTORE, SetForegroundWindow,
    ShowWindowAsync,
};

use super::window::{Window, choose};

/// A console that a terminal draws has a stand-in window of this class. That belongs to the console's first program,
/// and is owned by the terminal's window, even where the terminal is no parent, as for a shell opened from Start.
const STAND_IN_CLASS: &str = "PseudoConsoleWindow";

/// A window's title or class, by the call that gives it.
fn text_of(id: HWND, get: unsafe extern "system" fn(HWND, *mut u16, i32) -> i32) -> String {
    let mut text = [0; 256];
    // SAFETY: both calls write at most as many units as they are told, and fail on a window that has closed.
    let length = unsafe { get(id, text.as_mut_ptr(), text.len() as i32) };
    String::from_utf16_lossy(&text[..length.max(0) as usize])
}

/// The window that the user sees for a top-level one, if any, with the process that it stands for.
fn describe(listed: HWND) -> Option<Window<HWND>> {
    let is_stand_in = text_of(listed, GetClassNameW) == STAND_IN_CLASS;
    let mut pid = 0;
    // SAFETY: `pid` outlives the call, and all three fail harmlessly on a window that has closed.
    let (id, is_visible) = unsafe {
        GetWindowThreadProcessId(listed, &mut pid);
        let id = if is_stand_in {
            GetAncestor(listed, GA_ROOTOWNER)
        } else {
            listed
        };
        (id, IsWindowVisible(id) != 0)
    };
    let title = text_of(id, GetWindowTextW);
    // An editor's terminal leaves its stand-in without an owner.
    let is_unowned = is_stand_in && id == listed;
    (is_visible && !is_unowned && !title.is_empty()).then_some(Window { id, pid, title })
}

unsafe extern "system" fn collect(id: HWND, list: LPARAM) -> i32 {
    // SAFETY: `list` is the vector that `raise` lends for this enumeration.
    let windows = unsafe { &mut *(list as *mut Vec<Window<HWND>>) };
    windows.extend(describe(id));
    1
}

pub async fn raise(lineage: &[ProcessInfo], project: Option<&str>) -> Result<()> {
    let mut windows: Vec<Window<HWND>> = Vec::new();
    // SAFETY: the vector outlives the call, which uses it from this thread alone.
    unsafe { EnumWindows(Some(collect), &raw mut windows as LPARAM) };
    // Explorer is the parent of whatever was started from the desktop, and its windows are not the agent's.
    let is_explorer = |process: &ProcessInfo| {
        process
            .executable
            .as_ref()
            .and_then(|path| path.file_name())
            .is_some_and(|name| name.eq_ignore_ascii_case("explorer.exe"))
    };
    let end = lineage
        .iter()
        .position(is_explorer)
        .unwrap_or(lineage.len());
    let window = choose(windows, &lineage[..end], project)?;
    // SAFETY: these calls fail harmlessly on a window that has closed since.
    let raised = unsafe {
        if IsIconic(window) != 0 {
            ShowWindowAsync(window, SW_RESTORE);
        }
        SetForegroundWindow(window)
    };
    ensure!(
        raised != 0,
        "Windows does not let a program in the background raise a window"
    );
    Ok(())
}
