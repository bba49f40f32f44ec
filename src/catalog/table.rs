//! The tables in `lib/`.

/// The cells of each row of a tab-separated table, less its comments and its heading.
pub fn rows<const N: usize>(table: &'static str) -> impl Iterator<Item = [&'static str; N]> {
    table.lines().skip_while(|line| line.starts_with('#')).skip(1).map(|row| {
        let mut cells = row.split(['\t']);
        std::array::from_fn(|_| cells.next().unwrap_or(""))
    })
}
