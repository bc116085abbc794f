//! What a person can see of runs and do to them, from a shell or the page, whichever process has them.

use std::{fs::File, io::Write, path::PathBuf, sync::Arc};

use uuid::Uuid;

use crate::config::Config;
use codecell_runs::{
    history::{History, KeptRun, Listed, RunStatus},
    recording::CELL_TEST_SUFFIX,
    storage::{Order, Page, Postgres, Sqlite, Storage, StorageError},
};
use codecell_tools::{private_folder, saved_cells};

const MAX_NAME_BYTES: usize = 100;

#[derive(Clone)]
pub(crate) struct Records {
    pub storage: Arc<dyn Storage>,
    /// The same, if it is PostgreSQL.
    pub shared: Option<Postgres>,
    pub history: Option<Arc<History>>,
    pub cells_dir: Option<PathBuf>,
}

impl Records {
    /// Touches no database yet.
    pub fn new(config: &Config) -> Self {
        let shared = config.storage.clone().map(Postgres::new);
        let storage: Arc<dyn Storage> = match shared.clone() {
            Some(database) => Arc::new(database),
            None => Arc::new(Sqlite::new(config.state_dir.clone())),
        };
        let history = config.history.clone().map(|settings| History::new(settings, storage.history_tables()));
        Self { storage, shared, history, cells_dir: config.cells_dir.clone() }
    }

    /// With no history, only the waiting runs. The second part is the `after` of the next page, if there may be one.
    pub async fn list(
        &self,
        page: Page,
        status: Option<RunStatus>,
    ) -> Result<(Vec<Listed>, Option<(i64, Uuid)>), StorageError> {
        let is_full = |count: usize| count == Page::SIZE as usize;
        if let Some(history) = &self.history {
            history.prune_if_due(0).await;
            let runs = history.list(&page, status).await?;
            let next = runs.last().filter(|_| is_full(runs.len())).map(|run| (run.about.started_at, run.id));
            return Ok((runs, next));
        }
        let runs = if status.is_none_or(|status| status == RunStatus::Waiting) {
            self.storage.page(page).await?
        } else {
            Vec::new()
        };
        let next = runs.last().filter(|_| is_full(runs.len())).map(|run| (run.created_at, run.id));
        Ok((runs.into_iter().map(Listed::from).collect(), next))
    }

    pub async fn load(&self, run: Uuid) -> Result<Option<(Listed, KeptRun)>, StorageError> {
        let page = Page { run: Some(run), ..Page::default() };
        if let Some(history) = &self.history
            && let Some(listed) = history.list(&page, None).await?.pop()
        {
            return Ok(history.load(run).await?.map(|kept| (listed, kept)));
        }
        let Some(summary) = self.storage.page(page).await?.pop() else { return Ok(None) };
        let kept = |journal| KeptRun { journal, ending: None, pictures: Vec::new(), is_cut: false };
        Ok(self.storage.load(run).await?.map(|journal| (summary.into(), kept(journal))))
    }

    pub async fn cancel(&self, run: Uuid) -> Result<(), StorageError> {
        self.storage.order(run, vec![Order::Cancel]).await?;
        // No process may have the run, to say so.
        match &self.history {
            Some(history) => history.note_cancelled(run).await,
            None => Ok(()),
        }
    }

    /// Keeps a run as a saved cell, with its recording as the test. It gives the two files, and replaces none.
    pub fn save(&self, (listed, kept): &(Listed, KeptRun), name: &str) -> Result<[PathBuf; 2], String> {
        let folder =
            self.cells_dir.as_ref().ok_or("there is no folder for saved cells. Set `cellsDir` in the configuration")?;
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if !is_name || name.len() > MAX_NAME_BYTES {
            return Err(format!(
                "a name has up to {MAX_NAME_BYTES} letters, digits, _ and -, and starts with a letter"
            ));
        }
        if listed.status != RunStatus::Completed {
            return Err("only a run that completed can be saved".into());
        }
        let recording = kept.test_of_saved_cell().map_err(|cause| format!("this run cannot be saved: {cause}"))?;
        let source = &kept.journal.head.source;
        let title = listed.about.title.replace("*/", "* /").replace(char::is_control, " ");
        let text = match source.trim_start().starts_with("/**") || source.trim_start().starts_with("```") {
            true => source.clone(),
            false => format!("/** {title} */\n{source}"),
        };
        let files = [folder.join(format!("{name}.js")), folder.join(format!("{name}{CELL_TEST_SUFFIX}"))];
        let twins = saved_cells::EXTENSIONS.map(|extension| folder.join(format!("{name}.{extension}")));
        let alike = saved_cells::SavedCells::of(folder.clone()).named(name).map(|cell| folder.join(&cell.file_name));
        if let Some(taken) = twins.iter().chain(&files).chain(&alike).find(|path| path.exists()) {
            return Err(format!("{} exists. Choose another name, or delete it", taken.display()));
        }
        let write = |path: &PathBuf, text: &str| {
            use std::os::unix::fs::OpenOptionsExt;
            private_folder::create(folder)?;
            File::options().write(true).create_new(true).mode(0o600).open(path)?.write_all(text.as_bytes())
        };
        let written = write(&files[1], &recording).and_then(|()| write(&files[0], &text));
        written.map_err(|error| format!("cannot write in {}: {error}", folder.display())).map(|()| files)
    }
}
