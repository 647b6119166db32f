//! Finds the secrets inside a value: in JSON, connection strings, URLs, headers and scripts.
//!
//! Nothing here needs its text to be valid, since a mistyped one leaks just the same. All these
//! forms come down to names with values, and each value is judged and then looked into in turn.

use std::{cmp::Reverse, sync::LazyLock};

use regex::Regex;

use super::{Spot, names::Suspicion, shapes};
use crate::text::regex;

/// Each level reads its text once, so this keeps the whole linear.
const MAX_DEPTH: usize = 10;

/// What goes before the credential in an `Authorization` header.
const SCHEMES: &str = "bearer basic token apikey api-key key bot oauth ssws";

/// Where the next `name=` of a list starts.
static NEXT_PAIR: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)[;&,\s][\w. -]+="));

pub(super) struct Scan<'t> {
    text: &'t str,
    spots: Vec<Spot>,
    depth: usize,
}

impl<'t> Scan<'t> {
    /// Starts with the secrets that have a form of their own: a private key, and the passwords in
    /// Go's and Oracle's database addresses.
    pub(super) fn of(text: &'t str) -> Self {
        static FORMS: LazyLock<Regex> = LazyLock::new(|| {
            regex(concat!(
                r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|$))",
                r"|:([!-9;-~]+)@(?:tcp|unix)\(|:thin:[A-Za-z0-9_]+/([!-?A-~]+)@",
            ))
        });
        let mut scan = Self { text, spots: Vec::new(), depth: 0 };
        for found in FORMS.captures_iter(text) {
            found.iter().skip(1).flatten().for_each(|secret| scan.note("key", secret.as_str()));
        }
        scan
    }

    pub(super) fn finish(mut self) -> Vec<Spot> {
        self.spots.sort_by_key(|spot| (spot.range.start, Reverse(spot.range.end)));
        self.spots.dedup_by_key(|spot| spot.range.clone());
        self.spots
    }

    /// `secret` is a slice of the text.
    fn note(&mut self, name: &str, secret: &'t str) {
        let start = secret.as_ptr().addr() - self.text.as_ptr().addr();
        self.spots.push(Spot { range: start..start + secret.len(), name: name.to_owned() });
    }

    pub(super) fn value(&mut self, name: &str, suspicion: Suspicion, value: &'t str) {
        let (suspicion, value) = without_scheme(suspicion, value.trim());
        self.word(name, suspicion, value);
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            self.terms(name, suspicion.min(Suspicion::Unknown), value);
            self.depth -= 1;
        }
    }

    /// Judges a value as a whole.
    fn word(&mut self, name: &str, suspicion: Suspicion, word: &'t str) {
        let is_secret = match suspicion {
            Suspicion::Named => !shapes::is_stand_in(word),
            Suspicion::Hinted => shapes::is_random(word) || shapes::is_opaque(word),
            Suspicion::Unknown => shapes::is_random(word),
            Suspicion::Setting => false,
        };
        if is_secret || shapes::is_marked(word) {
            self.note(name, word);
        }
    }

    /// `--token abc`, `--token=abc`, `-e TOKEN=abc`, `-H "X-Key: abc"`, or a bare value.
    pub(super) fn argument(&mut self, previous: &str, argument: &'t str) {
        // `docker run -u 1000:1000` names no password, and nor does `python -u C:\server.py`.
        if let ("-u" | "--user", Some((user, password))) = (previous, argument.split_once(':'))
            && user.len() > 1
            && user != password
            && !password.starts_with("//")
            && !password.bytes().all(|byte| byte.is_ascii_digit())
        {
            return self.value("password", Suspicion::Named, password);
        }
        let by_flag = of_flag(previous).filter(|_| !is_flag(argument));
        let split = |at| argument.split_once(at).filter(|(name, _)| is_name(name));
        let header = split(':').or(split('='));
        let header = header.filter(|_| matches!(previous, "-H" | "--header" | "--headers"));
        let assignment = split('=').filter(|(name, value)| {
            let is_script = matches!(previous, "-c" | "-lc") && value.contains(' ');
            let is_padding = value.bytes().all(|byte| byte == b'=');
            !is_script && !is_padding && (is_flag(name) || !NEXT_PAIR.is_match(value))
        });
        match (by_flag, header, assignment) {
            (Some(Suspicion::Named), ..) => self.value(previous, Suspicion::Named, argument),
            (_, Some((name, value)), _) => self.value(name, Suspicion::of_header(name), value),
            (.., Some((name, value))) => {
                self.value(name, Suspicion::of(name), value.trim_end_matches(';'));
            }
            (Some(suspicion), ..) => self.value(previous, suspicion, argument),
            (None, ..) => self.value("", Suspicion::Unknown, argument),
        }
    }

    /// Goes through the words and quoted strings of the value of `owner`.
    fn terms(&mut self, owner: &str, suspicion: Suspicion, text: &'t str) {
        static CONNECTION: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?-u);(?:[A-Za-z]| [A-Z][a-z])[\w ]*="));
        let is_connection = CONNECTION.is_match(text);
        let (mut previous, mut rest) = ("", text);
        while let Some(term) = Term::first_in(rest, of_flag(previous) == Some(Suspicion::Named)) {
            rest = term.rest;
            if let Some(address) = rest.strip_prefix("://") {
                let address = split_before(address, |c| c.is_whitespace() || "\"<>".contains(c));
                self.url(owner, address.0);
                rest = address.1;
            } else if let Some((suspicion, value)) = term.value(is_connection) {
                self.word(owner, Suspicion::Setting, term.text);
                self.value(term.text, suspicion, value.text);
                rest = value.rest;
            } else if term.is_quoted || of_flag(previous).is_some() {
                self.argument(previous, term.text);
            } else if previous.eq_ignore_ascii_case("bearer") {
                self.word("token", Suspicion::Hinted, term.text);
            } else {
                self.word(owner, suspicion, term.text);
            }
            // A YAML list has a dash between a flag and its value.
            if term.text != "-" {
                previous = if rest.len() == term.rest.len() { term.text } else { "" };
            }
        }
    }

    /// `address` is what follows `://`.
    fn url(&mut self, owner: &str, address: &'t str) {
        let first = self.spots.len();
        let (login, located) = split_login(address);
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        self.word("", Suspicion::Unknown, user);
        if !password.is_empty() {
            self.note("", password);
        }

        let (path, parameters) = split_before(located, |c| "?;#".contains(c));
        let is_hook = path.contains("hook") || owner.to_ascii_lowercase().contains("hook");
        // For such a service, knowing the address is often all the login there is.
        let is_endpoint = is_hook || path.contains("mcp") || path.ends_with("/sse");
        let steps: Vec<_> = path.trim_end_matches('/').split('/').collect();
        for (at, &step) in steps.iter().enumerate().skip(1) {
            let is_id = at > 1 && Suspicion::of(steps[at - 1]) == Suspicion::Setting;
            let is_commit = step.len() == 40 && shapes::is_hex(step);
            let suspicion = match step {
                _ if is_hook && at + 1 == steps.len() => Suspicion::Hinted,
                _ if is_id || (is_commit && !is_endpoint) => Suspicion::Setting,
                _ if is_endpoint && shapes::is_uuid(step) => Suspicion::Named,
                _ => Suspicion::Unknown,
            };
            self.word("", suspicion, step);
        }

        let separators: &[char] =
            if parameters.starts_with(';') { &[';'] } else { &['?', '&', '#'] };
        for parameter in parameters.split(separators) {
            let (name, value) = parameter.split_once('=').unwrap_or(("", parameter));
            self.value(name, Suspicion::of(name), value);
        }
        self.spots[first..].iter_mut().for_each(|spot| "key".clone_into(&mut spot.name));
    }
}

