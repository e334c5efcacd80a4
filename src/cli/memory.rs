//! Turns a failed allocation into an error message and an exit code, where Rust would abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};

use super::failure::FailureCode;

#[global_allocator]
static ALLOCATOR: ExitOnFailureAllocator = ExitOnFailureAllocator;

struct ExitOnFailureAllocator;

// SAFETY: every method forwards to `System` with the caller's preconditions.
unsafe impl GlobalAlloc for ExitOnFailureAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        exit_if_null(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        exit_if_null(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        exit_if_null(unsafe { System.realloc(pointer, layout, new_size) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn exit_if_null(pointer: *mut u8) -> *mut u8 {
    if pointer.is_null() {
        // The lock is never released, so that only one thread prints. Nothing here allocates.
        let mut stderr = io::stderr().lock();
        let _ =
            stderr.write_all(b"error: the host is out of memory; raise the memory limit, or try a smaller system\n");
        // SAFETY: `_exit` has no preconditions. `process::exit` would run a driver's destructors during its kernels.
        unsafe { libc::_exit(FailureCode::Resource as i32) }
    }
    pointer
}
