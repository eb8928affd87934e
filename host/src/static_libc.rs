//! What a build with a static glibc needs.

use std::ffi::{c_char, c_int};

/// Keeps lookups to the services that are built into glibc since 2.34. For any other that `nsswitch.conf` names, it
/// would load the system's library, which can crash a static program (rust-lang/rust#100711).
#[allow(unsafe_code)]
pub fn use_built_in_lookups() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: it is declared as in <nss.h>, and both strings end in NUL and live for ever.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
