//! `subscriptions/listen`: a modern client's stream of change notifications.

use std::future::ready;

use futures_util::{FutureExt as _, StreamExt as _, future::OptionFuture, stream};
use somahub_wire::{Era, Json, Message, Method, Object, RpcError, meta};

use super::{Door, incoming::Incoming, reply, routing::Source};
use crate::provider::{BoxStream, Filter, Notice};

const MAX_RESOURCES: usize = 1_000;
const MAX_URI_BYTES: usize = 256 << 10;

/// The acknowledgement, then the notices, then a result if it is the server that ends it.
pub(super) fn open(
    door: &Door,
    incoming: &Incoming,
    source: Source,
) -> Result<BoxStream<'static, Message>, RpcError> {
    let asked = incoming.params.get("notifications").cloned().unwrap_or(Json::NULL);
    let filter: Filter = asked.decode().map_err(|cause| {
        RpcError::invalid_params(format!("`notifications` is not a filter: {cause}"))
    })?;
    check_resources(filter.resource_subscriptions.iter().map(String::as_str))?;
    let agreed = Json::encode(&filter).map_err(|cause| RpcError::internal(cause.to_string()))?;
    let acknowledgement = Notice {
        method: Method::ListenAcknowledged,
        params: Object::new().with("notifications", agreed),
    };

    let id = incoming.id.clone();
    let tagged = move |mut members: Object| {
        let meta = members.object(meta::KEY).unwrap_or_default();
        members.set(meta::KEY, meta.with(meta::SUBSCRIPTION_ID, id.as_json().clone()));
        members
    };
    let result = reply::shape(door, &Method::Listen, Era::Modern, Ok(tagged(Object::new()).into()));
    let notices = door.0.provider.listen(source.caller, filter.clone());
    let notices = notices
        .filter(move |notice| ready(filter.admits(notice)))
        .take_until(door.0.closing.clone().cancelled_owned());
    let subscribing = OptionFuture::from(door.0.provider.subscribing());
    let messages = stream::once(subscribing.map(|_| acknowledgement))
        .chain(notices)
        .map(move |Notice { method, params }| Message::Notification {
            method,
            params: tagged(params),
        })
        .chain(stream::iter([reply::message(incoming.id.clone(), result)]));
    Ok(messages.boxed())
}

/// Bounds what one listener makes the server remember.
pub(super) fn check_resources<'a>(uris: impl Iterator<Item = &'a str>) -> Result<(), RpcError> {
    let (count, bytes) = uris.fold((0, 0), |(count, bytes), uri| (count + 1, bytes + uri.len()));
    if count > MAX_RESOURCES || bytes > MAX_URI_BYTES {
        let limit = format!("{MAX_RESOURCES} resources, with {MAX_URI_BYTES} bytes of URIs");
        return Err(RpcError::invalid_params(format!("subscriptions are limited to {limit}")));
    }
    Ok(())
}
