//! A Landlock ruleset that grants nothing.

use std::io;

use landlock::{ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, RulesetAttr, RulesetCreated, Scope};

use crate::protocol::SandboxLayer;

/// An older kernel enforces the part that it knows.
const NEWEST: ABI = ABI::V10;

pub(super) fn missing_layers() -> Vec<SandboxLayer> {
    let strict = || landlock::Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let attempts = [
        (SandboxLayer::LandlockFiles, strict().handle_access(AccessFs::from_all(ABI::V1))),
        (SandboxLayer::LandlockTcp, strict().handle_access(AccessNet::from_all(ABI::V4))),
        (SandboxLayer::LandlockScopes, strict().scope(Scope::from_all(ABI::V6))),
    ];
    attempts.into_iter().filter_map(|(layer, attempt)| attempt.is_err().then_some(layer)).collect()
}

pub(super) struct Ruleset(RulesetCreated);

impl Ruleset {
    /// Nothing, if the kernel has no Landlock.
    pub fn build() -> io::Result<Option<Self>> {
        if missing_layers().contains(&SandboxLayer::LandlockFiles) {
            return Ok(None);
        }
        let create = || {
            landlock::Ruleset::default()
                .handle_access(AccessFs::from_all(NEWEST))?
                .handle_access(AccessNet::from_all(NEWEST))?
                .scope(Scope::from_all(NEWEST))?
                .create()
        };
        Ok(Some(Self(create().map_err(io::Error::other)?)))
    }

    /// Each worker does this itself. Processes that inherited one domain could signal and trace each other.
    pub fn enforce(&self) -> io::Result<()> {
        self.0.try_clone()?.restrict_self().map(drop).map_err(io::Error::other)
    }
}
