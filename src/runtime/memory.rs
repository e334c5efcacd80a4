//! Checks before large allocations, since Rust aborts the process when an allocation fails.

use std::fs;
use std::path::Path;

use memmap2::MmapMut;
use sysinfo::{MemoryRefreshKind, RefreshKind};

use crate::error::ShapeError;

pub(super) const HUGE_PAGE_BYTES: usize = 2 << 20;
/// The allocator reserves address space in increments of up to half of this.
const MAX_MARGIN_BYTES: usize = 128 << 20;
const MIN_MARGIN_BYTES: usize = 8 << 20;

/// Fails if `bytes` more cannot be mapped. Call it between parallel regions, when no other thread allocates.
pub(crate) fn check_allocation(bytes: usize) -> Result<(), ShapeError> {
    let bytes_with_margin = bytes.saturating_add(bytes.clamp(MIN_MARGIN_BYTES, MAX_MARGIN_BYTES));
    MmapMut::map_anon(bytes_with_margin).map(drop).map_err(|_| ShapeError::OutOfMemory)
}

/// The machine's memory or this process's cgroup limit, if it is below `required_bytes`. With overcommit, a larger
/// allocation would succeed, and the kernel would kill the process later.
pub(crate) fn find_exceeded_memory_limit(required_bytes: u64) -> Option<u64> {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    // There is no limit on a platform that does not report its memory.
    let system = sysinfo::System::new_with_specifics(memory).ok().filter(|system| system.total_memory() > 0)?;
    let total = read_cgroup_limit(Path::new("/")).unwrap_or(u64::MAX).min(system.total_memory());
    (required_bytes > total).then_some(total)
}

/// The smallest memory limit of this process's cgroup and its ancestors; Slurm sets it on the job, above the task.
fn read_cgroup_limit(filesystem_root: &Path) -> Option<u64> {
    let memberships = fs::read_to_string(filesystem_root.join("proc/self/cgroup")).ok()?;
    let mut limits = Vec::new();
    for line in memberships.lines() {
        let (mount_point, file_name, cgroup) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", cgroup] => ("sys/fs/cgroup", "memory.max", cgroup),
            [_, "memory", cgroup] => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", cgroup),
            _ => continue,
        };
        // An unlimited level has no file or holds `max`. A container may mount only its own level.
        for ancestor in Path::new(cgroup.trim_start_matches('/')).ancestors() {
            let text = fs::read_to_string(filesystem_root.join(mount_point).join(ancestor).join(file_name));
            limits.extend(text.ok().and_then(|text| text.trim().parse::<u64>().ok()));
        }
    }
    limits.into_iter().min()
}

/// A large array that takes a page fault every 2 MiB rather than every 4 KiB, where the system allows it.
pub(crate) fn allocate_zeros_on_huge_pages<T: bytemuck::Zeroable>(count: usize) -> Vec<T> {
    let mut zeros: Vec<T> = bytemuck::zeroed_vec(count);
    advise_huge_pages(zeros.as_mut_ptr().cast(), size_of_val(&*zeros));
    zeros
}

/// Asks for huge pages inside a range whose pages have not been touched.
pub(crate) fn advise_huge_pages(start: *mut u8, bytes: usize) {
    let skipped_bytes = start.align_offset(HUGE_PAGE_BYTES);
    let advised_bytes = bytes.saturating_sub(skipped_bytes) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if advised_bytes > 0 {
        // SAFETY: this advice changes no contents, and fails harmlessly on an invalid range.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::madvise(start.wrapping_add(skipped_bytes).cast(), advised_bytes, libc::MADV_HUGEPAGE)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `files` are relative to `/sys/fs/cgroup`.
    fn read_mock_limit(memberships: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let write_file = |path: &str, contents: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, contents)).unwrap();
        };
        write_file("proc/self/cgroup", memberships);
        files.iter().for_each(|(path, contents)| write_file(&format!("sys/fs/cgroup/{path}"), contents));
        read_cgroup_limit(root.path())
    }

    #[test]
    fn reads_smallest_ancestor_limit_under_cgroup_v2() {
        let files = [
            ("slurm/memory.max", "9000\n"),
            ("slurm/job_7/memory.max", "4000\n"),
            ("slurm/job_7/step_0/memory.max", "max\n"),
            ("slurm/job_8/memory.max", "1000\n"),
        ];
        assert_eq!(read_mock_limit("0::/slurm/job_7/step_0/task_0\n", &files), Some(4000));
    }

    #[test]
    fn reads_memory_controller_limit_under_cgroup_v1() {
        let files = [
            ("memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory/slurm/job_7/memory.limit_in_bytes", "4000\n"),
            ("memory/other/memory.limit_in_bytes", "1000\n"),
        ];
        assert_eq!(read_mock_limit("5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/step_0\n0::/\n", &files), Some(4000));
    }

    #[test]
    fn reads_mount_point_limit_in_container() {
        assert_eq!(read_mock_limit("0::/\n", &[("memory.max", "2000\n")]), Some(2000));
        assert_eq!(read_mock_limit("4:memory:/docker/a\n", &[("memory/memory.limit_in_bytes", "2000\n")]), Some(2000));
    }

    #[test]
    fn returns_none_without_cgroup_limit() {
        assert_eq!(read_mock_limit("0::/user\n", &[("user/memory.max", "max\n")]), None);
        assert_eq!(read_mock_limit("malformed\n", &[]), None);
    }
}
