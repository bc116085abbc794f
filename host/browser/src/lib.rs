//! The `browser` tool: drives Chromium over the DevTools protocol.
