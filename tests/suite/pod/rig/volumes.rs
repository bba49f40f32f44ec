//! ConfigMaps and Secrets, and the volumes that a kubelet makes of them.

use std::collections::BTreeMap;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use base64::Engine;
use serde_json::Value;

pub type Data = BTreeMap<String, Vec<u8>>;

/// By kind and name.
#[derive(Default)]
pub struct Store(pub BTreeMap<(String, String), Data>);

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Store {
    pub fn apply(&mut self, object: &Value) {
        let kind = object["kind"].as_str().unwrap_or_default();
        if !["ConfigMap", "Secret"].contains(&kind) {
            return;
        }
        let mut data = Data::new();
        for field in ["data", "stringData"] {
            for (key, value) in object[field].as_object().into_iter().flatten() {
                let text = value.as_str().unwrap_or_default();
                let bytes = match (kind, field) {
                    ("Secret", "data") => base64::prelude::BASE64_STANDARD.decode(text).unwrap(),
                    _ if key == "config.toml" => listening_on_loopback(text).into(),
                    _ => text.into(),
                };
                data.insert(key.clone(), bytes);
            }
        }
        self.0.insert((kind.to_owned(), object["metadata"]["name"].as_str().unwrap().to_owned()), data);
    }

    pub fn get(&self, kind: &str, name: &Value) -> Option<&Data> {
        self.0.get(&(kind.to_owned(), name.as_str()?.to_owned()))
    }

    /// A volume's files, or `None` for an emptyDir. Fails where a kubelet would refuse to mount it.
    pub fn files(&self, volume: &Value) -> Result<Option<Data>, String> {
        if volume.get("emptyDir").is_some() {
            return Ok(None);
        }
        let sources =
            volume.get("projected").map_or(std::slice::from_ref(volume), |all| list(&all["sources"]));
        let mut files = Data::new();
        for source in sources {
            for item in list(&source["downwardAPI"]["items"]) {
                files.insert(item["path"].as_str().unwrap().to_owned(), super::HOSTNAME.into());
            }
            for (field, kind) in [("secret", "Secret"), ("configMap", "ConfigMap")] {
                if let Some(source) = source.get(field) {
                    self.project(kind, source, &mut files)?;
                }
            }
        }
        Ok(Some(files))
    }

    fn project(&self, kind: &str, source: &Value, files: &mut Data) -> Result<(), String> {
        let name = source.get("secretName").unwrap_or(&source["name"]);
        let absent =
            |what| if source["optional"] == true { Ok(()) } else { Err(format!("{what} not found")) };
        let Some(data) = self.get(kind, name) else { return absent(format!("{kind} {name}")) };
        if list(&source["items"]).is_empty() {
            files.extend(data.clone());
        }
        for item in list(&source["items"]) {
            match data.get(item["key"].as_str().unwrap()) {
                Some(bytes) => drop(files.insert(item["path"].as_str().unwrap().to_owned(), bytes.clone())),
                None => absent(format!("key {} of {kind} {name}", item["key"]))?,
            }
        }
        Ok(())
    }
}

/// The chart's listeners are on every interface, and on ports that two pods cannot share.
fn listening_on_loopback(config: &str) -> String {
    let moved = config.split_inclusive('\n').map(|line| match line.split_once("listen_address") {
        Some((indent, _)) if indent.trim().is_empty() => {
            let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            format!("{indent}listen_address = \"{free}\"\n")
        }
        _ => line.to_owned(),
    });
    moved.collect()
}

/// Writes a new generation and swaps the `..data` link to it, in the kubelet's order.
pub fn write(directory: &Path, files: &Data, generation: u32) {
    let name = format!("..generation.{generation}");
    std::fs::create_dir_all(directory.join(&name)).unwrap();
    for (path, bytes) in files {
        let path = directory.join(&name).join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o644)).unwrap();
    }
    symlink(&name, directory.join("..data_tmp")).unwrap();
    std::fs::rename(directory.join("..data_tmp"), directory.join("..data")).unwrap();

    for top in files.keys().map(|path| path.split('/').next().unwrap()) {
        if !directory.join(top).is_symlink() {
            symlink(format!("..data/{top}"), directory.join(top)).unwrap();
        }
    }
    for entry in std::fs::read_dir(directory).unwrap().flatten() {
        if !entry.path().exists() {
            std::fs::remove_file(entry.path()).unwrap();
        } else if entry.file_type().unwrap().is_dir() && entry.file_name() != *name {
            std::fs::remove_dir_all(entry.path()).unwrap();
        }
    }
}
