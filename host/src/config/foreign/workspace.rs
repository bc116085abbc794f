//! The folders that an entry's paths start from.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::fields::{self, Fields};
use crate::config::variables::escape;

const PROJECT_FOLDERS: [&str; 5] = [".vscode", ".cursor", ".gemini", ".zed", ".codex"];
const PROJECT_FILES: [&str; 3] = [".mcp.json", "opencode.json", "opencode.jsonc"];

pub(super) struct Workspace {
    beside_file: PathBuf,
    /// Set if the file is a project's.
    project: Option<PathBuf>,
    /// What `${workspaceFolder}` stands for.
    folder: Option<PathBuf>,
}

impl Workspace {
    pub fn of(file: &Path) -> Self {
        let beside_file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned()).with_file_name("");
        let is_project = |folder: &PathBuf| folder.parent().is_some() && Some(folder) != dirs::home_dir().as_ref();
        let project = if PROJECT_FOLDERS.iter().any(|name| beside_file.ends_with(name)) {
            beside_file.parent().map(Path::to_owned)
        } else {
            let is_own = PROJECT_FILES.iter().any(|name| file.ends_with(name)) && !beside_file.ends_with("opencode");
            is_own.then(|| beside_file.components().collect())
        };
        let project = project.filter(is_project);
        let folder = project.clone().or_else(|| std::env::current_dir().ok().filter(is_project));
        Self { beside_file, project, folder: folder.filter(|_| std::env::var_os("workspaceFolder").is_none()) }
    }

    pub fn apply(&self, entry: &mut Fields) {
        let text_of = |path: &Path| escape(&path.to_string_lossy());
        let mut values = vec![("${pathSeparator}", "/".to_owned()), ("${/}", "/".to_owned())];
        if let Some(folder) = &self.folder {
            let name = folder.file_name().unwrap_or_default();
            values.extend(["${workspaceFolder}", "${workspaceRoot}"].map(|reference| (reference, text_of(folder))));
            values.push(("${workspaceFolderBasename}", text_of(name.as_ref())));
        }
        let beside_file = text_of(&self.beside_file);
        values.extend(
            [("${file:./", "./"), ("${file:../", "../")]
                .map(|(start, dots)| (start, format!("${{file:{beside_file}{dots}"))),
        );
        let replace =
            |text: &str| values.iter().fold(text.to_owned(), |text, (reference, value)| text.replace(reference, value));
        fields::rewrite_strings(entry, |text| Vec::from_iter(text.split("$${").map(replace)).join("$${"));

        let mut start_from = |key: &str, folder: &Path| {
            if let Some(Value::String(path)) = entry.get_mut(key)
                && !path.starts_with(['/', '~', '$'])
            {
                *path = format!("{}/{path}", text_of(folder).trim_end_matches('/'));
            }
        };
        start_from("envFile", self.project.as_ref().unwrap_or(&self.beside_file));
        let Some(project) = &self.project else { return };
        start_from("cwd", project);
        if entry.contains_key("command") && !entry.contains_key("workingDirectory") {
            entry.entry("cwd").or_insert_with(|| text_of(project).into());
        }
    }
}
