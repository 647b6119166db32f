//! The seam to whatever stores a login.

use std::error::Error;

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use somahub_kit::provider::BoxFuture;

use crate::CredentialError;

type VaultError = Box<dyn Error + Send + Sync>;

/// Where one value is kept. Its bytes are secret.
pub trait Vault: Send + Sync + 'static {
    fn load(&self) -> BoxFuture<'_, Result<Option<Vec<u8>>, VaultError>>;

    /// `None` forgets the value.
    fn save(&self, value: Option<Vec<u8>>) -> BoxFuture<'_, Result<(), VaultError>>;
}

/// A vault that lasts as long as the process.
#[derive(Default)]
pub struct MemoryVault(Mutex<Option<Vec<u8>>>);

impl Vault for MemoryVault {
    fn load(&self) -> BoxFuture<'_, Result<Option<Vec<u8>>, VaultError>> {
        Box::pin(async { Ok(self.0.lock().clone()) })
    }

    fn save(&self, value: Option<Vec<u8>>) -> BoxFuture<'_, Result<(), VaultError>> {
        *self.0.lock() = value;
        Box::pin(async { Ok(()) })
    }
}

impl dyn Vault {
    /// A value that cannot be decoded counts as none.
    pub(super) async fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, CredentialError> {
        let bytes = self.load().await.map_err(|error| trouble("read", &error))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub(super) async fn write<T: Serialize>(
        &self,
        value: Option<&T>,
    ) -> Result<(), CredentialError> {
        let saving = async { self.save(value.map(serde_json::to_vec).transpose()?).await };
        saving.await.map_err(|error| trouble("stored", &error))
    }
}

fn trouble(action: &str, error: &VaultError) -> CredentialError {
    CredentialError::Passing(format!("its login cannot be {action}: {error}"))
}
