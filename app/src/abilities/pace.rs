//! Spreads a large drawing over frames, so that the click which asked for it paints at once. For the browser only.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use leptos::prelude::*;

/// Roughly the controls that can be drawn in a frame.
const FRAME_BUDGET: usize = 240;

#[derive(Default)]
struct Pace {
    spent: usize,
    waiting: VecDeque<(usize, Callback<()>)>,
}

thread_local! {
    static PACE: RefCell<Pace> = RefCell::default();
}

/// Runs `draw` now if this frame has room for `cost` more controls, and otherwise in its turn, unless the calling
/// component or effect is gone by then.
pub(super) fn in_turn(cost: usize, draw: impl Fn() + Send + Sync + 'static) {
    if PACE.with_borrow_mut(|pace| pace.admit(cost)) {
        draw();
    } else {
        let draw = Callback::new(move |()| draw());
        PACE.with_borrow_mut(|pace| pace.waiting.push_back((cost, draw)));
    }
}

impl Pace {
    fn admit(&mut self, cost: usize) -> bool {
        if self.spent == 0 {
            // A timer set from a frame callback runs after that frame has been painted.
            request_animation_frame(|| set_timeout(next_frame, Duration::ZERO));
        }
        let room = self.spent < FRAME_BUDGET;
        self.spent += cost.max(1);
        room
    }
}

fn next_frame() {
    PACE.with_borrow_mut(|pace| {
        pace.spent = 0;
        while pace.spent < FRAME_BUDGET
            && let Some((cost, draw)) = pace.waiting.pop_front()
        {
            if draw.try_run(()).is_some() {
                pace.admit(cost);
            }
        }
    });
}
