//! The addresses of the card's buttons.

/// The place of the session's repository in a button's address.
pub const REPOSITORY: &str = "{repository}";

/// The address without credentials, if Discord would take it.
pub fn button_address(address: &str) -> Option<String> {
    let mut url = url::Url::parse(address)
        .ok()
        .filter(|url| matches!(url.scheme(), "https" | "http"))?;
    url.set_username("").and(url.set_password(None)).ok()?;
    Some(String::from(url)).filter(|url| url.len() <= 512)
}
