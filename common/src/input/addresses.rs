//! Mail addresses, and cells that list several users.

use std::borrow::Cow;

use mail_parser::parsers::MessageStream;

/// What programs write around the items of a list.
const WRAPPING: [char; 9] = [' ', '\'', '"', '[', ']', '{', '}', '(', ')'];

/// Whether `text` holds a mail address, as `@jo` and `Cafe @ Home` do not.
pub(super) fn has_address(text: &str) -> bool {
    let mut words = text.split([' ', ',', ';', '\'', '"']).filter_map(|word| word.split_once('@'));
    words.any(|(mailbox, host)| !mailbox.is_empty() && !host.is_empty())
}

/// Whether `cell` is more than a name: a header of a mail, or a list as Python, JSON or SQL writes it.
pub(super) fn needs_parsing(cell: &str) -> bool {
    let inside = cell.strip_prefix(['[', '{']).and_then(|cell| cell.strip_suffix([']', '}']));
    inside.is_some_and(|items| items.contains([',', '\'', '"']) || items.parse::<u64>().is_ok())
        || (has_address(cell) && cell.contains(|c: char| c.is_whitespace() || ",;<('\"[{|".contains(c)))
}

/// Whether `cell` is one address after a display name, however that is punctuated.
pub(super) fn is_mailbox(cell: &str) -> bool {
    cell.ends_with('>') && cell.matches('@').count() == 1 && !cell.contains(';')
}

/// The users in `cell`, each by her address if she has one. None if it cannot be read.
pub(super) fn users_in(cell: &str) -> Option<Vec<String>> {
    let call = cell.trim_start_matches(char::is_alphabetic).strip_prefix('(');
    let items = call.and_then(|items| items.strip_suffix(')')).unwrap_or(cell);
    let header = items.replace(char::is_whitespace, " ").replace("' '", ",") + ";\n";
    let (list, mut users) = (MessageStream::new(header.as_bytes()).parse_address(), Vec::new());
    for group in list.as_address()?.as_group()? {
        let mut name = None;
        for entry in &group.addresses {
            let text = entry.address().or(entry.name())?.trim_matches(WRAPPING);
            if has_address(text) {
                // A name before `Jo <jo@example.org>` is her surname.
                users.extend(name.take().filter(|_| entry.address.is_none() || entry.name.is_none()));
                users.extend(addresses(text)?);
            } else if let Some(surname) = name.as_mut().filter(|_| cell.contains(';')) {
                *surname = format!("{surname}, {text}");
            } else {
                users.extend(name.replace(text.to_owned()));
            }
        }
        users.extend(name);
        group.name.as_deref().is_none_or(|name| !has_address(name)).then_some(())?;
    }
    users.retain(|user| !user.is_empty());
    (!users.is_empty() && cell.matches('(').count() <= cell.matches(')').count()).then_some(users)
}

/// The addresses in what the parser took for one: several with spaces between, or one after a name.
fn addresses(text: &str) -> Option<Vec<String>> {
    let words = text.split([' ', '|']).map(|word| word.trim_matches(WRAPPING).trim_start_matches("mailto:"));
    let words = words.filter(|word| !word.is_empty()).skip_while(|word| !word.contains('@'));
    let is_address = |word: &str| word.matches('@').count() == 1 && !word.contains(['<', '>', ',']);
    words.map(|word| is_address(word).then(|| word.to_owned())).collect()
}

/// `name` in lower case, and without what surrounds a mail address. Borrowed if that changes nothing.
pub(crate) fn plain(name: &str) -> Cow<'_, str> {
    let users = (has_address(name) && needs_parsing(name)).then(|| users_in(name)).flatten();
    let only = users.as_ref().filter(|users| users.len() == 1 || is_mailbox(name));
    let only = only.map_or(name, |users| &users[users.len() - 1]);
    Some(only.to_lowercase()).filter(|plain| plain != name).map_or(name.into(), Cow::Owned)
}