/// A word or a quoted string, and the text after it.
#[derive(Clone, Copy)]
struct Term<'t> {
    text: &'t str,
    is_quoted: bool,
    rest: &'t str,
}

impl<'t> Term<'t> {
    /// With `to_space`, a word is all that a shell would take for one.
    fn first_in(mut text: &'t str, to_space: bool) -> Option<Self> {
        static START: LazyLock<Regex> = LazyLock::new(|| {
            regex(concat!(
                r#"(\\*["'])|(?:\$\{[^${}]*\}|[^ \t\r\n"'\\,;=:&|(){}\[\]<>])+"#,
                r#"(?:(==?)(?:$|[ \t\r\n,;])|(==))?"#,
            ))
        });
        loop {
            let found = START.captures(text)?;
            let (whole, padding) = (found.get_match(), found.get(2).or(found.get(3)));
            let from = &text[whole.start()..];
            if found.get(1).is_none() {
                let end = padding.unwrap_or(whole).end() - whole.start();
                let to_space = to_space.then(|| split_before(from, char::is_whitespace));
                return Some(Self::bare(to_space.unwrap_or(from.split_at(end))));
            }
            match Self::quoted(from) {
                None => text = &text[whole.end()..],
                quoted => return quoted,
            }
        }
    }

    fn bare((text, rest): (&'t str, &'t str)) -> Self {
        Self { text, is_quoted: false, rest }
    }

