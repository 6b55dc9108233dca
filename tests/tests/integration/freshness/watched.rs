//! A watched folder is not listed while nothing happens to it, and yet its changes are seen.

use std::fs::{self, File};
use std::io::Write;
use std::mem::MaybeUninit;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;

use charcloth::dataset::{CacheError, CacheSettings};
use charcloth::prelude::*;
use futures::future::join_all;
use rustix::fs::inotify::{self, CreateFlags, Reader, WatchFlags};
use tempfile::TempDir;

use crate::dataframe::fixtures::{frame, run};
use crate::support::{context_with, rows, rows_of};

const FILES: u32 = 64;
const DATA: &str = "top/data";
const SUM: &str = "SELECT sum(x) FROM t";

/// The folder `top/data`, whose files each hold a 0, and `top/data/k=1/a.csv`, which holds a 1.
struct Folder {
    ctx: Context,
    dir: TempDir,
}

impl Folder {
    async fn new() -> Self {
        // The usual place for temporary files may be an overlay, which is not watched.
        let ctx = context_with(&[("charcloth.cache.revalidate", "watch")]).await;
        let folder = Self { ctx, dir: tempfile::tempdir_in("/dev/shm").unwrap() };
        folder.populate(DATA, 1);
        folder
    }

    /// With the folder cached as `t`, and watched.
    async fn watched() -> Self {
        let folder = Self::new().await;
        folder.cache("t", DATA).await;
        folder.settle().await;
        folder
    }

    fn populate(&self, folder: &str, x: u32) {
        self.write(&format!("{folder}/k=1/a.csv"), x);
        (0..FILES).for_each(|file| self.write(&format!("{folder}/{file}.csv"), 0));
    }

    async fn cache(&self, table: &str, folder: &str) {
        let url = format!("file://{}/", self.path(folder).display());
        self.ctx.register_csv(table, url, CsvReadOptions::new()).await.unwrap();
        let first_check = format!("SELECT * FROM {table}");
        run(&self.ctx, &[&format!("CACHE TABLE {table}"), &first_check]).await;
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn write(&self, name: &str, x: u32) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), format!("x\n{x}\n")).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn link(&self, name: &str, target: &str) {
        symlink(self.path(target), self.path("new link")).unwrap();
        self.rename("new link", name);
    }

    async fn sum(&self) -> String {
        rows(&self.ctx, SUM).await.concat()
    }

    /// Runs a query, and tells whether the folder or anything in it was opened meanwhile.
    async fn is_listed(&self) -> bool {
        let spy = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).unwrap();
        inotify::add_watch(&spy, self.path(DATA), WatchFlags::OPEN).unwrap();
        self.sum().await;
        Reader::new(&spy, &mut [MaybeUninit::uninit(); 512]).next().is_ok()
    }

    /// Queries until the folder is no longer listed.
    async fn settle(&self) {
        for _ in 0..20 {
            if !self.is_listed().await {
                return;
            }
        }
        panic!("every query lists the folder");
    }

    /// How many of this process's queues watch a file.
    fn watches_on(&self, name: &str) -> usize {
        let inode = format!(" ino:{:x} ", fs::metadata(self.path(name)).unwrap().ino());
        let open = fs::read_dir("/proc/self/fdinfo").unwrap().flatten();
        let infos = open.filter_map(|descriptor| fs::read_to_string(descriptor.path()).ok());
        infos.filter(|info| info.contains(&inode)).count()
    }
}

#[tokio::test]
async fn by_default_every_query_lists_the_folder() {
    let folder = Folder::watched().await;
    run(&folder.ctx, &["SET charcloth.cache.revalidate = always"]).await;
    assert_eq!(
        CacheSettings::default().revalidate,
        folder.ctx.cache_manager().settings().revalidate
    );
    for _ in 0..10 {
        assert!(folder.is_listed().await);
    }
}

#[tokio::test]
async fn an_unchanged_folder_is_not_listed_again() {
    let folder = Folder::new().await;
    folder.cache("t", DATA).await;
    folder.write("top/beside.csv", 5);
    for _ in 0..10 {
        assert!(!folder.is_listed().await);
    }
    assert_eq!(folder.sum().await, "1");
}

#[tokio::test]
async fn each_change_within_the_folder_is_seen_and_the_watch_resumes() {
    let folder = Folder::watched().await;
    let changes: [(&dyn Fn(), _); 9] = [
        (&|| folder.write("top/data/new.csv", 2), "3"),
        (&|| folder.write("top/data/new.csv", 20), "21"),
        (&|| folder.write("top/data/k=1/a.csv", 100), "120"),
        (&|| folder.rename("top/data/new.csv", "away.csv"), "100"),
        (&|| folder.rename("away.csv", "top/data/0.csv"), "120"),
        (&|| fs::remove_file(folder.path("top/data/0.csv")).unwrap(), "100"),
        (&|| fs::create_dir(folder.path("top/data/k=2")).unwrap(), "100"),
        (&|| folder.write("top/data/k=2/a.csv", 3), "103"),
        (&|| folder.rename("top/data/k=1", "away"), "3"),
    ];
    for (change, sum) in changes {
        change();
        assert_eq!(folder.sum().await, sum);
        folder.settle().await;
    }
}

