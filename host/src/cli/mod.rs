//! The command line. Results go to stdout, and everything else to stderr.

mod activity;
mod approval;
mod browser;
mod doctor;
mod exec;
mod history;
mod init;
mod listening;
mod log;
mod login;
mod npx;
mod replay;
mod runs;
mod serve;
mod storage;
mod tools;
mod ui;

use std::{io::Write, path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    config::{Config, ConfigError},
    host::Host,
    mcp,
};
use codecell_runs::recording::Recorder;

/// Runs an agent's JavaScript, which calls a real browser and any MCP server, in a confined V8 isolate.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The configuration file [default: $CODECELL_CONFIG, or codecell/config.json in your configuration folder]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The form of the log on stderr. RUST_LOG=info adds a line for each run, and debug one for each call
    #[arg(long, global = true, value_name = "FORMAT", env = "CODECELL_LOG_FORMAT", default_value = "text")]
    log_format: log::Format,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add codecell to an MCP client, with the servers that your clients have
    #[command(after_help = "Examples:\n  codecell init\n  codecell init --client codex --yes\n  codecell init --undo")]
    Init(init::Arguments),
    /// Serve the tools exec and wait to an MCP client, on standard input and output
    #[command(after_help = "Example:\n  codecell mcp --config codecell.json")]
    Mcp {
        /// Record each run in this folder, for `codecell replay`
        #[arg(long, value_name = "DIR")]
        record: Option<PathBuf>,
    },
    /// Serve exec and wait to many MCP clients, over streamable HTTP at /mcp
    #[command(after_help = "Example:\n  codecell serve --listen 127.0.0.1:7327")]
    Serve(serve::Arguments),
    /// Run one cell to its end
    #[command(after_help = "Example:\n  codecell exec -e 'return (await catalog.search(\"browser\"))[0].input'")]
    Exec(exec::Arguments),
    /// Run recordings as tests, with no tool server, browser or network
    #[command(after_help = "Example:\n  codecell exec --record order.jsonl order.js\n  codecell replay order.jsonl")]
    Replay(replay::Arguments),
    /// List the tools that a cell can call, or search them
    #[command(after_help = "Example:\n  codecell tools read a file")]
    Tools(tools::Arguments),
    /// Print TypeScript declarations of everything that a cell can use, for an editor
    #[command(after_help = "Example:\n  codecell types > codecell.d.ts")]
    Types,
    /// Serve the page that shows runs, and takes approvals
    #[command(after_help = "Example:\n  codecell ui")]
    Ui(ui::Arguments),
    /// List, show, approve, deny, cancel or save runs
    #[command(after_help = "Example:\n  codecell runs list")]
    Runs(runs::Arguments),
    /// Move stored runs from SQLite to PostgreSQL
    #[command(subcommand, after_help = "Example:\n  codecell storage migrate")]
    Storage(storage::Command),
    /// Sign in to an MCP server that uses OAuth
    #[command(after_help = "Example:\n  codecell login notes")]
    Login(login::Arguments),
    /// Drive the browser that cells use; its tabs and refs last from one command to the next
    #[command(after_help = browser::EXAMPLES)]
    Browser(browser::Arguments),
    /// Check the configuration, each server, the sandbox, the state folder and the browser
    #[command(after_help = "Example:\n  codecell doctor --config codecell.json")]
    Doctor,
    /// Print the script that completes codecell's commands in a shell
    #[command(after_help = "Example:\n  codecell completions fish > ~/.config/fish/completions/codecell.fish")]
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of the configuration file
    #[command(after_help = "Example:\n  codecell config-schema > config.schema.json")]
    ConfigSchema,
}