    /// The string that `text` starts with. Its quotes are escaped if it is itself within a string.
    fn quoted(text: &'t str) -> Option<Self> {
        let escapes = text.len() - text.trim_start_matches('\\').len();
        let quote = text[escapes..].chars().next().filter(|c| matches!(c, '"' | '\''))?;
        let inside = &text[escapes + 1..];
        let mut quotes = inside.match_indices(quote).map(|(at, _)| at).peekable();
        while let Some(at) = quotes.next() {
            let backslashes = at - inside[..at].trim_end_matches('\\').len();
            // A connection string escapes a quote by doubling it.
            let mut is_doubled = || escapes == 0 && quotes.next_if_eq(&(at + 1)).is_some();
            if backslashes % (2 * escapes + 2) == escapes && !is_doubled() {
                let (text, rest) = (&inside[..at - escapes], &inside[at + 1..]);
                return Some(Self { text, is_quoted: true, rest });
            }
        }
        None
    }

    /// The value that follows, if this term is the name in `name=value` or `name: value`.
    fn value(self, is_connection: bool) -> Option<(Suspicion, Self)> {
        let after_name = self.rest.trim_start_matches([' ', '\t']);
        let after_sign = after_name.strip_prefix(['=', ':'])?;
        let from = after_sign.trim_start_matches([' ', '\t']);
        let is_colon = after_name.starts_with(':');
        let is_spaced = from.len() < after_sign.len();
        // A bare colon may as well stand in `owner/image:tag` or `volume:data`.
        let most = match is_colon && !is_spaced && !self.is_quoted {
            true if self.text.contains('/') => Suspicion::Setting,
            true => Suspicion::Hinted,
            false => Suspicion::Named,
        };
        let value = match Self::quoted(from) {
            Some(quoted) => quoted,
            None if is_connection && !is_colon => Self::bare(split_connection_value(from)),
            None if from.starts_with(['{', '[']) => return None,
            None => Self::bare(split_bare_value(from, is_colon)),
        };
        Some((Suspicion::of(self.text).min(most), value))
    }
}

fn split_before(text: &str, is_end: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(is_end).unwrap_or(text.len()))
}

/// ODBC puts a value that holds a semicolon in braces.
fn split_connection_value(text: &str) -> (&str, &str) {
    match text.strip_prefix('{') {
        Some(braced) => split_before(braced, |c| c == '}'),
        None => split_before(text, |c| ";\r\n".contains(c)),
    }
}

fn split_bare_value(text: &str, is_after_colon: bool) -> (&str, &str) {
    static VALUE: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            regex(r#"^([^ \t\r\n;"]*?)(?:$|[ \t\r\n;"]|[&,][A-Za-z0-9_.-]+=)"#),
            regex(r#"^((?:\$\{[^${}]*\}|[^ \t\r\n,}"])*)"#),
        ]
    });
    let (first, rest) = split_before(text, |c| !c.is_ascii_alphabetic());
    let scheme = if is_scheme(first) && rest.starts_with(' ') && is_after_colon {
        first.len() + 1
    } else {
        0
    };
    let value = VALUE[usize::from(is_after_colon)].captures(&text[scheme..]);
    text.split_at(scheme + value.and_then(|found| found.get(1)).map_or(0, |value| value.end()))
}

/// The `user:password` of a URL, and what follows it. A password is often left unescaped.
fn split_login(address: &str) -> (&str, &str) {
    let (authority, _) = split_before(address, |c| "/?;".contains(c));
    let is_port = |text: &str| text.parse::<u16>().is_ok() || text.contains(['$', ']']);
    let at = authority.rfind('@').or_else(|| {
        authority.rsplit_once(':').filter(|(_, end)| !is_port(end)).and(address.find('@'))
    });
    at.map_or(("", address), |at| (&address[..at], &address[at + 1..]))
}

/// `abc` for `Bearer abc`, which is a secret under any name.
fn without_scheme(suspicion: Suspicion, value: &str) -> (Suspicion, &str) {
    match value.split_once(' ').map(|(scheme, rest)| (scheme, rest.trim_start())) {
        Some((scheme, credential)) if is_scheme(scheme) && !credential.contains(' ') => {
            let is_bearer = scheme.eq_ignore_ascii_case("bearer");
            (
                suspicion.max(if is_bearer { Suspicion::Named } else { Suspicion::Hinted }),
                credential,
            )
        }
        _ => (suspicion, value),
    }
}

fn is_scheme(word: &str) -> bool {
    SCHEMES.split(' ').any(|scheme| scheme.eq_ignore_ascii_case(word))
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// A key in base64 may start with a dash too.
fn is_flag(word: &str) -> bool {
    word.starts_with('-') && !shapes::is_random(word)
}

/// What an argument says about the next, if it is a flag, or the name of a header given apart.
fn of_flag(word: &str) -> Option<Suspicion> {
    (is_name(word) && (is_flag(word) || word.starts_with("X-"))).then(|| Suspicion::of(word))
}
