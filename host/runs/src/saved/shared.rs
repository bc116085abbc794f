//! Keeps a client's store and saved results the same on all hosts: it reads what others wrote before a call, and writes
//! what changed before the answer.

use std::collections::{BTreeSet, HashSet};

use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::{Changed, SavedBy, SavedResults, Store};
use crate::storage::{Lease, Postgres, StorageError};

pub struct SharedValues {
    database: Postgres,
    token: String,
    /// The latest version that this host has all of. Its lock keeps reads and writes in order.
    version: tokio::sync::Mutex<i64>,
    /// Present once this host is known to have the client's tabs.
    home: Mutex<Option<Lease>>,
}

/// A row's key is a letter for its kind, and then the key as JSON.
const STORE: char = 's';
const KINDS: [(char, SavedBy); 2] = [('c', SavedBy::Cell), ('h', SavedBy::Host)];

fn row_key(kind: char, key: &str) -> String {
    format!("{kind}{}", serde_json::json!(key))
}

impl SharedValues {
    pub fn new(database: Postgres, token: &str, store: &Store, results: &SavedResults) -> Self {
        (*store.changed.lock(), *results.changed.lock()) = (Some(BTreeSet::new()), Some(BTreeSet::new()));
        Self { database, token: token.into(), version: Default::default(), home: Mutex::default() }
    }

    /// `latest` is the database's version, if that has just been read.
    pub async fn read(&self, latest: Option<i64>, store: &Store, results: &SavedResults) -> Result<(), StorageError> {
        let latest = match latest {
            Some(latest) => latest,
            None => self.database.whereabouts(&self.token, None).await?.2,
        };
        let mut version = self.version.lock().await;
        if *version >= latest {
            return Ok(());
        }
        let (mut stored, mut saved) = (Vec::new(), Vec::new());
        for (row, json) in self.database.values_since(&self.token, *version).await? {
            let mut letters = row.chars();
            let (kind, key) = (letters.next(), serde_json::from_str::<String>(letters.as_str()).unwrap_or_default());
            let value = json.and_then(|json| RawValue::from_string(json).ok());
            match KINDS.iter().find(|(letter, _)| Some(*letter) == kind) {
                Some((_, by)) => saved.push((key, value.map(|value| (value, *by)))),
                None => stored.push((key, value)),
            }
        }
        let (mut values, changed) = (store.values.lock(), store.changed.lock().clone().unwrap_or_default());
        let present: HashSet<_> = stored.iter().map(|(key, _)| key.clone()).collect();
        values.retain(|key, _| present.contains(key) || changed.contains(key));
        values.extend(news(stored, &changed));
        let (mut values, changed) = (results.values.lock(), results.changed.lock().clone().unwrap_or_default());
        let present: HashSet<_> = saved.iter().map(|(id, _)| id.clone()).collect();
        values.retain(|id, _| present.contains(id) || changed.contains(id));
        values.extend(news(saved, &changed));
        *version = latest;
        Ok(())
    }

    /// What cannot be written now goes with the next write.
    pub async fn write(&self, store: &Store, results: &SavedResults) -> Result<(), StorageError> {
        let mut version = self.version.lock().await;
        let [keys, ids] = [&store.changed, &results.changed]
            .map(|changed| changed.lock().replace(BTreeSet::new()).unwrap_or_default());
        let mut rows = Vec::from_iter(
            keys.iter()
                .map(|key| (row_key(STORE, key), store.values.lock().get(key).map(|json| json.get().to_owned()))),
        );
        for (id, (kind, by)) in ids.iter().flat_map(|id| KINDS.map(|kind| (id, kind))) {
            let json =
                results.values.lock().get(id).filter(|saved| saved.1 == by).map(|(json, _)| json.get().to_owned());
            rows.push((row_key(kind, id), json));
        }
        if rows.is_empty() {
            return Ok(());
        }
        let unwritten = Unwritten([(&store.changed, keys), (&results.changed, ids)]);
        let written = self.database.write_values(&self.token, rows).await?;
        *version += i64::from(written == *version + 1);
        unwritten.forget();
        Ok(())
    }

    /// Gives false if another host has tabs of this client too, and gets its calls.
    pub async fn become_home(&self) -> Result<bool, StorageError> {
        let is_home = self.database.become_home(&self.token).await?;
        *self.home.lock() = is_home.then(|| self.database.lease());
        Ok(is_home)
    }
}

/// The values that another host wrote, and that this one has not changed since.
fn news<V>(rows: Vec<(String, Option<V>)>, changed: &BTreeSet<String>) -> impl Iterator<Item = (String, V)> {
    rows.into_iter().filter(|(key, _)| !changed.contains(key)).filter_map(|(key, value)| Some((key, value?)))
}

/// Marks keys as changed again if their write fails or is dropped.
struct Unwritten<'a>([(&'a Changed, BTreeSet<String>); 2]);

impl Unwritten<'_> {
    fn forget(mut self) {
        self.0.iter_mut().for_each(|(_, keys)| keys.clear());
    }
}

impl Drop for Unwritten<'_> {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|(changed, keys)| changed.lock().get_or_insert_default().append(keys));
    }
}
