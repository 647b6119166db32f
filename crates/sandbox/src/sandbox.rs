//! Leaves a program all that it has, except some paths and other processes' memory.

use std::{
    fmt, io,
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::SystemTime,
};

use crate::{
    Error, Witness, aliases,
    hidden::{Hidden, folder_of},
    launcher, mechanism, paths_in,
    plan::Plan,
    room,
    trail::Trail,
};

type ListPaths = dyn Fn() -> io::Result<Vec<PathBuf>> + Send + Sync;

/// A process cannot be confined further once it runs. So two sandboxes are equal when the same
/// places were to be hidden as each was made, and a process whose sandbox differs needs a restart.
#[derive(Clone)]
pub struct Sandbox {
    list: Arc<ListPaths>,
    survey: Arc<Survey>,
}

/// How things were when the sandbox was made.
struct Survey {
    paths: Vec<PathBuf>,
    hidden: Hidden,
    /// Of each place. A folder that is made anew under the same name is another folder.
    folders: Vec<Option<Identity>>,
}

/// An inode's number is soon used again, so its time of birth goes with it.
type Identity = (u64, u64, Option<SystemTime>);

impl Sandbox {
    /// `list` gives the paths to hide, and is asked again at each start. They may be links, lie
    /// inside each other, or not exist yet.
    pub fn hiding(
        list: impl Fn() -> io::Result<Vec<PathBuf>> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let paths = list()?;
        let all = Hidden::of(&paths);
        let mut hidden = all.outermost();
        // A folder inside a place can no longer stay once it holds another.
        hidden.way.extend(all.way.difference(&all.places).filter(|it| !it.is_symlink()).cloned());
        let folders = hidden.places.iter().map(|place| {
            let folder = folder_of(place).metadata().ok()?;
            Some((folder.dev(), folder.ino(), folder.created().ok()))
        });
        let survey = Survey { folders: folders.collect(), paths, hidden };
        Ok(Self { list: Arc::new(list), survey: Arc::new(survey) })
    }

    /// As they were listed when it was made.
    pub fn paths(&self) -> &[PathBuf] {
        &self.survey.paths
    }

    /// The command to run in place of `command`, of which it takes the program, the arguments, the
    /// folder and the variables that were set. No other variable is passed on.
    ///
    /// A `named` folder inside a hidden one stays, as does the folder of a named file, unless it
    /// holds something else that is hidden.
    ///
    /// Where no [`mechanism`] works the program runs unconfined, unless its arguments or its folder
    /// cover something hidden.
    pub fn confine(
        &self,
        mut command: Command,
        named: &[PathBuf],
    ) -> Result<(Command, Option<Witness>), Error> {
        let paths = (self.list)()?;
        let Some(mechanism) = mechanism()? else {
            return refuse_exposure(&command, &Hidden::of(paths)).map(|()| (command, None));
        };
        // Else the nearest folder that does exist would be closed to new entries.
        paths.iter().filter_map(|path| path.parent()).for_each(room::make_private);
        let mut hidden = Hidden::of(paths);
        hidden.add(aliases::of(&hidden)?);

        let made = room::make(&Plan::new(mechanism, &hidden, named), &mut command);
        let plan = Plan::new(mechanism, &hidden, &[named, &made].concat());
        Ok((launcher::command(&plan, Some(&command))?, Some(Witness::new(&plan, named))))
    }
}

impl PartialEq for Sandbox {
    fn eq(&self, other: &Self) -> bool {
        self.survey.hidden == other.survey.hidden && self.survey.folders == other.survey.folders
    }
}

impl Eq for Sandbox {}

impl fmt::Debug for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(&self.survey.hidden.places).finish()
    }
}

fn refuse_exposure(command: &Command, hidden: &Hidden) -> Result<(), Error> {
    let folder = command.get_current_dir();
    let arguments = command.get_args().flat_map(|word| paths_in(&word.to_string_lossy(), folder));
    for given in arguments.chain(folder.map(Path::to_owned)) {
        if let Some(place) = hidden.within(&Trail::of(&given).end) {
            return Err(Error::Exposed { hidden: place.to_owned(), given });
        }
    }
    Ok(())
}
