//! The parsers and editors, on documents that are not in a folder.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use somahub_config::{Document, Documents, Home, Problem, Version, WriteError, import};
use somahub_policy::Kind;

use crate::ada;

#[derive(Debug, Default)]
struct InMemory(Mutex<BTreeMap<String, String>>);

impl Documents for InMemory {
    fn read(&self, name: &str) -> Result<Option<Document>, Problem> {
        let text = self.0.lock().unwrap().get(name).cloned();
        Ok(text.map(|text| Document { version: Version(text.clone().into()), text }))
    }

    fn swap(&self, name: &str, expected: Option<&Version>, text: &str) -> Result<bool, WriteError> {
        let mut all = self.0.lock().unwrap();
        let is_current = all.get(name).map(String::as_bytes) == expected.map(|it| &*it.0);
        all.extend(is_current.then(|| (name.into(), text.into())));
        Ok(is_current)
    }

    fn exists(&self, name: &str) -> Result<bool, Problem> {
        Ok(self.0.lock().unwrap().contains_key(name))
    }

    fn folders(&self, parent: &str) -> Result<Vec<String>, Problem> {
        let all = self.0.lock().unwrap();
        let below = all.keys().filter_map(|name| name.strip_prefix(parent)?.split('/').nth(1));
        Ok(BTreeSet::from_iter(below).into_iter().map(String::from).collect())
    }

    fn move_folder(&self, from: &str, to: &str) -> Result<bool, WriteError> {
        let mut all = self.0.lock().unwrap();
        *all = all.iter().map(|(name, text)| (name.replacen(from, to, 1), text.clone())).collect();
        Ok(true)
    }
}

#[test]
fn a_home_is_read_and_edited_without_touching_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let documents = Arc::new(InMemory::default());
    documents.swap("config.yaml", None, "# Mine\n").unwrap();
    let home = Home::at(folder.path()).with_documents(documents.clone());

    home.create_agent(&ada(), Kind::Builder, None).unwrap();
    let change = home.set_tool_search(&ada(), true).unwrap();
    assert!(home.agent(&ada()).unwrap().file.unwrap().tool_search);
    home.undo(&change).unwrap();
    let plan =
        import::parse("TOKEN=abc npx wiki").unwrap().plan(&home.config().unwrap(), &home.env());
    home.add_server(&plan.servers[0]).unwrap();
    assert_eq!(home.env().get("WIKI_TOKEN"), Some("abc"));
    assert_eq!((home.agent_names().unwrap(), home.check()), (vec![ada()], vec![]));
    home.remove_agent(&ada()).unwrap();

    assert!(documents.exists("removed-agents/ada/agent.yaml").unwrap());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
