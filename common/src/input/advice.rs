//! What to tell a user whose columns were not found.

use super::columns::{Column, Columns, Field, fold};
use super::dates::{Reading, read_time};

/// Shows the first `rows`, of which there is at least one, and the setting that would place `fields`.
pub(super) fn explain(rows: &[&[String]], fields: &[Field], columns: &Columns) -> String {
    let keys: Vec<&str> = fields.iter().filter(|field| field.required).map(|field| field.key).collect();
    let mut text = format!("cannot tell which columns are {}. The first rows are:\n", keys.join(", "));
    for row in rows {
        let cells: Vec<_> =
            (1..=12).zip(*row).map(|(number, cell)| format!("[{number}] {}", shown(cell))).collect();
        text += &format!("  {}\n", cells.join("  "));
    }
    let last = rows[rows.len() - 1];
    let missing = columns.placed().find_map(|(key, column)| match column {
        &Column::Number(number) => (number as usize > last.len()).then(|| (key, number.to_string())),
        Column::Name(name) => {
            rows.concat().iter().all(|cell| fold(cell) != fold(name)).then(|| (key, shown(name)))
        }
    });
    text + &if let Some((key, column)) = missing {
        format!("There is no column {column}, which columns.{key} asks for")
    } else if last.len() < keys.len() || !keys.iter().all(|key| Columns::has_key(key)) {
        format!("The file needs a header and a column for each of: {}", keys.join(", "))
    } else {
        format!("Add this under [traffic], with the right numbers: columns = {{ {} }}", suggest(fields, last))
    }
}

/// A guess for the user to check: the likeliest time, and the other fields from the left.
fn suggest(fields: &[Field], row: &[String]) -> String {
    let likeness = |at: &usize| match read_time(&row[*at], true) {
        Some(Reading::Number(value)) => 1 + u8::from(value >= 1e8),
        Some(_) => 3,
        None => 0,
    };
    let has_spare_column = row.len() > fields.iter().filter(|field| field.required).count();
    let is_wanted = |field: &&Field| field.required || (field.key == "time" && has_spare_column);
    let wanted = || fields.iter().filter(is_wanted);
    let time = (0..row.len()).max_by_key(likeness).filter(|_| wanted().any(|field| field.key == "time"));
    let mut others = (0..).filter(|&at| Some(at) != time);
    let pairs = wanted().map(|field| {
        let at = if field.key == "time" { time } else { others.next() };
        format!("{} = {}", field.key, at.unwrap_or(0) + 1)
    });
    pairs.collect::<Vec<_>>().join(", ")
}

/// A cell as a message quotes it: short, and with no control characters.
pub(crate) fn shown(cell: &str) -> String {
    let short: String = cell.chars().take(40).collect();
    format!("{short:?}{}", if short.len() < cell.len() { "…" } else { "" })
}
