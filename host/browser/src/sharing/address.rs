//! Where a profile's owner listens, and the lock that makes it the only one.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io,
    os::{
        fd::AsRawFd,
        unix::fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

/// What a socket address holds on every Unix.
const MAX_ADDRESS_BYTES: usize = 103;

pub(super) struct Address {
    folder: PathBuf,
    /// A digest, because a profile's name is any text.
    stem: String,
}

/// The right to listen. The kernel frees it when its process ends, however that happens.
pub(super) struct Lock {
    socket: PathBuf,
    _file: File,
}

/// A path to a socket that fits in an address, and is good until this is dropped.
struct ShortPath {
    path: PathBuf,
    _folder: Option<File>,
    _link: Option<TempDir>,
}

impl Address {
    pub fn new(state_dir: &Path, profile: &str) -> Self {
        Self {
            folder: state_dir.join("browser-owners"),
            stem: format!("{:x}", Sha256::digest(profile))[..16].to_owned(),
        }
    }

    pub fn file(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.stem))
    }

    pub fn make_folder(&self) -> io::Result<()> {
        crate::folders::create_private(&self.folder)?;
        fs::set_permissions(&self.folder, Permissions::from_mode(0o700))
    }

    fn short_path(&self) -> io::Result<ShortPath> {
        let path = self.file("sock");
        if path.as_os_str().len() <= MAX_ADDRESS_BYTES {
            Ok(ShortPath { path, _folder: None, _link: None })
        } else if cfg!(target_os = "linux") {
            let folder = File::open(&self.folder)?;
            let path = format!("/proc/self/fd/{}/{}.sock", folder.as_raw_fd(), self.stem).into();
            Ok(ShortPath { path, _folder: Some(folder), _link: None })
        } else {
            self.linked_path()
        }
    }

    /// Through a link in /tmp, since TMPDIR may itself be too long.
    fn linked_path(&self) -> io::Result<ShortPath> {
        let private = Permissions::from_mode(0o700);
        let holder = tempfile::Builder::new().prefix("codecell-").permissions(private).tempdir_in("/tmp")?;
        let link = holder.path().join("owners");
        symlink(std::path::absolute(&self.folder)?, &link)?;
        Ok(ShortPath { path: link.join(format!("{}.sock", self.stem)), _folder: None, _link: Some(holder) })
    }

    pub async fn connect(&self) -> Option<UnixStream> {
        let short = self.short_path().ok()?;
        UnixStream::connect(&short.path).await.ok().filter(is_same_user)
    }

    /// Gives `None` if another process holds the lock.
    pub fn listen(&self) -> io::Result<Option<(Lock, UnixListener)>> {
        self.make_folder()?;
        let file = File::create(self.file("lock"))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        let lock = Lock { socket: self.file("sock"), _file: file };
        // An owner that was killed leaves its socket behind.
        let _ = fs::remove_file(&lock.socket);
        let listener = UnixListener::bind(&self.short_path()?.path)?;
        fs::set_permissions(&lock.socket, Permissions::from_mode(0o600))?;
        Ok(Some((lock, listener)))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.socket);
    }
}

pub(super) fn is_same_user(stream: &UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_link_reaches_a_socket_whose_path_is_too_long_and_leaves_nothing() {
        let root = tempfile::tempdir().unwrap();
        let address = Address::new(&root.path().join("long".repeat(30)), "codecell");
        address.make_folder().unwrap();
        let short = address.linked_path().unwrap();
        let _listener = UnixListener::bind(&short.path).unwrap();
        let holder = short.path.ancestors().nth(2).unwrap().to_owned();
        drop(short);
        assert!(!holder.exists());
        UnixStream::connect(&address.linked_path().unwrap().path).await.unwrap();
        assert!(address.connect().await.is_some());
    }
}
