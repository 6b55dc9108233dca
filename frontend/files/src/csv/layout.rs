//! What the first lines of a file show: its delimiter, and the lines above its header.

use csv::ByteRecord;
use csv_nose::Sniffer;

use super::Dialect;
use super::tidy::{Punctuation, parser};
use super::values::looks_typed;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const SAMPLE_ROWS: usize = 100;
/// Every file is sampled several times, so little is read beyond the rows that are wanted.
const STEP_BYTES: usize = 1 << 10;

pub(super) struct Layout {
    pub marks: Punctuation,
    /// The header's cells. Empty if there is no header.
    pub names: Vec<String>,
    /// How many fields each row has.
    pub fields: usize,
    /// What was guessed and may be wrong, for the user.
    pub doubts: Vec<String>,
}

struct Row {
    cells: Vec<String>,
    /// The lines before it, if it has no line break of its own.
    lines_above: usize,
}

impl Layout {
    /// `columns` is how many the table has, if that is known.
    pub fn of(head: &[u8], dialect: &Dialect, columns: Option<usize>) -> Self {
        let mut doubts = Vec::new();
        let hint = excel_hint(head);
        let mut marks = Punctuation {
            delimiter: dialect.usual_delimiter,
            skip_rows: dialect.skip_rows.unwrap_or(usize::from(hint.is_some())),
            trim: dialect.trim.unwrap_or(true),
        };
        match dialect.delimiter.or(hint) {
            Some(delimiter) => marks.delimiter = delimiter,
            None if columns == Some(1) => {}
            None => marks.delimiter = find_delimiter(head, marks, dialect, &mut doubts),
        }
        let mut rows = sample(head, marks, dialect);
        let may_have_title = dialect.header
            && dialect.skip_rows.is_none()
            && dialect.terminator.is_none()
            && columns != Some(1);
        if let Some(header) = may_have_title.then(|| header_below_title(&rows)).flatten() {
            rows.drain(..header);
            marks.skip_rows = rows[0].lines_above;
            doubts.push(format!(
                "line {} is taken for the header; if it is not, give the option skip_rows",
                marks.skip_rows + 1
            ));
        }
        marks.trim =
            dialect.trim.unwrap_or_else(|| dialect.header && is_padded(head, marks, dialect));

        let Some((first, body)) = rows.split_first() else {
            return Self { marks, names: Vec::new(), fields: columns.unwrap_or(0), doubts };
        };
        if !dialect.header {
            let widest = rows.iter().map(|row| row.cells.len()).max();
            let fields = widest.filter(|_| dialect.truncated_rows).unwrap_or(first.cells.len());
            return Self { marks, names: Vec::new(), fields, doubts };
        }
        if first.cells.iter().any(|cell| looks_typed(cell)) && !first.has_words() {
            doubts
                .push("the header looks like data; if it is, give the option header=false".into());
        }
        Self { marks, names: first.cells.clone(), fields: fields(first, body), doubts }
    }

    /// The name of each column, up to the last that the header names.
    pub fn column_names(&self, dialect: &Dialect) -> Vec<String> {
        let named = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let mut names = self.names[..named].to_vec();
        let mut taken = std::collections::HashSet::new();
        for (place, name) in names.iter_mut().enumerate() {
            if name.is_empty() {
                *name = dialect.unnamed(place);
            }
            while !taken.insert(name.clone()) {
                *name += &format!("_{}", place + 1);
            }
        }
        names
    }
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn has_words(&self) -> bool {
        self.cells.iter().any(|cell| !cell.is_empty() && !looks_typed(cell))
    }

    fn ends_empty(&self) -> bool {
        self.cells.last().is_some_and(String::is_empty)
    }
}

/// A first line such as `sep=;`.
fn excel_hint(head: &[u8]) -> Option<u8> {
    match head.strip_prefix(b"sep=")? {
        [delimiter, b'\r' | b'\n', ..] => Some(*delimiter),
        _ => None,
    }
}

/// The first rows, with trimmed cells, up to any fault. Blank ones are left out.
fn sample(head: &[u8], marks: Punctuation, dialect: &Dialect) -> Vec<Row> {
    let (mut parser, mut record, mut rows) =
        (parser(head, STEP_BYTES, marks, dialect), ByteRecord::new(), vec![]);
    while rows.len() < SAMPLE_ROWS && parser.read_byte_record(&mut record).unwrap_or(false) {
        let cells = record.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned());
        let breaks = memchr::memchr_iter(b'\n', record.as_slice()).count();
        let lines_above = (parser.position().line() as usize).saturating_sub(2 + breaks);
        rows.push(Row { cells: cells.collect(), lines_above });
        rows.pop_if(|row| row.filled() == 0);
    }
    rows
}

