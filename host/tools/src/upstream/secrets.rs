//! Which pieces of a server's settings and environment may be credentials.

const MIN_INHERITED_BYTES: usize = 8;
/// A shorter piece with no digit is more likely a word, such as a folder's name.
const MIN_DIGITLESS_BYTES: usize = 20;
const SECRET_NAMES: [&str; 5] = ["TOKEN", "KEY", "SECRET", "PASS", "CREDENTIAL"];

/// What a server may take out of a value and quote: a part of a URL, of a list or of JSON.
pub(super) fn pieces(value: &str) -> impl Iterator<Item = String> {
    let coarse = value.split([' ', ';', '/', '?', '&', '=', ':', '@', '#']);
    let items = value.split([',', '"', '\'', '\n']).map(str::trim);
    coarse.chain(items).chain(words(value)).map(String::from).chain(passwords(value))
}

fn words(value: &str) -> impl Iterator<Item = &str> {
    value.split(|c: char| !c.is_ascii_alphanumeric() && !"_.~+-".contains(c))
}

/// Of each URL in the value, as written and decoded.
fn passwords(value: &str) -> impl Iterator<Item = String> {
    let written = value.split("://").skip(1).flat_map(|rest| {
        let rest = rest.split(char::is_whitespace).next().unwrap_or_default();
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let of_user = address.rsplit_once('@').and_then(|(user, _)| user.split_once(':'));
        let of_query = query.split('&').filter_map(|pair| pair.split_once('=')).filter(|(name, _)| is_secret(name));
        of_user.into_iter().chain(of_query).map(|(_, password)| password)
    });
    written.filter(|password| !password.is_empty()).flat_map(|password| [password.to_owned(), decode(password)])
}

fn decode(text: &str) -> String {
    let literal = text.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    url::form_urlencoded::parse(literal.as_bytes()).map(|(text, _)| text).collect()
}

fn is_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    SECRET_NAMES.iter().any(|word| name.contains(word))
}

/// A program gets codecell's own variables too.
pub(super) fn inherited() -> Vec<String> {
    let mut secrets = Vec::new();
    for (name, value) in std::env::vars_os() {
        let value = value.to_string_lossy();
        secrets.extend(passwords(&value));
        if is_secret(&name.to_string_lossy()) {
            let is_no_word =
                |word: &&str| word.len() >= MIN_DIGITLESS_BYTES || word.contains(|c: char| c.is_ascii_digit());
            let forms = words(&value).filter(is_no_word).chain([&*value]);
            secrets.extend(forms.filter(|form| form.len() >= MIN_INHERITED_BYTES).map(String::from));
        }
    }
    secrets
}
