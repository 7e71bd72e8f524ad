//! Numbering things in order of first appearance.

/// Numbers `items`, which are below `bound`, in order of first appearance. Gives the old number of each.
pub(crate) fn renumber<'a>(items: impl Iterator<Item = &'a mut u32>, bound: usize) -> Vec<u32> {
    // New numbers are stored plus one, so that a large table stays untouched zero pages.
    let mut numbers = vec![0u32; bound];
    let mut old = Vec::new();
    for item in items {
        let number = &mut numbers[*item as usize];
        if *number == 0 {
            old.push(*item);
            *number = old.len() as u32;
        }
        *item = *number - 1;
    }
    old
}

/// Numbers `names` in the order of their `uses`, and drops those that have none.
pub(crate) fn renumber_names<'a>(names: &mut Vec<String>, uses: impl Iterator<Item = &'a mut u32>) {
    let old = renumber(uses, names.len());
    *names = old.into_iter().map(|old| std::mem::take(&mut names[old as usize])).collect();
}

/// A name such as S12. A large trace has millions, which `format!` would take long over.
pub(crate) fn numbered(prefix: char, number: u64) -> String {
    [&*prefix.encode_utf8(&mut [0; 4]), itoa::Buffer::new().format(number)].concat()
}