/// The one that gives the same several fields to the most rows, down to the last. If several do, or
/// none, the sniffer chooses among them.
fn find_delimiter(
    head: &[u8],
    marks: Punctuation,
    dialect: &Dialect,
    doubts: &mut Vec<String>,
) -> u8 {
    const RAGGED: usize = usize::MAX;
    let (mut starts, mut in_values) = (Vec::new(), None);
    for delimiter in DELIMITERS.into_iter().filter(|mark| head.contains(mark)) {
        let rows = sample(head, Punctuation { delimiter, ..marks }, dialect);
        let start = if dialect.header { header_below_title(&rows).unwrap_or(0) } else { 0 };
        let fields = rows.get(start).map_or(0, |row| row.cells.len());
        if fields > 1 {
            let is_even = rows[start..].iter().all(|row| row.cells.len() == fields);
            starts.push((if is_even { start } else { RAGGED }, delimiter));
        } else if delimiter != marks.delimiter && most(&rows, |row| row.cells.len() > 1) {
            in_values = Some(char::from(delimiter));
        }
    }
    let Some(&(best, first)) = starts.iter().min_by_key(|(start, _)| start) else {
        let advice = "give the options delimiter and skip_rows";
        doubts.extend(
            in_values.map(|at| format!("it is one column; to split it at {at:?}, {advice}")),
        );
        return marks.delimiter;
    };
    starts.retain(|(start, _)| *start == best);
    if starts.len() == 1 {
        return first;
    }
    let sniffed = Sniffer::new().sniff_bytes(head).map(|found| found.dialect.delimiter);
    let chosen = sniffed.ok().filter(|&one| starts.contains(&(best, one))).unwrap_or(first);
    doubts.push(format!(
        "{:?} is taken for the delimiter; if it is not, give the option delimiter",
        char::from(chosen)
    ));
    chosen
}

fn most(rows: &[Row], holds: impl Fn(&Row) -> bool) -> bool {
    rows.iter().filter(|row| holds(row)).count() * 2 > rows.len()
}

/// The place of the first full row, if thin ones are above it and it can be a header.
fn header_below_title(rows: &[Row]) -> Option<usize> {
    let fullest = rows.iter().map(Row::filled).max()?;
    // An index column has no name.
    let lacks_first = |row: &Row| row.cells.len() >= fullest && row.filled() + 1 == row.cells.len();
    let is_full = |row: &Row| row.filled() * 2 > fullest || (lacks_first(row) && !row.ends_empty());
    let place = rows.iter().position(is_full).filter(|&place| place > 0)?;
    let (above, header, body) = (&rows[place - 1], &rows[place], &rows[place + 1..]);
    let is_set_apart = header.lines_above > above.lines_above + 1;
    let may_be_numbers = if is_set_apart { header.cells.len() - 1 } else { 0 };
    let words = &header.cells[..header.cells.len() - may_be_numbers];
    let is_table =
        most(body, |row| row.cells.len() > 1 && row.cells.len().abs_diff(header.cells.len()) <= 1);
    (is_table && !words.iter().any(|cell| looks_typed(cell))).then_some(place)
}

/// Whether a space follows every delimiter of the first row.
fn is_padded(head: &[u8], marks: Punctuation, dialect: &Dialect) -> bool {
    let mut parser = parser(head, STEP_BYTES, Punctuation { trim: false, ..marks }, dialect);
    parser.byte_records().next().and_then(Result::ok).is_some_and(|first| {
        first.len() > 1 && first.iter().skip(1).all(|cell| cell.starts_with(b" "))
    })
}

/// The header alone, or all the rows alone, may end in a delimiter.
fn fields(header: &Row, body: &[Row]) -> usize {
    let named = header.cells.len();
    let all = |fits: &dyn Fn(&Row) -> bool| !body.is_empty() && body.iter().all(fits);
    if all(&|row| row.cells.len() == named + 1 && row.ends_empty()) {
        named + 1
    } else if header.ends_empty() && all(&|row| row.cells.len() + 1 == named) {
        named - 1
    } else {
        named
    }
}
