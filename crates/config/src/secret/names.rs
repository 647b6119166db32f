//! What a name says about its value. Names are read word by word, so `monkey` is no key.

use super::shapes::{is_among, pieces};

/// These name a secret wherever they stand, also glued on as in `PGPASSWORD`.
const ENDINGS: &str = "password passwords passwd passphrase secret token credential credentials \
    apikey apikeys accesskey secretkey privatekey authkey appkey masterkey licensekey";
/// These name a secret as the last word.
const LAST_WORDS: &str = "key pass pwd pw pat auth authorization cookie signature sig creds jwt \
    bearer psk";
/// A key is a secret wherever it stands behind one of these.
const SECRET_KEYS: &str = "api access secret private auth app master license signing encryption";
/// A key is no secret behind one of these.
const PLAIN_KEYS: &str = "public publishable project space issue sort partition foreign row range \
    cache object bucket routing idempotency host group";
/// What may well hold a secret.
const HINTS: &str = "access session secrets tokens keys cookies authentication salt seed otp totp \
    hmac license private";
/// The name of a switch or a limit starts so.
const OPENERS: &str = "no use enable disable skip require allow with without show hide ask is has \
    max min num";
/// What a setting is called.
const SETTINGS: &str = "account address agent algorithm alias arn audience base beta branch bucket \
    cache catalog channel checksum client cluster cmd collection command commit count cwd database \
    dataset db deployment description digest dir directory document domain email enabled encoding \
    endpoint env environment expiry field file filename fingerprint folder format group hash \
    header helper hint home host hostname id image index instance issuer label language length \
    level lifetime limit locale location login manager method mode model name namespace org \
    organization origin owner page param path pattern policy port prefix profile project provider \
    realm ref referer region repo repository revision role root schema scheme scope server sha \
    site size source store strategy subscription table tag team tenant timeout timezone title \
    toolset topic ttl type uri url user username uuid var variable vault version warehouse \
    workspace zone";

/// How much a value's shape must say before it counts as a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Suspicion {
    /// A setting, such as an id, which may look random. Only a vendor's mark makes it a secret.
    Setting,
    /// A secret if it looks random.
    Unknown,
    /// A secret unless it reads as words.
    Hinted,
    /// A secret unless it is a switch, a path or a URL.
    Named,
}

impl Suspicion {
    pub(super) fn of(name: &str) -> Self {
        // Digits only number things, as in `TOKEN_2`.
        let words = pieces(name).filter(|word| word.starts_with(char::is_alphabetic));
        let words: Vec<_> = words.map(str::to_ascii_lowercase).collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let telling = (0..words.len()).rev().find_map(|at| Some((at, of_word(&words, at)?)));
        match (&words[..], telling) {
            ([.., "secret" | "session", "id"], _) => Self::Hinted,
            ([first, ..], Some(_)) if is_among(OPENERS, first) => Self::Unknown,
            // `TOKEN_FILE` is about a secret, but `TOKEN_PROJECT_A` may be one.
            (_, Some((at, _))) if words[at + 1..].iter().copied().any(is_setting) => Self::Unknown,
            (_, Some((_, suspicion))) => suspicion,
            ([.., last], None) if is_setting(last) => Self::Setting,
            (["x", _, ..], None) => Self::Hinted,
            (_, None) => Self::Unknown,
        }
    }

    /// A header is where a service expects its key, under whatever name it chose.
    pub(super) fn of_header(name: &str) -> Self {
        Self::of(&format!("x-{name}"))
    }
}

fn of_word(words: &[&str], at: usize) -> Option<Suspicion> {
    let (word, before) = (words[at], words[..at].last().copied().unwrap_or_default());
    let is_key = matches!(word, "key" | "keys");
    if is_key && is_among(PLAIN_KEYS, before) {
        Some(Suspicion::Setting)
    } else if is_key && before == "primary" {
        // A column's name, or the first of an account's two keys.
        Some(Suspicion::Hinted)
    } else if ENDINGS.split_whitespace().any(|ending| word.ends_with(ending))
        || (is_key && is_among(SECRET_KEYS, before))
        || (at + 1 == words.len() && is_among(LAST_WORDS, word))
    {
        Some(Suspicion::Named)
    } else {
        (is_among(LAST_WORDS, word) || is_among(HINTS, word)).then_some(Suspicion::Hinted)
    }
}

fn is_setting(word: &str) -> bool {
    is_among(SETTINGS, word) || word.strip_suffix('s').is_some_and(|one| is_among(SETTINGS, one))
}
