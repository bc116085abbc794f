//! A name for a tab that never comes to mean another, in any process.

use std::sync::Arc;

use crate::tabs::{Tab, Tabs};

pub(super) struct Scope<'a> {
    pub instance: &'a str,
    target_id: &'a str,
}

impl<'a> Scope<'a> {
    pub fn name(tabs: &Tabs, tab: &Tab) -> String {
        format!("{}/{}", tabs.instance(), tab.target_id())
    }

    /// Text of any other form is a scope of no running browser.
    pub fn parse(name: &'a str) -> Self {
        let (instance, target_id) = name.split_once('/').unwrap_or_default();
        Self { instance, target_id }
    }

    pub fn is_in(&self, tabs: &Tabs) -> bool {
        self.instance == tabs.instance()
    }

    pub fn tab(&self, tabs: &Tabs) -> Option<Arc<Tab>> {
        tabs.find(self.target_id).filter(|_| self.is_in(tabs))
    }
}
