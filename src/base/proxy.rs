//! Which proxy the usual variables give for a server.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::http::Uri;

/// Chooses as curl does. `variable` gives the values of the variables.
pub fn choose(
    is_secure: bool,
    host: &str,
    port: u16,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, String> {
    let either_case = |name: &str| {
        let spellings = [name.to_ascii_lowercase(), name.to_owned()];
        spellings
            .into_iter()
            .find_map(|name| Some((variable(&name).filter(|value| !value.is_empty())?, name)))
    };
    if either_case("NO_PROXY")
        .is_some_and(|(list, _)| list.split(',').any(|entry| exempts(entry, host, port)))
    {
        return Ok(None);
    }
    let Some((url, name)) = either_case(if is_secure { "HTTPS_PROXY" } else { "HTTP_PROXY" }) else {
        return Ok(None);
    };
    let is_usable =
        |url: &Uri| url.host().is_some() && matches!(url.scheme_str(), None | Some("http" | "https"));
    // The value is not quoted, since it may hold a password.
    let url = url.parse().ok().filter(is_usable);
    url.map(Some).ok_or_else(|| format!("{name} is not a URL such as http://proxy.example.com:3128"))
}

fn exempts(entry: &str, host: &str, port: u16) -> bool {
    let entry = entry.trim().to_ascii_lowercase();
    let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
    if let Ok(network) = entry.parse::<IpNet>() {
        return host.parse::<IpAddr>().is_ok_and(|address| network.contains(&address));
    }
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(&entry);
    let name = name.trim_start_matches(['*', '.']).trim_matches(['[', ']']);
    entry == "*" || host == name || (!name.is_empty() && host.ends_with(&format!(".{name}")))
}
