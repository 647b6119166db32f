//! Small plots of calls over time: volume, errors and latency.

use leptos::prelude::*;
use somahub_api::{Millis, Plot, Point};

use crate::format;

const HEIGHT: u64 = 100;
const BAR: usize = 8;
const GAP: usize = 2;

#[component]
pub(crate) fn Plots(plot: Plot) -> impl IntoView {
    let total = |count: fn(&Point) -> u32| {
        plot.points.iter().map(|point| u64::from(count(point))).sum::<u64>()
    };
    let (calls, errors) = (total(|point| point.calls), total(|point| point.errors));
    let let_through = |point: &Point| point.calls.saturating_sub(point.refusals);
    let spent: f64 =
        plot.points.iter().map(|point| point.mean_ms * f64::from(let_through(point))).sum();
    let slowest = plot.points.iter().map(|point| point.p95_ms).fold(0.0, f64::max);
    let period = format::period(plot.step_ms as Millis * plot.points.len() as Millis);
    let (rate, mean, worst) = match (errors * 1000).checked_div(calls) {
        Some(permille) => (
            format!("{}.{}%", permille / 10, permille % 10),
            format::duration(spent / total(let_through).max(1) as f64),
            format!("p95 up to {}", format::duration(slowest)),
        ),
        None => ("–".into(), "–".into(), "no calls".into()),
    };
    let series = |value: fn(&Point) -> u64| plot.points.iter().map(value).collect::<Vec<_>>();
    view! {
        <div class="plots">
            <Figure
                name="Calls"
                value=format::number(calls)
                remark=format!("over {period}")
                series=series(|point| point.calls.into())
            />
            <Figure
                name="Error rate"
                value=rate
                remark=format::count(errors, "error")
                series=series(|point| point.errors.into())
                tone="bad"
            />
            <Figure
                name="Mean latency"
                value=mean
                remark=worst
                series=series(|point| (point.mean_ms * 1000.0) as u64)
            />
        </div>
    }
}

#[component]
fn Figure(
    name: &'static str,
    value: String,
    remark: String,
    series: Vec<u64>,
    #[prop(optional)] tone: Option<&'static str>,
) -> impl IntoView {
    let frame = format!("0 0 {} {HEIGHT}", series.len().max(1) * (BAR + GAP));
    view! {
        <figure class="plot" data-tone=tone>
            <figcaption>
                <span class="eyebrow">{name}</span>
                <strong>{value}</strong>
                <span class="muted">{remark}</span>
            </figcaption>
            <svg viewBox=frame preserveAspectRatio="none" aria-hidden="true">
                <path d=bars(&series) />
            </svg>
        </figure>
    }
}

/// One bar a value, scaled to the largest. Anything above zero stays visible.
fn bars(series: &[u64]) -> String {
    let top = series.iter().copied().max().unwrap_or(0);
    let bar = |(index, &value): (usize, &u64)| {
        let height = (value * HEIGHT / top).max(4);
        format!("M{} {HEIGHT}v-{height}h{BAR}v{height}z", index * (BAR + GAP))
    };
    series.iter().enumerate().filter(|(_, value)| **value > 0).map(bar).collect()
}

#[cfg(test)]
mod tests {
    use super::bars;

    #[test]
    fn bars_are_scaled_to_the_largest_and_a_small_one_still_shows() {
        assert_eq!(bars(&[0, 0]), "");
        assert_eq!(bars(&[1000, 0, 1]), "M0 100v-100h8v100zM20 100v-4h8v4z");
    }
}
