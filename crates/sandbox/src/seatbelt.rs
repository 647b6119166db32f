//! Confinement on macOS, by a profile for `sandbox-exec`. Of the rules that match, the last holds.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    path::Path,
    process::Command,
};

use crate::plan::Plan;

/// Everything, except a look into other processes. `kern.procargs2` gives their environment.
const BASE: &str = r#"(version 1)
(allow default)
(deny process-info* mach-priv-task-port)
(allow process-info* mach-priv-task-port (target same-sandbox))
(allow process-info-listpids)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
"#;

/// Without a `program`, the profile is only tried.
pub(crate) fn command(plan: &Plan, program: Option<&OsStr>) -> Command {
    let above_kept: BTreeSet<_> = plan.kept.iter().flat_map(|kept| kept.ancestors()).collect();
    let rules: [(&str, &str, Vec<&Path>); 4] = [
        ("deny file-write-unlink", "literal", plan.hidden.way.iter().map(AsRef::as_ref).collect()),
        (
            "deny file-read* file-write*",
            "subpath",
            plan.hidden.places.iter().map(AsRef::as_ref).collect(),
        ),
        ("allow file-read-metadata", "literal", above_kept.into_iter().collect()),
        ("allow file-read* file-write*", "subpath", plan.kept.iter().map(AsRef::as_ref).collect()),
    ];
    let rules = rules.iter().flat_map(|(rule, filter, paths)| {
        paths.iter().map(move |path| (rule, filter, path.as_os_str()))
    });

    // Paths go in as parameters, so that none can be read as part of the profile.
    let (mut command, mut profile) = (Command::new("/usr/bin/sandbox-exec"), BASE.to_owned());
    for (number, (rule, filter, path)) in rules.enumerate() {
        profile += &format!("({rule} ({filter} (param \"P{number}\")))\n");
        command.arg("-D").arg(OsString::from_iter([OsStr::new(&format!("P{number}=")), path]));
    }
    command.args(["-p", &profile, "--"]).arg(program.unwrap_or(OsStr::new("/usr/bin/true")));
    command
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Mechanism, hidden::Hidden};

    #[test]
    fn a_path_is_never_part_of_the_profile_and_what_is_kept_comes_last() {
        let home = r#"/a") (allow default"#;
        let hidden = Hidden { places: [home.into()].into(), way: ["/".into()].into() };
        let kept = [Path::new(home).join("data")].into();
        let command = command(&Plan { mechanism: Mechanism::Seatbelt, hidden, kept }, None);
        let words: Vec<_> = command.get_args().map(|word| word.to_str().unwrap()).collect();
        let [.., last_path, "-p", profile, "--", _] = words[..] else { panic!("{words:?}") };

        assert!(words.contains(&&*format!("P1={home}")) && !profile.contains(home));
        assert!(profile.contains(r#"(deny file-read* file-write* (subpath (param "P1")))"#));
        assert_eq!(last_path, format!("P5={home}/data"));
        assert!(profile.ends_with("(allow file-read* file-write* (subpath (param \"P5\")))\n"));
    }
}
