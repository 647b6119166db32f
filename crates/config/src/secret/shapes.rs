//! What a value looks like, whatever it is called.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use crate::text::regex;

/// How vendors start their keys.
const MARKS: &str = "sk- sk_live_ sk_test_ rk_live_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- \
    xoxb- xoxp- xoxa- xoxc- xoxd- xapp- smh_ hf_ npm_ ntn_ secret_ lin_api_ AIza AKIA ASIA ya29. \
    eyJ sbp_ gsk_ whsec_ tvly- pplx- dop_v1_";
/// What stands under a secret's name to say whether, or how, it is used.
const SWITCHES: &str = "0 1 true false yes no on off none null auto default enabled disabled \
    required optional basic bearer token apikey api_key api-key oauth oauth2 oidc sso jwt ntlm \
    kerberos iam pat env cli azcli interactive anonymous service_account service-account \
    client_credentials client-credentials managed_identity managed-identity application-default";

pub(super) fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// A switch, a path, a URL or a variable's name: what stands where a secret could, and is none.
pub(super) fn is_stand_in(text: &str) -> bool {
    static POINTER: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"(?-u)^(?:",
            r"(?:~|\.\.?|[A-Za-z]:|\$\{\w+\})[/\\]",
            r"|/(?:[a-z._-][a-z0-9._-]*|[A-Z][a-z]{3,})(?:/|$)",
            r"|[\w./-]*\.(?:pem|key|crt|p8|p12|pfx|json|ya?ml|toml|txt|env)$",
            r"|(?:[\w+.:-]+|\$\{\w+\})://",
            r"|\$(?:[A-Z_][A-Z0-9_]*$|\{\w+(?::-[ -|~]*)?\}$|\()",
            r")",
        ))
    });
    text.is_empty() || is_among(SWITCHES, &text.to_ascii_lowercase()) || POINTER.is_match(text)
}

/// A key that says who issued it, unlike `sk-telecom-reports`.
pub(super) fn is_marked(text: &str) -> bool {
    let mut rests = MARKS.split_whitespace().filter_map(|mark| text.strip_prefix(mark));
    rests.any(|rest| {
        let is_code = |run: &str| run.len() >= 16 || (run.len() >= 8 && is_jumble(run));
        rest.len() >= 16 && has_key_letters(rest) && runs(rest).any(is_code)
    })
}

/// Made by a random generator, by the look of it. A UUID is not counted, since most are ids.
pub(super) fn is_random(text: &str) -> bool {
    let text = &*percent_decode_str(text).decode_utf8_lossy();
    let is_file_or_host = text.rsplit_once('.').is_some_and(|(_, ending)| {
        (2..=12).contains(&ending.len()) && ending.bytes().all(|byte| byte.is_ascii_lowercase())
    });
    if !has_key_letters(text) || is_file_or_host || is_stand_in(text) {
        return false;
    }
    // Padding marks base64, so less of it will do.
    let (run_length, enough) = if text.ends_with('=') { (8, 8) } else { (10, 18) };
    let jumbles = runs(text).filter(|run| run.len() >= run_length && is_jumble(run));
    // The URL-safe kind has `-` and `_` among its letters, which can leave no long run.
    let is_minced = text.len() >= 20 && 5 * pieces(text).count() >= 2 * text.len();
    jumbles.map(str::len).sum::<usize>() >= enough || (is_minced && has_both_cases(text))
}

/// More than words, versions, dates and addresses.
pub(super) fn is_opaque(text: &str) -> bool {
    static DATE_OR_EMAIL: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?-u)\b(?:19|20)\d\d(?:-?\d\d){0,2}\b|^[\w.+-]+@[\w-]+\.[\w.-]+$")
    });
    let is_code = |run: &str| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= 20 || digits >= 4 || (run.len() >= 5 && is_jumble(run))
    };
    text.len() >= 8
        && text.contains(char::is_alphabetic)
        && !text.contains(|c: char| c.is_whitespace() || c == '{')
        && !is_stand_in(text)
        && runs(&DATE_OR_EMAIL.replace_all(text, "")).any(is_code)
}

pub(super) fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex)
}

pub(super) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The words and numbers of a text: `api`, `Key` and `2` for `apiKey_2`.
pub(super) fn pieces(text: &str) -> impl Iterator<Item = &str> {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Z]+[a-z]*|[a-z]+|[0-9]+"));
    PIECE.find_iter(text).map(|piece| piece.as_str())
}

fn has_both_cases(text: &str) -> bool {
    text.contains(char::is_lowercase) && text.contains(char::is_uppercase)
}

fn has_key_letters(text: &str) -> bool {
    text.trim_end_matches('=').chars().all(|c| c.is_ascii_alphanumeric() || "_-.~+/".contains(c))
}

/// The stretches between separators. `+` and `/` are letters of base64.
fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c))
}

/// Letters of both cases, or letters and digits, that mostly make neither words nor numbers.
fn is_jumble(run: &str) -> bool {
    let has = |class: fn(&u8) -> bool| run.as_bytes().iter().any(class);
    let is_mixed = has(u8::is_ascii_alphabetic) && has(u8::is_ascii_digit) && !run.contains('/');
    let is_readable = |piece: &&str| {
        let mut consonants = piece.split(|c: char| "aeiouyAEIOUY".contains(c));
        let is_number = piece.starts_with(|c: char| c.is_ascii_digit());
        piece.len() >= 4 && (is_number || consonants.all(|cluster| cluster.len() < 4))
    };
    let readable: usize = pieces(run).filter(is_readable).map(str::len).sum();
    let is_chopped = pieces(run).count() >= 10.max(run.len() / 4);
    let is_digest = run.len() >= 20 && is_hex(run);
    (has_both_cases(run) || is_mixed) && (2 * readable < run.len() || is_chopped || is_digest)
}
