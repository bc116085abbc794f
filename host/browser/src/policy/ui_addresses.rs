//! Where codecell's own page is served. A cell that reached it could approve its own calls.
//!
//! Each process that serves it holds a lock on a file for its port, and one for each of its public names.

use std::fs::{DirBuilder, File};
use std::io;
use std::net::{IpAddr, UdpSocket};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use url::{Host, Url};

/// The default has none.
#[derive(Debug, Clone, Default)]
pub struct UiAddresses(Option<Arc<Path>>);

impl UiAddresses {
    pub fn of(state_dir: &Path) -> Self {
        Self(Some(state_dir.join("ui").into()))
    }

    fn file(&self, name: &str) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join(name.trim_end_matches('.').to_lowercase()))
    }

    /// Browsers refuse these for as long as the files are open.
    pub fn announce(&self, port: u16, names: &[String]) -> io::Result<Vec<File>> {
        self.0.iter().try_for_each(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))?;
        let paths = names.iter().cloned().chain([port.to_string()]).filter_map(|name| self.file(&name));
        paths.map(|path| File::create(path).and_then(|file| file.lock_shared().map(|()| file))).collect()
    }

    fn is_announced(&self, name: &str) -> bool {
        self.file(name).and_then(|path| File::open(path).ok()).is_some_and(|file| file.try_lock().is_err())
    }

    pub(super) async fn contain(&self, url: &Url) -> bool {
        let (Some(host), Some(port)) = (url.host(), url.port_or_known_default()) else { return false };
        if url.path_segments().and_then(|mut path| path.next()) == Some("ui") && self.is_announced(&host.to_string()) {
            return true;
        }
        self.is_announced(&port.to_string())
            && match host {
                Host::Ipv4(address) => is_of_this_machine(address.into()),
                Host::Ipv6(address) => is_of_this_machine(address.to_canonical()),
                // The browser resolves these itself.
                Host::Domain(name) if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") => true,
                Host::Domain(name) => (tokio::net::lookup_host((name, port)).await)
                    .is_ok_and(|mut found| found.any(|address| is_of_this_machine(address.ip()))),
            }
    }
}

fn is_of_this_machine(address: IpAddr) -> bool {
    address.is_loopback() || UdpSocket::bind((address, 0)).is_ok()
}
