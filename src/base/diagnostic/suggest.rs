//! What a word was probably meant to be.

/// A word without what people often get wrong: its case, `_` and `-`.
pub fn plain(word: &str) -> String {
    word.to_lowercase().replace(['_', '-'], "")
}

/// Whether two words differ by at most one letter or one swap, apart from case, `_` and `-`.
pub fn is_one_slip(word: &str, other: &str) -> bool {
    let (word, other) = (plain(word), plain(other));
    word.len().abs_diff(other.len()) <= 1 && strsim::osa_distance(&word, &other) <= 1
}

/// The candidate most like `word`, if one is near enough to be what was meant.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = Some(plain(word)).filter(|word| word.len() < 100)?;
    let distance = |candidate: &'a str| {
        let other = plain(candidate);
        let allowed = (word.len().max(other.len()) / 3).clamp(1, 4);
        if word.len().abs_diff(other.len()) > allowed {
            return None;
        }
        let distance = strsim::osa_distance(&word, &other);
        (distance <= allowed).then_some((distance, candidate))
    };
    candidates
        .into_iter()
        .filter_map(distance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Help for a word that is none of `choices`: the nearest one, or all of them if they are few.
pub fn suggest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>, otherwise: &str) -> String {
    let choices: Vec<&str> = choices.into_iter().collect();
    match nearest(word, choices.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if (1..=12).contains(&choices.len()) => format!("use one of {}", quoted_list(&choices)),
        None => otherwise.to_owned(),
    }
}

pub fn quoted_list(words: &[impl AsRef<str>]) -> String {
    words.iter().map(|word| format!("`{}`", word.as_ref())).collect::<Vec<String>>().join(", ")
}
