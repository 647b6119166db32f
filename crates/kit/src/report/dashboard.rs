//! One page of HTML about a server. It has no script, and all text on it is escaped.

use html_escape::encode_text;
use http::Uri;
use serde::Serialize;
use serde_json::json;

use super::{HealthDetail, Info};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dashboard {
    pub health: HealthDetail,
    pub info: Info,
    pub tools: Vec<Item>,
    pub resources: Vec<Item>,
    pub prompts: Vec<Item>,
    pub gateways: Vec<Gateway>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Item {
    pub name: String,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Gateway {
    pub name: String,
    pub status: String,
    /// The page shows it without a user, a password or a query, and tools never do.
    #[serde(skip)]
    pub url: Option<String>,
}

impl Dashboard {
    pub fn to_html(&self) -> String {
        let items = |title, items: &[Item]| {
            card(
                title,
                Some(items.len()),
                items.iter().map(|item| (&*item.name, item.description.clone())),
            )
        };
        let gateways = self.gateways.iter().map(|Gateway { name, status, url }| {
            let url = url.as_deref().and_then(without_credentials);
            (&**name, url.map_or_else(|| status.clone(), |url| format!("{status}, {url}")))
        });
        let cards = [
            card("Health", None, self.facts()),
            card("Gateways", Some(self.gateways.len()), gateways),
            items("Tools", &self.tools),
            items("Resources", &self.resources),
            items("Prompts", &self.prompts),
        ];
        format!(
            "<!doctype html><html lang=en><meta charset=utf-8>\
             <meta name=viewport content=\"width=device-width, initial-scale=1\">\
             <title>{name}</title><style>{style}</style>\
             <main><h1>{name} <small>{version}</small></h1>{cards}</main></html>",
            name = encode_text(&self.info.name),
            version = encode_text(&self.info.version),
            style = include_str!("dashboard.css"),
            cards = cards.concat(),
        )
    }

    fn facts(&self) -> impl Iterator<Item = (&str, String)> {
        let (health, Info { build, runtime, .. }) = (&self.health, &self.info);
        let (minutes, seconds) = (health.uptime / 60_000, health.uptime / 1000 % 60);
        let facts = [
            ("status", json!(health.status).as_str().map(Into::into)),
            ("uptime", Some(format!("{} h {} min {seconds} s", minutes / 60, minutes % 60))),
            ("sessions", Some(health.active_sessions.to_string())),
            (
                "runtime",
                Some(format!("{}, {} on {}", runtime.runtime, runtime.platform, runtime.arch)),
            ),
            ("environment", build.environment.clone()),
            ("commit", build.commit.clone()),
            ("branch", build.branch.clone()),
            ("built", build.date.clone()),
        ];
        facts.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

fn card<'a>(
    title: &str,
    count: Option<usize>,
    rows: impl Iterator<Item = (&'a str, String)>,
) -> String {
    let rows: String = rows
        .map(|(name, value)| {
            format!("<div><dt>{}<dd>{}</div>", encode_text(name), encode_text(&value))
        })
        .collect();
    let count = count.map(|count| format!(" <small>{count}</small>")).unwrap_or_default();
    let body = if rows.is_empty() { "<p>None.</p>".into() } else { format!("<dl>{rows}</dl>") };
    format!("<section><h2>{title}{count}</h2>{body}</section>")
}

fn without_credentials(url: &str) -> Option<String> {
    let url: Uri = url.parse().ok()?;
    let host = url.authority()?.as_str().rsplit('@').next()?;
    Some(format!("{}://{host}{}", url.scheme()?, url.path()))
}
