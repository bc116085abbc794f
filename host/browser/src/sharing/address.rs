//! Where a profile's owner listens, and the lock that makes it the only one.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io,
    os::{fd::AsRawFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};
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

    /// A path to the socket that fits in an address, and is good while `folder` is open.
    fn short_path(&self, folder: &File) -> PathBuf {
        let path = self.file("sock");
        if cfg!(target_os = "linux") && path.as_os_str().len() > MAX_ADDRESS_BYTES {
            return format!("/proc/self/fd/{}/{}.sock", folder.as_raw_fd(), self.stem).into();
        }
        path
    }

    pub async fn connect(&self) -> Option<UnixStream> {
        let folder = File::open(&self.folder).ok()?;
        UnixStream::connect(self.short_path(&folder)).await.ok().filter(is_same_user)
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
        let folder = File::open(&self.folder)?;
        let listener = UnixListener::bind(self.short_path(&folder))?;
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
