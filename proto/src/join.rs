//! What a worker needs to find its coordinator and be let in.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The name of the file in a run's folder.
pub const JOIN_FILE: &str = "join.json";

/// The content of [`JOIN_FILE`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    /// The version of this format.
    pub format: u32,
    /// Every `host:port` at which the coordinator might be reached.
    pub addresses: Vec<String>,
    /// The coordinator's certificate, as PEM. Workers accept no other.
    pub certificate: String,
    /// What workers must present.
    pub token: Token,
    /// Whether the run is over, so that workers need not wait for it.
    #[serde(default)]
    pub over: bool,
}

impl Join {
    /// The format that this release writes.
    pub const FORMAT: u32 = 1;
}

/// The secret that admits a worker. It does not print.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Token(String);

impl Token {
    /// The value of the `authorization` header.
    pub fn bearer(&self) -> String {
        format!("Bearer {}", self.0)
    }
}

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let token = text.trim();
        if (16..=1024).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic()) {
            Ok(Self(token.to_owned()))
        } else {
            Err("a token is 16 to 1,024 ASCII characters with no spaces; `openssl rand -hex 32` makes one")
        }
    }
}

impl TryFrom<String> for Token {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}
