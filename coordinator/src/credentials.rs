//! The certificate that workers pin and the token that they present.

use std::fs;
use std::path::{Path, PathBuf};

use mixtrace_common::draft::Readers;
use mixtrace_proto::Token;
use serde::{Deserialize, Serialize};

use crate::folder::{self, SECRETS_FILE};
use crate::{Error, Result};

/// Files to take credentials from. Whatever they leave out is made.
#[derive(Clone, Debug, Default)]
pub struct CredentialFiles {
    /// A certificate and its private key, as PEM.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// The token.
    pub token: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Credentials {
    pub certificate: String,
    pub key: String,
    pub token: Token,
}

impl Credentials {
    pub(crate) fn obtain(dir: &Path, files: &CredentialFiles) -> Result<Self> {
        let token =
            files.token.as_deref().map(|path| read(path)?.parse().map_err(|error| fault(path, error)));
        let tls = files
            .tls
            .as_ref()
            .map(|(certificate, key)| Ok::<_, Error>((certificates(certificate)?, read(key)?)));
        Ok(match (tls.transpose()?, token.transpose()?) {
            (Some((certificate, key)), Some(token)) => Self { certificate, key, token },
            (Some((certificate, key)), None) => Self { certificate, key, ..Self::of_run(dir)? },
            (None, Some(token)) => Self { token, ..Self::of_run(dir)? },
            (None, None) => Self::of_run(dir)?,
        })
    }

    /// The run's own credentials, made at their first use.
    fn of_run(dir: &Path) -> Result<Self> {
        let path = folder::own_file(dir, SECRETS_FILE);
        if let Ok(kept) = folder::read_json(&path) {
            return Ok(kept);
        }
        let made = rcgen::generate_simple_self_signed(["mixtrace".to_owned()])
            .map_err(|error| Error::system("make a certificate", error))?;
        let words = (0..4).map(|_| getrandom::u64().map(|word| format!("{word:016x}")));
        let token =
            words.collect::<Result<String, _>>().map_err(|error| Error::system("make a token", error))?;
        let credentials = Self {
            certificate: made.cert.pem(),
            key: made.signing_key.serialize_pem(),
            token: token.parse().map_err(|error| Error::system("make a token", error))?,
        };
        folder::write_json(&path, &credentials, Readers::Owner)?;
        Ok(credentials)
    }
}

/// The text of a certificate file, which join.json will pass on to every worker.
fn certificates(path: &Path) -> Result<String> {
    let text = read(path)?;
    if text.contains("PRIVATE KEY") {
        return Err(fault(path, "workers get a copy of this file, so keep the private key in another"));
    }
    Ok(text)
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(|error| fault(path, error))
}

fn fault(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::Setup(format!("{}: {problem}", path.display()))
}
