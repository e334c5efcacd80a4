//! Builds programs, and caches their sources and binaries in the user's cache directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};

use opencl3::context::Context;
use opencl3::program::Program;
use xxhash_rust::xxh3::xxh3_128;

use super::OpenClDevice;
use super::error_context::ErrorContext;
use crate::error::Error;
use crate::runtime::atomic_file::write_atomically;

/// A process builds each program once.
pub fn get_program(device: &OpenClDevice, source: &str, defines: &str) -> Result<Arc<Program>, Error> {
    // Without -w, some drivers print a count of warnings to standard error.
    let options = format!("-cl-std=CL1.2 -w {defines}");
    let key = xxh3_128([&device.name, &device.driver, &options, source].join("\0").as_bytes());
    let lock_programs = || device.programs.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(program) = lock_programs().get(&key) {
        return Ok(Arc::clone(program));
    }
    let program = Arc::new(build_program(device, source, &options, key)?);
    lock_programs().insert(key, Arc::clone(&program));
    Ok(program)
}

/// Loads the program from the cache directory, or else compiles and caches it.
fn build_program(device: &OpenClDevice, source: &str, options: &str, key: u128) -> Result<Program, Error> {
    let context = device.get_context()?;
    let binary_path = dirs::cache_dir().map(|directory| directory.join("darcybench").join(format!("{key:032x}")));
    if let Some(program) = binary_path.as_deref().and_then(|path| load_binary(&context, path, options)) {
        return Ok(program);
    }
    let cache_file =
        |extension, chunks: &[&[u8]]| write_cache_file(binary_path.as_ref()?.with_extension(extension), chunks);
    // The cached source reproduces the build with another compiler, or in a driver's bug report.
    cache_file("cl", &[source.as_bytes(), b"// ", options.as_bytes(), b"\n"]);
    let mut program = Program::create_from_source(&context, source).with_action("create a program")?;
    if let Err(error) = program.build(context.devices(), options) {
        let log = program.get_build_log(device.handle.id()).unwrap_or_default();
        let cause = log.lines().find(|line| line.contains("error")).unwrap_or(log.trim()).replace('\n', " ");
        let log_path = cache_file("log", &[log.as_bytes()]);
        let log_note = log_path.map(|path| format!(" (the build log is {})", path.display())).unwrap_or_default();
        return Err(Error::Device(format!(
            "the kernels do not build for {} ({error}): {cause}{log_note}; try a newer driver or another device",
            device.name
        )));
    }
    if let Some(binary) = program.get_binaries().unwrap_or_default().pop().filter(|binary| !binary.is_empty()) {
        cache_file("", &[&xxh3_128(&binary).to_le_bytes(), &binary]);
    }
    Ok(program)
}

/// The file holds a checksum and a binary. The checksum is verified first, since a corrupt binary can crash a driver.
fn load_binary(context: &Context, path: &Path, options: &str) -> Option<Program> {
    let contents = fs::read(path).ok()?;
    let (checksum, binary) = contents.split_first_chunk()?;
    if u128::from_le_bytes(*checksum) != xxh3_128(binary) {
        return None;
    }
    Program::create_and_build_from_binary(context, &[binary], options).ok()
}

/// The cache only saves time, so an unwritable directory is not an error.
fn write_cache_file(path: PathBuf, chunks: &[&[u8]]) -> Option<PathBuf> {
    fs::create_dir_all(path.parent()?).ok()?;
    write_atomically(&path, |file| file.write_all(&chunks.concat())).ok().map(|()| path)
}
