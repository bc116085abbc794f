//! Where each client keeps its servers.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(super) const NO_HOME: &str = "there is no home folder. Set HOME.";

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ClientKind {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    #[value(alias = "vs-code", alias = "code")]
    Vscode,
    #[value(alias = "gemini-cli")]
    Gemini,
    Opencode,
    Zed,
}

fn folder_from(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

impl ClientKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Codex => "Codex",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
            Self::Gemini => "Gemini CLI",
            Self::Opencode => "opencode",
            Self::Zed => "Zed",
        }
    }

    /// The key under which its file has the servers.
    pub(super) fn block(self) -> &'static str {
        match self {
            Self::Codex => "mcp_servers",
            Self::Vscode => "servers",
            Self::Opencode => "mcp",
            Self::Zed => "context_servers",
            _ => "mcpServers",
        }
    }

    /// The file that holds for all of the user's projects. It need not exist.
    pub(super) fn user_file(self) -> Result<PathBuf, String> {
        let (home, of_system) = dirs::home_dir().zip(dirs::config_dir()).ok_or(NO_HOME)?;
        // These two use ~/.config on macOS too.
        let xdg = folder_from("XDG_CONFIG_HOME").unwrap_or(home.join(".config"));
        Ok(match self {
            Self::ClaudeCode => folder_from("CLAUDE_CONFIG_DIR").unwrap_or(home).join(".claude.json"),
            Self::ClaudeDesktop => of_system.join("Claude/claude_desktop_config.json"),
            Self::Codex => folder_from("CODEX_HOME").unwrap_or(home.join(".codex")).join("config.toml"),
            Self::Cursor => home.join(".cursor/mcp.json"),
            Self::Vscode => of_system.join("Code/User/mcp.json"),
            Self::Gemini => folder_from("GEMINI_CLI_HOME").unwrap_or(home).join(".gemini/settings.json"),
            Self::Opencode => Some(xdg.join("opencode/opencode.jsonc"))
                .filter(|file| file.exists())
                .unwrap_or(xdg.join("opencode/opencode.json")),
            Self::Zed => xdg.join("zed/settings.json"),
        })
    }

    /// Those of its files that exist, the current project's first.
    pub(super) fn files(self) -> Result<Vec<PathBuf>, String> {
        let in_project: &[&str] = match self {
            Self::ClaudeCode => &[".mcp.json"],
            Self::ClaudeDesktop => &[],
            Self::Codex => &[".codex/config.toml"],
            Self::Cursor => &[".cursor/mcp.json"],
            Self::Vscode => &[".vscode/mcp.json"],
            Self::Gemini => &[".gemini/settings.json"],
            Self::Opencode => &["opencode.jsonc", "opencode.json"],
            Self::Zed => &[".zed/settings.json"],
        };
        let own = self.user_file()?;
        let older = match self {
            Self::Vscode => Some(own.with_file_name("settings.json")),
            Self::Opencode => Some(own.with_file_name("opencode.json")),
            _ => None,
        };
        let mut files = Vec::from_iter(in_project.iter().flat_map(std::path::absolute).chain([own]).chain(older));
        files.dedup();
        files.retain(|file| file.exists());
        Ok(files)
    }
}
