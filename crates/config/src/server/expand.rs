//! Fills a transport's variables in, and finds what it then exposes: secrets, and the hub's home.

use std::path::Path;

use somahub_sandbox::paths_in;

use super::{Auth, Server, Stdio, Transport};
use crate::{
    Env, ExpandError, Expanded, Home,
    env::REFERENCE,
    secret::{self, Place},
    text,
};

impl Transport {
    /// Fills in `${VAR}`, and for a command also a leading `~`. The secrets include those that
    /// are written in the entry itself.
    pub fn expand(&self, env: &Env) -> Result<Expanded<Self>, ExpandError> {
        let mut value = self.clone();
        let is_command = matches!(self, Self::Stdio(_));
        for (place, text) in value.templates() {
            let filled = env.expand(text)?;
            // In a variable's value, `~` is text: it may be how a password begins.
            let is_path = is_command && (place.is_none() || text.starts_with('~'));
            *text = if is_path { text::expand_tilde(&filled) } else { filled };
        }
        Ok(Expanded { value, secrets: self.secrets(env) })
    }

    fn secrets(&self, env: &Env) -> Vec<String> {
        let (mut transport, mut found, mut previous) = (self.clone(), Vec::new(), "");
        for (place, text) in transport.templates() {
            found.extend(env.secrets_in(place.unwrap_or(Place::After(previous)), text));
            previous = text;
        }
        secret::distinct(found)
    }

    /// Names what is being talked to: the URL, or the command with its arguments.
    pub fn address(&self) -> String {
        match self {
            Self::Http(http) => http.url.clone(),
            Self::Stdio(stdio) => format!("{}\0{}", stdio.command, stdio.args.join("\0")),
        }
    }

    /// What `env` has for each variable that this names, also where another is missing.
    pub fn values_in(&self, env: &Env) -> Vec<Option<String>> {
        let mut transport = self.clone();
        let texts = transport.templates().into_iter().map(|(_, text)| text.as_str());
        let references = texts.flat_map(|text| REFERENCE.captures_iter(text));
        references.map(|reference| env.get(&reference[1]).map(Into::into)).collect()
    }

    /// Each text that may hold variables, with its place unless it is a word of the command line.
    fn templates(&mut self) -> Vec<(Option<Place<'_>>, &mut String)> {
        let setting = |name, text| (Some(Place::Setting(name)), text);
        match self {
            Self::Http(http) => {
                let headers = http.headers.iter_mut();
                let mut all = vec![setting("url", &mut http.url)];
                all.extend(headers.map(|(name, text)| (Some(Place::Header(name)), text)));
                match &mut http.auth {
                    Some(Auth::Oauth(oauth)) => {
                        all.extend(oauth.client_id.as_mut().map(|id| setting("id", id)));
                        all.extend(oauth.client_secret.as_mut().map(|it| setting("secret", it)));
                    }
                    Some(Auth::OauthRefresh(auth)) => {
                        all.push(setting("url", &mut auth.token_endpoint));
                    }
                    None => {}
                }
                all
            }
            Self::Stdio(Stdio { command, args, cwd, env, .. }) => {
                let words = cwd.iter_mut().chain([command]).chain(args).map(|word| (None, word));
                words.chain(env.iter_mut().map(|(name, text)| setting(name, text))).collect()
            }
        }
    }
}

impl Server {
    /// The secrets that this server is given, as far as its variables are set.
    pub fn secrets(&self, env: &Env) -> Vec<String> {
        self.transport.secrets(env)
    }

    /// The argument, as written, that hands a server with `sandbox: off` the hub's home: a folder
    /// above it, the home itself, or its agents' rules.
    pub fn covers(&self, home: &Home, env: &Env) -> Option<String> {
        let Transport::Stdio(stdio @ Stdio { is_confined: false, .. }) = &self.transport else {
            return None;
        };
        let fill = |text: &str| text::expand_tilde(&env.expand(text).unwrap_or_default());
        let cwd = stdio.cwd.as_deref().map(fill);
        let agents = home.root().canonicalize().ok()?.join("agents");
        let covers = |argument: &&String| {
            let mut paths = paths_in(&fill(argument), cwd.as_deref().map(Path::new)).into_iter();
            paths.any(|path| path.canonicalize().is_ok_and(|path| agents.starts_with(path)))
        };
        stdio.args.iter().find(covers).cloned()
    }
}
