//! The bar that a terminal shows during a long fill.

use charcloth::dataset::FillProgress;
use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

const WITH_TOTAL: &str = "caching [{wide_bar}] {percent}% {msg} {elapsed}";
const WITHOUT_TOTAL: &str = "caching {spinner} {msg} {elapsed}";

/// One statement's bar. It is drawn on standard error, if that is a terminal.
#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    pub fn hidden() -> Self {
        Self(ProgressBar::hidden())
    }

    pub fn show(&self, fill: FillProgress) {
        let is_counted = fill.rows_read > 0;
        let total = fill.rows_expected.filter(|_| is_counted);
        let template = if total.is_some() { WITH_TOTAL } else { WITHOUT_TOTAL };
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.0.set_style(style.progress_chars("=> ").tick_chars("|/-\\ "));
        }
        if is_counted {
            self.0.set_message(format!("{} rows", HumanCount(fill.rows_read)));
        }
        if self.0.is_hidden() {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.update(|bar| {
            bar.set_len(total.unwrap_or(u64::MAX));
            bar.set_pos(fill.rows_read);
        });
    }

    /// Wipes the bar, for good.
    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}
