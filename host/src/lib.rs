mod catalog;
mod config;
mod surrogates;
mod tool;
mod upstream;

pub use config::{Config, ConfigError};
