//! Processes on macOS, from libproc.

#![allow(unsafe_code)]

use std::ffi::{OsString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::ptr::null_mut;

use jiff::Timestamp;
use libc::{proc_bsdinfo, proc_fdinfo, proc_vnodepathinfo, vnode_info_path};
use plugins_api::ProcessInfo;

use super::procargs;

/// Room for entries that appear between asking for a list's length and asking for the list.
const SPARE_ENTRIES: usize = 64;
/// From `<sys/proc_info.h>`, as is `vnode_fdinfowithpath`. The libc crate has neither.
const PROC_PIDFDVNODEPATHINFO: c_int = 2;

#[repr(C)]
struct vnode_fdinfowithpath {
    _proc_fileinfo: [u64; 3],
    pvip: vnode_info_path,
}

pub struct Table {}

impl Table {
    pub fn new(_root: Option<PathBuf>) -> Self {
        Self {}
    }

    /// The processes of all users.
    pub fn pids(&mut self) -> Vec<u32> {
        const PROC_ALL_PIDS: u32 = 1;
        // SAFETY: the call fills at most `size` bytes with pids.
        unsafe { list(|buffer, size| libc::proc_listpids(PROC_ALL_PIDS, 0, buffer, size)) }
    }

    /// This system does not tell.
    pub fn last_pid(&self) -> Option<u32> {
        None
    }

    /// The kernel's name for one of our processes: the cheapest thing to ask.
    pub fn name(&mut self, pid: u32) -> Option<String> {
        let info = own_process(pid)?;
        let name = text(&info.pbi_name).or_else(|| text(&info.pbi_comm))?;
        Some(name.to_string_lossy().into_owned())
    }

    /// `None` if the process is gone.
    pub fn started_at(&mut self, pid: u32) -> Option<Timestamp> {
        start_of(&own_process(pid)?)
    }

    /// `None` if the process is gone or another user's.
    pub fn inspect(&mut self, pid: u32) -> Option<ProcessInfo> {
        let info = own_process(pid)?;
        Some(ProcessInfo {
            pid,
            parent: info.pbi_ppid,
            arguments: arguments(pid).unwrap_or_default(),
            executable: executable(pid),
            folder: folder(pid),
            started_at: start_of(&info)?,
            start_ticks: None,
            tty: tty(&info),
        })
    }

    pub fn open_files(&mut self, pid: u32) -> Vec<PathBuf> {
        let pid = pid.cast_signed();
        // SAFETY: this flavor fills at most `size` bytes with `proc_fdinfo`s.
        let descriptors: Vec<proc_fdinfo> = unsafe {
            list(|buffer, size| libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, buffer, size))
        };
        let path = |descriptor: proc_fdinfo| {
            let number = descriptor.proc_fd;
            // SAFETY: this flavor fills a `vnode_fdinfowithpath`.
            let info: vnode_fdinfowithpath = unsafe {
                record(|buffer, size| {
                    libc::proc_pidfdinfo(pid, number, PROC_PIDFDVNODEPATHINFO, buffer, size)
                })
            }?;
            path_of(&info.pvip)
        };
        descriptors
            .into_iter()
            .filter(|descriptor| descriptor.proc_fdtype.cast_signed() == libc::PROX_FDTYPE_VNODE)
            .filter_map(path)
            .collect()
    }
}

/// # Safety
/// `T` is plain C data. `fill` writes at most the given size to the buffer, and returns how much it wrote.
unsafe fn record<T>(fill: impl FnOnce(*mut c_void, c_int) -> c_int) -> Option<T> {
    let (mut value, size) = (MaybeUninit::<T>::zeroed(), size_of::<T>() as c_int);
    // SAFETY: any bytes are a valid `T`.
    (fill(value.as_mut_ptr().cast(), size) == size).then(|| unsafe { value.assume_init() })
}

/// # Safety
/// As for [`record`]. Given no buffer, `fill` returns the size that it needs.
unsafe fn list<T>(fill: impl Fn(*mut c_void, c_int) -> c_int) -> Vec<T> {
    let entries_in = |bytes: c_int| bytes.max(0) as usize / size_of::<T>();
    let room = entries_in(fill(null_mut(), 0)) + SPARE_ENTRIES;
    let mut entries = Vec::<T>::with_capacity(room);
    let size = (room * size_of::<T>()) as c_int;
    let filled = entries_in(fill(entries.as_mut_ptr().cast(), size));
    // SAFETY: that many entries have been written.
    unsafe { entries.set_len(filled) };
    entries
}

fn own_process(pid: u32) -> Option<proc_bsdinfo> {
    let pid = pid.cast_signed();
    // SAFETY: this flavor fills a `proc_bsdinfo`.
    let info: proc_bsdinfo = unsafe {
        record(|buffer, size| libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, buffer, size))
    }?;
    let is_own = info.pbi_uid == rustix::process::getuid().as_raw();
    (is_own && info.pbi_status != libc::SZOMB).then_some(info)
}

fn start_of(info: &proc_bsdinfo) -> Option<Timestamp> {
    let microseconds = info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec;
    Timestamp::from_microsecond(microseconds.cast_signed()).ok()
}

fn folder(pid: u32) -> Option<PathBuf> {
    let pid = pid.cast_signed();
    // SAFETY: this flavor fills a `proc_vnodepathinfo`.
    let info: proc_vnodepathinfo = unsafe {
        record(|buffer, size| libc::proc_pidinfo(pid, libc::PROC_PIDVNODEPATHINFO, 0, buffer, size))
    }?;
    path_of(&info.pvi_cdir)
}

fn executable(pid: u32) -> Option<PathBuf> {
    let mut path = [0; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    let size = path.len() as u32;
    // SAFETY: the buffer has the size that we pass. A failure leaves it empty.
    unsafe { libc::proc_pidpath(pid.cast_signed(), path.as_mut_ptr().cast(), size) };
    text(&path).map(PathBuf::from)
}

fn arguments(pid: u32) -> Option<Vec<String>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.cast_signed()];
    let mut ask = |buffer: *mut c_void, mut size: usize| {
        // SAFETY: `name` has three parts, and the buffer is null or has `size` bytes.
        let status =
            unsafe { libc::sysctl(name.as_mut_ptr(), 3, buffer, &mut size, null_mut(), 0) };
        (status == 0).then_some(size)
    };
    // A buffer that is too short would be given the end of the block, and not its start.
    let mut block = vec![0_u8; ask(null_mut(), 0)?];
    let filled = ask(block.as_mut_ptr().cast(), block.len())?;
    procargs::arguments(block.get(..filled)?)
}

fn tty(info: &proc_bsdinfo) -> Option<PathBuf> {
    // Pseudo-terminals are numbered by the minor part of their device number.
    let path = PathBuf::from(format!("/dev/ttys{:03}", info.e_tdev & 0xff_ffff));
    (path.metadata().ok()?.rdev() == u64::from(info.e_tdev)).then_some(path)
}

fn path_of(vnode: &vnode_info_path) -> Option<PathBuf> {
    text(vnode.vip_path.as_flattened()).map(PathBuf::from)
}

/// A C string that may fill its whole field. `None` if it is empty.
fn text(field: &[c_char]) -> Option<OsString> {
    let bytes = field.iter().map(|byte| byte.cast_unsigned());
    let bytes: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
    (!bytes.is_empty()).then(|| OsString::from_vec(bytes))
}
