//! Reads `storage.url`. Nothing here prints its password.

use std::{fmt, time::Duration};

use rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

/// A host that is paused in a transaction must not keep its locks past its lease.
const SESSION: &str =
    "-c search_path=codecell -c idle_in_transaction_session_timeout=10000 -c client_min_messages=error";

#[derive(Clone)]
pub struct Address {
    pub(super) config: tokio_postgres::Config,
    roots: Vec<CertificateDer<'static>>,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, String> {
        let url = url.trim();
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        let advice = "Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for @, %2F for / and %3F for ? in the password";
        if !place.starts_with("postgres://") && !place.starts_with("postgresql://")
            || place.matches('@').count() > 1
            || query.contains('@')
        {
            return Err(format!("it is not a URL of PostgreSQL. {advice}"));
        }
        let (mut roots, mut kept) = (Vec::new(), Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                // Any TLS here checks the certificate and the name.
                Some(("sslmode", "verify-ca" | "verify-full")) => kept.push("sslmode=require"),
                Some(("sslrootcert", "system")) => {}
                Some(("sslrootcert", path)) => {
                    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
                    let read = CertificateDer::pem_file_iter(&*path).and_then(Iterator::collect);
                    roots = read.map_err(|error| format!("sslrootcert {path} cannot be read: {error}"))?;
                }
                _ => kept.push(pair),
            }
        }
        // The parser's own words may quote a part of the password.
        let mut config: tokio_postgres::Config = format!("{place}?{}", kept.join("&"))
            .parse()
            .map_err(|_| format!("a part of it is not valid. {advice}"))?;
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
            Host::Unix(_) => true,
        };
        if config.get_hosts().is_empty() {
            return Err(format!("it names no host. {advice}"));
        }
        if config.get_ssl_mode() == SslMode::Prefer && config.get_hosts().iter().all(is_local) {
            config.ssl_mode(SslMode::Disable);
        }
        let options = format!("{} {SESSION}", config.get_options().unwrap_or_default());
        config.options(options).application_name("codecell").keepalives_idle(Duration::from_secs(60));
        Ok(Self { config, roots })
    }

    pub(super) fn tls(&self) -> MakeRustlsConnect {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(self.roots.clone());
        if self.roots.is_empty() && self.config.get_ssl_mode() != SslMode::Disable {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that is built in")]
        let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().expect("ring has the default versions");
        MakeRustlsConnect::new(builder.with_root_certificates(roots).with_no_client_auth())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.config.get_hosts()[0] {
            Host::Tcp(name) => write!(out, "PostgreSQL at {name}:{}", self.config.get_ports().first().unwrap_or(&5432)),
            Host::Unix(folder) => write!(out, "PostgreSQL at {}", folder.display()),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
