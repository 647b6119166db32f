//! Watches a home, and says what changed once its files have been still for a moment.
//!
//! Folders are watched, not files, because editors save by renaming. None is watched recursively:
//! an agent's folder can hold thousands of files that are not ours.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use notify::{
    Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _,
    event::ModifyKind,
};
use somahub_policy::AgentName;

use crate::{
    Home,
    agent::{PROFILE_FILE, RULES_FILE},
    documents::subfolders,
    env,
    skill::SKILL_FILE,
};

/// How long a file must be still before it is believed. Half a file can parse, and grant more.
pub const SETTLE: Duration = Duration::from_millis(500);

/// How soon a folder that could not be listed or watched is tried again.
const RETRY: Duration = Duration::from_secs(1);

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Changed {
    Config,
    /// The home's env files, or its admin token.
    Env,
    /// An agent's rules, profile or own env file; also its coming and going.
    Agent(AgentName),
    Skills,
}

/// Watches until it is dropped.
#[derive(Debug)]
pub struct Watcher {
    messages: Sender<Message>,
}

enum Message {
    Event(notify::Result<Event>),
    Stop,
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.messages.send(Message::Stop);
    }
}

impl Home {
    /// Calls `report`, on a thread of its own, [`SETTLE`] after the last change to something.
    pub fn watch(&self, report: impl FnMut(Changed) + Send + 'static) -> notify::Result<Watcher> {
        let (messages, inbox) = mpsc::channel();
        let events = messages.clone();
        let forward = move |event| drop(events.send(Message::Event(event)));
        // Without the mask, each of our own reads would be an event.
        let options = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let mut state = State {
            home: self.clone(),
            system: RecommendedWatcher::new(forward, options)?,
            watched: HashSet::new(),
            map: Map::default(),
            due: HashMap::new(),
            retry_at: None,
        };
        if let (Err(error), true) = (state.survey(), state.watched.is_empty()) {
            return Err(error);
        }
        state.due.clear();
        let builder = thread::Builder::new().name("somahub-watch".into());
        builder.spawn(move || state.run(&inbox, report))?;
        Ok(Watcher { messages })
    }
}

struct State {
    home: Home,
    system: RecommendedWatcher,
    watched: HashSet<PathBuf>,
    map: Map,
    due: HashMap<Changed, Instant>,
    /// Set while the last survey is incomplete.
    retry_at: Option<Instant>,
}

impl State {
    fn run(mut self, inbox: &Receiver<Message>, mut report: impl FnMut(Changed)) {
        loop {
            let next = self.due.values().chain(&self.retry_at).min();
            let wait =
                next.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
            let first = match inbox.recv_timeout(wait) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
            let mut moved = false;
            for message in first.into_iter().chain(inbox.try_iter()) {
                match message {
                    Message::Event(event) => moved |= self.note(event),
                    Message::Stop => return,
                }
            }
            let now = Instant::now();
            if moved || self.retry_at.is_some_and(|at| at <= now) {
                let _ = self.survey();
            }
            let settled = self.due.extract_if(|_, due| *due <= now).map(|(changed, _)| changed);
            settled.collect::<BTreeSet<_>>().into_iter().for_each(&mut report);
        }
    }

