//! CSV as people save it.

use super::Folder;

const CLEAN: &str = "Id,City,Sum\n1,Zürich,1234.5\n2,Oslo,-7.25\n";
const RESULT: &str = "Id:Int64,City:Utf8,Sum:Float64 / 1,Zürich,1234.5 / 2,Oslo,-7.25";

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[tokio::test]
async fn every_usual_way_of_saving_gives_the_clean_result() {
    let folder = Folder::new().await;
    let semicolons = CLEAN.replace(',', ";");
    let variants = [
        CLEAN.to_owned(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", ").replace("Oslo", "\"Oslo\""),
        CLEAN.replace('\n', "\n\n  \n"),
        CLEAN.replace('\n', "\n,,\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace("5\n", "5,\n"),
        CLEAN.replace("Sum", "Sum ,"),
        CLEAN.replace("1234.5", "\"1,234.5\""),
        format!("\nSales\n\n{CLEAN}"),
        format!("Sales,,\r\n,,\r\n{CLEAN}"),
        format!("Sales by city\n{semicolons}"),
        format!("Sales\n{}", semicolons.replace('.', ",")),
        format!("sep=;\n{semicolons}"),
        semicolons.replace('.', ","),
        semicolons.replace('.', ",").replace("1234", "1.234"),
        semicolons.replace('.', ",").replace("1234", "1\u{a0}234"),
    ];
    for text in variants {
        assert_eq!(folder.read(&text, &[]).await.unwrap(), RESULT, "{text:?}");
    }
    let marked = utf16(&format!("\u{feff}{}", CLEAN.replace(',', "\t")));
    assert_eq!(folder.read(marked, &[]).await.unwrap(), RESULT);
}

#[tokio::test]
async fn what_cannot_be_read_is_an_error_that_names_the_option_that_cures_it() {
    let folder = Folder::new().await;
    let latin: Vec<_> = CLEAN.chars().map(|c| c as u8).collect();
    let titled = format!("From,2024\nTo,2025\n{CLEAN}");
    let cases: [(&[u8], _, _, _); 7] = [
        (&latin, "line 2: the text is not UTF-8", ("encoding", "windows-1252"), RESULT),
        (
            &utf16("a\n1\n"),
            "line 1: the text is not UTF-8",
            ("encoding", "utf-16le"),
            "a:Int64 / 1",
        ),
        (titled.as_bytes(), "line 3: expected 2 fields, found 3", ("skip_rows", "2"), RESULT),
        (b"a,b\r\n1,2\r\n\r\n3\r\n", "line 4: expected 2", ("truncated_rows", "true"), "3,NULL"),
        (b"a\n\"x\ny\n", "line 2: a quote is never closed", ("quote", ""), "a:Utf8 / \"x / y"),
        (b"a\n\"Al\" Y\n", "line 2: text follows a closing quote", ("quote", ""), "/ \"Al\" Y"),
        (b"a\n\"say \\\"hi\\\"\"\n", "text follows a closing", ("escape", "\\"), "/ say \"hi\""),
    ];
    for (bytes, cause, option, result) in cases {
        let message = folder.read(bytes, &[]).await.unwrap_err().to_string();
        assert!(message.contains("t.csv, ") && message.contains(cause), "{message}");
        assert!(message.contains(option.0), "{message}");
        let cured = folder.read(bytes, &[option]).await.unwrap();
        assert!(cured.ends_with(result), "{cured}");
    }
}

#[tokio::test]
async fn a_column_has_the_type_that_loses_none_of_its_values() {
    let folder = Folder::new().await;
    for (values, result) in [
        ("1\nNA\n#N/A", "Int64 / 1 / NULL / NULL"),
        ("DE\nNA", "Utf8 / DE / NA"),
        ("1\n2.5\n1e3\nNaN", "Float64 / 1.0 / 2.5 / 1000.0 / NaN"),
        ("0\n0.5", "Float64 / 0.0 / 0.5"),
        ("20095\n01234", "Utf8 / 20095 / 01234"),
        ("+4930123\n1", "Utf8 / +4930123 / 1"),
        ("1\n12345678901234567890", "Utf8 / 1 / 12345678901234567890"),
        ("\"1,234,567\"\n8", "Int64 / 1234567 / 8"),
        ("\"1,234\"\n8", "Utf8 / 1,234 / 8"),
        ("\"1,2\"\n\"3,4\"", "Utf8 / 1,2 / 3,4"),
        ("TRUE\nfalse", "Boolean / true / false"),
        ("2024-01-31\n2024-02-29", "Date32 / 2024-01-31 / 2024-02-29"),
        ("2024-01-31\n2024-02-30", "Utf8 / 2024-01-31 / 2024-02-30"),
        ("01/02/2024\n03/04/2024", "Utf8 / 01/02/2024 / 03/04/2024"),
        ("2024-01-31 10:00:00.25", "Timestamp(ms) / 2024-01-31T10:00:00.250"),
        ("2024-01-31T10:00:00+01:00", "Timestamp(s) / 2024-01-31T09:00:00"),
        ("x\ny;z\nu|v", "Utf8 / x / y;z / u|v"),
        (" x \n\"\"", "Utf8 /  x  / NULL"),
    ] {
        let read = folder.read(format!("a\n{values}\n"), &[]).await.unwrap();
        assert_eq!(read, format!("a:{result}"));
    }
}

#[tokio::test]
async fn each_option_has_its_effect() {
    let folder = Folder::new().await;
    for (text, option, result) in [
        ("a\nNA\nx", ("nullValue", "NA"), "a:Utf8 / NULL / x"),
        ("a\n-\n1", ("format.null_regex", "^-$"), "a:Int64 / NULL / 1"),
        ("a\nNA\n1", ("null_value", ""), "a:Utf8 / NA / 1"),
        ("a\n1.234", ("decimal", ","), "a:Int64 / 1234"),
        ("a\n\"1,234\"", ("decimal", ","), "a:Float64 / 1.234"),
        ("a\n\"1,234\"", ("decimal", "."), "a:Int64 / 1234"),
        ("a\n01/02/2024", ("date_format", "%d/%m/%Y"), "a:Date32 / 2024-02-01"),
        ("a\n1/2/2024", ("dateFormat", "M/d/yyyy"), "a:Date32 / 2024-01-02"),
        (
            "a\n1.2.24 3:04",
            ("timestampFormat", "d.M.yy H:mm"),
            "a:Timestamp(s) / 2024-02-01T03:04:00",
        ),
        ("1,x", ("header", "false"), "column_1:Int64,column_2:Utf8 / 1,x"),
        ("a b\n1 x", ("sep", " "), "a:Int64,b:Utf8 / 1,x"),
        ("a\n'x,y'", ("quote", "'"), "a:Utf8 / x,y"),
        ("a\n# 5\" disk\n1", ("comment", "#"), "a:Int64 / 1"),
        ("a~1~2", ("lineSep", "~"), "a:Int64 / 1 / 2"),
        ("a\n x ", ("trim", "true"), "a:Utf8 / x"),
        ("a,b\n,\n1,2", ("skip_empty_rows", "false"), "a:Int64,b:Int64 / NULL,NULL / 1,2"),
        ("a\n1", ("inferSchema", "false"), "a:Utf8 / 1"),
        ("t,\na,b\n1,2", ("skip_rows", "0"), "t:Utf8,column_2:Utf8 / a,b / 1,2"),
    ] {
        assert_eq!(folder.read(text, &[option]).await.unwrap(), result, "{option:?}");
    }
    let late = folder.read("a\n1\n2.5", &[("infer_rows", "1")]).await.unwrap_err().to_string();
    assert!(late.contains("line 3: \"2.5\" in the column a is no Int64"), "{late}");
}

#[tokio::test]
async fn a_wrong_option_is_an_error_that_names_it() {
    let folder = Folder::new().await;
    for option in [
        ("seperator", ";"),
        ("delimiter", ";;"),
        ("header", "maybe"),
        ("encoding", "klingon"),
        ("null_regex", "("),
        ("date_format", "%Q"),
        ("mode", "DROPMALFORMED"),
        ("format", "orc"),
    ] {
        let message = folder.read(CLEAN, &[option]).await.unwrap_err().to_string();
        assert!(message.contains(option.0) && message.contains(option.1), "{message}");
    }
}

#[tokio::test]
async fn every_column_gets_a_name_of_its_own() {
    let folder = Folder::new().await;
    for (text, result) in [
        (",a\nx,y\nz,w", "column_1:Utf8,a:Utf8 / x,y / z,w"),
        ("a,a,\n1,2,3", "a:Int64,a_2:Int64,column_3:Int64 / 1,2,3"),
        ("a,b", "a:Utf8,b:Utf8 / "),
        ("Sales\n\ncity,2024,2025\nOslo,1,2", "city:Utf8,2024:Int64,2025:Int64 / Oslo,1,2"),
    ] {
        assert_eq!(folder.read(text, &[]).await.unwrap(), result);
    }
}
