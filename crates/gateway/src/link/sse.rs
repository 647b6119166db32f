//! HTTP+SSE, the transport of 2024: one GET stream brings everything, and names where to POST.

use std::sync::Arc;

use http::{StatusCode, Uri};
use parking_lot::Mutex;
use somahub_kit::runtime::{self, Task};
use somahub_wire::Message;

use super::{MessageRouter, streamable::COURTESY_TIMEOUT};
use crate::{
    Flood,
    error::{CLEARED, Clearance, Error},
    http::{Endpoint, Events, Outgoing},
};

pub(crate) struct Sse {
    endpoint: Arc<Endpoint>,
    post_to: Uri,
    router: Arc<MessageRouter>,
    reader: Mutex<Option<Task>>,
}

impl Sse {
    pub(crate) async fn open(
        endpoint: Arc<Endpoint>,
        router: &Arc<MessageRouter>,
    ) -> Result<Arc<Self>, Error> {
        let mut events = endpoint.open_stream(&[]).await?;
        let post_to = loop {
            match events.next().await? {
                Some(event) if event.name == "endpoint" => {
                    break endpoint.resolve(String::from_utf8_lossy(&event.data).trim())?;
                }
                Some(_) => {}
                None => return Err(Error::BadReply("its stream names no endpoint".into())),
            }
        };
        let router = Arc::clone(router);
        let link = Arc::new(Self { endpoint, post_to, router, reader: Mutex::default() });
        *link.reader.lock() = Some(runtime::spawn_owned(link.read(events)));
        Ok(link)
    }

    pub(super) async fn send(
        &self,
        message: &Message,
        clearance: Clearance<'_>,
    ) -> Result<(), Error> {
        let post =
            Outgoing { path: Some(&self.post_to), clearance, ..Outgoing::post(message, &[]) };
        match self.endpoint.send(&post).await {
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Err(Error::Stale),
            sent => sent.map(|response| response.into_body().drain()),
        }
    }

    pub(super) fn send_later(self: &Arc<Self>, message: Message) {
        let link = Arc::clone(self);
        runtime::spawn(async move {
            _ = runtime::timeout(COURTESY_TIMEOUT, link.send(&message, CLEARED)).await
        });
    }

    pub(super) fn close(&self) {
        self.reader.lock().take();
        self.router.hang_up(Error::Lost("it was closed".into()));
    }

    fn read(self: &Arc<Self>, mut events: Events) -> impl Future<Output = ()> + use<> {
        let (link, router) = (Arc::downgrade(self), Arc::clone(&self.router));
        async move {
            let end = loop {
                match events.next().await {
                    Ok(Some(event)) if event.name == "message" => {
                        if let Some((reply, link)) =
                            router.receive(&event.data).await.zip(link.upgrade())
                        {
                            _ = runtime::timeout(COURTESY_TIMEOUT, link.send(&reply, CLEARED))
                                .await;
                        }
                    }
                    Ok(Some(other)) => {
                        router.context().throttle().pay(Flood::Output, other.data.len()).await;
                    }
                    Ok(None) => break Error::Lost("the server closed its stream".into()),
                    Err(error) => break error,
                }
            };
            router.hang_up(end);
        }
    }
}
