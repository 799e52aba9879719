//! Replaces a file's contents, so that a failure leaves the old ones and nothing else about the file
//! changes.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::Path;

use crate::Result;

/// The Unix error code for a denied permission, from which Python selects `PermissionError`.
const EACCES: i32 = 13;

/// Writes `bytes` to a temporary file in the directory of `path`, and renames it to `path`.
///
/// As with [`fs::write`], a symbolic link is followed, a new file's permissions follow the umask, and
/// a pipe or a device is written to directly. An existing file must be writable, and keeps its
/// owner, permissions, extended attributes and hard links. If a rename cannot preserve those, the
/// file is overwritten, and its old contents are written back on failure.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let existing = fs::metadata(path).ok();
    // A dangling link has no old contents to preserve either.
    if existing.as_ref().map_or(path.is_symlink(), |metadata| !metadata.is_file()) {
        return Ok(fs::write(path, bytes)?);
    }
    let Some(metadata) = existing else { return Ok(replace_file(path, bytes, None)?) };
    // A rename needs no permission on the file, so this checks it. The superuser can open any file.
    File::options().write(true).open(path)?;
    if cfg!(unix) && metadata.permissions().readonly() {
        return Err(io::Error::from_raw_os_error(EACCES).into());
    }
    match replace_file(&fs::canonicalize(path)?, bytes, Some(&metadata)) {
        // The last two arise if the file itself is a mount point.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::PermissionDenied
                    | ErrorKind::Unsupported
                    | ErrorKind::ResourceBusy
                    | ErrorKind::ReadOnlyFilesystem
            ) =>
        {
            Ok(overwrite_file(path, bytes)?)
        }
        result => Ok(result?),
    }
}

/// Renames a new file with `bytes` to `path`, whose metadata is `existing` if it exists.
fn replace_file(path: &Path, bytes: &[u8], existing: Option<&Metadata>) -> io::Result<()> {
    let directory = path.parent().unwrap_or(Path::new(""));
    // `tempfile_in` would create the file with mode 0600, and drop the OS error code on failure.
    let mut temp_file = tempfile::Builder::new()
        .prefix(".densewood-")
        .suffix(".tmp")
        .make_in(directory, |temp_path| File::create_new(temp_path))?;
    let file = temp_file.as_file_mut();
    if let Some(metadata) = existing {
        #[cfg(unix)]
        copy_identity(path, metadata, file).map_err(|_| ErrorKind::Unsupported)?;
        file.set_permissions(metadata.permissions())?;
    }
    file.write_all(bytes)?;
    file.sync_all()?;
    temp_file.into_temp_path().persist(path).map_err(|failure| failure.error)
}

/// Gives `file` the owner, the group and the extended attributes of the file at `path`, which include
/// its access control list. Fails if that file has other hard links, which cannot be transferred.
#[cfg(unix)]
fn copy_identity(path: &Path, metadata: &Metadata, file: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown};

    use xattr::FileExt;

    if metadata.nlink() > 1 {
        return Err(ErrorKind::Unsupported.into());
    }
    let created = file.metadata()?;
    if (created.uid(), created.gid()) != (metadata.uid(), metadata.gid()) {
        fchown(file, Some(metadata.uid()), Some(metadata.gid()))?;
    }
    // A file system without extended attributes fails to list them.
    for name in xattr::list(path).into_iter().flatten() {
        if let Some(value) = xattr::get(path, &name)?
            && file.get_xattr(&name)?.as_ref() != Some(&value)
        {
            file.set_xattr(&name, &value)?;
        }
    }
    Ok(())
}

/// Writes `new_bytes` over the file at `path`. It is not truncated first, so that a full disk still
/// has room for the old contents.
fn overwrite_file(path: &Path, new_bytes: &[u8]) -> io::Result<()> {
    let (old_bytes, mut file) = (fs::read(path)?, File::options().write(true).open(path)?);
    let mut write_contents = |bytes: &[u8]| {
        file.rewind()?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_all()
    };
    write_contents(new_bytes).inspect_err(|_| drop(write_contents(&old_bytes)))
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;
    use crate::Error;

    fn get_mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn symbolic_link_is_followed_whether_or_not_its_target_exists() {
        let directory = tempfile::tempdir().unwrap();
        let (link, target) = (directory.path().join("link"), directory.path().join("target"));
        symlink(&target, &link).unwrap();
        for bytes in [b"old", b"new"] {
            write_atomically(&link, bytes).unwrap();
            assert!(link.is_symlink());
            assert_eq!(fs::read(&target).unwrap(), bytes);
        }
    }

    #[test]
    fn permissions_match_those_of_a_direct_write() {
        let directory = tempfile::tempdir().unwrap();
        let (path, reference) = (directory.path().join("model"), directory.path().join("direct"));
        write_atomically(&path, b"old").unwrap();
        fs::write(&reference, b"old").unwrap();
        assert_eq!(get_mode(&path), get_mode(&reference));

        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        write_atomically(&path, b"new").unwrap();
        assert_eq!(get_mode(&path), 0o640);
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 2, "a temporary file remains");
    }

    #[test]
    fn missing_directory_is_reported_with_its_os_error_code() {
        let directory = tempfile::tempdir().unwrap();
        let result = write_atomically(&directory.path().join("missing/model"), b"new");
        assert!(matches!(result, Err(Error::Io(cause)) if cause.raw_os_error().is_some()));
    }
}
