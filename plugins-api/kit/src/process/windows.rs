//! Processes on Windows. The list opens none of them, and no handle outlives the call that needs it.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::OsString;
use std::mem::offset_of;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::ptr::null_mut;

use jiff::Timestamp;
use plugins_api::ProcessInfo;
use widestring::{U16CStr, U16CString};
use windows_sys::Wdk::System::Threading::{
    NtQueryInformationProcess, PROCESSINFOCLASS, ProcessBasicInformation,
    ProcessCommandLineInformation, ProcessWow64Information,
};
use windows_sys::Win32::Foundation::{
    FILETIME, HANDLE, INVALID_HANDLE_VALUE, LocalFree, STILL_ACTIVE, UNICODE_STRING,
};
use windows_sys::Win32::Security::Authorization::ConvertSidToStringSidW;
use windows_sys::Win32::Security::{
    EqualSid, GetTokenInformation, SECURITY_MAX_SID_SIZE, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, OpenProcess, OpenProcessToken, PEB, PROCESS_BASIC_INFORMATION,
    PROCESS_NAME_WIN32, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_VM_READ,
    QueryFullProcessImageNameW, RTL_USER_PROCESS_PARAMETERS,
};
use windows_sys::Win32::UI::Shell::CommandLineToArgvW;

/// The most UTF-16 units in a path or a command line, with the terminator.
const LONGEST_TEXT: usize = 32_768;
/// A `FILETIME` counts tenths of a microsecond from 1601.
const MICROSECONDS_BEFORE_1970: i64 = 11_644_473_600_000_000;

const COMMAND_LINE: usize = offset_of!(RTL_USER_PROCESS_PARAMETERS, CommandLine);
/// `CurrentDirectory` follows five pointer-sized fields, in the part that Microsoft documents as reserved.
const CURRENT_FOLDER: usize =
    offset_of!(RTL_USER_PROCESS_PARAMETERS, Reserved2) + 5 * size_of::<usize>();

pub struct Table {
    /// As of the last `pids`.
    names: HashMap<u32, String>,
}

impl Table {
    pub fn new(_root: Option<PathBuf>) -> Self {
        Self {
            names: HashMap::new(),
        }
    }

    /// The processes of all users.
    pub fn pids(&mut self) -> Vec<u32> {
        self.names = names().unwrap_or_default();
        self.names.keys().copied().collect()
    }

    /// This system does not tell.
    pub fn last_pid(&self) -> Option<u32> {
        None
    }

    /// The name of the executable's file, as of the last `pids`.
    pub fn name(&mut self, pid: u32) -> Option<String> {
        self.names.get(&pid).cloned()
    }

    /// `None` if the process is gone.
    pub fn started_at(&mut self, pid: u32) -> Option<Timestamp> {
        let process = Process::open(pid, PROCESS_QUERY_LIMITED_INFORMATION)?;
        process.while_running()?;
        process.started_at()
    }

    /// `None` if the process is gone or another user's.
    pub fn inspect(&mut self, pid: u32) -> Option<ProcessInfo> {
        let process = Process::open(pid, PROCESS_QUERY_LIMITED_INFORMATION)?;
        let basics = process.while_running()?;
        if !process.is_ours()? {
            return None;
        }
        // An elevated process cannot be read, so its folder stays unknown.
        let parameter = |offset| Process::parameter(pid, basics.PebBaseAddress, offset);
        let line = process.command_line().or_else(|| parameter(COMMAND_LINE));
        let folder = process.is_64_bit().then(|| parameter(CURRENT_FOLDER));
        Some(ProcessInfo {
            pid,
            parent: basics.InheritedFromUniqueProcessId as u32,
            arguments: line.and_then(split).unwrap_or_default(),
            executable: process.executable(),
            // Windows ends it with a separator.
            folder: folder
                .flatten()
                .map(|text| path(&text).components().collect()),
            started_at: process.started_at()?,
            start_ticks: None,
            tty: None,
        })
    }
}

