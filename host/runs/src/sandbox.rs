//! What the workers have said of their confinement.

use std::sync::OnceLock;

use codecell_runtime::protocol::SandboxLayer;

/// How a layer reads to a user.
pub struct Layer {
    pub id: SandboxLayer,
    pub name: &'static str,
    pub forbids: &'static str,
    pub needs: &'static str,
    /// Otherwise it only backs up seccomp, and many kernels in use are too old for it.
    pub is_essential: bool,
}

pub const LAYERS: [Layer; 4] = [
    Layer {
        id: SandboxLayer::Seccomp,
        name: "seccomp",
        forbids: "all but a short list of system calls",
        needs: "Linux with CONFIG_SECCOMP_FILTER",
        is_essential: true,
    },
    Layer {
        id: SandboxLayer::LandlockFiles,
        name: "Landlock (files)",
        forbids: "opening files and tracing other processes",
        needs: "Linux 5.13 with landlock among its security modules (lsm=)",
        is_essential: true,
    },
    Layer {
        id: SandboxLayer::LandlockTcp,
        name: "Landlock (TCP)",
        forbids: "binding and connecting",
        needs: "Linux 6.7 with Landlock",
        is_essential: false,
    },
    Layer {
        id: SandboxLayer::LandlockScopes,
        name: "Landlock (scopes)",
        forbids: "signals and abstract sockets to other processes",
        needs: "Linux 6.12 with Landlock",
        is_essential: false,
    },
];

/// The layers that workers run without. All workers have one kernel, so the first report stands.
#[derive(Default)]
pub struct MissingLayers(OnceLock<Vec<SandboxLayer>>);

impl MissingLayers {
    pub fn report(&self, missing: Vec<SandboxLayer>) {
        if self.0.set(missing).is_ok() {
            let names: Vec<_> = LAYERS.iter().filter(|layer| self.contains(layer)).map(|layer| layer.name).collect();
            let names = names.join(", ");
            tracing::warn!("cells run without these sandbox layers: {names}. `codecell doctor` says what each needs");
        }
    }

    /// Means something only after a cell has run.
    pub fn contains(&self, layer: &Layer) -> bool {
        self.0.get().is_some_and(|missing| missing.contains(&layer.id))
    }
}
