//! The steps that change what is beneath a cache: its sources, or its blocks.

use proptest::prelude::RngExt;

use super::{BLOCKS, Scenario};
use crate::pick;
use crate::queries::blocks;
use crate::queries::files::Layout;

impl Scenario<'_> {
    pub(super) async fn change_rows(&mut self) {
        let Self { rng, engines, tables, .. } = self;
        let place = rng.random_range(0..tables.len());
        let table = &mut tables[place];
        let rows = table.some_rows(rng);
        let Some(files) = &mut table.files else { return table.write(rng, engines).await };
        let step = match rng.random_range(0..10) {
            _ if files.layout == Layout::File => files.rewrite(rng, &rows),
            0 | 1 => return table.write(rng, engines).await,
            2 | 3 if !files.is_empty() => files.rewrite(rng, &rows),
            4 | 5 if !files.is_empty() => files.delete(rng),
            _ => files.append(rng, &rows),
        };
        engines.note(step);
        if !self.checks_files {
            engines.run(&format!("REFRESH '{}'", files.location())).await;
        }
    }

    /// The new table has the old one's name and columns. Views and DataFrames keep the old one.
    pub(super) async fn recreate_table(&mut self) {
        let place = self.rng.random_range(0..self.tables.len());
        let name = self.tables[place].name.clone();
        self.engines.run_in_both(&format!("DROP TABLE {name}")).await;
        self.tables[place].create(&mut self.rng, &mut self.engines).await;
        self.observe(&name).await;
        self.cache(&name).await;
    }

    /// Gives a view the same columns and other rows.
    pub(super) async fn replace_view(&mut self) {
        let Some(view) = self.views.last() else { return };
        let (name, select) = (view.name.clone(), view.query.select.refiltered(&mut self.rng));
        let replace = format!("CREATE OR REPLACE VIEW {name} AS {}", select.sql());
        if self.engines.run_in_both(&replace).await {
            self.cache(&name).await;
        }
    }

    pub(super) async fn refresh(&mut self) {
        let name = self.table_or_view();
        self.engines.run(&format!("REFRESH TABLE {name}")).await;
    }

    pub(super) async fn lose_blocks(&mut self) {
        let Self { rng, engines, folder, .. } = self;
        let manager = engines.subject.block_manager();
        let step = match pick(rng, &["evict", "remove", "spoil"]) {
            "evict" => Some(blocks::evict(rng, manager)),
            "remove" => Some(blocks::remove(manager, rng.random_range(0..2)).await),
            _ => blocks::spoil_file(rng, &folder.path().join(BLOCKS))
                .inspect(|_| engines.excuses += 1),
        };
        engines.note(step.unwrap_or_else(|| "find no block's file to spoil".to_owned()));
    }
}
