//! What each of the home's files said when it was last seen, so that an edit shows even if it was
//! made while no hub ran.

use crate::{Store, error::Result};

impl Store {
    /// Each file's name, with its outline.
    pub async fn outlines(&self) -> Result<Vec<(String, String)>> {
        let query = sqlx::query_as("SELECT file, outline FROM outlines");
        Ok(query.fetch_all(&mut *self.reader().await?).await?)
    }

    /// Saves all or none. `None` forgets a file.
    pub async fn save_outlines(&self, outlines: &[(String, Option<String>)]) -> Result<()> {
        let mut writer = self.writer().await?;
        let mut transaction = sqlx::Connection::begin(&mut *writer).await?;
        for (file, outline) in outlines {
            let query = sqlx::query(
                "DELETE FROM outlines WHERE file = ?1;
                 INSERT INTO outlines (file, outline) SELECT ?1, ?2 WHERE ?2 IS NOT NULL",
            );
            query.bind(file).bind(outline).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}