/// Why a command could not do its work.
enum Problem {
    /// The command line or a file that it names is at fault.
    WrongUse(String),
    Failed(String),
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<ConfigError> for Problem {
    fn from(error: ConfigError) -> Self {
        Self::WrongUse(error.to_string())
    }
}

/// The whole of the `codecell` program.
pub fn main() -> ExitCode {
    crate::init();
    let arguments = Arguments::parse();
    let usual_log = match arguments.command {
        // These say themselves which servers are not up.
        Command::Exec(_) | Command::Doctor => {
            "warn,codecell_tools::upstream=error,codecell_tools::upstream::tools=warn"
        }
        Command::Serve(_) => "warn,audit=info",
        _ => "warn",
    };
    log::start(arguments.log_format, usual_log);
    #[cfg(target_os = "linux")]
    npx::end_with_launcher();
    // The engine's processes never come back from `init`, so they get no exporter and keep their one thread.
    let runs_cells =
        matches!(arguments.command, Command::Mcp { .. } | Command::Serve(_) | Command::Exec(_) | Command::Ui(_));
    let _flushed_at_exit = runs_cells.then(codecell_tools::trace::Exporter::start);

    let (message, status) = match run(arguments) {
        Ok(status) => return status,
        Err(Problem::WrongUse(message)) => (message, 2),
        Err(Problem::Failed(message)) => (message, 1),
    };
    let _ = writeln!(std::io::stderr(), "codecell: {message}");
    ExitCode::from(status)
}

fn run(Arguments { config: config_path, command, .. }: Arguments) -> Result<ExitCode, Problem> {
    let config = || Config::load(config_path.as_deref());
    match command {
        Command::Init(arguments) => init::run(arguments, config_path.as_deref()),
        Command::Browser(arguments) => browser::run(arguments, config()?, config_path),
        Command::Doctor => doctor::run(config()),
        Command::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "codecell", &mut script);
            print(script)
        }
        Command::ConfigSchema => print(format!("{:#}\n", crate::config::schema::published())),
        Command::Replay(arguments) => replay::run(arguments),
        Command::Tools(arguments) => with_host(config()?, None, async |host| tools::list(arguments, host).await),
        Command::Types => with_host(config()?, None, tools::declare),
        Command::Runs(arguments) => block_on(runs::run(arguments, config()?)),
        Command::Storage(command) => block_on(storage::run(command, config()?)),
        Command::Ui(arguments) => block_on(ui::run(arguments, config()?)),
        Command::Login(arguments) => block_on(login::run(arguments, config()?)),
        Command::Serve(arguments) => block_on(serve::run(arguments, config()?)),
        Command::Mcp { record } => with_host(config()?, record.map(Recorder::Folder), async |host| {
            Ok(mcp::serve_stdio(host).await.map(|()| ExitCode::SUCCESS)?)
        }),
        Command::Exec(arguments) => {
            let mut config = config()?;
            config.input = arguments.input(config.cells_dir.as_deref());
            let (recorder, cell) = (arguments.record.clone().map(Recorder::File), arguments.read()?);
            with_host(config, recorder, async |host| cell.run(host).await)
        }
    }
}

fn user_name() -> String {
    std::env::var("USER").unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()))
}

/// A reader such as `head` may leave early.
fn print(text: impl AsRef<[u8]>) -> Result<ExitCode, Problem> {
    match std::io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Runs `work` until it is done or a signal comes, and then ends everything that the host started.
fn with_host(
    config: Config,
    recorder: Option<Recorder>,
    work: impl AsyncFnOnce(std::sync::Arc<Host>) -> Result<ExitCode, Problem>,
) -> Result<ExitCode, Problem> {
    let recorder = recorder.map(Recorder::prepare).transpose().map_err(Problem::WrongUse)?;
    block_on(async {
        let host = Host::start(config, recorder)?;
        let outcome = until_signalled(work(host.clone())).await;
        host.shutdown().await;
        outcome
    })
}

async fn until_signalled(work: impl Future<Output = Result<ExitCode, Problem>>) -> Result<ExitCode, Problem> {
    tokio::select! {
        biased;
        status = signalled() => status,
        outcome = work => outcome,
    }
}

fn block_on(work: impl Future<Output = Result<ExitCode, Problem>>) -> Result<ExitCode, Problem> {
    // One thread: cells run elsewhere, and a hop between threads would cost more than the host's share of a call.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A read from a terminal cannot be interrupted, so it is not waited for.
    runtime.shutdown_background();
    outcome
}

const STOP_SIGNALS: [SignalKind; 3] = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];

/// The status with which a shell reports the signal.
async fn signalled() -> Result<ExitCode, Problem> {
    first_of(STOP_SIGNALS.into_iter().chain(npx::end_of_launcher())).await
}

async fn first_of(signals: impl IntoIterator<Item = SignalKind>) -> Result<ExitCode, Problem> {
    let mut arrivals = Vec::new();
    for kind in signals {
        let mut stream = signal(kind)?;
        arrivals.push(Box::pin(async move {
            stream.recv().await;
            ExitCode::from(128 + kind.as_raw_value() as u8)
        }));
    }
    Ok(futures::future::select_all(arrivals).await.0)
}