fn names() -> Option<HashMap<u32, String>> {
    // SAFETY: the call takes no pointer, and returns a new handle.
    let snapshot = unsafe { owned(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0)) }?;
    let mut entry = PROCESSENTRY32W {
        dwSize: size_of::<PROCESSENTRY32W>() as u32,
        ..Default::default()
    };
    let mut names = HashMap::new();
    // SAFETY: the snapshot is open, and the entry states its size.
    let mut found = unsafe { Process32FirstW(snapshot.as_raw_handle(), &mut entry) };
    while found != 0 {
        if let Ok(name) = U16CStr::from_slice_truncate(&entry.szExeFile) {
            names.insert(entry.th32ProcessID, name.to_string_lossy());
        }
        // SAFETY: as above.
        found = unsafe { Process32NextW(snapshot.as_raw_handle(), &mut entry) };
    }
    Some(names)
}

/// # Safety
/// `handle` is a failure's value, or an open handle that nothing else closes.
unsafe fn owned(handle: HANDLE) -> Option<OwnedHandle> {
    let is_open = !handle.is_null() && handle != INVALID_HANDLE_VALUE;
    // SAFETY: as the caller promises.
    is_open.then(|| unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn path(text: &[u16]) -> PathBuf {
    OsString::from_wide(text).into()
}

fn split(command_line: Vec<u16>) -> Option<Vec<String>> {
    let line = U16CString::from_vec_truncate(command_line);
    // An empty line would give our own executable's path.
    if line.is_empty() {
        return None;
    }
    let mut count = 0;
    // SAFETY: the line is terminated. The result is null, or `count` terminated strings in one block for us to free.
    unsafe {
        let block = CommandLineToArgvW(line.as_ptr(), &mut count);
        if block.is_null() {
            return None;
        }
        let words = std::slice::from_raw_parts(block, count as usize)
            .iter()
            .map(|&word| U16CStr::from_ptr_str(word).to_string_lossy())
            .collect();
        LocalFree(block.cast());
        Some(words)
    }
}

/// What some calls return: a header, and behind it the data that the header points to.
#[repr(C)]
struct WithData<Header, Data> {
    header: Header,
    data: Data,
}

type User = WithData<TOKEN_USER, [u8; SECURITY_MAX_SID_SIZE as usize]>;

struct Process(OwnedHandle);

impl Process {
    fn open(pid: u32, access: u32) -> Option<Self> {
        // SAFETY: the call takes no pointer, and returns a new handle.
        unsafe { owned(OpenProcess(access, 0, pid)) }.map(Self)
    }

    fn handle(&self) -> HANDLE {
        self.0.as_raw_handle()
    }

    /// # Safety
    /// `T` is plain C data.
    unsafe fn query<T>(&self, class: PROCESSINFOCLASS) -> Option<Box<T>> {
        let (mut value, size) = (Box::<T>::new_zeroed(), size_of::<T>() as u32);
        // SAFETY: the buffer has the size that we pass, and any bytes are a valid `T`.
        unsafe {
            let buffer = value.as_mut_ptr().cast();
            let status = NtQueryInformationProcess(self.handle(), class, buffer, size, null_mut());
            (status >= 0).then(|| value.assume_init())
        }
    }

    /// A process that has exited can still be opened for as long as anyone has a handle on it.
    fn while_running(&self) -> Option<Box<PROCESS_BASIC_INFORMATION>> {
        // SAFETY: the type is plain C data.
        unsafe { self.query::<PROCESS_BASIC_INFORMATION>(ProcessBasicInformation) }
            .filter(|basics| basics.ExitStatus == STILL_ACTIVE)
    }

    /// A 32-bit process keeps its folder in other parameters than those that we read.
    fn is_64_bit(&self) -> bool {
        // SAFETY: the type is plain C data.
        unsafe { self.query::<usize>(ProcessWow64Information) }.is_some_and(|other| *other == 0)
    }

    fn command_line(&self) -> Option<Vec<u16>> {
        type Line = WithData<UNICODE_STRING, [u16; LONGEST_TEXT]>;
        // SAFETY: the type is plain C data.
        let line = unsafe { self.query::<Line>(ProcessCommandLineInformation) }?;
        let units = usize::from(line.header.Length) / 2;
        Some(line.data[..units].to_vec())
    }

    fn started_at(&self) -> Option<Timestamp> {
        let [mut start, mut exit, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: all four point to a `FILETIME`.
        let done = unsafe {
            GetProcessTimes(self.handle(), &mut start, &mut exit, &mut kernel, &mut user)
        };
        let ticks = (i64::from(start.dwHighDateTime) << 32) | i64::from(start.dwLowDateTime);
        let start = Timestamp::from_microsecond(ticks / 10 - MICROSECONDS_BEFORE_1970);
        start.ok().filter(|_| done != 0)
    }

    fn executable(&self) -> Option<PathBuf> {
        let (mut text, mut units) = (vec![0; LONGEST_TEXT], LONGEST_TEXT as u32);
        let buffer = text.as_mut_ptr();
        // SAFETY: the buffer has as many units as we say.
        let done = unsafe {
            QueryFullProcessImageNameW(self.handle(), PROCESS_NAME_WIN32, buffer, &mut units)
        };
        (done != 0).then(|| path(&text[..units as usize]))
    }

    fn is_ours(&self) -> Option<bool> {
        let ours = Self::open(std::process::id(), PROCESS_QUERY_LIMITED_INFORMATION)?.user()?;
        let theirs = self.user()?;
        // SAFETY: each SID lies in its box, which is still alive.
        Some(unsafe { EqualSid(ours.header.User.Sid, theirs.header.User.Sid) } != 0)
    }

    /// Boxed, since it points into itself.
    fn user(&self) -> Option<Box<User>> {
        let (mut user, mut size) = (Box::<User>::new_zeroed(), size_of::<User>() as u32);
        let mut token = null_mut();
        // SAFETY: the token stays null or is a new handle. The buffer has the size that we pass, and is plain C data.
        unsafe {
            OpenProcessToken(self.handle(), TOKEN_QUERY, &mut token);
            let token = owned(token)?;
            let buffer = user.as_mut_ptr().cast();
            let done =
                GetTokenInformation(token.as_raw_handle(), TokenUser, buffer, size, &mut size);
            (done != 0).then(|| user.assume_init())
        }
    }

    /// One string of a process's parameters, from its memory. No call gives another process's folder.
    fn parameter(pid: u32, block: *const PEB, offset: usize) -> Option<Vec<u16>> {
        let process = Self::open(pid, PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_VM_READ)?;
        // SAFETY: all three types are plain C data.
        unsafe {
            let field = block.addr() + offset_of!(PEB, ProcessParameters);
            let parameters: usize = process.read(field, 1)?.pop()?;
            let text: UNICODE_STRING = process.read(parameters.checked_add(offset)?, 1)?.pop()?;
            process.read(text.Buffer.addr(), usize::from(text.Length) / 2)
        }
    }

    /// # Safety
    /// `T` is plain C data.
    unsafe fn read<T: Default + Clone>(&self, address: usize, count: usize) -> Option<Vec<T>> {
        let mut values = vec![T::default(); count];
        let (buffer, size) = (values.as_mut_ptr().cast(), count * size_of::<T>());
        // SAFETY: the buffer has the size that we pass, and the system checks the other process's address.
        let done =
            unsafe { ReadProcessMemory(self.handle(), address as _, buffer, size, null_mut()) };
        (done != 0).then_some(values)
    }
}

/// Our user's security identifier, as in `S-1-5-21-…`. It is the same with and without elevation.
pub fn own_sid() -> std::io::Result<String> {
    let user = Process::open(std::process::id(), PROCESS_QUERY_LIMITED_INFORMATION)
        .and_then(|own| own.user())
        .ok_or_else(|| std::io::Error::other("cannot tell which user we run as"))?;
    let mut text = null_mut();
    // SAFETY: the SID lies in its box, which is still alive. The text is copied, and then freed.
    unsafe {
        if ConvertSidToStringSidW(user.header.User.Sid, &mut text) == 0 {
            return Err(std::io::Error::last_os_error());
        }
        let sid = U16CStr::from_ptr_str(text).to_string_lossy();
        LocalFree(text.cast());
        Ok(sid)
    }
}
