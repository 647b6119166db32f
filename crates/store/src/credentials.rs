//! Logins to upstream servers, encrypted under a key that is not in the database.
//!
//! Each is bound to its server and agent, so a value copied into another row does not decrypt.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    rand::{SystemRandom, generate},
};

use crate::{
    Store,
    database::json_list,
    error::{Result, StoreError},
    files::{folder_of, sync_folder_of},
};

impl Store {
    /// Stores the server's shared credential, or with `agent` that agent's own.
    pub async fn save_credential(
        &self,
        server: &str,
        agent: Option<&str>,
        credential: &[u8],
    ) -> Result<()> {
        let agent = agent.unwrap_or_default();
        let key = match read_key(self.key_path())? {
            Some(key) => key,
            None => create_key(self.key_path())?,
        };
        let nonce: [u8; NONCE_LEN] = generate(&SystemRandom::new())?.expose();
        let mut sealed = credential.to_vec();
        let once = Nonce::assume_unique_for_key(nonce);
        key.seal_in_place_append_tag(once, owner(server, agent), &mut sealed)?;
        sealed.extend(nonce);
        let query = sqlx::query(
            "INSERT OR REPLACE INTO credentials (server, agent, sealed) VALUES (?, ?, ?)",
        );
        query.bind(server).bind(agent).bind(sealed).execute(&mut *self.writer().await?).await?;
        Ok(())
    }

    /// Exactly what was saved for this server and agent: an agent never gets the shared one.
    pub async fn credential(&self, server: &str, agent: Option<&str>) -> Result<Option<Vec<u8>>> {
        let agent = agent.unwrap_or_default();
        let sealed: Option<Vec<u8>> =
            sqlx::query_scalar("SELECT sealed FROM credentials WHERE server = ? AND agent = ?")
                .bind(server)
                .bind(agent)
                .fetch_optional(&mut *self.reader().await?)
                .await?;
        let Some(mut sealed) = sealed else { return Ok(None) };
        let opened = read_key(self.key_path())?.and_then(|key| {
            let (text, nonce) = sealed.split_last_chunk_mut()?;
            let once = Nonce::assume_unique_for_key(*nonce);
            Some(key.open_in_place(once, owner(server, agent), text).ok()?.to_vec())
        });
        opened.map(Some).ok_or_else(|| StoreError::Undecryptable {
            server: server.to_owned(),
            key: self.key_path().to_owned(),
        })
    }

    /// Returns whether there was one.
    pub async fn drop_credential(&self, server: &str, agent: Option<&str>) -> Result<bool> {
        let dropped = sqlx::query("DELETE FROM credentials WHERE server = ? AND agent = ?")
            .bind(server)
            .bind(agent.unwrap_or_default())
            .execute(&mut *self.writer().await?)
            .await?;
        Ok(dropped.rows_affected() > 0)
    }
}

fn owner(server: &str, agent: &str) -> Aad<String> {
    Aad::from(json_list([server, agent]))
}

fn read_key(path: &Path) -> Result<Option<LessSafeKey>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => key_from(&bytes.map_err(StoreError::file(path))?, path).map(Some),
    }
}

/// The key is whole and on the disk before anything is encrypted with it. Of two that are made at
/// once, both makers use the one that got the name.
fn create_key(path: &Path) -> Result<LessSafeKey> {
    let bytes: [u8; 32] = generate(&SystemRandom::new())?.expose();
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder_of(path))?;
        file.write_all(&bytes)?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(lost.error);
            }
            _ => sync_folder_of(path)?,
        }
        fs::read(path)
    };
    key_from(&write().map_err(StoreError::file(path))?, path)
}

fn key_from(bytes: &[u8], path: &Path) -> Result<LessSafeKey> {
    UnboundKey::new(&CHACHA20_POLY1305, bytes)
        .map(LessSafeKey::new)
        .map_err(|_| StoreError::BadKey(path.to_owned()))
}
