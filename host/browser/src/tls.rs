//! TLS for the crate's HTTP and WebSocket clients.

/// Installs rustls's provider for the process, unless one is installed already.
pub(crate) fn install_provider() {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that is built in")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
