//! Headless Chromium, driven through its DevTools protocol over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(180);

/// A browser with one tab.
pub(crate) struct Chromium {
    process: Child,
    messages: Receiver<Value>,
    events: Vec<Value>,
    calls: u64,
    tab: Option<Value>,
    _profile: TempDir,
}

impl Chromium {
    /// Starts the program that `CHROMIUM` names, or else `chromium`. It can resolve no host.
    pub(crate) fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        // Chromium wants the pipe as descriptors 3 and 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .args([
                "--headless",
                "--remote-debugging-pipe",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
            ])
            .args(["--disable-background-networking", "--disable-component-update", "--disable-sync"])
            .args(["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"])
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (sender, messages) = channel();
        let replies = BufReader::new(process.stdout.take().unwrap()).split(0).map_while(Result::ok);
        std::thread::spawn(move || {
            replies
                .map(|bytes| serde_json::from_slice(&bytes).unwrap())
                .try_for_each(|reply| sender.send(reply))
        });
        let mut browser =
            Self { process, messages, events: Vec::new(), calls: 0, tab: None, _profile: profile };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut tab = browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        browser.tab = Some(tab["sessionId"].take());
        for domain in ["Page", "Network", "Log", "Runtime"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn send(&mut self, method: &str, params: Value) -> std::io::Result<()> {
        self.calls += 1;
        let mut call = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(tab) = &self.tab {
            call["sessionId"] = tab.clone();
        }
        write!(self.process.stdin.as_ref().unwrap(), "{call}\0")
    }

    fn receive(&mut self) -> Value {
        self.messages.recv_timeout(PATIENCE).expect("Chromium should be installed, and answer")
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params).expect("Chromium should be installed");
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// Opens `file` and evaluates `script`, which gives a list of complaints. To them it adds all that
    /// reached the console, and every request but that for the file itself.
    pub(crate) fn complaints(&mut self, file: &Path, script: &str) -> Vec<String> {
        self.events.clear();
        let page = self.call("Page.navigate", json!({ "url": format!("file://{}", file.display()) }));
        assert!(page["errorText"].is_null(), "{page}");
        let loaded = "new Promise(done => document.readyState == 'complete' ? done() : addEventListener('load', done))";
        let expression = format!("{loaded}.then(() => {{ {script} }})");
        let options = json!({ "expression": expression, "awaitPromise": true, "returnByValue": true });
        let answer = self.call("Runtime.evaluate", options);
        let found = answer["result"]["value"].as_array().unwrap_or_else(|| panic!("{answer}"));
        let seen = self.events.iter().filter_map(|event| {
            let about = &event["params"];
            match event["method"].as_str()? {
                "Network.requestWillBeSent" if about["requestId"] != page["loaderId"] => {
                    Some(format!("request: {}", about["request"]["url"]))
                }
                "Log.entryAdded" | "Runtime.consoleAPICalled" | "Runtime.exceptionThrown" => {
                    Some(format!("console: {about}"))
                }
                _ => None,
            }
        });
        found.iter().map(Value::to_string).chain(seen).collect()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        self.tab = None;
        let _ = self.send("Browser.close", json!({}));
        while self.messages.recv_timeout(Duration::from_secs(20)).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
