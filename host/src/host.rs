//! What lasts as long as codecell does: the tools, the engine and the waiting runs.

use std::{
    io,
    sync::{Arc, atomic::AtomicBool},
};

use codecell_runtime::Launch;

use crate::{
    browser_tool::{self, BrowserTool},
    config::Config,
    metrics::Metrics,
    open_files::Shares,
    records::Records,
};
use codecell_runs::{
    admission::ConcurrencyLimit,
    engine::{self, PlaybackPools},
    generation::{Generations, ToolSources},
    limits::Limits,
    recording::Recorder,
    run::{IdleWorkers, PictureReader, RunServices, WaitingRuns},
};
use codecell_tools::{
    catalog::Source,
    policy::{Audit, Policy},
    tool::Tool,
};

pub(crate) struct Host {
    pub limits: Limits,
    pub concurrency: Arc<ConcurrencyLimit>,
    pub metrics: Arc<Metrics>,
    pub tools: Arc<Generations>,
    pub runs: Arc<RunServices>,
    pub browser: Option<Arc<BrowserTool>>,
    pub records: Records,
    /// Whether a client was sent the description of `exec` while servers were starting.
    pub has_listed_early: AtomicBool,
}

impl Host {
    /// Starts the upstream servers, and does not wait for them.
    pub fn start(config: Config, recorder: Option<Recorder>) -> io::Result<Arc<Self>> {
        let launch = engine::launch(None, config.limits.workers);
        Self::start_with(config, launch, Vec::new(), recorder)
    }

    /// `own_tools` are the functions of a program that embeds codecell.
    pub fn start_with(
        config: Config,
        launch: Launch,
        own_tools: Vec<Source>,
        recorder: Option<Recorder>,
    ) -> io::Result<Arc<Self>> {
        let records = Records::new(&config);
        let Shares { limit: open_files, idle_workers, running_cells, .. } = Shares::of_host(&config);
        let (limits, state_dir) = (Limits { max_running_cells: running_cells, ..config.limits }, &config.state_dir);
        let concurrency = ConcurrencyLimit::of_host(&config.limits).lowered_to(running_cells, open_files);
        let (concurrency, metrics) = (Arc::new(concurrency), Arc::new(Metrics::default()));
        let counted = metrics.clone();
        let count = Box::new(move |tool: &str, outcome: &str| counted.call_ended(tool, outcome));
        let policy = Policy::new(&config.policy);
        let audit = Arc::new(Audit::open(config.policy.audit_log.as_deref(), count)?);
        let mut browser = config.browser.clone();
        browser.has_several_tokens = config.serve.tokens().is_ok_and(|tokens| tokens.len() > 1);
        let browser = browser.enabled.then(|| BrowserTool::new(browser, state_dir.clone()));
        let built_in = Vec::from_iter(browser.clone().map(browser_tool::source));
        let (servers, origin, embeddings) = (&config.servers, config.file.as_deref(), config.embeddings);
        let sources = ToolSources {
            own: own_tools,
            servers,
            built_in,
            origin,
            embeddings,
            cells_dir: config.cells_dir,
            input: config.input,
        };
        let tools = Arc::new(Generations::start(sources, policy, &limits, launch.clone(), state_dir));
        let runs = Arc::new(RunServices {
            limits,
            approval_ttl: config.policy.approval_ttl(),
            tools: tools.clone(),
            storage: limits.durable.then(|| records.storage.clone()),
            shared: records.shared.clone().filter(|_| limits.durable),
            history: records.history.clone(),
            audit,
            recorder,
            defuse: codecell_browser::defuse,
            read_picture: picture_reader(browser.clone()),
            concurrency: concurrency.clone(),
            waiting: Arc::new(WaitingRuns::new(limits.max_waiting_runs)),
            idle_workers: Arc::new(IdleWorkers::new(idle_workers)),
            retries: Default::default(),
            playback_pools: PlaybackPools::new(launch),
            missing_layers: Default::default(),
            draining: Default::default(),
            closing: Default::default(),
            tasks: Default::default(),
        });
        Ok(Arc::new(Self {
            limits,
            concurrency,
            metrics,
            tools,
            runs,
            browser,
            records,
            has_listed_early: false.into(),
        }))
    }

    /// Starts the engine ahead of the first cell, for a host that is there to serve.
    pub fn get_ready(&self) {
        let tools = self.tools.clone();
        tokio::spawn(self.runs.closing.clone().run_until_cancelled_owned(async move {
            let generation = tools.ready().await;
            // The first search reports a failure.
            tools.embeddings.iter().for_each(|model| drop(model.index(generation.catalog.search_texts())));
            generation.pool.refill().await;
        }));
    }

    /// Ends the servers and the browser. The engine ends when the host is dropped or its process ends.
    pub async fn shutdown(&self) {
        self.runs.closing.cancel();
        self.runs.tasks.closed().await;
        if let Some(storage) = &self.runs.storage {
            storage.flush().await;
        }
        if let Some(history) = &self.runs.history {
            history.flush().await;
        }
        let browser = async {
            if let Some(browser) = &self.browser {
                browser.shutdown().await;
            }
        };
        tokio::join!(self.tools.shutdown(), browser);
    }
}

fn picture_reader(browser: Option<Arc<BrowserTool>>) -> PictureReader {
    Box::new(move |client, path| {
        let browser =
            browser.as_ref().ok_or("The browser tool is off, so there is no screenshot. No other file is read.")?;
        let state = client.tool_state(&browser_tool::id(), || browser.isolated_state());
        browser_tool::read_picture(browser, state.as_ref(), path)
    })
}
