//! Files whose very name says where someone keeps their secrets.

use super::path::ComparablePath;

const FOLDERS: &str = ".ssh .gnupg .aws .azure .kube .password-store .secrets";
const NAMES: &str = ".netrc _netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials .dev.vars .my.cnf .vault-token \
    auth.json authorized_keys known_hosts kubeconfig shadow token token.json";
const BEGINNINGS: &str = ".env id_rsa id_dsa id_ecdsa id_ed25519";
const ENDINGS: &str = "_key -key _rsa _dsa _ecdsa _ed25519";
const EXTENSIONS: &str = "asc cer cert crt csr der env gpg jks kdbx key keystore keytab mobileprovision ovpn p12 p7b \
    p8 pem pfx pgp ppk pub tfstate tfvars";
/// A file of data with one of these in its name holds secrets. Source code about them, such as `secrets.rs`, does not.
const WORDS: &str = "apikey api_key api-key credential creds passw private_key private-key secret service-account \
    service_account serviceaccount";
const DATA_EXTENSIONS: &str = "backup bak cfg conf csv dev enc example ini json local old orig prod production \
    properties toml txt xml yaml yml";

fn is_in(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

pub fn holds_credentials(file: &ComparablePath) -> bool {
    let name = file
        .parts()
        .next_back()
        .unwrap_or_default()
        .trim_end_matches('~');
    let mut extensions = name.trim_start_matches('.').split('.').skip(1);
    let is_data = extensions
        .clone()
        .last()
        .is_none_or(|extension| is_in(DATA_EXTENSIONS, extension));
    // `server.key.bak` is a key, and `user.key.ts` is not.
    let has_key_extension = if is_data {
        extensions.any(|extension| is_in(EXTENSIONS, extension))
    } else {
        extensions
            .last()
            .is_some_and(|extension| is_in(EXTENSIONS, extension))
    };
    has_key_extension
        || is_in(NAMES, name)
        || BEGINNINGS
            .split_ascii_whitespace()
            .any(|beginning| name.starts_with(beginning))
        || ENDINGS
            .split_ascii_whitespace()
            .any(|ending| name.ends_with(ending))
        || is_data && file.parts().any(|folder| folder == "secrets")
        || is_data
            && WORDS
                .split_ascii_whitespace()
                .any(|word| name.contains(word))
        || file.parts().any(|folder| is_in(FOLDERS, folder))
}
