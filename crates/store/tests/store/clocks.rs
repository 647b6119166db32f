//! Clocks that jump: time filters stay right, and retention is not fooled.

use serde_json::json;
use somahub_store::*;
use sqlx::Connection;
use tempfile::TempDir;

use crate::{
    call, calls, connect, eventually, export, leave_segment, notes, old_record, open, record, rows,
};

const HOUR: i64 = 3_600_000;
const DAY: i64 = 24 * HOUR;

/// A home with a call at each of these times, in this order.
async fn home_with(times: impl IntoIterator<Item = i64>) -> TempDir {
    let home = tempfile::tempdir().unwrap();
    let (mut journal, mut id) = (Vec::new(), 0);
    for (n, time_ms) in times.into_iter().enumerate() {
        id = (time_ms * 1000).max(id + 1);
        journal.extend(old_record(id, time_ms, ["a", "b"][n % 2]));
    }
    leave_segment(home.path(), "0000000001", &journal);
    Store::open(home.path()).await.unwrap().close().await.unwrap();
    home
}

async fn set_believed_time(home: &TempDir, time_ms: i64) {
    let mut db = connect(home.path()).await;
    let query = sqlx::query("UPDATE audit_clock SET believed_ms = ?").bind(time_ms);
    query.execute(&mut db).await.unwrap();
    db.close().await.unwrap();
}

/// Returns once retention has had its turn, which comes before the mover's next command.
async fn sweep(store: &Store) {
    store.audit().set_retention(Retention::default());
    store.audit().flush().await.unwrap();
}

#[tokio::test]
async fn time_filters_are_right_whatever_the_clock_did() {
    let start = now_ms() - HOUR;
    let jump = |n: i64| match n {
        100 | 9000..9100 => 2 * HOUR,
        5000 => -400 * DAY,
        12_000.. => -7000,
        _ => 0,
    };
    let home = home_with((0..16_000).map(|n| start + n + jump(n))).await;
    let store = Store::open(home.path()).await.unwrap();
    record(&store, call("a", "s", "now"), Outcome::Ok);
    let all = calls(&store).await;
    assert_eq!((all.len(), &*all[16_000].tool), (16_001, "now"));

    let windows = [
        (Some(start + 5990), Some(start + 6050)),
        (Some(start + 11_900), None),
        (None, Some(start + 150)),
        (Some(start + HOUR), Some(now_ms() + 1)),
        (Some(start + 3 * HOUR), None),
    ];
    for ((since_ms, until_ms), agent) in
        windows.into_iter().flat_map(|it| [(it, None), (it, Some("a"))])
    {
        let times = since_ms.unwrap_or(0)..until_ms.unwrap_or(i64::MAX);
        let matches =
            |row: &&Entry| times.contains(&row.time_ms) && agent.is_none_or(|it| it == row.agent);
        let expected: Vec<_> = all.iter().filter(matches).cloned().collect();
        let filter =
            Filter { since_ms, until_ms, agent: agent.map(Into::into), ..Filter::default() };
        assert!(rows(&store, &filter).await == expected, "{filter:?}");
        assert_eq!(export(&store, filter, Format::Ndjson).await.lines().count(), expected.len());
    }
}

#[tokio::test]
async fn a_start_with_the_clock_a_year_ahead_deletes_nothing() {
    let home = home_with([now_ms() - 366 * DAY, now_ms() - 365 * DAY]).await;
    let store = Store::open(home.path()).await.unwrap();
    record(&store, call("a", "s", "t"), Outcome::Ok);
    sweep(&store).await;
    store.close().await.unwrap();
    let store = Store::open(home.path()).await.unwrap();
    sweep(&store).await;
    assert_eq!(calls(&store).await.len(), 3);
}

#[tokio::test]
async fn retention_by_age_deletes_only_old_rows() {
    let now = now_ms();
    // Rows from a clock that was ahead do not shield the old ones behind them.
    let ahead = std::iter::repeat_n(now + DAY, 4500);
    let home = home_with(ahead.chain([92, 91, 89].map(|days| now - days * DAY))).await;
    set_believed_time(&home, now).await;
    let store = Store::open(home.path()).await.unwrap();
    sweep(&store).await;
    eventually("the sweep ends", async || !notes(&store, "audit.retention").await.is_empty()).await;

    let time = |days: i64| timestamp(now - days * DAY);
    let said = json!({"rows": 2, "byAge": 2, "bySize": 0, "from": time(92), "to": time(91)});
    assert_eq!(notes(&store, "audit.retention").await, [said]);
    let kept = calls(&store).await;
    assert_eq!((kept.len(), kept[4500].time_ms), (4501, now - 89 * DAY));
}

#[tokio::test]
async fn names_that_agents_made_up_go_with_their_last_row() {
    let (home, store) = open().await;
    record(&store, call("a", "s", "made-up"), Outcome::UnknownTool);
    store.audit().flush().await.unwrap();
    store.audit().set_retention(Retention { max_bytes: 0, ..Retention::default() });
    let mut db = connect(home.path()).await;
    eventually("its series goes", async || {
        let query = "SELECT count(*) FROM audit_series WHERE tool = 'made-up'";
        sqlx::query_scalar::<_, i64>(query).fetch_one(&mut db).await.unwrap() == 0
    })
    .await;
}

#[tokio::test]
async fn a_time_from_a_clock_that_was_ahead_does_not_stay_an_agents_last() {
    let home = home_with([now_ms() + DAY]).await;
    let store = Store::open(home.path()).await.unwrap();
    record(&store, call("a", "s", "t"), Outcome::Ok);
    assert!(store.audit().last_seen().await.unwrap()["a"] <= now_ms());
    assert!(store.audit().last_uses(None).await.unwrap()[0].time_ms <= now_ms());
}
