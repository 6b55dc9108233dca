//! `--master` and `charcloth executor`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use super::{Folder, first_line, text};

const SECRET: &str = "a secret that is long enough";
const CACHE: &str =
    "CACHE TABLE t OPTIONS ('storageLevel' 'DISK_ONLY'); SELECT sum(a) AS total FROM t;";

fn folder() -> Folder {
    Folder::with(&[
        ("t/1.csv", "a\n1\n2\n"),
        ("t/2.csv", "a\n4\n"),
        ("secret", &format!("{SECRET}\n")),
    ])
}

fn children(parent: &Child) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{}/task", parent.id())).unwrap();
    let lists = threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("children")));
    lists.flatten().collect::<String>().split_whitespace().map(String::from).collect()
}

/// An orphan that has ended may never be reaped in a container.
fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| !status.contains("zombie"))
}

/// The limit only turns a hang into a failure.
fn eventually(holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120));
        thread::sleep(Duration::from_millis(20));
    }
}

/// A driver with a table on the disks of two executors, and their process ids.
fn local_cluster(folder: &Folder) -> (Child, Vec<String>) {
    let mut driver =
        folder.start(&["--master", "local-cluster[2]", "--table", "t=t", "--format", "csv"]);
    assert_eq!(first_line(&mut driver, CACHE).trim(), "total");
    let executors = children(&driver);
    assert_eq!(executors.len(), 2);
    (driver, executors)
}

#[test]
fn a_local_cluster_answers_and_leaves_nothing() {
    let folder = folder();
    let arguments = ["--master", "local-cluster[2]", "--table", "t=t"];
    assert_eq!(folder.print("csv", &arguments, CACHE), "total\n7\n");
    assert_eq!(folder.scratch_folders(), 0);
}

#[test]
fn executors_have_a_thread_that_returns_freed_memory() {
    let folder = folder();
    let (mut driver, executors) = local_cluster(&folder);
    for pid in executors {
        let name = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("comm")).ok();
        let names = || fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().flat_map(name);
        eventually(|| names().any(|name| name.starts_with("charcloth-trim")));
    }
    drop(driver.stdin.take());
    assert!(driver.wait().unwrap().success());
}

#[test]
fn executors_exit_and_remove_their_files_when_the_driver_is_killed() {
    let folder = folder();
    let (mut driver, executors) = local_cluster(&folder);
    for pid in &executors {
        let arguments = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap();
        assert!(arguments.ends_with("charcloth\0executor\0"), "{arguments:?}");
    }
    let files = || {
        fs::read_dir(&folder.0)
            .unwrap()
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().starts_with("blockmgr-"))
            .count()
    };
    assert_eq!(files(), 2);

    driver.kill().unwrap();
    driver.wait().unwrap();
    eventually(|| !executors.iter().any(|pid| is_running(pid)));
    assert_eq!(files(), 0);
}

#[test]
fn an_executor_joins_late_and_only_with_the_secret() {
    let folder = folder();
    let arguments = [
        "--master",
        "127.0.0.1:0",
        "--table",
        "t=t",
        "--format",
        "csv",
        "--conf",
        "spark.authenticate.secret.file=secret",
    ];
    let mut driver = folder.start(&arguments);
    writeln!(driver.stdin.as_mut().unwrap(), "{CACHE}").unwrap();
    let mut waiting = String::new();
    BufReader::new(driver.stderr.as_mut().unwrap()).read_line(&mut waiting).unwrap();
    let (_, address) = waiting.trim().split_once("waiting for an executor to join ").unwrap();

    let executor = |secret| {
        let mut command =
            folder.command("executor", &["--driver", address, "--cores", "1", "--memory", "64m"]);
        command.env("CHARCLOTH_SECRET", secret).spawn().unwrap()
    };
    for (secret, cause) in
        [("another secret, as long", "secret"), ("", "CHARCLOTH_SECRET"), ("short", "16")]
    {
        let refused = executor(secret).wait_with_output().unwrap();
        assert!(!refused.status.success() && text(&refused.stderr).contains(cause), "{refused:?}");
    }
    let joined = executor(SECRET);
    assert_eq!(text(&driver.wait_with_output().unwrap().stdout), "total\n7\n");
    assert!(joined.wait_with_output().unwrap().status.success());
    assert_eq!(folder.scratch_folders(), 0);
}

#[test]
fn a_master_that_cannot_work_is_refused() {
    let folder = folder();
    for (arguments, cause) in [
        (&["--master", "yarn"][..], "expected local, local[N], local-cluster[N]"),
        (&["--master", "local-cluster[0]"], "expected local"),
        (&["--master", "spark://127.0.0.1:7077"], "expected local"),
        (&["--master", "127.0.0.1:0"], "a cluster needs a secret"),
        (
            &[
                "--master",
                "127.0.0.1:0",
                "--conf",
                "spark.authenticate.secret.file=secret",
                "--conf",
                "spark.executor.instances=2",
                "--conf",
                "spark.network.timeout=2s",
            ],
            "only 0 of 2 executors have joined",
        ),
        (
            &["--master", "local-cluster[1]", "--conf", "charcloth.tls.key=k"],
            "charcloth.tls.certificate",
        ),
        (
            &["--master", "local-cluster[1]", "--conf", "spark.authenticate.secret.file=none"],
            "from none",
        ),
    ] {
        let message = folder.error(arguments);
        assert!(message.contains(cause), "{message}");
    }
    let partitions = "SET datafusion.execution.target_partitions";
    assert!(folder.print("csv", &["--master", "local[5]"], partitions).ends_with(",5\n"));
}
