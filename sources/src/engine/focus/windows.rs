//! Raises a top-level window on Windows. A tab cannot be chosen by pid.

#![allow(unsafe_code)]

use anyhow::{Result, ensure};
use plugins_api::ProcessInfo;
use windows_sys::Win32::Foundation::{HWND, LPARAM};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    EnumWindows, GetWindowTextW, GetWindowThreadProcessId, IsIconic, IsWindowVisible, SW_RESTORE,
    SetForegroundWindow, ShowWindow,
};

use super::window::{Window, choose};

unsafe extern "system" fn collect(id: HWND, list: LPARAM) -> i32 {
    let mut pid = 0;
    let mut title = [0; 256];
    // SAFETY: `list` is the vector that `raise` lends for this enumeration, and the buffers have the stated sizes.
    unsafe {
        let length = GetWindowTextW(id, title.as_mut_ptr(), title.len() as i32).max(0) as usize;
        if length > 0 && IsWindowVisible(id) != 0 {
            GetWindowThreadProcessId(id, &mut pid);
            (*(list as *mut Vec<Window<HWND>>)).push(Window {
                id,
                pid,
                title: String::from_utf16_lossy(&title[..length]),
            });
        }
    }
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
            ShowWindow(window, SW_RESTORE);
        }
        SetForegroundWindow(window)
    };
    ensure!(
        raised != 0,
        "Windows does not let a program in the background raise a window"
    );
    Ok(())
}
