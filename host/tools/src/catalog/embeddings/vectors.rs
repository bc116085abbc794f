//! The vectors of tools' texts, in memory and in a file for each model.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::Path,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use sha2::{Digest, Sha256};

use super::endpoint::Vector;
use crate::state_file;

/// Past this, only the present catalog's are kept.
const MAX_VECTORS: usize = 20_000;

/// By the digest of the text, which may quote a server's settings.
#[derive(Clone, Default)]
pub(super) struct Vectors(HashMap<String, Vector>);

fn key(text: &str) -> String {
    STANDARD.encode(&Sha256::digest(text)[..18])
}

impl Vectors {
    /// A damaged file counts as none.
    pub fn read(file: &Path) -> Self {
        let written =
            fs::read(file).ok().and_then(|bytes| serde_json::from_slice::<HashMap<String, String>>(&bytes).ok());
        let vector = |bytes: Vec<u8>| bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        let decode = |(key, text): (String, String)| Some((key, vector(STANDARD.decode(text).ok()?)));
        Self(written.into_iter().flatten().filter_map(decode).collect())
    }

    pub fn write(&self, file: &Path) {
        let encode =
            |vector: &Vector| STANDARD.encode(Vec::from_iter(vector.iter().flat_map(|value| value.to_le_bytes())));
        let written: HashMap<_, _> = self.0.iter().map(|(key, vector)| (key, encode(vector))).collect();
        if let Err(error) = state_file::write(file, &written) {
            tracing::warn!("the tools' vectors cannot be saved in {}: {error}", file.display());
        }
    }

    pub fn get(&self, text: &str) -> Option<&Vector> {
        self.0.get(&key(text))
    }

    pub fn insert(&mut self, text: &str, vector: Vector) {
        self.0.insert(key(text), vector);
    }

    pub fn trim_to(&mut self, texts: &[String]) {
        if self.0.len() > MAX_VECTORS {
            let wanted: HashSet<_> = texts.iter().map(|text| key(text)).collect();
            self.0.retain(|key, _| wanted.contains(key));
        }
    }
}