#[tokio::test]
async fn a_write_through_a_hard_link_or_by_a_writer_that_stays_open_is_seen() {
    let folder = Folder::new().await;
    fs::hard_link(folder.path("top/data/0.csv"), folder.path("twin")).unwrap();
    let mut writer = File::options().append(true).open(folder.path("twin")).unwrap();
    folder.cache("t", DATA).await;
    for sum in ["3", "5"] {
        folder.settle().await;
        writer.write_all(b"2\n").unwrap();
        assert_eq!(folder.sum().await, sum);
    }
}

#[tokio::test]
async fn opening_and_closing_a_file_count_because_it_may_be_written_through_a_map() {
    let folder = Folder::watched().await;
    let writer = File::options().write(true).open(folder.path("top/data/0.csv")).unwrap();
    assert!(folder.is_listed().await);
    folder.settle().await;
    drop(writer);
    // A process that another test is starting can hold the file for a moment longer.
    let closing = async {
        while !folder.is_listed().await {
            tokio::task::yield_now().await
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(30), closing).await.unwrap();
}

#[tokio::test]
async fn a_replaced_or_vanished_parent_is_seen() {
    let folder = Folder::watched().await;
    folder.populate("next/data", 2);
    folder.rename("top", "old");
    folder.rename("next", "top");
    assert_eq!(folder.sum().await, "2");

    folder.settle().await;
    folder.rename("top", "gone");
    let error = frame(&folder.ctx, SUM).await.collect().await.unwrap_err();
    assert!(matches!(CacheError::of(&error), Some(CacheError::SourceVanished(_))), "{error}");
}

#[tokio::test]
async fn a_link_to_the_folder_is_followed_when_it_is_turned() {
    let folder = Folder::new().await;
    folder.populate("next", 2);
    folder.link("current", DATA);
    folder.cache("t", "current").await;
    folder.settle().await;
    folder.link("current", "next");
    assert_eq!(folder.sum().await, "2");
}

#[tokio::test]
async fn links_within_the_folder_are_followed_wherever_they_come_to_lead() {
    for (name, target) in [("top/data/b.csv", "current/b.csv"), ("top/data/k=2", "current")] {
        let folder = Folder::new().await;
        folder.link(name, target);
        folder.cache("t", DATA).await;
        for (release, x, sum) in [("one", 10, "11"), ("two", 20, "21")] {
            folder.write(&format!("{release}/b.csv"), x);
            folder.link("current", release);
            assert_eq!([folder.sum().await, folder.sum().await], [sum, sum], "{name}");
        }
    }
}

#[tokio::test]
async fn a_setting_that_takes_in_more_files_is_followed() {
    let folder = Folder::new().await;
    folder.write("top/data/more/a.csv", 2);
    folder.cache("t", DATA).await;
    assert_eq!(folder.sum().await, "1");
    run(&folder.ctx, &["SET datafusion.execution.listing_table_ignore_subdirectory = false"]).await;
    assert_eq!(folder.sum().await, "3");
}

#[tokio::test]
async fn a_change_is_seen_although_other_events_have_filled_the_queue() {
    let folder = Folder::watched().await;
    folder.populate("busy", 0);
    folder.cache("busy", "busy").await;
    let room = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    for event in 0..=room.trim().parse::<u32>().unwrap() {
        File::open(folder.path(&format!("busy/{}.csv", event % FILES))).unwrap();
    }
    folder.write("top/data/new.csv", 2);
    assert_eq!(folder.sum().await, "3");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn every_one_of_many_queries_at_once_sees_a_change() {
    let folder = Folder::watched().await;
    let query = frame(&folder.ctx, SUM).await;
    for added in 1..=10 {
        folder.write(&format!("top/data/new{added}.csv"), 1);
        for sum in join_all((0..8).map(|_| tokio::spawn(rows_of(query.clone())))).await {
            assert_eq!(sum.unwrap(), [(1 + added).to_string()]);
        }
        folder.settle().await;
    }
}

#[tokio::test]
async fn entries_share_their_watches_and_the_last_one_frees_them() {
    let folder = Folder::watched().await;
    let total = "SELECT * FROM total";
    run(&folder.ctx, &[&format!("CACHE TABLE total AS {SUM}"), total]).await;
    assert_eq!(folder.watches_on("top/data/0.csv"), 1);
    folder.write("top/data/0.csv", 20);
    assert_eq!(rows(&folder.ctx, "SELECT max(x) FROM t").await, ["20"]);
    assert_eq!(rows(&folder.ctx, total).await, ["21"]);

    run(&folder.ctx, &["SELECT * FROM t", total, "UNCACHE TABLE t"]).await;
    assert_eq!(folder.watches_on("top/data/0.csv"), 1);
    run(&folder.ctx, &["UNCACHE TABLE total"]).await;
    assert_eq!(folder.watches_on("top/data/0.csv"), 0);
}

#[tokio::test]
async fn a_small_folder_takes_no_watch() {
    let folder = Folder::new().await;
    folder.cache("t", "top/data/k=1").await;
    assert_eq!(folder.watches_on("top/data/k=1/a.csv"), 0);
}
