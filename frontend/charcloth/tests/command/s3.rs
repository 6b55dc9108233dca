//! Needs the S3 server that `.ci/run` starts on loopback.

use std::env;
use std::io::{self, Write};

use super::{CACHE_ON_DISK, Folder, text};

#[test]
fn blocks_overflow_to_the_bucket_that_a_setting_names() {
    let Ok(port) = env::var("CHARCLOTH_TEST_S3_PORT") else {
        // Not `eprintln`, which the test runner would hide.
        let notice = "LEFT OUT, as CHARCLOTH_TEST_S3_PORT is not set: the command's overflow to S3";
        return writeln!(io::stderr(), "{notice}").unwrap();
    };
    let settings =
        "charcloth.disk.limit 0\ncharcloth.disk.overflow.path s3://charcloth-test/command";
    let folder = Folder::with(&[("spark-defaults.conf", settings)]);
    let script = format!("{CACHE_ON_DISK} SELECT sum(value % 7) AS total FROM t");
    let mut command = folder.command("sql", &["--format", "csv", "-c", &script]);
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AWS_"))
    {
        command.env_remove(name);
    }
    command.env("AWS_ENDPOINT", format!("http://127.0.0.1:{port}"));
    command.envs(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|key| (key, "charcloth-test")));
    let output = command.output().unwrap();
    assert_eq!((text(&output.stdout), text(&output.stderr)), ("total\n2997\n".into(), "".into()));
}