    /// Starts the wait for whatever the event is about, and says whether paths may have moved.
    fn note(&mut self, event: notify::Result<Event>) -> bool {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            self.postpone(self.map.everything());
            return true;
        };
        let moves = matches!(
            event.kind,
            EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
        );
        let mut moved = false;
        for path in &event.paths {
            let concerned = self.map.concerns.get(path).cloned();
            let is_listed = path.parent().is_some_and(|parent| self.map.lists.contains(parent));
            moved |= moves && (concerned.is_some() || is_listed);
            self.postpone(concerned.unwrap_or_default());
            // A watch does not pass to a new folder of the same name.
            if moves && self.watched.contains(path) {
                self.unwatch(|folder| folder.starts_with(path));
                self.postpone(self.map.below(path));
                moved = true;
            }
        }
        moved
    }

    fn postpone(&mut self, changes: impl IntoIterator<Item = Changed>) {
        let due = Instant::now() + SETTLE;
        self.due.extend(changes.into_iter().map(|changed| (changed, due)));
    }

    fn unwatch(&mut self, is_stale: impl Fn(&PathBuf) -> bool) {
        for folder in self.watched.extract_if(is_stale) {
            // This fails for a folder that is gone, whose watch is gone too.
            let _ = self.system.unwatch(&folder);
        }
    }

    /// Looks at where the files are now, and watches those folders.
    fn survey(&mut self) -> notify::Result<()> {
        let map = Map::of(&self.home, &self.map);
        let is_new = |path: &&PathBuf| !self.map.concerns.contains_key(*path);
        let new = map.concerns.keys().filter(is_new).flat_map(|path| map.concerns[path].clone());
        self.postpone(new.collect::<Vec<_>>());

        let folders = map.concerns.keys().filter_map(|path| path.parent());
        let folders: HashSet<_> = folders.chain(map.lists.iter().map(PathBuf::as_path)).collect();
        self.unwatch(|folder| !folders.contains(folder.as_path()));
        let (mut grew, mut failure) = (false, None);
        for folder in folders {
            if !self.watched.contains(folder) {
                match self.system.watch(folder, RecursiveMode::NonRecursive) {
                    Ok(()) => {
                        grew |= self.watched.insert(folder.to_owned());
                        // What was edited there while it had no watch raised no event.
                        self.postpone(self.retry_at.map(|_| map.below(folder)).unwrap_or_default());
                    }
                    Err(error) => failure = Some(error),
                }
            }
        }
        self.retry_at = (failure.is_some() || map.is_incomplete).then(|| Instant::now() + RETRY);
        self.map = map;
        // What appeared in a folder before its watch began raised no event.
        if grew { self.survey() } else { failure.map_or(Ok(()), Err) }
    }
}

/// The paths that matter, as the system reports them: with no links in their folders.
#[derive(Default)]
struct Map {
    concerns: HashMap<PathBuf, Vec<Changed>>,
    /// The folders in which a new entry may be a new agent or skill.
    lists: HashSet<PathBuf>,
    /// The entries of each of those, by its path in the home.
    listed: HashMap<PathBuf, Vec<String>>,
    /// One of them could not be listed, so its entries are the last ones known.
    is_incomplete: bool,
}

impl Map {
    fn of(home: &Home, last: &Self) -> Self {
        let mut map = Self::default();
        map.add(home.config_file(), Some(&Changed::Config));
        for file in
            env::FILES.map(|name| home.path(name)).into_iter().chain([home.admin_token_file()])
        {
            map.add(file, Some(&Changed::Env));
        }
        for name in map.add_list(home.agents_dir(), last) {
            let Ok(agent) = AgentName::parse(&name) else { continue };
            let files = [RULES_FILE, PROFILE_FILE].into_iter().chain(env::FILES);
            map.add_folder(&home.agent_dir(&agent), files, &Changed::Agent(agent));
        }
        for name in map.add_list(home.skills_dir(), last) {
            map.add_folder(&home.skills_dir().join(name), [SKILL_FILE], &Changed::Skills);
        }
        map
    }

    fn add_list(&mut self, folder: PathBuf, last: &Self) -> Vec<String> {
        self.lists.extend(folder.canonicalize());
        let names = subfolders(&folder).unwrap_or_else(|_| {
            self.is_incomplete = true;
            last.listed.get(&folder).cloned().unwrap_or_default()
        });
        self.listed.insert(folder.clone(), names.clone());
        self.add(folder, None);
        names
    }

    fn add_folder<'a>(
        &mut self,
        folder: &Path,
        files: impl IntoIterator<Item = &'a str>,
        changed: &Changed,
    ) {
        self.add(folder.to_owned(), Some(changed));
        files.into_iter().for_each(|file| self.add(folder.join(file), Some(changed)));
    }

    /// Adds `path`, and if it is a link, each step to its target.
    fn add(&mut self, mut path: PathBuf, changed: Option<&Changed>) {
        for _ in 0..MAX_LINKS {
            let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
            let (Some(folder), Some(name)) = (folder, path.file_name()) else { return };
            let real = folder.join(name);
            let target = fs::read_link(&real);
            self.concerns.entry(real).or_default().extend(changed.cloned());
            let Ok(target) = target else { return };
            path = folder.join(target);
        }
    }

    fn below(&self, folder: &Path) -> Vec<Changed> {
        let inside = self.concerns.iter().filter(|(path, _)| path.starts_with(folder));
        inside.flat_map(|(_, changes)| changes.clone()).collect()
    }

    fn everything(&self) -> Vec<Changed> {
        self.below(Path::new("/"))
    }
}
