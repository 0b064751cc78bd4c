//! A client's executable, started as its profile says.

use anyhow::{Context, Result, ensure};
use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{isolate, snapshots, workspace::Workspace};
use crate::client::profile::{Invocation, LocalStart};
use crate::util::{
    file::binary_digest,
    text::{Excerpt, shell_command},
};

/// What one `--client` runs.
pub struct Binary {
    pub start: &'static LocalStart,
    path: String,
    /// From `--client-arg`.
    extra_arguments: Vec<String>,
    /// WireX's own executable, which isolates a client.
    wirex: String,
}

impl Binary {
    /// Does not check that `path` can be run.
    pub fn new(start: &'static LocalStart, path: &Path, extra: &[String]) -> Result<Binary> {
        Ok(Binary {
            start,
            path: path.to_string_lossy().into(),
            extra_arguments: extra.to_vec(),
            wirex: std::env::current_exe()?.to_string_lossy().into(),
        })
    }

    /// What tells this build, with these arguments, from any other.
    pub fn describe(&self) -> Result<String> {
        // A rebuild with local changes reports the same version.
        let digest = binary_digest(self.path.as_ref())
            .with_context(|| format!("cannot read {}", self.path))?;
        Ok(match &self.extra_arguments[..] {
            [] => format!("binary with the hash {digest:016x}"),
            extra => format!("binary with the hash {digest:016x}, given {}", shell_command(extra)),
        })
    }

    /// Fails if the client needs isolation, and this system does not allow it.
    pub fn check_isolation(&self) -> Result<()> {
        if !self.start.needs_isolation {
            return Ok(());
        }
        let words = isolate::prefix(&self.wirex, &[]);
        let trial = Command::new(&words[0]).args(&words[1..]).args(["sh", "-c", ":"]).output()?;
        ensure!(
            trial.status.success(),
            "{} has no flag that keeps it on loopback, so WireX runs it only in a network namespace \
             of its own. This system does not allow one:\n  {}\nAllow user namespaces (on Ubuntu: \
             sysctl kernel.apparmor_restrict_unprivileged_userns=0), or use --client-image IMAGE",
            self.start.program,
            Excerpt::of(String::from_utf8_lossy(&trial.stderr))
        );
        Ok(())
    }

    /// Writes the client's own files. Returns its whole command line, and its own variables.
    /// If it needs an `init`, `snapshot` is asked where the result of that may be kept.
    pub fn prepare(
        &self,
        workspace: &Workspace,
        snapshot: impl FnOnce() -> Option<Result<PathBuf>>,
    ) -> Result<Prepared> {
        let Invocation { init, arguments, variables } = (self.start.invocation)(workspace)?;
        let arguments = with_extra(arguments, &self.extra_arguments);
        let call = |arguments: &[String]| [std::slice::from_ref(&self.path), arguments].concat();
        let mut words = call(&arguments);
        if let Some(init) = init {
            let (mut init, main) = (shell_command(&call(&init)), shell_command(&words));
            if let Some(folder) = snapshot().transpose()? {
                init = snapshots::restore_or(&init, &folder, &workspace.datadir());
            }
            words = vec!["sh".into(), "-c".into(), format!("{init} && exec {main}")];
        }
        if self.start.needs_isolation {
            words.splice(..0, isolate::prefix(&self.wirex, &workspace.ports()));
        }
        Ok(Prepared { words, variables, arguments })
    }
}

/// A command that starts one client.
pub struct Prepared {
    /// The program and its arguments.
    pub words: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
    /// Those of the words that reach the client itself.
    pub arguments: Vec<String>,
}

/// `--name` of `--name=value`.
fn flag_name(argument: &str) -> Option<&str> {
    argument.split('=').next().filter(|name| name.starts_with('-'))
}

/// A user's flag replaces ours of the same name, since most clients refuse a flag given twice.
fn with_extra(mut arguments: Vec<String>, extra: &[String]) -> Vec<String> {
    let given: Vec<_> = extra.iter().filter_map(|argument| flag_name(argument)).collect();
    arguments.retain(|argument| flag_name(argument).is_none_or(|name| !given.contains(&name)));
    arguments.extend_from_slice(extra);
    arguments
}

/// Says which of `arguments` the log complains of, if it complains of an unknown flag.
pub fn unknown_flag(start: &LocalStart, arguments: &[String], log: &str) -> Option<String> {
    let (_, complaint) = log.split_once(start.unknown_flag_error)?;
    let mut named = complaint.lines().next()?.split([' ', '\'', '=', ',']);
    let flag = named.find_map(|word| {
        let mut flags = arguments.iter().filter_map(|argument| flag_name(argument));
        flags.find(|flag| flag.trim_start_matches('-') == word.trim_start_matches('-'))
    })?;
    Some(format!("this version of {} does not know the flag {flag}", start.program))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::profile::Profile;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(String::from).collect()
    }

    #[test]
    fn a_users_flag_replaces_ours() {
        let merged = with_extra(words("node --a=1 --ab=2 --b --c=3"), &words("--a=4 --c 5 node"));
        assert_eq!(merged, words("node --ab=2 --b --a=4 --c 5 node"));
    }

    #[test]
    fn each_clients_complaint_names_the_flag() {
        let arguments = words("node --flag --no-such.flag=1");
        for (client, log) in [
            ("geth", "Incorrect Usage: flag provided but not defined: -no-such.flag\n--flag"),
            ("erigon", "Error: flag provided but not defined: -no-such.flag\n"),
            ("reth", "error: unexpected argument '--no-such.flag' found\n\n  tip: '--flag'"),
            ("besu", "Unknown option: '--no-such.flag=1'\nPossible solutions: --flag"),
        ] {
            let start = Profile::of(client).local_start.as_ref().unwrap();
            let said = format!("this version of {client} does not know the flag --no-such.flag");
            assert_eq!(unknown_flag(start, &arguments, log), Some(said));
            assert_eq!(unknown_flag(start, &arguments, "Fatal: --flag is wrong"), None);
        }
    }
}
