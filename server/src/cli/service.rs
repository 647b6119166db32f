//! `somahub service …`: the hub as a systemd user unit or a launchd agent.

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use serde_json::json;

use super::{input::absolute, output::Output};

const UNIT: &str = "somahub.service";
/// The hub may wait for calls, and then has its servers to stop and its audit to flush.
const STOP_SECONDS: u64 = somahub_hub::STOP_LIMIT.as_secs() + 30;
const LABEL: &str = "somahub";

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Run the hub now and at every login, with this shell's PATH
    Install {
        /// Write the file, and leave starting it to you
        #[arg(long)]
        no_start: bool,
    },
    /// Stop the service and remove its file; the home stays
    Uninstall,
    /// Print the file that `install` would write
    Print,
}

pub(super) fn run(verb: Verb, home: &Path, out: Output) -> Result<()> {
    let manager = if cfg!(target_os = "macos") { Manager::Launchd } else { Manager::Systemd };
    let file = manager.file()?;
    let result = json!({"file": file});
    match verb {
        Verb::Print => {
            Ok(io::stdout().write_all(manager.describe(&Service::new(home)?).as_bytes())?)
        }
        Verb::Install { no_start } => {
            let text = manager.describe(&Service::new(home)?);
            (file.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| fs::write(&file, text))
                .with_context(|| format!("cannot write {}", file.display()))?;
            if no_start {
                return out.done(&result, format!("Wrote {}.", file.display()));
            }
            manager.start(&file).with_context(|| format!("wrote {}", file.display()))?;
            out.done(&result, format!("Started {}. Log in with `somahub open`.", file.display()))
        }
        Verb::Uninstall => {
            ensure!(file.exists(), "no service is installed at {}", file.display());
            manager.stop(&file)?;
            fs::remove_file(&file)?;
            out.done(&result, format!("Removed {}.", file.display()))
        }
    }
}

/// What the service runs. A service manager's own PATH lacks `npx` and `uvx`, so ours goes along.
struct Service {
    program: String,
    home: String,
    path: String,
}

impl Service {
    fn new(home: &Path) -> Result<Self> {
        Ok(Self {
            program: absolute(&env::current_exe()?)?,
            home: absolute(home)?,
            path: env::var("PATH").context("cannot read PATH")?,
        })
    }
}

#[derive(Clone, Copy)]
enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    fn file(self) -> Result<PathBuf> {
        let user = env::home_dir().context("cannot find your home folder")?;
        let config = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        Ok(match self {
            Self::Systemd => {
                config.map_or(user.join(".config"), PathBuf::from).join("systemd/user").join(UNIT)
            }
            Self::Launchd => user.join(format!("Library/LaunchAgents/{LABEL}.plist")),
        })
    }

    fn describe(self, service: &Service) -> String {
        match self {
            Self::Systemd => systemd_unit(service),
            Self::Launchd => launchd_plist(service),
        }
    }

    fn start(self, file: &Path) -> Result<()> {
        match self {
            Self::Systemd => {
                succeed(Command::new("systemctl").args(["--user", "daemon-reload"]))?;
                succeed(Command::new("systemctl").args(["--user", "enable", UNIT]))?;
                succeed(Command::new("systemctl").args(["--user", "restart", UNIT]))
            }
            Self::Launchd => {
                // Fails, harmlessly, unless an earlier install is still loaded.
                launchctl("bootout", file).output()?;
                succeed(&mut launchctl("bootstrap", file))
            }
        }
    }

    fn stop(self, file: &Path) -> Result<()> {
        match self {
            Self::Systemd => {
                succeed(Command::new("systemctl").args(["--user", "disable", "--now", UNIT]))
            }
            Self::Launchd => Ok(launchctl("bootout", file).output().map(drop)?),
        }
    }
}

fn launchctl(verb: &str, file: &Path) -> Command {
    let mut command = Command::new("launchctl");
    command.arg(verb).arg(format!("gui/{}", rustix::process::getuid().as_raw())).arg(file);
    command
}

fn succeed(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {}", complaint.trim());
    Ok(())
}

fn systemd_unit(Service { program, home, path }: &Service) -> String {
    // systemd expands `%` everywhere, and `$` in a command's arguments.
    let quoted = |text: &str| {
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        format!("\"{}\"", escaped.replace('%', "%%"))
    };
    let (program, home) = (quoted(program), quoted(&home.replace('$', "$$")));
    let path = quoted(&format!("PATH={path}"));
    format!(
        "\
[Unit]
Description=somahub, an MCP hub

[Service]
ExecStart={program} --home {home} serve
Environment={path}
Restart=on-failure
RestartSec=2
# The hub stops its own servers, once their calls have finished.
KillMode=mixed
TimeoutStopSec={STOP_SECONDS}
# A server that runs out of memory ends alone.
OOMPolicy=continue

[Install]
WantedBy=default.target
"
    )
}

fn launchd_plist(Service { program, home, path }: &Service) -> String {
    let [program, home, path] = [program, home, path]
        .map(|text| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array><string>{program}</string><string>--home</string><string>{home}</string><string>serve</string></array>
  <key>EnvironmentVariables</key><dict><key>PATH</key><string>{path}</string></dict>
  <key>RunAtLoad</key><true/>
  <key>ExitTimeOut</key><integer>{STOP_SECONDS}</integer>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardErrorPath</key><string>{home}/somahub.log</string>
</dict>
</plist>
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn awkward() -> Service {
        Service {
            program: "/opt/my apps/somahub".into(),
            home: "/srv/100% \"R&D\" <$USER>".into(),
            path: "/bin:/a\\b".into(),
        }
    }

    #[test]
    fn a_service_manager_waits_longer_than_the_hub_does() {
        assert!(systemd_unit(&awkward()).contains("\nTimeoutStopSec=330\n"));
        assert!(launchd_plist(&awkward()).contains("ExitTimeOut</key><integer>330<"));
    }

    #[test]
    fn paths_stay_text_in_a_systemd_unit() {
        let unit = systemd_unit(&awkward());
        let command =
            r#"ExecStart="/opt/my apps/somahub" --home "/srv/100%% \"R&D\" <$$USER>" serve"#;
        assert!(unit.contains(command), "{unit}");
        assert!(unit.contains(r#"Environment="PATH=/bin:/a\\b""#), "{unit}");
    }

    #[test]
    fn paths_stay_text_in_a_launchd_plist() {
        let plist = launchd_plist(&awkward());
        assert!(plist.contains(r#"<string>/srv/100% "R&amp;D" &lt;$USER&gt;</string>"#), "{plist}");
    }
}
