//! The env file's format: `NAME=value` lines, with optional `export`, quotes and comments.
//!
//! `$` and `\` are literal, so a secret can be pasted as it is. Only a value in a shell's `$'…'`
//! has escapes, for a key of several lines.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use crate::{Cause, EditError, Home, Problem, somora, text};

pub(super) fn load(home: &Home, document: &str) -> (Vec<(String, String)>, Vec<Problem>) {
    let path = &home.path(document);
    let source = match home.read(document) {
        Ok(source) => source.unwrap_or_default(),
        Err(problem) => return (Vec::new(), vec![problem]),
    };
    let (mut values, mut problems) = (Vec::new(), Vec::new());
    let mut first_lines = HashMap::new();
    for (line, number) in text::lines(&source).zip(1..) {
        match parse_line(line) {
            Ok(None) => {}
            Ok(Some(Assignment { name, value, .. })) => {
                let first_line = *first_lines.entry(name).or_insert(number);
                if first_line != number && path.ends_with(somora::ENV_FILE) {
                    let repeated = Cause::RepeatedKey { key: name.into(), first_line };
                    let problem = repeated.at(number).in_file(path).into_warning();
                    problems.push(problem.suggest(somora::ON_REPEATED_VARIABLE));
                }
                values.push((name.into(), value.into()));
            }
            Err(reason) => {
                let problem = Cause::Syntax(reason.into()).at(number).in_file(path);
                problems.push(problem.suggest("the line is skipped").into_warning());
            }
        }
    }
    if !values.is_empty() && home.documents.is_exposed(document) {
        let problem = Cause::Exposed.into_problem().in_file(path);
        problems.push(problem.suggest("run `chmod 600` on it").into_warning());
    }
    (values, problems)
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// A line that sets a variable.
struct Assignment<'a> {
    name: &'a str,
    value: Cow<'a, str>,
    /// Where the value stands in the line, with its quotes.
    span: Range<usize>,
}

fn parse_line(line: &str) -> Result<Option<Assignment<'_>>, &'static str> {
    if line.trim().is_empty() || line.trim_start().starts_with('#') {
        return Ok(None);
    }
    let (head, rest) = line.split_once('=').ok_or("expected NAME=value")?;
    let exported =
        head.trim().strip_prefix("export").filter(|it| it.starts_with(char::is_whitespace));
    let name = exported.unwrap_or(head).trim();
    if !is_variable_name(name) {
        return Err("a variable's name has only letters, digits and `_`, with no digit first");
    }
    let (written, value) = parse_value(rest)?;
    let gap = if written.is_empty() { 0 } else { rest.len() - rest.trim_start().len() };
    let start = head.len() + "=".len() + gap;
    Ok(Some(Assignment { name, value, span: start..start + written.len() }))
}

/// The value as it is written, without its comment, and what that means.
fn parse_value(rest: &str) -> Result<(&str, Cow<'_, str>), &'static str> {
    // A comment starts at a `#` behind a space, so `pass#word` is a value.
    let comments = rest.match_indices('#').map(|(at, _)| &rest[..at]);
    let heads = comments.filter(|head| head.ends_with(char::is_whitespace));
    let mut readings = heads.chain([rest]).map(str::trim);
    let unclosed = "the quote is not closed on this line";
    match rest.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => readings
            .find_map(|it| Some((it, it.strip_prefix(quote)?.strip_suffix(quote)?.into())))
            .ok_or(unclosed),
        Some('$') if rest.trim_start().starts_with("$'") => {
            readings.find_map(|it| Some((it, unescape(it)?.into()))).ok_or(unclosed)
        }
        Some('“' | '‘' | '„') => Err("the value is in typographic quotes, not in \" or '"),
        _ => Ok(readings.next().map(|it| (it, it.into())).unwrap_or_default()),
    }
}

const ESCAPES: [(char, char); 4] = [('\\', '\\'), ('\'', '\''), ('n', '\n'), ('r', '\r')];

fn unescape(written: &str) -> Option<String> {
    let mut letters = written.strip_prefix("$'")?.strip_suffix('\'')?.chars();
    let mut value = String::new();
    while let Some(letter) = letters.next() {
        let escaped = if letter == '\\' { Some(letters.next()?) } else { None };
        match ESCAPES.iter().find(|(code, _)| Some(*code) == escaped) {
            Some((_, meant)) => value.push(*meant),
            None => value.extend([letter].into_iter().chain(escaped)),
        }
    }
    Some(value)
}

fn escape(value: &str) -> String {
    let escape =
        |text: String, (code, meant): &(char, char)| text.replace(*meant, &format!("\\{code}"));
    format!("$'{}'", ESCAPES.iter().fold(value.to_owned(), escape))
}

/// With their ends.
fn whole_lines(source: &str) -> impl Iterator<Item = &str> {
    source.split_inclusive(if text::newline(source) == "\r" { '\r' } else { '\n' })
}

/// The variables that `source` sets.
pub(crate) fn names(source: &str) -> impl Iterator<Item = &str> {
    text::lines(source).filter_map(|line| Some(parse_line(line).ok()??.name))
}

/// `source` without the lines that set `name`.
pub(crate) fn unset(source: &str, name: &str) -> String {
    whole_lines(source).filter(|line| !names(line).eq([name])).collect()
}

/// `source` with `name` set: on the last line that sets it, or else on a new one.
pub(crate) fn set(source: &str, name: &str, value: &str) -> Result<String, EditError> {
    let newline = text::newline(source);
    let mut lines: Vec<_> = whole_lines(source).map(String::from).collect();
    let old = lines.iter().enumerate().rev().find_map(|(index, line)| {
        Some((index, parse_line(line).ok()?.filter(|old| old.name == name)?.span))
    });
    let (index, span) = old.unwrap_or_else(|| {
        if let Some(open_line) = lines.last_mut().filter(|line| !line.ends_with(['\r', '\n'])) {
            open_line.push_str(newline);
        }
        lines.push(format!("{name}={newline}"));
        (lines.len() - 1, name.len() + 1..name.len() + 1)
    });

    let (before, after) = (&lines[index][..span.start], &lines[index][span.end..]);
    let is_bare = value.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:+=@,".contains(c));
    let quoted = [if is_bare { "" } else { "'" }, "\""].map(|q| format!("{q}{value}{q}"));
    let spellings = quoted.into_iter().chain([escape(value)]);
    let spellings = spellings.filter(|spelling| !spelling.contains(['\r', '\n', '\0']));
    let reads_back = |line: &String| matches!(parse_line(line), Ok(Some(new)) if new.name == name && new.value == value);
    let line = spellings.map(|spelling| format!("{before}{spelling}{after}")).find(reads_back);
    lines[index] = line.ok_or_else(|| {
        EditError::Unsupported(format!(
            "`{name}` and its value do not fit on a line of an env file"
        ))
    })?;
    Ok(lines.concat())
}
