//! Raises a window on sway, Hyprland, niri or X11.

use anyhow::{Context, Result, bail, ensure};
use kit::program::run;
use plugins_api::{ProcessInfo, variable};
use serde_json::Value;
use x11rb::CURRENT_TIME;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{AtomEnum, ClientMessageEvent, ConnectionExt, EventMask};

use super::window::{Window, choose};

/// How a compositor lists its windows as JSON.
struct Listing {
    program: &'static str,
    arguments: &'static [&'static str],
    id_key: &'static str,
    title_key: &'static str,
}

const SWAY: Listing = Listing {
    program: "swaymsg",
    arguments: &["-r", "-t", "get_tree"],
    id_key: "id",
    title_key: "name",
};
const HYPRLAND: Listing = Listing {
    program: "hyprctl",
    arguments: &["-j", "clients"],
    id_key: "address",
    title_key: "title",
};
const NIRI: Listing = Listing {
    program: "niri",
    arguments: &["msg", "-j", "windows"],
    id_key: "id",
    title_key: "title",
};

pub async fn raise(lineage: &[ProcessInfo], project: Option<&str>) -> Result<()> {
    let is_set = |name| variable(name).is_some();
    if is_set("SWAYSOCK") {
        let id = choose(SWAY.windows().await?, lineage, project)?;
        run("swaymsg", &[&format!("[con_id={id}] focus")]).await?;
    } else if is_set("HYPRLAND_INSTANCE_SIGNATURE") {
        let address = choose(HYPRLAND.windows().await?, lineage, project)?;
        focus_on_hyprland(&address).await?;
    } else if is_set("NIRI_SOCKET") {
        let id = choose(NIRI.windows().await?, lineage, project)?;
        run("niri", &["msg", "action", "focus-window", "--id", &id]).await?;
    } else if is_set("WAYLAND_DISPLAY") {
        // The window may still be an X11 one.
        ensure!(
            raise_on_x11(lineage, project).is_ok(),
            "this Wayland desktop gives programs no way to focus a window; sway, Hyprland and niri do"
        );
    } else if is_set("DISPLAY") {
        raise_on_x11(lineage, project)?;
    } else {
        bail!(
            "there is no desktop here (no DISPLAY or WAYLAND_DISPLAY, as over SSH); only tmux panes can be selected"
        );
    }
    Ok(())
}

impl Listing {
    async fn windows(&self) -> Result<Vec<Window<String>>> {
        let output = run(self.program, self.arguments).await?;
        let mut windows = Vec::new();
        self.collect(&serde_json::from_str(&output)?, &mut windows);
        Ok(windows)
    }

    /// Every object with a pid is a window, at any depth.
    fn collect(&self, value: &Value, windows: &mut Vec<Window<String>>) {
        if let Some(pid) = value["pid"].as_u64() {
            let mut id = value[self.id_key].to_string();
            id.retain(|c| c.is_ascii_alphanumeric());
            windows.push(Window {
                id,
                pid: pid as u32,
                title: value[self.title_key].as_str().unwrap_or_default().into(),
            });
        }
        let children: Vec<&Value> = match value {
            Value::Array(items) => items.iter().collect(),
            Value::Object(fields) => fields.values().collect(),
            _ => Vec::new(),
        };
        for child in children {
            self.collect(child, windows);
        }
    }
}

async fn focus_on_hyprland(address: &str) -> Result<()> {
    let window = format!("address:{address}");
    // Dispatchers are Lua from 0.55 on.
    let lua = format!("hl.dsp.focus({{ window = \"{window}\" }})");
    for arguments in [
        &["dispatch", "focuswindow", &window][..],
        &["dispatch", &lua],
    ] {
        let reply = run("hyprctl", arguments).await;
        if reply.is_ok_and(|reply| reply.trim() == "ok") {
            return Ok(());
        }
    }
    bail!("Hyprland refused")
}

fn raise_on_x11(lineage: &[ProcessInfo], project: Option<&str>) -> Result<()> {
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
    let ids = listed.value32().context("no window manager is running")?;
    let window = choose(ids.filter_map(describe).collect(), lineage, project)?;
    let request = ClientMessageEvent::new(
        32,
        window,
        atom("_NET_ACTIVE_WINDOW")?,
        [FROM_A_PAGER, CURRENT_TIME, 0, 0, 0],
    );
    let mask = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
    display.send_event(false, root, mask, request)?.check()?;
    Ok(())
}
