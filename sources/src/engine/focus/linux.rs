//! Raises a window on sway, Hyprland, niri or X11.

use anyhow::{Context, Result, bail, ensure};
use kit::program::run;
use plugins_api::{ProcessInfo, variable};
use serde_json::Value;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{AtomEnum, ClientMessageEvent, ConnectionExt, EventMask};

use super::{Window, choose};

pub async fn raise(lineage: &[ProcessInfo], project: Option<&str>) -> Result<()> {
    let find = async |program, arguments, id, title| {
        let mut windows = Vec::new();
        collect(
            &serde_json::from_str(&run(program, arguments).await?)?,
            id,
            title,
            &mut windows,
        );
        choose(windows, lineage, project)
    };
    let set = |name| variable(name).is_some();
    if set("SWAYSOCK") {
        let id = find("swaymsg", &["-r", "-t", "get_tree"], "id", "name").await?;
        run("swaymsg", &[&format!("[con_id={id}] focus")]).await?;
    } else if set("HYPRLAND_INSTANCE_SIGNATURE") {
        let window = format!(
            "address:{}",
            find("hyprctl", &["-j", "clients"], "address", "title").await?
        );
        let done = |said: Result<String>| said.is_ok_and(|said| said.trim() == "ok");
        // Dispatchers are Lua from 0.55 on.
        let lua = format!("hl.dsp.focus({{ window = \"{window}\" }})");
        ensure!(
            done(run("hyprctl", &["dispatch", "focuswindow", &window]).await)
                || done(run("hyprctl", &["dispatch", &lua]).await),
            "Hyprland refused"
        );
    } else if set("NIRI_SOCKET") {
        let id = find("niri", &["msg", "-j", "windows"], "id", "title").await?;
        run("niri", &["msg", "action", "focus-window", "--id", &id]).await?;
    } else if set("WAYLAND_DISPLAY") {
        // The window may still be an X11 one.
        x11(lineage, project)
            .ok()
            .context("this Wayland desktop gives programs no way to focus a window; sway, Hyprland and niri do")?;
    } else if set("DISPLAY") {
        x11(lineage, project)?;
    } else {
        bail!(
            "there is no desktop here (no DISPLAY or WAYLAND_DISPLAY, as over SSH); only tmux panes can be selected"
        );
    }
    Ok(())
}

/// Every object with a pid, at any depth.
fn collect(value: &Value, id: &str, title: &str, windows: &mut Vec<Window<String>>) {
    if let Some(pid) = value["pid"].as_u64() {
        let id = value[id]
            .to_string()
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .collect();
        windows.push(Window {
            id,
            pid: pid as u32,
            title: value[title].as_str().unwrap_or_default().into(),
        });
    }
    let children = value.as_array().into_iter().flatten().chain(
        value
            .as_object()
            .into_iter()
            .flat_map(|object| object.values()),
    );
    children.for_each(|child| collect(child, id, title, windows));
}

fn x11(lineage: &[ProcessInfo], project: Option<&str>) -> Result<()> {
    /// Says that the request comes from a pager, which window managers obey.
    const FROM_A_PAGER: u32 = 2;
    let (display, screen) = x11rb::connect(None).context("cannot reach the X server")?;
    let root = display.setup().roots[screen].root;
    let atom = |name: &str| anyhow::Ok(display.intern_atom(false, name.as_bytes())?.reply()?.atom);
    let property = |window, name| {
        anyhow::Ok(
            display
                .get_property(false, window, atom(name)?, AtomEnum::ANY, 0, 4096)?
                .reply()?,
        )
    };
    let describe = |id| {
        let title = ["_NET_WM_NAME", "WM_NAME"].iter().find_map(|name| {
            Some(property(id, name).ok()?.value).filter(|title| !title.is_empty())
        });
        let pid = property(id, "_NET_WM_PID").ok()?.value32()?.next()?;
        Some(Window {
            id,
            pid,
            title: String::from_utf8_lossy(&title.unwrap_or_default()).into_owned(),
        })
    };
    let listed = property(root, "_NET_CLIENT_LIST")?;
    let window = choose(
        listed
            .value32()
            .context("no window manager is running")?
            .filter_map(describe)
            .collect(),
        lineage,
        project,
    )?;
    let request = ClientMessageEvent::new(
        32,
        window,
        atom("_NET_ACTIVE_WINDOW")?,
        [FROM_A_PAGER, x11rb::CURRENT_TIME, 0, 0, 0],
    );
    Ok(display
        .send_event(
            false,
            root,
            EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY,
            request,
        )?
        .check()?)
}
